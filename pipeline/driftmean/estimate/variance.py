"""The variance of a weighted sum of casts about the true mean over an area and a period.

A field with a bell-shaped covariance is, nearly, white noise on a lattice smoothed by cubic B-splines. The error of a
weighted sum is then a sum over knots, and an exponential memory lets one pass through the casts, in order of time,
add up all their pairs. The cost is linear in the casts.
"""

import numba
import numpy as np
import pandas as pd

from driftmean.estimate.casts import Casts, sample
from driftmean.estimate.covariance import BROAD, LENGTHS_KM, MEMORIES_MONTHS, Covariance
from driftmean.estimate.water import Water
from driftmean.estimate.weights import Weights
from driftmean.partition.mesh import STEP_KM

SPACING = np.sqrt(1.5)  # of the knots, in correlation lengths
SPLINE_POWER = 151 / 315  # the integral of the squared cubic B-spline
MEMORIES = len(MEMORIES_MONTHS)


def sampling_variance(
    covariance: Covariance, casts: Casts, weights: Weights, water: Water, bounds: np.ndarray, origin_lon: float
) -> np.ndarray:
    """For each period, whose start and end in months are a row of `bounds`: Var(Σ Wᵢ rᵢ − the true mean of r)."""
    periods = len(bounds)
    terms = casts.take(weights.cast)
    at_casts, at_cells = (
        np.stack([sample(stencil, covariance.amplitudes, column) for column in (0, 1)], axis=1) * weight[:, None]
        for stencil, weight in ((terms.stencil, weights.weight), (water.stencil, water.share))
    )
    variance = covariance.cast_share * np.bincount(weights.period, at_casts[:, 0] ** 2, periods)
    variance += covariance.float_share * _float_squares(terms.platform, weights.period, at_casts[:, 0], periods)

    span = np.diff(bounds) / MEMORIES_MONTHS
    growth = np.exp((terms.time - bounds[weights.period, 0])[:, None] / MEMORIES_MONTHS)
    # The mean correlation in time of each cast with its period, and of the period with itself.
    to_end = growth * np.exp(-span)[weights.period]
    overlap = (_signed_rise(growth) - _signed_rise(to_end)) / span[weights.period]
    within = 2 * (span + np.expm1(-span)) / span**2
    for length, shares, broad in zip(LENGTHS_KM, covariance.shares, BROAD.astype(int), strict=True):
        if shares.any():
            step = SPACING * length / STEP_KM
            lattice, area_squares = _load(water, np.ascontiguousarray(at_cells[:, broad]), step, origin_lon)
            amounts = np.ascontiguousarray(at_casts[:, broad])
            lon = (terms.lon - origin_lon) % 360
            pairs = _add_pairs(lon, terms.lat, weights.period, amounts, growth, overlap, step, lattice, periods)
            variance += (pairs + within * area_squares) @ shares / SPLINE_POWER**2
    return variance.clip(0)


def area_variance(water: Water, sigma: np.ndarray, length_km: float, origin_lon: float) -> np.ndarray:
    """The variance of the area mean of a field with each column of `sigma` as its standard deviation at the cells."""
    amounts = np.ascontiguousarray(sigma * water.share[:, None])
    return _load(water, amounts, SPACING * length_km / STEP_KM, origin_lon)[1] / SPLINE_POWER**2


def _signed_rise(growth: np.ndarray) -> np.ndarray:
    """sign(u) (1 − exp(−|u|)), given exp(u)."""
    return np.where(growth > 1, 1 - 1 / growth, growth - 1)


def _float_squares(platform: np.ndarray, period: np.ndarray, amounts: np.ndarray, periods: int) -> np.ndarray:
    # A cast of an unknown float counts as a float of its own.
    key = np.where(platform < 0, -1 - np.arange(len(platform)), platform) * periods + period
    group, keys = pd.factorize(key)
    return np.bincount(keys % periods, np.bincount(group, amounts) ** 2, periods)


