"""The Dask tasks that fit a model to each quantity, before any mean is taken."""

from collections.abc import Sequence
from dataclasses import dataclass

import dask
import numpy as np
from dask.delayed import Delayed

from driftmean.analysis.survey import Survey
from driftmean.estimate.casts import Record
from driftmean.estimate.model import Field, fit_model
from driftmean.estimate.places import Place, Weigher
from driftmean.estimate.rollups import Sums
from driftmean.estimate.series import Series, choose_spread, estimate_series
from driftmean.estimate.threads import using_threads
from driftmean.estimate.water import Water
from driftmean.estimate.weights import Spread, Weights, choose_bandwidth_km, corrected_weights
from driftmean.ingest.gridded import Gridded
from driftmean.workers import local_threads

TRIAL_PARTITIONS = 4


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something to be averaged: a value for each cast of a survey, at a depth or over a thin layer below it.

    A `rider` is a second value for each cast, which is averaged with the same weights and needs no fit of its own.
    """

    values: np.ndarray
    depth_m: float
    gross_error_floor: float
    first_guess: Gridded | None = None
    thickness_m: float = 0.0
    rider: np.ndarray | None = None

    def places(self, surveyed: Survey) -> list[Place | None]:
        """The places, with only the water that has this quantity."""
        return surveyed.places_at(self.depth_m, self.thickness_m)


def fit_fields(surveyed: Survey, quantities: Sequence[Quantity], record: Delayed) -> list[Delayed]:
    """A delayed `Field` for each quantity. Those with values at the same casts share their corrected weights."""
    fields, threads = [], max(local_threads() // len(quantities), 1)
    weights: dict[bytes, Delayed] = {}
    for quantity in quantities:
        valid = np.isfinite(quantity.values)
        if (positions := np.packbits(valid).tobytes()) not in weights:
            weights[positions] = _corrected_weights(surveyed.record, record, valid)
        wet = [place for place in quantity.places(surveyed) if place]
        trials = wet[:: len(wet) // TRIAL_PARTITIONS + 1]
        arguments = (dask.delayed(argument, traverse=False) for argument in (quantity, trials))
        fields.append(dask.delayed(_fit_field)(record, weights[positions], *arguments, threads))
    return fields


def _corrected_weights(record: Record, shared: Delayed, valid: np.ndarray) -> Delayed:
    mask = dask.delayed(valid, traverse=False)
    bandwidth = dask.delayed(_bandwidth)(shared, mask)
    years = record.casts.years() or [slice(0)]
    return dask.delayed(np.concatenate)([dask.delayed(_weigh)(shared, mask, year, bandwidth) for year in years])


def _bandwidth(record: Record, valid: np.ndarray) -> float:
    span = record.casts.between(*record.baseline)
    return choose_bandwidth_km(record.casts.take(span), valid[span])


def _weigh(record: Record, valid: np.ndarray, span: slice, bandwidth_km: float) -> np.ndarray:
    return corrected_weights(record.casts.take(span), valid[span], bandwidth_km)


def _fit_field(
    record: Record, corrected: np.ndarray, quantity: Quantity, trials: list[Place], threads: int
) -> "Fitted":
    values, casts = quantity.values, record.casts
    if quantity.first_guess:
        values = values - quantity.first_guess.at(casts.lon, casts.lat, casts.time)
    with using_threads(threads):
        field = Field(values, corrected, fit_model(record, values, corrected, quantity.gross_error_floor))
    return Fitted(field, choose_spread(record, field, trials), quantity.first_guess, quantity.rider)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A field, less the user's first guess if there is one, and the spread that suits it."""

    field: Field
    spread: Spread
    first_guess: Gridded | None
    rider: np.ndarray | None

    def estimate(self, record: Record, place: Place, weigh: Weigher) -> tuple[Series, Weights]:
        weighing = weigh(self.field, place.claimed, self.spread)
        series = estimate_series(record, self.field, place.water, weighing)
        if self.first_guess:
            series = series._replace(mean=series.mean + self._users_guess(record, place.water))
        return series, weighing.weights

    def sums(self, record: Record, water: Water, series: Series, weights: Weights) -> Sums | None:
        """What `estimate` gave, in a form that can be rolled up. None if nothing could be fitted."""
        if not (model := self.field.model):
            return None
        guess = model.offset + water.mean(model.climatology)[np.arange(*record.months) % 12]
        return Sums.of(
            water,
            series,
            weights,
            guess + self._users_guess(record, water),
            model.residuals,
            self.rider_means(weights),
        )

    def rider_means(self, weights: Weights) -> np.ndarray:
        return np.zeros(len(weights.starts) - 1) if self.rider is None else weights.mean(self.rider)

    def _users_guess(self, record: Record, water: Water) -> np.ndarray | float:
        if not self.first_guess:
            return 0.0
        return self.first_guess.area_means(water.lon, water.lat, water.share)[np.arange(*record.months) % 12]
