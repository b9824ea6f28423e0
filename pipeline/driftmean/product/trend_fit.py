"""Linear trends of many series at once, with intervals that allow for autocorrelation and for each value's error.

The slope is that of weighted least squares, with one intercept for each calendar month. What the line leaves is taken
as AR(1) noise plus white noise, which is larger where the stated error is. A short series cannot pin that model down,
and plugging in its best fit gives intervals that are far too narrow. So the slope's distribution is averaged over a
grid of such models, each weighted by its restricted likelihood.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

FEWEST_YEARS = 3
FEWEST_SPARE_VALUES = 3  # beyond one for each fitted coefficient
VALUES_AT_ONCE = 2000  # of all series together, so that the work stays in the processor's cache

# The models, all equally likely beforehand: the red noise's correlation from step to step, and its share of new noise.
MEMORY, RED_SHARE = map(np.ravel, np.meshgrid([*np.linspace(0.05, 0.85, 9), 0.92, 0.97], [0.03, 0.15, 0.45, 0.8, 0.98]))


class Fit(NamedTuple):
    """One value for each series. The slope is per month, and the interval is slope ± margin."""

    slope: np.ndarray
    standard_error: np.ndarray
    margin: np.ndarray


def fit_trends(months: np.ndarray, values: np.ndarray, errors: np.ndarray, confidence: float = 0.95) -> Fit:
    """Fit each row of `values`, which may have gaps. A series that is too short gets NaN.

    Parameters
    ----------
    months : (time,) int
        Ascending, and counted from any January.
    values, errors : (series, time)

    Examples
    --------
    >>> months = np.arange(48)
    >>> values = 0.5 * months + 9 * np.cos(months * np.pi / 6)
    >>> print(f"{fit_trends(months, values[None], np.ones((1, 48))).slope[0]:.3f}")
    0.500
    """
    seasons = (months[:, None] % 12 == np.unique(months % 12)).astype(float)
    counts = (np.isfinite(values) & np.isfinite(errors)) @ seasons
    spare = np.maximum(counts - 1, 0).sum(axis=1) - 1
    usable = np.flatnonzero((counts.max(axis=1, initial=0) >= FEWEST_YEARS) & (spare >= FEWEST_SPARE_VALUES))
    result = np.full((len(Fit._fields), len(values)), np.nan)
    step = VALUES_AT_ONCE // max(len(months), 1) + 1
    for start in range(0, len(usable), step):
        rows = usable[start : start + step]
        result[:, rows] = _fit(months, seasons, values[rows], errors[rows], spare[rows, None], confidence)
    return Fit(*result)


def _fit(
    months: np.ndarray, seasons: np.ndarray, values: np.ndarray, errors: np.ndarray, spare: np.ndarray, level: float
) -> Fit:
    present = np.isfinite(values) & np.isfinite(errors)
    values, noise = np.where(present, values, 0).astype(float), np.where(present, errors, 0).astype(float) ** 2

    def mean(of: np.ndarray) -> np.ndarray:
        return np.mean(of, axis=1, where=present, keepdims=True)

    # Unweighted residuals tell how much the series varies by itself, beside which small errors do not matter.
    _, residuals = _line(months, seasons, values, present.astype(float))
    scatter = (residuals**2).sum(axis=1, keepdims=True) / spare
    floor = 0.1 * np.nanmedian(np.where(present, noise, np.nan), axis=1, keepdims=True) + 1e-100
    natural = np.maximum(scatter - mean(noise), floor)
    weights = present * natural / (natural + noise)
    slope_weights, residuals = _line(months, seasons, values, weights)
    slope = (slope_weights * values).sum(axis=1)

    jumps = (np.diff(residuals) ** 2 * (present[:, 1:] & present[:, :-1])).sum(axis=1, keepdims=True) / spare
    white = noise + np.maximum(jumps / 2 - mean(noise), floor)
    white = (1 - RED_SHARE[:, None]) * (white / mean(white))[:, None]
    chance, scale = _weigh_models(months, seasons, residuals, white, present, spare)
    variance = scale * _variance_of_sum(months, slope_weights, white)
    # However smooth a series happens to look, its slope is known no better than its errors allow.
    variance = np.maximum(variance, (slope_weights**2 * noise).sum(axis=1, keepdims=True) + 1e-200)
    spread = np.sqrt((chance * variance).sum(axis=1) * (spare / (spare - 2))[:, 0])
    return Fit(slope, spread, _margin(chance, np.sqrt(variance), spare, level))


def _line(
    months: np.ndarray, seasons: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each value in the least-squares slope, and the residuals."""
    totals = np.maximum(weights @ seasons, 1e-300)
    time, values = (x - ((weights * x) @ seasons / totals) @ seasons.T for x in (months, values))
    slope_weights = weights * time / (weights * time**2).sum(axis=1, keepdims=True)
    slope = (slope_weights * values).sum(axis=1, keepdims=True)
    return slope_weights, np.where(weights > 0, values - slope * time, 0)


