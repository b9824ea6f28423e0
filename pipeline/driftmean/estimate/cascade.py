"""A seasonal climatology as a cascade of ever finer local regressions, each shrunk as cross-validation advises."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftmean.estimate.casts import Casts
from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.seasons import (
    HARMONICS,
    ORDER,
    TERMS,
    deposit_terms,
    evaluate,
    harmonics,
    normal_matrices,
    solve_ridge,
)
from driftmean.partition.mesh import Mesh, Stencil


class Level(NamedTuple):
    """The scales of a local regression, and whether it fits the seasons as well as the yearly mean."""

    zonal_km: float
    meridional_km: float
    seasons: bool = True


ROUND_THE_GLOBE = 30_000  # only such levels cross land, so that a sea without casts starts from its latitude
# The yearly mean goes first. Where ice keeps floats away in winter, the only winter casts nearby lie in warmer water,
# and a fit that did not yet know the slope between them would take it for a mild winter.
LEVELS = [
    Level(ROUND_THE_GLOBE, 300, seasons=False),
    Level(ROUND_THE_GLOBE, 1000),
    Level(ROUND_THE_GLOBE, 300, seasons=False),
    Level(3000, 200, seasons=False),
    Level(500, 160, seasons=False),
    Level(ROUND_THE_GLOBE, 300),
    Level(3000, 300),
    Level(1200, 250),
    Level(500, 160),
    Level(220, 110),
    Level(110, 70),
    Level(50, 40),
]
ROUGH = [Level(ROUND_THE_GLOBE, 300), Level(3000, 300), Level(1200, 250), Level(500, 160)]
RIDGES = np.r_[1e-4, 4.0 ** np.arange(-3, 7), 1e12]  # in casts; the last switches a harmonic off
JUDGED_NODES = 6000


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted casts, ready for regression."""

    stencil: Stencil
    waves: np.ndarray
    weights: np.ndarray
    size: int

    @classmethod
    def of(cls, casts: Casts, weights: np.ndarray, mesh: Mesh) -> "Sample":
        return cls(casts.stencil, harmonics(casts.time, 2 * HARMONICS), weights.astype(np.float32), mesh.size)

    def take(self, index: np.ndarray) -> "Sample":
        return Sample(self.stencil.take(index), self.waves.take(index, axis=0), self.weights[index], self.size)

    def reweighted(self, weights: np.ndarray) -> "Sample":
        return replace(self, weights=weights.astype(np.float32))

    @cached_property
    def terms(self) -> np.ndarray:
        return np.ascontiguousarray(self.waves[:, :TERMS])

    @cached_property
    def moments(self) -> np.ndarray:
        return deposit_terms(*self.stencil, self.weights, self.waves, self.size)

    def residuals(self, values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return values - evaluate(*self.stencil, self.terms, coefficients)

    def sums(self, residuals: np.ndarray) -> np.ndarray:
        return deposit_terms(*self.stencil, self.weights * residuals, self.terms, self.size)


class Cascade:
    """Fits (node, TERMS) fields of harmonic coefficients to values whose mean is about zero."""

    def __init__(self, mesh: Mesh) -> None:
        self.size = mesh.size
        landless = replace(mesh, east=np.ones(mesh.shape, bool), north=np.ones(mesh.shape, bool))
        self.smoothers = {
            scales: Smoother(landless if scales[0] == ROUND_THE_GLOBE else mesh, *scales)
            for scales in {level[:2] for level in LEVELS + ROUGH}
        }

    def fit(self, sample: Sample, values: np.ndarray, ridges: np.ndarray, levels: list[Level] = LEVELS) -> np.ndarray:
        """The coefficients, given a (level, TERMS) array of ridges."""
        coefficients = np.zeros((self.size, TERMS), np.float32)
        for level, ridge in zip(levels, ridges, strict=True):
            if ridge.min() < RIDGES[-1]:
                coefficients += solve_ridge(*self._equations(level, sample, values, coefficients), ridge)
        return coefficients

    def rough_fit(self, sample: Sample, values: np.ndarray) -> np.ndarray:
        """Broad levels only, and stiff: a fit that a few wild values cannot bend to themselves."""
        ridges = np.array([[1e-4, 2, 50, RIDGES[-1]]] * 3 + [[30, 120, 480, RIDGES[-1]]])
        return self.fit(sample, values, ridges[:, ORDER], ROUGH)

    def cross_validate(self, folds: list[Sample], values: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Fit each of two folds so as to predict the other. Returns the ridges, and each fold's coefficients."""
        fits = [np.zeros((self.size, TERMS), np.float32) for _ in folds]
        judged = [np.flatnonzero(fold.moments[:, 0]) for fold in folds[::-1]]
        strides = [len(nodes) // JUDGED_NODES + 1 for nodes in judged]
        judged = [nodes[::stride] for nodes, stride in zip(judged, strides, strict=True)]
        tests = [normal_matrices(fold.moments[nodes]) for fold, nodes in zip(folds[::-1], judged, strict=True)]
        ridges, starts = [], {True: np.full(HARMONICS + 1, 4), False: np.array([4] + [len(RIDGES) - 1] * HARMONICS)}
        for level in LEVELS:
            equations = [self._equations(level, *own) for own in zip(folds, values, fits, strict=True)]
            trials, variance = [], 0.0
            for own, other in ((0, 1), (1, 0)):
                misses, nodes = folds[other].residuals(values[other], fits[own]), judged[own]
                variance += misses**2 @ folds[other].weights / max(folds[other].weights.sum(), 1) / 2
                trials.append((*(part[nodes] for part in equations[own]), tests[own], folds[other].sums(misses)[nodes]))
            choice = starts[level.seasons] = _best_ridges(
                trials, starts[level.seasons], level.seasons, variance / max(strides)
            )
            ridges.append(RIDGES[choice[ORDER]])
            for fit, (matrices, sums) in zip(fits, equations, strict=True):
                fit += solve_ridge(matrices, sums, ridges[-1])
        return np.array(ridges), fits

    def _equations(
        self, level: Level, sample: Sample, values: np.ndarray, coefficients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        smoothed = self.smoothers[level[:2]](
            np.hstack([sample.moments, sample.sums(sample.residuals(values, coefficients))])
        )
        return normal_matrices(smoothed[:, :-TERMS]), np.ascontiguousarray(smoothed[:, -TERMS:])


def _best_ridges(
    trials: list[tuple[np.ndarray, ...]], start: np.ndarray, seasons: bool, least_gain: float
) -> np.ndarray:
    """The index in RIDGES for each harmonic that most lowers the held-out squared error, by coordinate descent."""

    def loss(choice: np.ndarray) -> float:
        # A looser fit has to earn its place, or a handful of casts would choose at random.
        total = -0.2 * least_gain * choice.sum()
        for matrices, sums, test_matrices, test_sums in trials:
            step = solve_ridge(matrices, sums, RIDGES[choice[ORDER]])
            total += np.sum(step * (np.einsum("nij,nj->ni", test_matrices, step) - 2 * test_sums), dtype=float)
        return total

    best, lowest = start, loss(start)
    for harmonic in range(HARMONICS + 1 if seasons else 1):
        for direction in (1, -1):
            while 0 <= best[harmonic] + direction < len(RIDGES):
                trial = best.copy()
                trial[harmonic] += direction
                # A higher harmonic is never freer than a lower one.
                trial[harmonic:] = np.maximum(trial[harmonic:], trial[harmonic])
                trial[:harmonic] = np.minimum(trial[:harmonic], trial[harmonic])
                if (value := loss(trial)) >= lowest:
                    break
                best, lowest = trial, value
    return best
