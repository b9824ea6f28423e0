"""The CF and ACDD attributes of every variable of a product."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from driftmean.estimate.flags import Flag

Attributes = dict[str, Any]
FLAG_TYPE = np.int16


class Quantity(NamedTuple):
    """How CF names a measured quantity, and a difference of two of its values."""

    standard_name: str | None
    units: Attributes
    difference_units: Attributes
    anomaly_name: Attributes
    symbol: str  # follows a difference in running text


QUANTITIES = {
    "temperature": Quantity(
        "sea_water_temperature",
        {"units": "degree_C", "units_metadata": "temperature: on_scale"},
        {"units": "K", "units_metadata": "temperature: difference"},
        {"standard_name": "sea_water_temperature_anomaly"},
        " K",
    ),
    "salinity": Quantity("sea_water_practical_salinity", {"units": "1"}, {"units": "1"}, {}, ""),
    "heat_content": Quantity(None, {"units": "J"}, {"units": "J"}, {}, " J"),
    "heat_content_per_area": Quantity(
        "integral_wrt_depth_of_sea_water_conservative_temperature_expressed_as_heat_content",
        {"units": "J m-2"},
        {"units": "J m-2"},
        {},
        " J m-2",
    ),
}

COORDINATES: dict[str, Attributes] = {
    "time": {"standard_name": "time", "long_name": "middle of the month", "axis": "T"},
    "region": {"long_name": "region"},
    "depth": {
        "standard_name": "depth",
        "long_name": "depth",
        "units": "m",
        "positive": "down",
        "axis": "Z",
        "comment": "0 is the surface: each cast's good value nearest 5 m, within the top 10 m.",
    },
    "lat": {"standard_name": "latitude", "long_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "long_name": "longitude", "units": "degrees_east", "axis": "X"},
    "layer": {
        "standard_name": "depth",
        "long_name": "middle of the layer",
        "units": "m",
        "positive": "down",
        "axis": "Z",
    },
    "total": {"long_name": "region, hemisphere or all regions"},
}
ADJECTIVES = {"month": "monthly", "season": "seasonal", "year": "yearly"}

_AUXILIARY = {"coverage_content_type": "auxiliaryInformation"}
EXTENTS: dict[str, Attributes] = {
    "sea_area": {
        "standard_name": "sea_area",
        "long_name": "area of the water that each mean stands for",
        "units": "km2",
        **_AUXILIARY,
    },
    "sea_volume": {
        "standard_name": "sea_water_volume",
        "long_name": "volume of the water that each layer's mean stands for",
        "units": "m3",
        **_AUXILIARY,
    },
}

_CELL_METHODS = {"heat_content": "area: sum where sea time: mean"}


def means_in(product: xr.Dataset) -> list[str]:
    """Name all the variables that hold means: of levels and layers, in partitions and in totals."""
    return [str(name) for name in product.data_vars if f"{name}_standard_error" in product]


def quantity_of(name: str) -> Quantity:
    """What a variable of means measures.

    >>> quantity_of("temperature_layer_total").standard_name
    'sea_water_temperature'
    """
    return QUANTITIES[_measured(name)]


def _measured(name: str) -> str:
    return name.removesuffix("_total").removesuffix("_layer")


def variables_of(name: str, means: xr.Dataset, period: str) -> dict[str, Attributes]:
    """List the variable `name` of `means`, those that go with it and its anomaly, each with its attributes."""
    quantity, words = quantity_of(name), _measured(name).replace("_", " ")
    methods = _CELL_METHODS.get(_measured(name), "area: mean where sea time: mean")
    measurement = {
        "coverage_content_type": "physicalMeasurement",
        "cell_methods": f"layer: mean {methods}" if "_layer" in name else methods,
    }
    quality = {"coverage_content_type": "qualityInformation"}
    number = {**quality, "units": "1"}
    ancillary = (f"{name}_{suffix}" for suffix in ("standard_error", "count", "flag"))
    standard = quantity.standard_name
    described: dict[str, Attributes] = {
        name: {
            **({"standard_name": standard} if standard else {}),
            "long_name": f"{ADJECTIVES[period]} mean {words}",
            "ancillary_variables": " ".join(other for other in ancillary if other in means),
            **quantity.units,
            **measurement,
        },
        f"{name}_standard_error": {
            **({"standard_name": f"{standard} standard_error"} if standard else {}),
            "long_name": f"standard error of the mean {words}",
            "comment": "One standard deviation, from incomplete sampling. A bias shared by the sensors is not in it.",
            **quantity.difference_units,
            **quality,
        },
        f"{name}_extrapolation_error": {
            "long_name": "the part of the standard error that comes from water that is never sampled at that season",
            "comment": "It adds to the rest in quadrature. It recurs every year, so it largely cancels in anomalies.",
            **quantity.difference_units,
            **quality,
        },
        f"{name}_anomaly": {
            **quantity.anomaly_name,
            "long_name": f"{words} anomaly",
            "comment": "The mean less the average of the same calendar months from baseline_start to baseline_end.",
            **quantity.difference_units,
            **measurement,
        },
        f"{name}_count": {"standard_name": "number_of_observations", "long_name": "casts inside", **number},
        f"{name}_flag": {
            "standard_name": "status_flag",
            "long_name": f"why the mean {words} is missing, or should be read with care",
            "flag_masks": np.array(list(Flag), FLAG_TYPE),
            "flag_meanings": " ".join(Flag.__members__).lower(),
            **quality,
        },
        f"{name}_float_count": {"long_name": "floats inside", **number},
        f"{name}_effective_count": {"long_name": "effective number of casts", **number},
        f"{name}_coverage": {"long_name": "share of the area within 300 km of a cast of the month", **number},
        f"{name}_delayed_mode_share": {"long_name": "share of the weight that casts in delayed mode carry", **number},
    }
    return {key: attributes for key, attributes in described.items() if key in means or key == f"{name}_anomaly"}