def _carry(months: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each model, the red noise's correlation across each step of time, and its variance."""
    steps = np.diff(months)
    return MEMORY ** (steps / steps.min())[:, None], RED_SHARE / (1 - MEMORY**2)


def _weigh_models(
    months: np.ndarray,
    seasons: np.ndarray,
    residuals: np.ndarray,
    white: np.ndarray,
    present: np.ndarray,
    spare: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's probability and fitted scale, as (series, model). A Kalman filter whitens all the columns."""
    size = np.abs(residuals).max(axis=1, keepdims=True) + 1e-100
    design = np.column_stack([seasons, (months - months.mean()) / np.ptp(months)])
    columns = np.dstack([np.broadcast_to(design, (len(residuals), *design.shape)), residuals / size])
    carry, red = _carry(months)
    shape = white.shape[:2]
    state, doubt = np.zeros((*shape, columns.shape[2])), np.broadcast_to(red, shape)
    whitened, log_determinant = np.empty((len(months), *state.shape)), np.zeros(shape)
    for step in range(len(months)):
        if step:
            state *= carry[step - 1, :, None]
            doubt = red + carry[step - 1] ** 2 * (doubt - red)
        total, seen = doubt + white[..., step], present[:, step, None]
        surprise, gain = columns[:, None, step] - state, seen * doubt / total
        np.multiply(surprise, (seen / np.sqrt(total))[..., None], out=whitened[step])
        log_determinant += seen * np.log(total)
        state += gain[..., None] * surprise
        doubt = doubt * (1 - gain)
    whitened = whitened.transpose(1, 2, 0, 3)
    # The ridge stands in for a calendar month without values, or for residuals that are all zero.
    gram = whitened.swapaxes(2, 3) @ whitened + 1e-12 * np.eye(columns.shape[2])
    pivots = np.linalg.cholesky(gram).diagonal(axis1=2, axis2=3) ** 2
    deviance = log_determinant + np.log(pivots[..., :-1]).sum(axis=2) + spare * np.log(pivots[..., -1])
    return special.softmax(-deviance / 2, axis=1), pivots[..., -1] * size**2 / spare


def _variance_of_sum(months: np.ndarray, weights: np.ndarray, white: np.ndarray) -> np.ndarray:
    """The variance of Σ weights × noise under each model."""
    carry, red = _carry(months)
    earlier, pairs = np.zeros((2, *white.shape[:2]))
    for step in range(1, len(months)):
        earlier = carry[step - 1] * (earlier + weights[:, step - 1, None])
        pairs += weights[:, step, None] * earlier
    squares = weights[:, None] ** 2
    return red * (squares.sum(axis=2) + 2 * pairs) + (squares * white).sum(axis=2)


def _margin(chance: np.ndarray, deviation: np.ndarray, spare: np.ndarray, level: float) -> np.ndarray:
    """The half-width that holds `level` of a mixture of normals, each widened to match Student's t at that level."""
    quantile = (1 + level) / 2
    margins = deviation * special.stdtrit(spare, quantile)
    low, high = margins.min(axis=1), margins.max(axis=1)
    for _ in range(20):
        middle = np.sqrt(low) * np.sqrt(high)
        enough = (chance * special.ndtr(special.ndtri(quantile) * middle[:, None] / margins)).sum(axis=1) > quantile
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high
