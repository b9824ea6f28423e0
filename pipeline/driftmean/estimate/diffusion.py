"""Kernel sums and distances that go over water, on the sphere, and never across land."""

import numba
import numpy as np

from driftmean.partition.mesh import STEP_KM, Mesh

TRACE = np.float32(1e-24)  # keeps far tails out of the subnormal range, where processors crawl


class Smoother:
    """Spread amounts held at the nodes as heat would spread through the water.

    Two implicit steps of diffusion along each axis give, in open water, the kernel (1 + r) exp(−r) with
    r = 2 |distance| / scale on each axis, at a cost that does not depend on the scale. The steps run zonal, meridional,
    meridional, zonal, which makes the kernel symmetric. It is scaled to a peak of about one, so a smoothed count is the
    number of casts nearby.

    Parameters
    ----------
    zonal_km, meridional_km
        The kernel's standard deviations.
    """

    def __init__(self, mesh: Mesh, zonal_km: float, meridional_km: float) -> None:
        self.shape = mesh.shape
        width = np.cos(np.radians(mesh.lat))[:, None]
        footprint = 4 * np.hypot(zonal_km, STEP_KM / 2) * np.hypot(meridional_km, STEP_KM / 2)
        self.scale = np.repeat(footprint / (STEP_KM**2 * width), len(mesh.lon))[:, None].astype(np.float32)

        east = mesh.east * (zonal_km / (2 * STEP_KM * width)) ** 2
        self.zonal = np.ascontiguousarray(_factorise(east.T, np.ones(east.T.shape)).swapaxes(1, 2))
        north = mesh.north * (meridional_km / (2 * STEP_KM)) ** 2 * np.cos(np.radians(mesh.lat + 0.5))[:, None]
        self.meridional = _factorise(north, np.broadcast_to(width, north.shape))

        # The link from the last column round to the first is added by the Sherman-Morrison formula.
        self.seam = np.zeros((*self.shape, 1), np.float32)
        self.seam[:, 0], self.seam[:, -1] = 1, -1
        _step_zonally(self.seam, self.zonal, np.zeros_like(self.seam))
        link = east[:, -1, None, None]
        self.seam *= link / (1 + link * (self.seam[:, :1] - self.seam[:, -1:]))

    def __call__(self, amounts: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The kernel sums of each column of a (node, column) array."""
        field = np.multiply(amounts, self.scale, out, dtype=np.float32, order="C").reshape(*self.shape, -1)
        _step_zonally(field, self.zonal, self.seam)
        _step_meridionally(field, self.meridional)
        _step_meridionally(field, self.meridional)
        _step_zonally(field, self.zonal, self.seam)
        return field.reshape(amounts.shape)


def distance_over_water(mesh: Mesh, start_km: np.ndarray) -> np.ndarray:
    """For each column of a (node, column) array, the least of a node's starting value plus the way from it.

    Paths follow the links and their diagonals, so they are up to 8 % longer than the straight line at low latitudes.
    Start with zero at the sources and, elsewhere, the greatest distance of interest.
    """
    rows, columns = mesh.shape
    node = np.arange(mesh.size).reshape(rows, columns)
    east, west = np.roll(node, -1, axis=1), np.roll(node, 1, axis=1)
    open_east, open_north, open_west = mesh.east, mesh.north, np.roll(mesh.east, 1, axis=1)
    width = np.broadcast_to(STEP_KM * np.cos(np.radians(mesh.lat))[:, None], node.shape)
    links = [(open_east, east, width), (open_north, node + columns, np.full(node.shape, STEP_KM))]
    for side, is_open in ((east, open_east), (west, open_west)):
        either_way = (is_open & open_north.ravel()[side]) | (open_north & np.roll(is_open, -1, axis=0))
        links.append((either_way, side + columns, np.hypot(width, STEP_KM)))
    usable, ends, lengths = (np.stack(part, axis=-1) for part in zip(*links, strict=True))
    distance = np.array(start_km, np.float32, order="C")
    _relax(np.flatnonzero(usable) // len(links), ends[usable], lengths[usable].astype(np.float32), distance)
    return distance


def _factorise(links: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Thomas factors, along the first axis, of diag(mass) plus the Laplacian of a chain with these links."""
    after = np.array(links, order="C")
    after[-1] = 0
    before = np.roll(after, 1, axis=0)
    pivot = mass + before + after
    _eliminate(pivot, before)
    return np.array([mass / pivot, before / pivot, after / pivot], np.float32)


@numba.njit(cache=True, nogil=True)
def _eliminate(pivot: np.ndarray, before: np.ndarray) -> None:
    for i in range(1, pivot.shape[0]):
        for j in range(pivot.shape[1]):
            pivot[i, j] -= before[i, j] * before[i, j] / pivot[i - 1, j]


@numba.njit(cache=True, nogil=True, inline="always")
def _blend(target: np.ndarray, keep: np.float32, source: np.ndarray, take: np.float32) -> None:
    for k in range(len(target)):
        target[k] = keep * target[k] + take * source[k] + TRACE


@numba.njit(cache=True, nogil=True)
def _step_zonally(field: np.ndarray, factors: np.ndarray, seam: np.ndarray) -> None:
    rows, columns, depth = field.shape
    one, jump = np.float32(1), np.empty(depth, np.float32)
    for j in range(rows):
        for i in range(columns):
            _blend(field[j, i], factors[0, j, i], field[j, i - 1], factors[1, j, i])
        for i in range(columns - 2, -1, -1):
            _blend(field[j, i], one, field[j, i + 1], factors[2, j, i])
        if seam[j, 0, 0] != 0:
            for k in range(depth):
                jump[k] = field[j, columns - 1, k] - field[j, 0, k]
            for i in range(columns):
                _blend(field[j, i], one, jump, seam[j, i, 0])


@numba.njit(cache=True, nogil=True)
def _step_meridionally(field: np.ndarray, factors: np.ndarray) -> None:
    rows, columns, _ = field.shape
    for j in range(rows):
        for i in range(columns):
            _blend(field[j, i], factors[0, j, i], field[j - 1, i], factors[1, j, i])
    for j in range(rows - 2, -1, -1):
        for i in range(columns):
            _blend(field[j, i], np.float32(1), field[j + 1, i], factors[2, j, i])


@numba.njit(cache=True, nogil=True)
def _relax(starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, distance: np.ndarray) -> None:
    """Bellman-Ford, sweeping the links forwards and backwards in turn."""
    shortened, backwards = 1, False
    while shortened:
        shortened = 0
        for step in range(len(starts)):
            link = len(starts) - 1 - step if backwards else step
            here, there, length = distance[starts[link]], distance[ends[link]], lengths[link]
            for k in range(len(here)):
                a, b = here[k], there[k]
                shortened += (b + length < a) | (a + length < b)
                here[k], there[k] = min(a, b + length), min(b, a + length)
        backwards = not backwards
