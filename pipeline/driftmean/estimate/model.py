"""All that is learnt about one variable at one depth before any mean is taken."""

from dataclasses import dataclass

import numpy as np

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
CALIBRATION = 1.14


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
    residuals = values - guess.at(casts)

    gross = np.zeros(len(casts), bool)
    if len(fitted) < len(valid):
        others = casts.take(valid)
        gross[valid] = gross_errors(others, residuals[valid], sample(others.stencil, guess.sigma, 0), floor)
    gross[fitted] = guess.gross
    if guess.gross.all():
        return None
    residuals[gross] = np.nan

    weights = weights[fitted] * ~guess.gross
    covariance, season = _fit_covariance(mesh, basis, guess, weights)
    climatology = guess.coefficients @ MONTH_MEANS.T
    gaps = find_gaps(record, np.isfinite(residuals), climatology)
    return Model(residuals, int(gross.sum()), guess.offset, climatology[gaps.source], covariance, season, gaps)


def _fit_covariance(mesh: Mesh, casts: Casts, guess: FirstGuess, weights: np.ndarray) -> tuple[Covariance, np.ndarray]:
    # Residuals from the full fit would be too small. Held-out ones also hold the error of the first guess.
    residuals = np.where(guess.gross, 0.0, guess.held_out).astype(float)
    fine = (residuals - guess.anomalies) ** 2
    variances = np.hstack(
        [
            local_mean(mesh, casts, fine, weights, FINE_MAP_KM),
            local_mean(mesh, casts, guess.anomalies**2, weights, BROAD_MAP_KM),
        ]
    )
    amplitudes = np.sqrt(variances + 1e-20)
    at_casts = np.stack([sample(casts.stencil, amplitudes, column) for column in (0, 1)], axis=1)
    shares, float_share, cast_share = fit_shares(casts, residuals, weights, at_casts)
    # A variance from few casts is itself uncertain, which widens an interval as Student's t does.
    covariance = Covariance(shares, float_share, cast_share, amplitudes * np.float32(CALIBRATION + 2 / weights.sum()))
    return covariance, _seasonal_factor(mesh, casts, fine / at_casts[:, 0] ** 2, weights)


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
