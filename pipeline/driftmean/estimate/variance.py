"""The variance of a weighted sum of casts about the true mean over an area and a period.

A field with a bell-shaped covariance is, nearly, white noise on a lattice smoothed by quadratic B-splines. The error of
a weighted sum is then a sum over knots, and an exponential memory lets one pass through the casts, in order of time,
add up all their pairs. The cost is linear in the casts.
"""

import numba
import numpy as np

from driftmean.estimate.casts import Casts, sample
from driftmean.estimate.covariance import BROAD, LENGTHS_KM, MEMORIES_MONTHS, Covariance
from driftmean.estimate.water import Water
from driftmean.estimate.weights import Weights
from driftmean.partition.mesh import STEP_KM

SPACING = np.sqrt(2)  # of the knots, in correlation lengths
SPLINE_POWER = 11 / 20  # the integral of the squared quadratic B-spline
MEMORIES = len(MEMORIES_MONTHS)
KNOTS = 9


def sampling_variance(
    covariance: Covariance, casts: Casts, weights: Weights, water: Water, bounds: np.ndarray, origin_lon: float
) -> np.ndarray:
    """For each period, whose start and end in months are a row of `bounds`: Var(Σ Wᵢ rᵢ − the true mean of r)."""
    periods, period = len(bounds), weights.period.astype(np.int32)
    terms = casts.take(weights.cast)
    at_casts, at_cells = (
        np.array([sample(stencil, covariance.amplitudes, column) * weight for column in (0, 1)])
        for stencil, weight in ((terms.stencil, weights.weight), (water.stencil, water.share))
    )
    variance = covariance.cast_share * np.bincount(period, at_casts[0] ** 2, periods)
    variance += covariance.float_share * _float_squares(terms.platform, period, at_casts[0], periods)

    spans = np.diff(bounds).T / MEMORIES_MONTHS[:, None]
    growth = np.exp(np.outer(1 / MEMORIES_MONTHS, terms.time - bounds[period, 0]))
    overlap = _overlap(growth, period, spans, np.exp(-spans))
    within = 2 * (spans + np.expm1(-spans)) / spans**2  # the mean correlation in time of a period with itself
    lon = (terms.lon - origin_lon) % 360
    for length, shares, broad in zip(LENGTHS_KM, covariance.shares, BROAD.astype(int), strict=True):
        if len(active := np.flatnonzero(shares)):
            lattice = _Lattice(water, np.ascontiguousarray(at_cells[broad[active]].T), length, origin_lon)
            sums = within[active] * lattice.squares[:, None]
            _add_pairs(lon, terms.lat, period, at_casts, growth, overlap, active, broad, *lattice.arrays, sums)
            variance += shares[active] @ sums / SPLINE_POWER**2
    return variance.clip(0)


def area_variance(water: Water, sigma: np.ndarray, length_km: float, origin_lon: float) -> np.ndarray:
    """The variance of the area mean of a field with each column of `sigma` as its standard deviation at the cells."""
    amounts = np.ascontiguousarray(sigma * water.share[:, None])
    return _Lattice(water, amounts, length_km, origin_lon).squares / SPLINE_POWER**2


class _Lattice:
    """Rows of evenly spaced knots, loaded with (cell, column) amounts. `squares` is the sum of each column's squares.

    Each knot holds its loads, then as much room again, then one slot more.
    """

    def __init__(self, water: Water, amounts: np.ndarray, length_km: float, origin_lon: float) -> None:
        step = SPACING * length_km / STEP_KM
        latitudes = (np.arange(int(180 / step) + 4) - 1) * step - 90
        lengths = np.rint(360 / step * np.cos(np.radians(latitudes))).clip(3).astype(np.int64)
        rows = np.column_stack([lengths.cumsum() - lengths, lengths])
        self.arrays = step, rows, np.zeros((lengths.sum(), 2 * amounts.shape[1] + 1))
        self.squares = _add_cells((water.lon - origin_lon) % 360, water.lat, amounts, *self.arrays)


