"""A seasonal climatology as a cascade of ever finer local regressions, each shrunk as cross-validation advises."""

from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.seasons import HARMONICS, OFF, ORDER, Misfit, Sample, change_in_squares, evaluate, solve_ridge
from driftmean.estimate.threads import each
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
RIDGES = np.r_[1e-4, 4.0 ** np.arange(-3, 7), OFF]  # in casts
JUDGED_NODES = 6000


class Cascade:
    """Fits (node, HALF) fields of harmonic coefficients to values whose mean is about zero."""

    def __init__(self, mesh: Mesh) -> None:
        self.smoothers = {
            scales: Smoother(mesh.landless if scales[0] == ROUND_THE_GLOBE else mesh, *scales)
            for scales in {level[:2] for level in LEVELS + ROUGH}
        }

    def fit(self, sample: Sample, values: np.ndarray, ridges: np.ndarray, levels: list[Level] = LEVELS) -> np.ndarray:
        """The coefficients, given a (level, TERMS) array of ridges."""
        misfit = Misfit(sample, values)
        for level, ridge in zip(levels, ridges, strict=True):
            if level.recount:
                misfit.recount()
            misfit.add(solve_ridge(*self._equations(level, misfit, 0), ridge))
        return misfit.coefficients()

    def rough_fit(self, sample: Sample, values: np.ndarray) -> np.ndarray:
        """Broad levels only, and stiff: a fit that a few wild values cannot bend to themselves."""
        ridges = np.array([[1e-4, 2, 50, OFF]] * 3 + [[30, 120, 480, OFF]])
        return self.fit(sample, values, ridges.take(ORDER, axis=1), ROUGH)

    def cross_validate(self, sample: Sample, values: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit each of two folds so as to predict the other. Returns the ridges, and the held-out residuals."""
        # Fit k is made to half k and judged on the other, so each half keeps its misfit to both.
        halves = [Misfit(replace(sample, weights=sample.weights * half), values, fits=2) for half in (~second, second)]
        visited = list(each(lambda half: np.flatnonzero(half.sample.moments[:, 0] > 0), halves))
        stride = max(map(len, visited)) // JUDGED_NODES + 1
        ridges, starts = [], {True: np.full(HARMONICS + 1, 4), False: np.array([4] + [len(RIDGES) - 1] * HARMONICS)}
        for level in LEVELS:
            if level.recount:
                squares = list(each(Misfit.recount, halves))
                variance = (squares[0][1] + squares[1][0]) / max(sample.weights.sum(), 1)
            equations = list(each(self._equations, repeat(level), halves, (0, 1)))
            trials = [_trial(equations[k], halves[1 - k], k, visited[1 - k][::stride]) for k in (0, 1)]
            starts[level.seasons] = _best_ridges(trials, starts[level.seasons], level.seasons, variance / stride)
            ridges.append(RIDGES[starts[level.seasons][ORDER]])
            steps = list(each(lambda own: solve_ridge(*own, ridges[-1]), equations))
            list(each(Misfit.add, halves, *map(repeat, steps)))
        fitted = each(lambda k: evaluate(sample.casts, halves[k].coefficients(k)), (0, 1))
        return np.array(ridges), values - np.where(second, *fitted)

    def _equations(self, level: Level, misfit: Misfit, fit: int) -> tuple[np.ndarray, np.ndarray]:
        smooth = self.smoothers[level[:2]]
        return smooth(misfit.sample.moments), smooth(misfit.states[fit])


def _trial(equations: tuple[np.ndarray, ...], test: Misfit, fit: int, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
    """A fit's equations, and what shows how a step would serve the other half, at some of that half's nodes."""
    return tuple(part.take(nodes, axis=0) for part in (*equations, test.states[fit], test.sample.days))


def _best_ridges(
    trials: list[tuple[np.ndarray, ...]], start: np.ndarray, seasons: bool, least_gain: float
) -> np.ndarray:
    """The index in RIDGES for each harmonic that most lowers the held-out squared error, by coordinate descent."""

    def loss(choice: np.ndarray) -> float:
        # A looser fit has to earn its place, or a handful of casts would choose at random.
        total = -0.2 * least_gain * choice.sum()
        for moments, sums, test_state, test_days in trials:
            total += change_in_squares(test_state, solve_ridge(moments, sums, RIDGES[choice[ORDER]]), test_days)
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
