"""The weight of each cast in the monthly means of a partition."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from driftmean.estimate.bandwidth import plugin_bandwidth
from driftmean.estimate.casts import Casts, deposit, ranges, sample
from driftmean.estimate.diffusion import Smoother
from driftmean.estimate.kernel import kernel_density, kernel_weights
from driftmean.partition.mesh import Mesh

BANDWIDTH_LIMITS_KM = (25.0, 150.0)
LEAST_CORRECTION = 0.5
WIDE_SCALE, WIDE_HEIGHT = 4, 0.005  # a low, wide skirt on the kernel fills gaps from all sides, not from one float
NEGLIGIBLE = 0.01  # of the mean weight


class Weights(NamedTuple):
    """The terms of weighted sums, one sum a period, in order of period and then of time."""

    cast: np.ndarray
    period: np.ndarray
    weight: np.ndarray

    def take(self, index: np.ndarray) -> "Weights":
        return Weights(*(part[index] for part in self))

    def total(self, terms: np.ndarray | float, periods: int) -> np.ndarray:
        """Each period's weighted sum of one value a term."""
        return np.bincount(self.period, self.weight * terms, periods)

    def normalised(self) -> "Weights":
        return self._replace(weight=self.weight / np.bincount(self.period, self.weight)[self.period])


NO_WEIGHTS = Weights(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


@dataclass(frozen=True)
class Spread:
    """How far a cast speaks for the water around it, and for the days before and after it."""

    scale_km: float
    memory_months: float


def choose_bandwidth_km(casts: Casts) -> float:
    """Twice the usual distance to the nearest cast of the month: about the size of a cluster of casts."""
    months = np.unique(casts.month)
    distances = [np.array([BANDWIDTH_LIMITS_KM[1]])]
    for month in months[:: len(months) // 6 + 1]:
        points = casts.take(casts.between(month, month + 1)).points_km()
        distances.append(KDTree(points).query(points[:: len(points) // 2000 + 1], [2])[0].ravel())
    return float(np.clip(2 * np.median(np.concatenate(distances)), *BANDWIDTH_LIMITS_KM))


def corrected_weights(casts: Casts, bandwidth_km: float) -> np.ndarray:
    """The paper's corrected weights on the sphere, month by month, in units of the kernel's footprint.

    A cast with no neighbour would get none, so the correction is held to a half. That is where kriging puts a lone
    cast whose noise equals its signal.
    """
    weights = np.empty(len(casts))
    footprint = (2 * np.pi * bandwidth_km**2) ** 1.5
    for month in np.unique(casts.month):
        span = casts.between(month, month + 1)
        density, variance = kernel_density(casts.take(span).points_km(), bandwidth_km**2 * np.eye(3), reach=4)
        weights[span] = np.maximum(1 - variance / density**2, LEAST_CORRECTION) / (len(density) * density * footprint)
    return weights


def spread_weights(
    mesh: Mesh, area: np.ndarray, casts: Casts, corrected: np.ndarray, months: np.ndarray, spread: Spread, barrier: int
) -> Weights:
    """Share the water at each node among the casts around it, and add up what each cast receives.

    Cast i gets Wᵢ = wᵢ τᵢ ∫ K(x, Xᵢ) / Σⱼ wⱼ τⱼ K(x, Xⱼ) dx, over the partition's water: its corrected weight w, its
    closeness τ to the month, and the share of its kernel that falls on that water. The periods are `months`' indices.

    Parameters
    ----------
    area
        The partition's water at each node.
    barrier
        Months before this one take no cast from it or after it.
    """
    starts = np.searchsorted(casts.time, months - 0.5)
    counts = np.searchsorted(casts.time, months + np.where(months + 1 == barrier, 1, 1.5)) - starts
    period = np.repeat(np.arange(len(months), dtype=np.int32), counts)
    cast = ranges(starts, counts)
    stencil = casts.stencil.take(cast)
    weight = corrected[cast] * _closeness(casts.time[cast] - months[period], spread.memory_months)

    narrow, wide = (Smoother(mesh, scale, scale) for scale in (spread.scale_km, WIDE_SCALE * spread.scale_km))

    def kernel_sums(amounts: np.ndarray) -> np.ndarray:
        return narrow(amounts) + np.float32(WIDE_HEIGHT) * wide(amounts)

    nearby = kernel_sums(deposit(stencil, weight, period, (mesh.size, len(months))))
    # Water that no cast reaches drops out here, and so takes the mean of the rest.
    weight *= sample(stencil, kernel_sums((area / area.sum()).astype(np.float32)[:, None] / (nearby + 1e-7)), period)
    mean = np.bincount(period, weight**2)[period] / np.bincount(period, weight)[period].clip(1e-12)
    return Weights(cast, period, weight).take(weight > np.maximum(NEGLIGIBLE * mean, 1e-12)).normalised()


def paper_weights(casts: Casts, months: np.ndarray) -> Weights:
    """The paper's corrected weights on longitude and latitude, with its plug-in bandwidth, scaled to sum to one."""
    parts = [NO_WEIGHTS]
    for period, month in enumerate(months):
        span = casts.between(month, month + 1)
        points = np.stack([unwrapped(casts.lon[span]), casts.lat[span]], axis=1)
        weight = kernel_weights(points, plugin_bandwidth(points))
        parts.append(Weights(np.arange(span.start, span.stop), np.full(len(weight), period), weight))
    weights = Weights(*map(np.concatenate, zip(*parts, strict=True)))
    return weights.take(weights.weight > 0).normalised()


def unwrapped(lon: np.ndarray) -> np.ndarray:
    """Longitudes counted from the end of the widest gap between them, wherever the date line is."""
    ordered = np.sort(lon % 360)
    first = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    return (lon % 360 - first) % 360


def _closeness(time: np.ndarray, memory: float) -> np.ndarray:
    """The mean of exp(−|lag| / memory) from each time to the month that runs from 0 to 1, with a peak of one."""
    start, end = (np.sign(lag) * -np.expm1(-np.abs(lag) / memory) for lag in (time, time - 1))
    return (start - end) / (-2 * np.expm1(-0.5 / memory))
