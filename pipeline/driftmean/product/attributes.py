"""The CF and ACDD attributes of every variable of a product."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from driftmean.estimate.flags import Flag

Attributes = dict[str, Any]
FLAG_TYPE = np.int16


class Quantity(NamedTuple):
    """How CF names a measured quantity, and a difference of two of its values."""

    standard_name: str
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
    "lat": {"standard_name": "latitude", "long_name": "middle of the band", "units": "degrees_north", "axis": "Y"},
}

SEA_AREA: Attributes = {
    "standard_name": "sea_area",
    "long_name": "area of the water that each mean stands for",
    "units": "km2",
    "coverage_content_type": "auxiliaryInformation",
}


def quantities_in(product: xr.Dataset) -> list[str]:
    """Name the measured quantities of which a product holds means."""
    return [name for name in QUANTITIES if name in product]


def variables_of(name: str) -> dict[str, Attributes]:
    """List the variables that a product holds for the quantity `name`, each with its attributes."""
    quantity = QUANTITIES[name]
    measurement = {"coverage_content_type": "physicalMeasurement", "cell_methods": "area: mean where sea time: mean"}
    quality = {"coverage_content_type": "qualityInformation"}
    number = {**quality, "units": "1"}
    return {
        name: {
            "standard_name": quantity.standard_name,
            "long_name": f"monthly mean {name}",
            "ancillary_variables": f"{name}_standard_error {name}_count {name}_flag",
            **quantity.units,
            **measurement,
        },
        f"{name}_standard_error": {
            "standard_name": f"{quantity.standard_name} standard_error",
            "long_name": f"standard error of the mean {name}",
            "comment": "One standard deviation, from incomplete sampling. A bias shared by the sensors is not in it.",
            **quantity.difference_units,
            **quality,
        },
        f"{name}_anomaly": {
            **quantity.anomaly_name,
            "long_name": f"{name} anomaly",
            "comment": "The mean less the average of the same calendar month from baseline_start to baseline_end.",
            **quantity.difference_units,
            **measurement,
        },
        f"{name}_count": {"standard_name": "number_of_observations", "long_name": "casts inside", **number},
        f"{name}_flag": {
            "standard_name": "status_flag",
            "long_name": f"why the mean {name} is missing, or should be read with care",
            "flag_masks": np.array(list(Flag), FLAG_TYPE),
            "flag_meanings": " ".join(Flag.__members__).lower(),
            **quality,
        },
        f"{name}_float_count": {"long_name": "floats inside", **number},
        f"{name}_effective_count": {"long_name": "effective number of casts", **number},
        f"{name}_coverage": {"long_name": "share of the area within 300 km of a cast of the month", **number},
        f"{name}_delayed_mode_share": {"long_name": "share of the casts that are in delayed mode", **number},
    }
