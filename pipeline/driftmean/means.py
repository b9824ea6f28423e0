"""The Dask graph of the estimate stage: a fit for each variable and depth, then tasks for its partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np
import xarray as xr
from dask.delayed import Delayed

from driftmean.estimate.casts import Casts, Record
from driftmean.estimate.flags import Flag
from driftmean.estimate.model import fit_model
from driftmean.estimate.series import Field, Method, Place, Series, choose_spread, estimate_series
from driftmean.estimate.weights import Spread, Weights, choose_bandwidth_km, corrected_weights
from driftmean.ingest.gridded import Gridded, read_climatology
from driftmean.partition import Layout
from driftmean.survey import Baseline, Survey, survey

# No value this near the first guess is a gross error: rings, lenses and river plumes get as far.
GROSS_ERROR_FLOORS = {"temperature": 6.0, "salinity": 4.0}
TASKS_PER_FIELD = 32
TRIAL_PARTITIONS = 4


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something to be averaged: a value for each cast of a survey, and the depth of the water that has it."""

    values: np.ndarray
    depth_m: float
    gross_error_floor: float
    first_guess: Gridded | None = None


def monthly_means(
    casts: xr.Dataset,
    layout: Layout,
    months: np.ndarray,
    *,
    variables: Sequence[str],
    method: Method = "anomaly",
    baseline: Baseline | None = None,
    first_guess: Path | None = None,
) -> xr.Dataset:
    """Estimate each variable at each depth of `casts`, as `select_casts` gives them, for the consecutive `months`.

    Returns the means and what goes with them on (time, partition, depth).
    """
    surveyed = survey(casts, layout, months, baseline)
    quantities = level_quantities(casts, surveyed, variables, first_guess if method == "anomaly" else None)
    means = estimate_quantities(surveyed, quantities, method)
    depths = casts.sizes["depth"]
    parts = [
        means.isel(quantity=slice(k * depths, (k + 1) * depths)).rename(
            {name: variable if name == "mean" else f"{variable}_{name}" for name in means if name != "sea_area"}
        )
        for k, variable in enumerate(variables)
    ]
    return xr.merge(parts, compat="override").rename(quantity="depth")


def level_quantities(
    casts: xr.Dataset, surveyed: Survey, variables: Sequence[str], first_guess: Path | None
) -> list[Quantity]:
    """Each variable in turn, at each depth."""
    depths = casts.depth.values.tolist()
    guesses = read_climatology(first_guess, variables, depths) if first_guess else {}
    return [
        Quantity(values[surveyed.profiles], depth, GROSS_ERROR_FLOORS[variable], guesses.get((variable, depth)))
        for variable in variables
        for depth, values in zip(depths, casts[variable].values.T, strict=True)
    ]


def estimate_quantities(surveyed: Survey, quantities: Sequence[Quantity], method: Method) -> xr.Dataset:
    """The parts of a `Series` on (time, partition, quantity), with `sea_area` and `gross_errors`."""
    record = dask.delayed(surveyed.record, traverse=False)
    tasks = []
    for quantity, field in zip(quantities, fit_fields(surveyed, quantities, record), strict=True):
        places = surveyed.places_at(quantity.depth_m)
        size = len(places) // TASKS_PER_FIELD + 1
        batches = [dask.delayed(places[k : k + size], traverse=False) for k in range(0, len(places), size)]
        estimates = [dask.delayed(_estimate_places)(record, field, batch, method) for batch in batches]
        tasks.append(dask.delayed(_gather)(field, estimates))
    series, gross_errors = zip(*dask.compute(*tasks), strict=True)

    dims = ("time", "partition", "quantity")
    parts = zip(Series._fields, zip(*series, strict=True), strict=True)
    means = xr.Dataset({name.rstrip("_"): (dims, np.transpose(part)) for name, part in parts})
    areas = [
        [place.water.area_km2.sum() if place else 0.0 for place in surveyed.places_at(q.depth_m)] for q in quantities
    ]
    return means.assign(sea_area=(dims[1:], np.transpose(areas)), gross_errors=("quantity", list(gross_errors)))


def fit_fields(surveyed: Survey, quantities: Sequence[Quantity], record: Delayed) -> list[Delayed]:
    """A delayed `Field` for each quantity. Those with values at the same casts share their corrected weights."""
    fields = []
    weights: dict[bytes, Delayed] = {}
    for quantity in quantities:
        valid = np.isfinite(quantity.values)
        if (positions := np.packbits(valid).tobytes()) not in weights:
            weights[positions] = _corrected_weights(surveyed.record, record, valid)
        wet = [place for place in surveyed.places_at(quantity.depth_m) if place]
        trials = wet[:: len(wet) // TRIAL_PARTITIONS + 1]
        arguments = (dask.delayed(argument, traverse=False) for argument in (quantity, trials))
        fields.append(dask.delayed(_fit_field)(record, weights[positions], *arguments))
    return fields


def _corrected_weights(record: Record, shared: Delayed, valid: np.ndarray) -> Delayed:
    mask = dask.delayed(valid, traverse=False)
    bandwidth = dask.delayed(_bandwidth)(shared, mask)
    years = [record.casts.between(start, start + 12) for start in range(*record.months, 12)]
    return dask.delayed(np.concatenate)([dask.delayed(_weigh)(shared, mask, year, bandwidth) for year in years])


def _bandwidth(record: Record, valid: np.ndarray) -> float:
    return choose_bandwidth_km(_valid_casts(record, valid, record.casts.between(*record.baseline)))


def _weigh(record: Record, valid: np.ndarray, span: slice, bandwidth_km: float) -> np.ndarray:
    weights = np.zeros(span.stop - span.start)
    weights[valid[span]] = corrected_weights(_valid_casts(record, valid, span), bandwidth_km)
    return weights


def _valid_casts(record: Record, valid: np.ndarray, span: slice) -> Casts:
    return record.casts.take(span.start + np.flatnonzero(valid[span]))


def _fit_field(record: Record, corrected: np.ndarray, quantity: Quantity, trials: list[Place]) -> "Fitted":
    values, casts = quantity.values.astype(float), record.casts
    if quantity.first_guess:
        values -= quantity.first_guess.at(casts.lon, casts.lat, casts.time)
    field = Field(values, corrected, fit_model(record, values, corrected, quantity.gross_error_floor))
    return Fitted(field, choose_spread(record, field, trials), quantity.first_guess)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A field, less the user's first guess if there is one, and the spread that suits it."""

    field: Field
    spread: Spread
    first_guess: Gridded | None

    def estimate(self, record: Record, place: Place, method: Method) -> tuple[Series, Weights]:
        series, weights = estimate_series(record, self.field, place, method, self.spread)
        if self.first_guess:
            by_month = self.first_guess.area_means(place.water.lon, place.water.lat, place.water.share)
            series = series._replace(mean=series.mean + by_month[np.arange(*record.months) % 12])
        return series, weights


def _estimate_places(record: Record, fitted: Fitted, places: list[Place | None], method: Method) -> list[Series]:
    dry = Series.empty(record.months[1] - record.months[0], Flag.NO_SEA)
    return [fitted.estimate(record, place, method)[0] if place else dry for place in places]


def _gather(fitted: Fitted, batches: list[list[Series]]) -> tuple[list[np.ndarray], int]:
    series = [one for batch in batches for one in batch]
    model = fitted.field.model
    return [np.array(part) for part in zip(*series, strict=True)], model.gross_errors if model else 0
