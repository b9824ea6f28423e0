"""Which casts lie in which polygon, with one owner for a cast on a shared edge."""

import copy
from collections.abc import Collection, Sequence

import numpy as np
import shapely

PER_DEGREE = 2  # of the raster that spares most casts the exact test
ROWS, COLUMNS = 180 * PER_DEGREE + 1, 360 * PER_DEGREE + 1
OUTLINE_STEP = 0.25 / PER_DEGREE
OUTSIDE, INSIDE, NEAR_EDGE = 0, 1, 2
NUDGE = (1e-7, 1.7e-8)  # degrees east and north, in a direction that no drawn edge is likely to have


def casts_within(
    shapes: Sequence[shapely.Geometry], overlaps: Collection[tuple[int, int]], lon: np.ndarray, lat: np.ndarray
) -> list[np.ndarray]:
    """The ascending indices of the casts in each shape, edges included, for longitudes in [-180, 180).

    A cast on the edge between shapes that are not among the `overlaps` belongs to the one to its east, or north.

    Examples
    --------
    >>> west, east = shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)
    >>> casts_within([west, east], (), np.array([0.0, 1.0, 2.0]), np.full(3, 0.5))
    [array([0]), array([1, 2])]
    """
    placed = (np.abs(lat) <= 90) & np.isfinite(lon)
    pixel = np.where(placed, _pixel(lon, lat), ROWS * COLUMNS).astype(np.intp)
    members, on_edge = [], []
    for shape in map(copy.copy, shapes):  # threads must not share a prepared shape
        shapely.prepare(shape)
        state = np.append(_raster(shape), np.int8(OUTSIDE)).take(pixel)
        near = np.flatnonzero(state == NEAR_EDGE)
        x, y = lon[near], lat[near]
        touches = shapely.intersects_xy(shape, x, y)
        seam = x == -180
        touches[seam] |= shapely.intersects_xy(shape, 180, y[seam])
        near = near[touches]
        firm = shapely.intersects_xy(shape, x[touches] + NUDGE[0], y[touches] + NUDGE[1])
        state[near[firm]] = INSIDE
        members.append(np.flatnonzero(state == INSIDE))
        on_edge.append(near[~firm])
    for k, unowned in enumerate(on_edge):
        for other, owned in enumerate(members):
            if not len(unowned):
                break
            if len(owned) and (min(k, other), max(k, other)) not in overlaps:
                unowned = unowned[owned.take(np.searchsorted(owned, unowned), mode="clip") != unowned]
        members[k] = np.insert(members[k], np.searchsorted(members[k], unowned), unowned)
    return members


def _pixel(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return np.floor((lat + 90) * PER_DEGREE) * COLUMNS + np.floor((lon + 180) * PER_DEGREE)


def _raster(shape: shapely.Geometry) -> np.ndarray:
    """Whether each pixel is wholly inside the shape, wholly outside or near its edge, row after row."""
    # All of the outline lies in small squares around these points, and a square's pixels are those of its corners.
    lon, lat = shapely.get_coordinates(shapely.segmentize(shape.boundary, OUTLINE_STEP)).T
    sides = np.array([-0.51, 0.51]) * OUTLINE_STEP
    near = np.zeros(ROWS * COLUMNS, bool)
    near[_pixel(lon + sides[:, None], lat + sides[:, None, None]).astype(np.intp).clip(0, near.size - 1)] = True
    near[::COLUMNS] = True  # a cast at -180 is also at 180
    # One test settles each run of pixels that the outline leaves clear.
    starts = np.flatnonzero(np.diff(near, prepend=False))
    row, column = np.divmod(starts, COLUMNS)
    inside = shapely.intersects_xy(shape, (column + 0.5) / PER_DEGREE - 180, (row + 0.5) / PER_DEGREE - 90)
    return np.repeat(np.where(near[starts], NEAR_EDGE, inside).astype(np.int8), np.diff(starts, append=near.size))