@numba.njit(cache=True, nogil=True)
def _float_squares(platform: np.ndarray, period: np.ndarray, amounts: np.ndarray, periods: int) -> np.ndarray:
    """Each period's sum of its floats' squared totals. A cast of an unknown float counts as a float of its own."""
    floats = platform.max() + 1 if len(platform) else 0
    squares, totals, counted = np.zeros(periods), np.zeros(floats), np.zeros(floats, np.int32)
    for i in range(len(amounts)):
        earlier, key = 0.0, platform[i]
        if key >= 0:
            earlier = totals[key] if counted[key] == period[i] else 0.0
            totals[key], counted[key] = earlier + amounts[i], period[i]
        squares[period[i]] += amounts[i] * (amounts[i] + 2 * earlier)
    return squares


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _overlap(growth: np.ndarray, period: np.ndarray, spans: np.ndarray, decays: np.ndarray) -> np.ndarray:
    """The mean correlation in time of each cast with its period, given exp((time − start) / memory)."""
    overlap = np.empty_like(growth)
    for k in range(MEMORIES):
        for i in range(len(period)):
            start = growth[k, i]
            end = start * decays[k, period[i]]
            rise = (1 - 1 / start if start > 1 else start - 1) - (1 - 1 / end if end > 1 else end - 1)
            overlap[k, i] = rise / spans[k, period[i]]
    return overlap


@numba.njit(cache=True, nogil=True, inline="always")
def _spline(u: float) -> tuple[float, float, float]:
    return (1 - u) * (1 - u) / 2, 0.5 + u * (1 - u), u * u / 2


@numba.njit(cache=True, nogil=True, inline="always")
def _find_knots(lon: float, lat: float, step: float, rows: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> None:
    """Fill in the knots around a point and their splines' heights there."""
    y = (lat + 90) / step + 0.5
    across = _spline(y - int(y))
    for j in range(3):
        first, length = rows[int(y) + j, 0], rows[int(y) + j, 1]
        x = lon * length * (1 / 360)
        along = _spline(x - int(x))
        for i in range(3):
            column = int(x) + i
            knots[3 * j + i] = first + (column if column < length else column - length)
            heights[3 * j + i] = across[j] * along[i]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add_cells(
    lon: np.ndarray, lat: np.ndarray, amounts: np.ndarray, step: float, rows: np.ndarray, loads: np.ndarray
) -> np.ndarray:
    knots, heights, squares = np.empty(KNOTS, np.uint32), np.empty(KNOTS), np.zeros(amounts.shape[1])
    for i in range(len(lon)):
        _find_knots(lon[i], lat[i], step, rows, knots, heights)
        for j in range(KNOTS):
            for k in range(len(squares)):
                added = amounts[i, k] * heights[j]
                squares[k] += added * (2 * loads[knots[j], k] + added)
                loads[knots[j], k] += added
    return squares


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _add_pairs(
    lon: np.ndarray,
    lat: np.ndarray,
    period: np.ndarray,
    amounts: np.ndarray,
    growth: np.ndarray,
    overlap: np.ndarray,
    memories: np.ndarray,
    broad: np.ndarray,
    step: float,
    rows: np.ndarray,
    loads: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to (memory, period) sums the casts' covariance with one another, less twice that with the area.

    A knot holds the area's loads, then the earlier casts' loads, then the period that those belong to.
    """
    count = np.uint32(len(memories))
    stamp = np.uint32(2 * count)
    knots, heights, live = np.empty(KNOTS, np.uint32), np.empty(KNOTS), np.empty(KNOTS)
    for i in range(len(lon)):
        _find_knots(lon[i], lat[i], step, rows, knots, heights)
        own, now = 0.0, float(period[i])
        for j in range(KNOTS):
            own += heights[j] * heights[j]
            live[j] = loads[knots[j], stamp] == now
            loads[knots[j], stamp] = now
        for k in range(count):
            memory, slot = memories[k], np.uint32(count + k)
            amount, grown = amounts[broad[memory], i], growth[memory, i]
            area = earlier = 0.0
            for j in range(KNOTS):
                held = live[j] * loads[knots[j], slot]
                area += heights[j] * loads[knots[j], k]
                earlier += heights[j] * held
                loads[knots[j], slot] = held + heights[j] * amount * grown
            sums[k, period[i]] += amount * (amount * own + 2 * (earlier / grown - area * overlap[memory, i]))
