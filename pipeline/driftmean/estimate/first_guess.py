"""Fit a seasonal climatology to the casts, undisturbed by gross errors and by what was unusual in each month."""

from dataclasses import dataclass

import numpy as np

from driftmean.estimate.cascade import Cascade, Sample
from driftmean.estimate.casts import Casts, deposit, sample
from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.screening import gross_errors
from driftmean.estimate.seasons import evaluate, harmonics
from driftmean.partition.mesh import Mesh

BLOCK_DEGREES = 4.0
ANOMALY_SCALES_KM = (400, 800, 1600)
ANOMALY_ASPECT = 0.7  # anomalies reach less far north and south than east and west
SIGMA_KM = 200


@dataclass(frozen=True, eq=False)
class FirstGuess:
    """A climatology, and what its fit showed about each of the casts.

    Attributes
    ----------
    offset, coefficients
        A constant, and the (node, term) harmonics added to it.
    sigma
        The standard deviation of the residuals, as a (node, 1) array.
    held_out
        Each cast's residual from a fit to the half of the casts that it is not in.
    anomalies
        The part of that residual which the water for hundreds of kilometres shared in that month.
    gross
        Whether the cast was rejected.
    """

    offset: float
    coefficients: np.ndarray
    sigma: np.ndarray
    held_out: np.ndarray
    anomalies: np.ndarray
    gross: np.ndarray

    def at(self, casts: Casts) -> np.ndarray:
        return self.offset + evaluate(*casts.stencil, harmonics(casts.time), self.coefficients).astype(float)


def fit_first_guess(mesh: Mesh, casts: Casts, values: np.ndarray, weights: np.ndarray, floor: float) -> FirstGuess:
    """Fit the climatology. No cast within `floor` of it counts as a gross error."""
    offset = float(np.median(values))
    values = (values - offset).astype(np.float32)
    cascade, everything = Cascade(mesh), Sample.of(casts, weights, mesh)

    # Gross errors would loosen the fit and widen the limits that are to catch them, so suspects sit this part out.
    suspect = np.abs(everything.residuals(values, cascade.rough_fit(everything, values))) > floor
    trusted = weights if suspect.all() else weights * ~suspect
    halves = _halves(mesh, casts)
    folds = [everything.take(half).reweighted(trusted[half]) for half in halves]
    ridges, fits = cascade.cross_validate(folds, [values[half] for half in halves])
    held_out = np.empty_like(values)
    for half, fold, fit in zip(halves, folds, fits[::-1], strict=True):
        held_out[half] = fold.residuals(values[half], fit)

    sigma = np.sqrt(local_mean(mesh, casts, held_out**2, trusted, SIGMA_KM))
    gross = gross_errors(casts, held_out, sample(casts.stencil, sigma, 0), floor)
    weights = weights * ~gross
    # Years and places are sampled unevenly. Left in, a warm month would be fitted as a warm place.
    anomalies = _monthly_anomalies(mesh, casts, held_out, weights, halves)
    if gross.any():
        everything = everything.reweighted(weights)
    coefficients = cascade.fit(everything, (values - anomalies).astype(np.float32), ridges)
    return FirstGuess(offset, coefficients, sigma, held_out, anomalies, gross)


def local_mean(mesh: Mesh, casts: Casts, values: np.ndarray, weights: np.ndarray, scale_km: float) -> np.ndarray:
    """A (node, 1) map of the values. Where casts are few it leans on a wider map, and that on their overall mean."""
    sums = np.hstack([deposit(casts.stencil, amounts, 0, (mesh.size, 1)) for amounts in (weights * values, weights)])
    mean = np.full((mesh.size, 1), sums[:, 0].sum(dtype=float) / max(sums[:, 1].sum(dtype=float), 1e-30))
    for scale in (4 * scale_km, scale_km):
        total, count = np.hsplit(Smoother(mesh, scale, scale)(sums), 2)
        mean = (total + 10 * mean) / (count + 10)
    return mean.astype(np.float32)


def _halves(mesh: Mesh, casts: Casts) -> list[np.ndarray]:
    """A chequerboard that flips each year: a half holds few casts of the floats and eddies of the other."""
    lon = (casts.lon - mesh.lon[0]) % 360
    block = np.clip(np.std(casts.lat), 0.01, BLOCK_DEGREES)
    side = (casts.month // 12 + (lon / block).astype(int) + ((casts.lat + 90) / block).astype(int)) % 2
    return [np.flatnonzero(side == k) for k in (0, 1)]


def _monthly_anomalies(
    mesh: Mesh, casts: Casts, residuals: np.ndarray, weights: np.ndarray, halves: list[np.ndarray]
) -> np.ndarray:
    """Each month's residuals, smoothed at the scale at which one half of the casts best predicts the other."""
    month = casts.month - casts.month[0]

    def predict(scale: float, source: np.ndarray | slice, target: np.ndarray | slice, column: np.ndarray) -> np.ndarray:
        smooth = Smoother(mesh, scale, ANOMALY_ASPECT * scale)
        stencil, shape = casts.stencil.take(source), (mesh.size, column.max() + 1)
        total, count = (
            smooth(deposit(stencil, amounts, column[source], shape))
            for amounts in (weights[source] * residuals[source], weights[source])
        )
        return sample(casts.stencil.take(target), total / (count + 1), column[target])

    stride = month[-1] // 16 + 1
    source, target = (half[month[half] % stride == 0] for half in halves)
    misses = [residuals[target] - predict(scale, source, target, month // stride) for scale in ANOMALY_SCALES_KM]
    best = ANOMALY_SCALES_KM[np.argmin(np.square(misses) @ weights[target])]
    return predict(best, slice(None), slice(None), month)
