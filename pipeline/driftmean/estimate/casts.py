"""The casts as the estimator sees them, and their passage to and from the mesh."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from driftmean.partition.mesh import EARTH_RADIUS_KM, Mesh, Stencil


@dataclass(frozen=True, eq=False)
class Casts:
    """Where and when casts were made, in order of time.

    Attributes
    ----------
    lon, lat
        Degrees.
    time
        Months since the start of some January: 13.5 is the middle of the second February.
    platform
        The same number for the same float, and -1 where the float is unknown.
    stencil
        Their places on the mesh.
    """

    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    time: NDArray[np.float64]
    platform: NDArray[np.int64]
    stencil: Stencil

    def __len__(self) -> int:
        return len(self.time)

    def take(self, index: np.ndarray | slice) -> "Casts":
        """The casts of a slice or of an integer array. An unbroken run shares the memory of these."""
        if not isinstance(index, slice) and len(index) > 1 and (np.diff(index) == 1).all():
            index = slice(index[0], index[-1] + 1)
        return Casts(self.lon[index], self.lat[index], self.time[index], self.platform[index], self.stencil.take(index))

    @property
    def month(self) -> NDArray[np.int32]:
        return self.time.astype(np.int32)

    def between(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.time, [start, end]))

    def points_km(self) -> NDArray[np.float64]:
        return on_sphere(self.lon, self.lat)


@dataclass(frozen=True, eq=False)
class Record:
    """The casts of a run, its mesh and its calendar.

    Attributes
    ----------
    nodes, delayed_mode
        For each cast, its nearest node and whether an expert has checked it.
    months, baseline
        The start of the first month and the end of the last, in the casts' time.
    """

    mesh: Mesh
    casts: Casts
    nodes: NDArray[np.int32]
    delayed_mode: NDArray[np.bool_]
    months: tuple[int, int]
    baseline: tuple[int, int]


def on_sphere(lon: np.ndarray, lat: np.ndarray) -> NDArray[np.float64]:
    """Positions as (x, y, z) in km. Up to 500 km, a chord is within 0.03 % of the way over the surface."""
    lon, lat = np.radians(lon), np.radians(lat)
    radius = EARTH_RADIUS_KM * np.cos(lat)
    return np.stack([radius * np.cos(lon), radius * np.sin(lon), EARTH_RADIUS_KM * np.sin(lat)], axis=-1)


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The integers of many ranges, end to end.

    >>> ranges(np.array([5, 0]), np.array([2, 3]))
    array([5, 6, 0, 1, 2])
    """
    return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)


def deposit(stencil: Stencil, amounts: np.ndarray, column: np.ndarray | int, shape: tuple[int, int]) -> np.ndarray:
    """Share each point's amount among its nodes, in its column of a (node, column) field."""
    field = np.zeros(shape, np.float32)
    _deposit(*stencil, _each(stencil, amounts, np.float32), _each(stencil, column, np.int32), field)
    return field


def sample(stencil: Stencil, field: np.ndarray, column: np.ndarray | int) -> np.ndarray:
    """Interpolate each point's column of a (node, column) field. This is the transpose of `deposit`."""
    return _sample(*stencil, _each(stencil, column, np.int32), np.ascontiguousarray(field, np.float32))


def _each(stencil: Stencil, values: np.ndarray | int, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(values, dtype) if np.ndim(values) else np.full(len(stencil.nodes), values, dtype)


@numba.njit(cache=True, nogil=True)
def _deposit(nodes: np.ndarray, shares: np.ndarray, amounts: np.ndarray, column: np.ndarray, field: np.ndarray) -> None:
    for i in range(len(amounts)):
        for corner in range(4):
            field[nodes[i, corner], column[i]] += shares[i, corner] * amounts[i]


@numba.njit(cache=True, nogil=True)
def _sample(nodes: np.ndarray, shares: np.ndarray, column: np.ndarray, field: np.ndarray) -> np.ndarray:
    values = np.empty(len(column))
    for i in range(len(column)):
        value = 0.0
        for corner in range(4):
            value += shares[i, corner] * field[nodes[i, corner], column[i]]
        values[i] = value
    return values
