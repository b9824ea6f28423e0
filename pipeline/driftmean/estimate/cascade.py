"""A seasonal climatology as a cascade of ever finer local regressions, each shrunk as cross-validation advises."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.seasons import HARMONICS, ORDER, Misfit, Sample, explained, solve_ridge
from driftmean.partition.mesh import Mesh


class Level(NamedTuple):
    """A local regression: its scales, whether it fits seasons, and whether it starts from exact residuals."""

    zonal_km: float
    meridional_km: float
    seasons: bool = True
    recount: bool = False


ROUND_THE_GLOBE = 30_000  # only such levels cross land, so that a sea without casts starts from its latitude
# The yearly mean goes first. Where ice keeps floats away in winter, the only winter casts nearby lie in warmer water,
# and a fit that did not yet know the slope between them would take it for a mild winter.
LEVELS = [
    Level(ROUND_THE_GLOBE, 300, seasons=False, recount=True),
    Level(ROUND_THE_GLOBE, 1000),
    Level(ROUND_THE_GLOBE, 300, seasons=False),
    Level(3000, 200, seasons=False),
    Level(500, 160, seasons=False, recount=True),
    Level(ROUND_THE_GLOBE, 300),
    Level(3000, 300),
    Level(1200, 250),
    Level(500, 160),
    Level(220, 110, recount=True),
    Level(110, 70),
    Level(50, 40, recount=True),
]
ROUGH = [Level(ROUND_THE_GLOBE, 300, recount=True), Level(3000, 300), Level(1200, 250), Level(500, 160)]
RIDGES = np.r_[1e-4, 4.0 ** np.arange(-3, 7), 1e12]  # in casts; the last switches a harmonic off
JUDGED_NODES = 6000


class Cascade:
    """Fits (node, TERMS) fields of harmonic coefficients to values whose mean is about zero."""

    def __init__(self, mesh: Mesh) -> None:
        landless = replace(mesh, east=np.ones(mesh.shape, bool), north=np.ones(mesh.shape, bool))
        self.smoothers = {
            scales: Smoother(landless if scales[0] == ROUND_THE_GLOBE else mesh, *scales)
            for scales in {level[:2] for level in LEVELS + ROUGH}
        }

    def fit(self, sample: Sample, values: np.ndarray, ridges: np.ndarray, levels: list[Level] = LEVELS) -> np.ndarray:
        """The coefficients, given a (level, TERMS) array of ridges."""
        misfit = Misfit(sample, values)
        for level, ridge in zip(levels, ridges, strict=True):
            if level.recount:
                misfit.recount()
            misfit.add(solve_ridge(*self._equations(level, misfit), ridge))
        return misfit.coefficients

    def rough_fit(self, sample: Sample, values: np.ndarray) -> np.ndarray:
        """Broad levels only, and stiff: a fit that a few wild values cannot bend to themselves."""
        ridges = np.array([[1e-4, 2, 50, RIDGES[-1]]] * 3 + [[30, 120, 480, RIDGES[-1]]])
        return self.fit(sample, values, ridges[:, ORDER], ROUGH)

    def cross_validate(self, sample: Sample, values: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit each of two folds so as to predict the other. Returns the ridges, and the held-out residuals."""
        folds = [sample.reweighted(sample.weights * chosen) for chosen in (~second, second)]
        fits, tests = ([Misfit(fold, values) for fold in order] for order in (folds, folds[::-1]))
        judged = [np.flatnonzero(fold.moments[:, 0]) for fold in folds[::-1]]
        stride = max(map(len, judged)) // JUDGED_NODES + 1
        judged = [nodes[::stride] for nodes in judged]
        ridges, starts = [], {True: np.full(HARMONICS + 1, 4), False: np.array([4] + [len(RIDGES) - 1] * HARMONICS)}
        for level in LEVELS:
            if level.recount:
                variance = sum(test.recount() for test in tests) / max(sample.weights.sum(), 1)
                for fit in fits:
                    fit.recount()
            equations = [self._equations(level, fit) for fit in fits]
            trials = [
                tuple(part[nodes] for part in (*own, test.sample.moments, test.sums))
                for own, test, nodes in zip(equations, tests, judged, strict=True)
            ]
            starts[level.seasons] = _best_ridges(trials, starts[level.seasons], level.seasons, variance / stride)
            ridges.append(RIDGES[starts[level.seasons][ORDER]])
            for own, fit, test in zip(equations, fits, tests, strict=True):
                step = solve_ridge(*own, ridges[-1])
                fit.add(step)
                test.add(step)
        return np.array(ridges), np.where(second, *(sample.residuals(values, fit.coefficients) for fit in fits))

    def _equations(self, level: Level, misfit: Misfit) -> tuple[np.ndarray, np.ndarray]:
        smooth = self.smoothers[level[:2]]
        return smooth(misfit.sample.moments), smooth(misfit.sums)


def _best_ridges(
    trials: list[tuple[np.ndarray, ...]], start: np.ndarray, seasons: bool, least_gain: float
) -> np.ndarray:
    """The index in RIDGES for each harmonic that most lowers the held-out squared error, by coordinate descent."""

    def loss(choice: np.ndarray) -> float:
        # A looser fit has to earn its place, or a handful of casts would choose at random.
        total = -0.2 * least_gain * choice.sum()
        for moments, sums, test_moments, test_sums in trials:
            step = solve_ridge(moments, sums, RIDGES[choice[ORDER]])
            total += np.sum(step * (explained(test_moments, step) - 2 * test_sums), dtype=float)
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
