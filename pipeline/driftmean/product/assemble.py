"""From the estimate of each partition to a labelled dataset, with anomalies."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from driftmean.product.attributes import COORDINATES, FLAG_TYPE, SEA_AREA, Attributes, quantities_in, variables_of

DIMENSIONS = ("time", "region", "depth", "lat")
SURFACE_LAYER_M = (0.0, 10.0)


def assemble(
    means: xr.Dataset,
    *,
    months: np.ndarray,
    regions: Sequence[str],
    latitude_edges: ArrayLike,
    depths: Sequence[float],
    baseline: tuple[np.datetime64, np.datetime64],
    attributes: Mapping[str, str],
) -> xr.Dataset:
    """Build a product, in the form that `open_product` returns.

    Parameters
    ----------
    means : xarray.Dataset
        The estimates on (time, partition, depth). Partitions run through the bands of each region in turn.
    months, regions, latitude_edges, depths
        What those axes stand for; `months` is of type datetime64[M].
    baseline : pair of datetime64[M]
        The first and last month from which anomalies are measured.
    attributes : mapping
        Global attributes, which take precedence over the ones derived here.
    """
    product = _axes(months, regions, np.asarray(latitude_edges, float), depths)
    means = means.drop_vars(means.coords)
    means = means.coarsen(partition=product.sizes["lat"]).construct(partition=("region", "lat"))
    means = means.transpose(*DIMENSIONS).assign_coords(time=product.time)
    for quantity in quantities_in(means):
        means[f"{quantity}_anomaly"] = anomalies(means[quantity], baseline)
        means[f"{quantity}_flag"] = means[f"{quantity}_flag"].astype(FLAG_TYPE)
        for name, described in variables_of(quantity).items():
            values = means[name].values
            # CDO and ncview cannot read 64-bit integers.
            product[name] = DIMENSIONS, values.astype(np.int32) if values.dtype == np.int64 else values, described
    product["sea_area"] = DIMENSIONS[1:], means.sea_area.values, SEA_AREA
    period = {"baseline_start": str(baseline[0]), "baseline_end": str(baseline[1])}
    return product.assign_attrs(_discovery(product) | period | dict(attributes))


def anomalies(series: xr.DataArray, baseline: tuple[np.datetime64, np.datetime64]) -> xr.DataArray:
    """Take from each value the baseline's mean for its calendar month; NaN where the baseline has none.

    Examples
    --------
    >>> time = np.array(["2005-01-16", "2006-01-16", "2007-01-16", "2007-02-15"], "datetime64[ns]")
    >>> series = xr.DataArray([10.0, 12.0, 15.0, 9.0], {"time": time})
    >>> anomalies(series, (np.datetime64("2005-01"), np.datetime64("2006-12"))).values
    array([-1.,  1.,  4., nan])
    """
    cycle = (
        series.where(series.time.isin(series.time.sel(time=slice(*map(str, baseline))))).groupby("time.month").mean()
    )
    return (series.groupby("time.month") - cycle).drop_vars("month")


def _axes(
    months: np.ndarray, regions: Sequence[str], latitude_edges: np.ndarray, depths: Sequence[float]
) -> xr.Dataset:
    starts, ends = months.astype("datetime64[ns]"), (months + 1).astype("datetime64[ns]")
    bands = np.array(list(pairwise(latitude_edges)))
    values = {
        "time": starts + (ends - starts) // 2,
        "region": np.array(regions, str),
        "depth": np.array(depths, float),
        "lat": bands.mean(axis=1),
    }
    bounds = {
        "time": np.column_stack([starts, ends]),
        "depth": np.array([(depth, depth) if depth else SURFACE_LAYER_M for depth in depths], float),
        "lat": bands,
    }
    axes = xr.Dataset(
        coords={
            name: (name, values[name], COORDINATES[name] | {"coverage_content_type": "coordinate"}) for name in values
        }
    )
    for name, limits in bounds.items():
        axes.coords[f"{name}_bounds"] = (name, "bound"), limits
        axes[name].attrs["bounds"] = f"{name}_bounds"
    return axes


def _discovery(product: xr.Dataset) -> Attributes:
    """The ACDD attributes that follow from the data."""
    quantities = quantities_in(product)
    subject = " and ".join(quantities)
    start, end = np.datetime_as_string(product.time_bounds.values.flat[[0, -1]], "s", timezone="UTC")
    return {
        "title": f"Monthly mean ocean {subject} by region and latitude band",
        "summary": f"Area means of sea water {subject}, with standard errors, estimated monthly from ocean casts.",
        "keywords": ", ".join([*(f"sea water {name}" for name in quantities), "profiling floats", "regional means"]),
        "processing_level": "Area and monthly means of quality-controlled in situ observations",
        "standard_name_vocabulary": "CF Standard Name Table v93",
        "time_coverage_start": str(start),
        "time_coverage_end": str(end),
        "time_coverage_duration": f"P{product.sizes['time']}M",
        "time_coverage_resolution": "P1M",
        "geospatial_lat_min": float(product.lat_bounds.min()),
        "geospatial_lat_max": float(product.lat_bounds.max()),
        "geospatial_lat_units": "degrees_north",
        "geospatial_vertical_min": float(product.depth_bounds.min()),
        "geospatial_vertical_max": float(product.depth_bounds.max()),
        "geospatial_vertical_units": "m",
        "geospatial_vertical_positive": "down",
    }
