"""What was unusual in each month, over hundreds of kilometres and more."""

import numpy as np

from driftmean.estimate.casts import Casts, deposit, sample
from driftmean.estimate.diffusion import Smoother
from driftmean.partition.mesh import Mesh

SCALES_KM = (500, 1000, 2000)
ASPECT = 0.7  # anomalies reach less far north and south than east and west
TRIAL_MONTHS = 12


class MonthlyMaps:
    """Maps each month's residuals: first the whole basin's, unshrunk, then twice what is left at the given scale."""

    def __init__(self, mesh: Mesh, casts: Casts, weights: np.ndarray, scale_km: float, column: np.ndarray) -> None:
        self.stencil, self.weights, self.column = casts.stencil, weights, column
        self.shape = (mesh.size, int(column.max(initial=0)) + 1)
        self.counts = counts = deposit(self.stencil, weights, column, self.shape)
        basin, local = (Smoother(mesh, scale, ASPECT * scale) for scale in (3 * scale_km, scale_km))
        self.basin_counts, local_step = basin(counts), (local, local(counts) + 1)
        self.steps = [(basin, self.basin_counts + 0.01), local_step, local_step]

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        """A (node, month) field."""
        sums = deposit(self.stencil, self.weights * residuals, self.column, self.shape)
        field, step = np.zeros_like(sums), np.empty_like(sums)
        for smooth, nearby in self.steps:  # in place: each array holds every node and month
            np.subtract(sums, np.multiply(self.counts, field, out=step), out=step)
            field += np.divide(smooth(step, out=step), nearby, out=step)
        return field

    def without_seasons(self, field: np.ndarray) -> np.ndarray:
        """The field at the casts, less its mean for the calendar month, which belongs to the climatology."""
        sums = np.empty((self.shape[0], min(self.shape[1], 12)), np.float32)
        for month in range(sums.shape[1]):
            known = np.minimum(self.basin_counts[:, month::12], 1) + np.float32(1e-9)
            sums[:, month] = np.einsum("ij,ij->i", known, field[:, month::12]) / known.sum(axis=1)
        return sample(self.stencil, field, self.column) - sample(self.stencil, sums, self.column % 12)


def choose_scale_km(mesh: Mesh, casts: Casts, residuals: np.ndarray, weights: np.ndarray, second: np.ndarray) -> float:
    """The scale at which one half of the casts best predicts the other, in a sample of the months."""
    month = casts.month - casts.month[0]
    stride = month[-1] // TRIAL_MONTHS + 1
    source, target = (np.flatnonzero(half & (month % stride == 0)) for half in (~second, second))
    target = target[month[target] <= month[source].max(initial=-1)]
    known, unknown = casts.take(source), casts.stencil.take(target)

    def miss(scale_km: float) -> float:
        field = MonthlyMaps(mesh, known, weights[source], scale_km, month[source] // stride)(residuals[source])
        return (residuals[target] - sample(unknown, field, month[target] // stride)) ** 2 @ weights[target]

    return min(SCALES_KM, key=miss)
