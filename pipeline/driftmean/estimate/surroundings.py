"""The water of a partition, and the casts that can reach it."""

from dataclasses import dataclass

import numpy as np

from driftmean.estimate.casts import Casts, Record, deposit, ranges
from driftmean.estimate.diffusion import distance_over_water
from driftmean.estimate.water import Water
from driftmean.partition.mesh import STEP_KM, Mesh, Stencil

HALO_KM = 800.0
MARGIN_KM = HALO_KM + 2 * STEP_KM  # of mesh, so that a cast in the halo has all four of its nodes


def within_reach(mesh: Mesh, stencil: Stencil, halo_km: float = HALO_KM) -> np.ndarray:
    """Whether each node is within the halo of some points, over water."""
    start = np.full((mesh.size, 1), halo_km)
    start[stencil.nodes[stencil.shares > 0]] = 0
    return distance_over_water(mesh, start)[:, 0] < halo_km


class CastIndex:
    """Finds the casts at given nodes without looking through all of them."""

    def __init__(self, record: Record) -> None:
        node = record.nodes.astype(np.uint16)  # small integers get a radix sort
        self.order = np.argsort(node, kind="stable").astype(np.int32)
        self.counts = np.bincount(node, minlength=record.mesh.size)
        self.starts = self.counts.cumsum() - self.counts

    def at(self, nodes: np.ndarray) -> np.ndarray:
        return np.sort(self.order[ranges(self.starts[nodes], self.counts[nodes])])


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A window of the mesh around some water.

    Attributes
    ----------
    mesh, nodes
        The window, and the number of each of its nodes in the whole mesh.
    casts
        The numbers of the casts in the water or its halo, ascending.
    """

    mesh: Mesh
    nodes: np.ndarray
    casts: np.ndarray

    @classmethod
    def of(cls, water: Water, mesh: Mesh, index: CastIndex, halo_km: float = HALO_KM) -> "Surroundings":
        window, nodes = mesh.around(water.lon, water.lat, MARGIN_KM)
        return cls(window, nodes, index.at(nodes[within_reach(window, _renumbered(water.stencil, nodes), halo_km)]))

    def local(self, casts: Casts) -> Casts:
        """The same casts, placed on the window."""
        return Casts(casts.lon, casts.lat, casts.time, casts.platform, _renumbered(casts.stencil, self.nodes))

    def area(self, water: Water) -> np.ndarray:
        """The share of the water at each node of the window."""
        return deposit(_renumbered(water.stencil, self.nodes), water.share, 0, (self.mesh.size, 1))[:, 0]


def _renumbered(stencil: Stencil, nodes: np.ndarray) -> Stencil:
    numbers = np.zeros(max(nodes.max(), stencil.nodes.max(initial=0)) + 1, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    return Stencil(numbers.take(stencil.nodes), stencil.shares)