def _load(water: Water, amounts: np.ndarray, step: float, origin_lon: float) -> tuple[np.ndarray, np.ndarray]:
    """A lattice loaded with the cells' amounts, and the sum of its squares. A knot has room for more beside them."""
    rows, columns = int(180 / step) + 5, int(360 / step) + 5
    lattice = np.zeros((rows, columns, 2 * amounts.shape[1] + 1))
    return lattice, _add_cells((water.lon - origin_lon) % 360, water.lat, amounts, step, lattice)


@numba.njit(cache=True, nogil=True, inline="always")
def _spline(u: float) -> tuple[float, float, float, float]:
    v = 1 - u
    return v * v * v / 6, 2 / 3 - u * u * (1 - u / 2), 2 / 3 - v * v * (1 - v / 2), u * u * u / 6


@numba.njit(cache=True, nogil=True)
def _row_lengths(step: float, rows: int) -> np.ndarray:
    lengths = np.empty(rows, np.int64)
    for row in range(rows):
        lengths[row] = max(round(360 / step * np.cos(np.radians((row - 1) * step - 90))), 4)
    return lengths


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _find_knots(
    lon: float, lat: float, step: float, lengths: np.ndarray, columns: int, knots: np.ndarray, heights: np.ndarray
) -> None:
    """Fill in the 16 knots around a point and their splines' heights there."""
    y = (lat + 90) / step
    for j, across in enumerate(_spline(y - int(y))):
        row = int(y) + j
        x = lon * lengths[row] / 360
        for i, along in enumerate(_spline(x - int(x))):
            column = int(x) + i
            knots[4 * j + i] = row * columns + (column if column < lengths[row] else column - lengths[row])
            heights[4 * j + i] = across * along


@numba.njit(cache=True, nogil=True)
def _add_cells(lon: np.ndarray, lat: np.ndarray, amounts: np.ndarray, step: float, lattice: np.ndarray) -> np.ndarray:
    rows, columns, slots = lattice.shape
    loads, lengths = lattice.reshape(rows * columns, slots), _row_lengths(step, rows)
    knots, heights, squares = np.empty(16, np.int64), np.empty(16), np.zeros(amounts.shape[1])
    for i in range(len(lon)):
        _find_knots(lon[i], lat[i], step, lengths, columns, knots, heights)
        for j in range(16):
            for k in range(len(squares)):
                added = amounts[i, k] * heights[j]
                squares[k] += added * (2 * loads[knots[j], k] + added)
                loads[knots[j], k] += added
    return squares


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add_pairs(
    lon: np.ndarray,
    lat: np.ndarray,
    period: np.ndarray,
    amounts: np.ndarray,
    growth: np.ndarray,
    overlap: np.ndarray,
    step: float,
    lattice: np.ndarray,
    periods: int,
) -> np.ndarray:
    """By (period, memory): the casts' covariance with one another, less twice that with the area.

    A knot holds the area's loads, then the earlier casts' loads, then the period that those belong to.
    """
    rows, columns, slots = lattice.shape
    loads, lengths = lattice.reshape(rows * columns, slots), _row_lengths(step, rows)
    knots, heights, sums = np.empty(16, np.int64), np.empty(16), np.zeros((periods, MEMORIES))
    for i in range(len(lon)):
        _find_knots(lon[i], lat[i], step, lengths, columns, knots, heights)
        own = 0.0
        for j in range(16):
            own += heights[j] * heights[j]
            if loads[knots[j], 2 * MEMORIES] != period[i]:
                loads[knots[j], 2 * MEMORIES] = period[i]
                for k in range(MEMORIES):
                    loads[knots[j], MEMORIES + k] = 0
        for k in range(MEMORIES):
            area = earlier = 0.0
            added = amounts[i, k] * growth[i, k]
            for j in range(16):
                area += heights[j] * loads[knots[j], k]
                earlier += heights[j] * loads[knots[j], MEMORIES + k]
                loads[knots[j], MEMORIES + k] += heights[j] * added
            sums[period[i], k] += amounts[i, k] * (
                amounts[i, k] * own + 2 * (earlier / growth[i, k] - area * overlap[i, k])
            )
    return sums
