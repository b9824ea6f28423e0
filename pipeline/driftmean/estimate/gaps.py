"""Water far from any cast: where it is, and how wrong the first guess may be there."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from driftmean.estimate.casts import Record, on_sphere
from driftmean.estimate.diffusion import Smoother, distance_over_water
from driftmean.partition.mesh import STEP_KM, Mesh

NEAR_KM = 300.0
CUT_OFF_KM = 3000.0
BORROWING_KM = 1000.0  # a sea that is cut off takes the first guess of one this near, or else that of its latitude
MAP_KM = 300.0
MONTH_KM = 250.0
SEASON_GAIN = 2.0  # the fitted seasons are shrunk, and so smoother than the true ones
# The first steps into a gap add errors that soon change sign, and later ones errors that a whole coast shares. In
# latitudes that no cast reached, the error has one sign throughout, and the steepest slope of all.
FIRST_STEPS_KM, LAST_STEP_KM = 200.0, 800.0
ERROR_LENGTHS_KM, ERROR_GAINS = (450.0, 900.0, 4000.0), (1.7, 1.7, 2.0)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Maps on the mesh's nodes.

    Attributes
    ----------
    near
        (node, month): whether a cast of that month lies within NEAR_KM, over water.
    near_in_season
        (node, calendar month): whether that was so in any such month of the baseline.
    sigmas
        (node, calendar month) errors of the first guess from extrapolation, one for each of ERROR_LENGTHS_KM.
    source
        The node whose first guess each takes: itself, unless it is cut off from all the casts.
    """

    near: np.ndarray
    near_in_season: np.ndarray
    sigmas: tuple[np.ndarray, ...]
    source: np.ndarray


def find_gaps(record: Record, good: np.ndarray, climatology: np.ndarray) -> Gaps:
    """Map the gaps between the good casts.

    The first guess is carried nearly flat into a gap, so its error there is taken as the distance times the slope that
    it has nearby: its whole slope as far as no cast ever came, and that of its seasons where none came in that season.
    """
    mesh, node, time = record.mesh, record.nodes[good], record.casts.time[good]
    sampled = np.zeros((mesh.size, record.months[1]), bool)
    sampled[node, time.astype(int)] = True
    near = distance_over_water(mesh, ~sampled * np.float32(NEAR_KM + 1)) <= NEAR_KM

    # Column 0 is for all the year. A cast of the month before or after counts as one some way off.
    in_season = _in_baseline_by_season(record, sampled)
    next_to_season = np.roll(in_season, 1, axis=1) | np.roll(in_season, -1, axis=1)
    start = np.select([in_season, next_to_season], [0, MONTH_KM], CUT_OFF_KM)
    distance = distance_over_water(mesh, np.column_stack([start.min(axis=1), start]))
    ever = distance[:, 0]

    points = on_sphere(*mesh.positions())
    source, reached = np.arange(mesh.size), ever < CUT_OFF_KM
    away, nearest = KDTree(points[reached]).query(points[~reached])
    source[~reached] = np.where(away < BORROWING_KM, np.flatnonzero(reached)[nearest], source[~reached])

    seasons = climatology - climatology.mean(axis=1, keepdims=True)
    whole, seasonal = np.hsplit(_squared_slopes(mesh, np.hstack([climatology, seasons]), ever <= STEP_KM), 2)
    # Gaps as narrow as the usual ones are in the held-out residuals already.
    usual = np.quantile(distance[ever < NEAR_KM], 0.75, axis=0).clip(max=NEAR_KM)
    one_sided = np.minimum(distance, _offset_from_casts(mesh, points, distance == 0))
    first_steps = np.maximum(usual, FIRST_STEPS_KM)
    steps = [
        np.minimum(distance, first_steps) ** 2 - usual**2,
        np.minimum(one_sided, LAST_STEP_KM) ** 2 - first_steps**2,
        _distance_in_latitude(mesh, distance == 0) ** 2 - usual**2,
    ]
    sigmas = []
    for gain, squares in zip(ERROR_GAINS, steps, strict=True):
        never, not_then = np.hsplit(squares.clip(0), [1])
        sigmas.append(
            np.sqrt(gain * (whole * never + SEASON_GAIN * seasonal * (not_then - never).clip(0)), dtype=np.float32)
        )
    return Gaps(near, _in_baseline_by_season(record, near), tuple(sigmas), source)


def _in_baseline_by_season(record: Record, found: np.ndarray) -> np.ndarray:
    """From (node, month) to (node, calendar month): whether it was found in any such month of the baseline."""
    months = np.arange(*record.baseline)
    return np.stack([found[:, months[months % 12 == month]].any(axis=1) for month in range(12)], axis=1)


def _distance_in_latitude(mesh: Mesh, sampled: np.ndarray) -> np.ndarray:
    """For each node, how far north or south the nearest row with a sampled node is. Zero if there is none."""
    rows = sampled.reshape(*mesh.shape, -1).any(axis=1)
    apart = np.where(rows, np.abs(mesh.lat[:, None] - mesh.lat)[..., None], np.inf).min(axis=1)
    return np.repeat(STEP_KM * np.where(rows.any(axis=0), apart, 0), len(mesh.lon), axis=0)


def _offset_from_casts(mesh: Mesh, points: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """How far each node is from the middle of the sampled nodes around it: not far, in a hole that casts surround."""
    moments = sampled[:, :, None] * np.column_stack([points, np.ones(mesh.size)]).astype(np.float32)[:, None]
    sums = Smoother(mesh, MAP_KM, MAP_KM)(moments.reshape(mesh.size, -1)).reshape(moments.shape)
    return np.linalg.norm(sums[..., :3] / (sums[..., 3:] + 1e-12) - points[:, None], axis=2)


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
    local = Smoother(mesh, MAP_KM, MAP_KM)(sums)
    return (local[:, :-1] + overall) / (local[:, -1:] + 1)
