"""Find gross errors that passed the archive's own checks, and spare real extremes."""

import numpy as np
from scipy.spatial import KDTree

from driftmean.estimate.casts import Casts

LIMIT_SIGMAS = 6
WITNESS_KM, WITNESS_MONTHS = 500, 0.5
OWN_TRACK_KM = 100  # without ids, a cast this near may be from the same faulty float
CANDIDATES, WITNESSES = 48, 5


def gross_errors(casts: Casts, residuals: np.ndarray, local_sigma: np.ndarray, floor: float) -> np.ndarray:
    """Whether each cast is far both from the first guess and from what other floats saw around it at the time.

    Far is more than six local standard deviations, and more than `floor`. An El Niño is spared because other floats
    see it too, and a ring because it lives where the standard deviation is large.
    """
    limit = np.maximum(LIMIT_SIGMAS * local_sigma, floor)
    gross = np.abs(residuals) > limit
    suspects = np.flatnonzero(gross)
    months = casts.time[suspects].astype(int)
    for month in np.unique(months):
        accused = suspects[months == month]
        span = casts.between(month - WITNESS_MONTHS, month + 1 + WITNESS_MONTHS)
        around = casts.take(span)
        points = np.column_stack([around.points_km(), around.time * (WITNESS_KM / WITNESS_MONTHS)])
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        distances, nearest = tree.query(points[accused - span.start], CANDIDATES, distance_upper_bound=WITNESS_KM)
        for cast, near, distance in zip(accused, nearest, distances, strict=True):
            near = near[np.isfinite(distance)]
            if casts.platform[cast] >= 0:
                near = near[around.platform[near] != casts.platform[cast]]
            else:
                near = near[np.linalg.norm(points[near, :3] - points[cast - span.start, :3], axis=1) > OWN_TRACK_KM]
            if len(near) >= 2:
                # The lower median, on the suspect's side: one more faulty float cannot vouch for it.
                side = np.sign(residuals[cast])
                seen = np.quantile(side * residuals[span][near[:WITNESSES]], 0.5, method="lower")
                gross[cast] = abs(residuals[cast]) - seen > limit[cast]
    return gross
