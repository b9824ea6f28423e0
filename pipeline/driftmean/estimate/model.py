"""All that is learnt about one variable at one depth before any mean is taken."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from driftmean.estimate.casts import Casts, Record, deposit, sample
from driftmean.estimate.covariance import Covariance, fit_shares
from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.first_guess import FirstGuess, fit_first_guess, local_mean
from driftmean.estimate.gaps import Gaps, find_gaps
from driftmean.estimate.screening import gross_errors
from driftmean.estimate.seasons import MONTH_MEANS
from driftmean.partition.mesh import Mesh

FINE_MAP_KM, BROAD_MAP_KM, SEASON_MAP_KM = 150, 400, 1000
# Set on simulations. It stands for what the covariance leaves out, and for bands that it fits less well than most.
CALIBRATION = 1.12
UNSAMPLED_SIGMA = 0.4  # of the floor for gross errors
CASTS_FOR_SHARES = 500_000


@dataclass(frozen=True, eq=False)
class Model:
    """A first guess, the covariance about it, and where the casts leave gaps.

    Attributes
    ----------
    residuals
        Of each cast from the first guess; NaN for a cast without a value, or with a gross error.
    climatology
        (node, calendar month) means of the first guess, less `offset`.
    season
        (node, calendar month) variance of the residuals, relative to that of the whole year.
    """

    residuals: np.ndarray
    gross_errors: int
    offset: float
    climatology: np.ndarray
    covariance: Covariance
    season: np.ndarray
    gaps: Gaps


def fit_model(record: Record, values: np.ndarray, weights: np.ndarray, floor: float) -> Model | None:
    """Fit to the casts of the baseline, and screen all the casts. None if the baseline has no value."""
    mesh, casts, baseline = record.mesh, record.casts, record.baseline
    valid = np.flatnonzero(np.isfinite(values))
    fitted = valid[slice(*np.searchsorted(casts.time[valid], baseline))]
    if not len(fitted):
        return None
    basis = casts.take(fitted)
    guess = fit_first_guess(mesh, basis, values[fitted], weights[fitted], floor)
    if guess.gross.all():
        return None
    good = np.isfinite(values)
    good[fitted] = ~guess.gross
    gaps = find_gaps(record, good, guess.coefficients @ MONTH_MEANS.T)
    guess = replace(guess, coefficients=guess.coefficients[gaps.source])
    residuals = values - guess.at(casts)

    if len(fitted) < len(valid):
        others = casts.take(valid)
        # Where the baseline had no casts at that time of year, it is the first guess that is likely to be wrong.
        sigma = np.where(gaps.near_in_season, guess.sigma, np.maximum(guess.sigma, UNSAMPLED_SIGMA * floor))
        at_casts = sample(others.stencil, sigma, others.month % 12)
        good[valid] = ~gross_errors(others, residuals[valid], at_casts, floor)
        good[fitted] = ~guess.gross
    residuals[~good] = np.nan

    covariance, season = _fit_covariance(mesh, basis, guess, weights[fitted] * ~guess.gross)
    climatology = guess.coefficients @ MONTH_MEANS.T
    return Model(residuals, len(valid) - int(good.sum()), guess.offset, climatology, covariance, season, gaps)


def _fit_covariance(mesh: Mesh, casts: Casts, guess: FirstGuess, weights: np.ndarray) -> tuple[Covariance, np.ndarray]:
    # Residuals from the full fit would be too small. Held-out ones also hold the error of the first guess.
    residuals = guess.held_out * ~guess.gross
    fine = (residuals - guess.anomalies) ** 2
    variances = np.hstack(
        [
            local_mean(mesh, casts, fine, weights, FINE_MAP_KM),
            local_mean(mesh, casts, guess.anomalies**2, weights, BROAD_MAP_KM),
        ]
    )
    amplitudes = np.sqrt(variances + 1e-20)
    chosen = _some_floats(casts)
    some = casts.take(chosen)
    at_casts = np.stack([sample(some.stencil, amplitudes, column) for column in (0, 1)], axis=1)
    shares, float_share, cast_share = fit_shares(some, residuals[chosen].astype(float), weights[chosen], at_casts)
    # A variance from few casts is itself uncertain, which widens an interval as Student's t does.
    covariance = Covariance(shares, float_share, cast_share, amplitudes * np.float32(CALIBRATION + 2 / weights.sum()))
    return covariance, _seasonal_factor(mesh, some, fine[chosen] / at_casts[:, 0] ** 2, weights[chosen])


def _some_floats(casts: Casts) -> np.ndarray:
    """The casts of every so many floats, counted as they appear, so that later floats cannot change the choice."""
    stride = len(casts) // CASTS_FOR_SHARES + 1
    order = np.where(casts.platform < 0, np.arange(len(casts)), pd.factorize(casts.platform)[0])
    chosen = np.flatnonzero(order % stride == 0)
    return chosen if len(chosen) > 1000 else np.arange(len(casts))


def _seasonal_factor(mesh: Mesh, casts: Casts, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of standardised squares in each calendar month and its neighbours, over their mean in all months."""
    smooth = Smoother(mesh, 2 * SEASON_MAP_KM, SEASON_MAP_KM)
    neighbours = np.eye(12) + 0.5 * np.roll(np.eye(12), 1, axis=0) + 0.5 * np.roll(np.eye(12), -1, axis=0)
    total, count = (
        smooth(deposit(casts.stencil, amounts, casts.month % 12, (mesh.size, 12))) @ neighbours
        for amounts in (weights * squares, weights)
    )
    yearly = (total.sum(axis=1, keepdims=True) + 1e-6) / (count.sum(axis=1, keepdims=True) + 1e-6)
    return ((total / yearly + 30) / (count + 30)).astype(np.float32)
