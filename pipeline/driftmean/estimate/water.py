"""An area of water, as the estimator sees it."""

from typing import NamedTuple

import numpy as np

from driftmean.partition.mesh import Stencil


class Water(NamedTuple):
    """The cells of an area, and their places on the mesh."""

    lon: np.ndarray
    lat: np.ndarray
    area_km2: np.ndarray
    stencil: Stencil

    @property
    def share(self) -> np.ndarray:
        return self.area_km2 / self.area_km2.sum()

    def at_cells(self, field: np.ndarray) -> np.ndarray:
        """Interpolate a (node, column) field to the cells."""
        return np.einsum("ij,ijk->ik", self.stencil.shares, field[self.stencil.nodes])

    def mean(self, field: np.ndarray) -> np.ndarray:
        """The area mean of each column of a (node, column) field."""
        shares = np.bincount(self.stencil.nodes.ravel(), (self.stencil.shares * self.share[:, None]).ravel())
        nodes = np.flatnonzero(shares)
        return shares[nodes] @ field[nodes] / shares.sum()
