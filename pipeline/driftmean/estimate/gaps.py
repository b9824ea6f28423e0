"""Water far from any cast: where it is, and how wrong the first guess may be there."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from driftmean.estimate.casts import Record, on_sphere
from driftmean.estimate.diffusion import Smoother, distance_over_water
from driftmean.partition.mesh import STEP_KM, Mesh

NEAR_KM = 300.0
FAR_KM = 700.0  # beyond this the first guess gets no worse
CUT_OFF_KM = 3000.0
SLOPE_MAP_KM = 300
ERROR_LENGTH_KM = 500
GAIN = 1.0


@dataclass(frozen=True, eq=False)
class Gaps:
    """Maps on the mesh's nodes.

    Attributes
    ----------
    near
        (node, month): whether a cast of that month lies within NEAR_KM, over water.
    near_in_season
        (node, calendar month): the same for the baseline's casts of that time of year.
    sigma
        (node, calendar month): the standard error of the first guess from extrapolation.
    source
        The node whose first guess each takes: itself, unless it is cut off from all the casts.
    """

    near: np.ndarray
    near_in_season: np.ndarray
    sigma: np.ndarray
    source: np.ndarray

    def filled(self, field: np.ndarray) -> np.ndarray:
        return field[self.source]


def find_gaps(record: Record, good: np.ndarray, climatology: np.ndarray) -> Gaps:
    """Map the gaps between the good casts.

    The first guess is carried nearly flat into a gap, so its error there is taken as the distance times the slope that
    it has elsewhere: the slope of its yearly mean where no cast ever was, and that of its seasons where none was in
    that season.
    """
    mesh, node, time = record.mesh, record.nodes[good], record.casts.time[good]
    near = _distance(mesh, node, time.astype(int), record.months[1], NEAR_KM + 1) <= NEAR_KM

    span = slice(*np.searchsorted(time, record.baseline))
    node, time = node[span], time[span]
    # A cast speaks for the two months whose middles it lies between.
    seasons = np.concatenate([(time + 11.5).astype(int), (time + 0.5).astype(int)]) % 12
    in_season = _distance(mesh, np.tile(node, 2), seasons, 12, FAR_KM)
    ever = _distance(mesh, node, np.zeros_like(node), 1, CUT_OFF_KM)

    source, reached = np.arange(mesh.size), ever[:, 0] < CUT_OFF_KM
    points = on_sphere(*mesh.positions())
    source[~reached] = np.flatnonzero(reached)[KDTree(points[reached]).query(points[~reached])[1]]

    yearly = climatology.mean(axis=1, keepdims=True)
    slopes = _squared_slopes(mesh, np.hstack([yearly, climatology - yearly]), ever[:, 0] <= STEP_KM)
    # Gaps no wider than those between the casts are in the held-out residuals already.
    beyond_ever, beyond_season = (_beyond_usual(distance, ever[:, 0]) for distance in (ever, in_season))
    sigma = np.sqrt(slopes[:, :1] * beyond_ever**2 + slopes[:, 1:] * beyond_season**2)
    return Gaps(near, in_season <= NEAR_KM, GAIN * sigma.astype(np.float32), source)


def _beyond_usual(distance: np.ndarray, ever: np.ndarray) -> np.ndarray:
    usual = np.mean(np.minimum(distance[ever == 0], NEAR_KM), axis=0).min()
    return (np.minimum(distance, FAR_KM) - usual - SLACK).clip(0)


SLACK = 0


def _distance(mesh: Mesh, node: np.ndarray, column: np.ndarray, columns: int, limit_km: float) -> np.ndarray:
    start = np.full((mesh.size, columns), limit_km, np.float32)
    start[node, column] = 0
    return distance_over_water(mesh, start)


def _squared_slopes(mesh: Mesh, fields: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """Of each column, per km and along one direction: the local mean in sampled water, tempered by the overall mean."""
    fields, sampled = fields.reshape(*mesh.shape, -1), sampled.reshape(mesh.shape)
    width = STEP_KM * np.cos(np.radians(mesh.lat))[:, None, None]
    total, count = np.zeros_like(fields), np.zeros((*mesh.shape, 1))
    for axis, linked, step in ((1, mesh.east, width), (0, mesh.north, STEP_KM)):
        known = (linked & sampled & np.roll(sampled, -1, axis))[..., None]
        total += known * ((np.roll(fields, -1, axis) - fields) / step) ** 2
        count += known
    sums = np.concatenate([total, count], axis=2).reshape(mesh.size, -1)
    overall = sums[:, :-1].sum(axis=0) / max(count.sum(), 1)
    local = Smoother(mesh, SLOPE_MAP_KM, SLOPE_MAP_KM)(sums)
    return (local[:, :-1] + overall) / (local[:, -1:] + 1)
