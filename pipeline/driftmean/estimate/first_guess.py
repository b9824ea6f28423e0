"""Fit a seasonal climatology to the casts, undisturbed by gross errors and by what was unusual in each month."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from driftmean.estimate.anomalies import MonthlyMaps, choose_scale_km
from driftmean.estimate.cascade import Cascade
from driftmean.estimate.casts import Casts, deposit, sample
from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.screening import gross_errors
from driftmean.estimate.seasons import Sample, evaluate, phases
from driftmean.partition.mesh import Mesh

BLOCK_DEGREES = 4.0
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
        return self.offset + evaluate(*casts.stencil, phases(casts), self.coefficients).astype(float)


def fit_first_guess(mesh: Mesh, casts: Casts, values: np.ndarray, weights: np.ndarray, floor: float) -> FirstGuess:
    """Fit the climatology. No cast within `floor` of it counts as a gross error."""
    offset = float(np.median(values))
    values = (values - offset).astype(np.float32)
    cascade, everything = Cascade(mesh), Sample.of(casts, weights, mesh)

    # Gross errors would loosen the fit and widen the limits that are to catch them, so suspects sit this part out.
    rough = everything.residuals(values, cascade.rough_fit(everything, values))
    suspect = np.abs(rough) > floor
    trusted = weights if suspect.all() else weights * ~suspect

    # Years and places are sampled unevenly. Left in, a warm month would be fitted as a warm place.
    second = _second_half(mesh, casts)
    scale_km = choose_scale_km(mesh, casts, rough, trusted, second)
    maps = MonthlyMaps(mesh, casts, trusted, scale_km, casts.month - casts.month[0])
    usual = (values - maps.without_seasons(maps(rough))).astype(np.float32)

    # The rough fit bends towards a float that is off for months on end, so a lesser offset makes all of it suspect.
    if not (suspect := suspect | (np.abs(_lasting_offsets(casts, rough)) > floor / 4)).all():
        trusted = weights * ~suspect
    ridges, held_out = cascade.cross_validate(everything.reweighted(trusted), usual, second)
    held_out += values - usual

    sigma = np.sqrt(local_mean(mesh, casts, held_out**2, trusted, SIGMA_KM))
    gross = gross_errors(casts, held_out, sample(casts.stencil, sigma, 0), floor)
    if gross.any():
        everything = everything.reweighted(weights * ~gross)
    anomalies = maps(held_out)
    coefficients = cascade.fit(everything, (values - maps.without_seasons(anomalies)).astype(np.float32), ridges)
    return FirstGuess(offset, coefficients, sigma, held_out, sample(casts.stencil, anomalies, maps.column), gross)


def local_mean(mesh: Mesh, casts: Casts, values: np.ndarray, weights: np.ndarray, scale_km: float) -> np.ndarray:
    """A (node, 1) map of the values. Where casts are few it leans on a wider map, and that on their overall mean."""
    sums = np.hstack([deposit(casts.stencil, amounts, 0, (mesh.size, 1)) for amounts in (weights * values, weights)])
    mean = np.full((mesh.size, 1), sums[:, 0].sum(dtype=float) / max(sums[:, 1].sum(dtype=float), 1e-30))
    for scale in (4 * scale_km, scale_km):
        total, count = np.hsplit(Smoother(mesh, scale, scale)(sums), 2)
        mean = (total + 10 * mean) / (count + 10)
    return mean.astype(np.float32)


def _lasting_offsets(casts: Casts, residuals: np.ndarray) -> np.ndarray:
    """For each cast, its float's mean residual in that year, shrunk if the casts are few. Zero without an id."""
    group = pd.factorize(casts.platform * (casts.month[-1] // 12 + 1) + casts.month // 12)[0]
    return (np.bincount(group, residuals) / (np.bincount(group) + 5))[group] * (casts.platform >= 0)


def _second_half(mesh: Mesh, casts: Casts) -> np.ndarray:
    """A chequerboard that flips each year: a half holds few casts of the floats and eddies of the other."""
    lon = (casts.lon - mesh.origin_lon) % 360
    block = np.clip(np.std(casts.lat), 0.01, BLOCK_DEGREES)
    side = (casts.month // 12 + (lon / block).astype(int) + ((casts.lat + 90) / block).astype(int)) % 2
    return side == 1
