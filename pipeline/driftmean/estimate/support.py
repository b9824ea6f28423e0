"""Whether the casts of a month are enough for a mean."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from driftmean.estimate.casts import Casts
from driftmean.estimate.flags import Flag

FEWEST_CASTS = 3
LEAST_COVERAGE = 0.5  # with less of its area near a cast, a mean is mostly extrapolated
NARROWEST_DEGREES = 0.002  # positions are reported to a thousandth of a degree


class Support(NamedTuple):
    """For each month: the casts, the floats whose ids are known, and the reason if there can be no mean."""

    casts: np.ndarray
    floats: np.ndarray
    flag: np.ndarray


def support_of(casts: Casts, months: int) -> Support:
    """Judge months 0 to `months` − 1."""
    month, known = casts.month, casts.platform >= 0
    count = np.bincount(month, minlength=months)
    floats = np.bincount(pd.unique(casts.platform[known] * months + month[known]) % months, minlength=months)
    reasons = {
        Flag.NO_CASTS: count == 0,
        Flag.TOO_FEW_CASTS: count < FEWEST_CASTS,
        Flag.SINGLE_FLOAT: floats + np.bincount(month[~known], minlength=months) < 2,
        Flag.DEGENERATE_POSITIONS: _narrowest_spread(casts, count) < NARROWEST_DEGREES,
    }
    return Support(count, floats, np.select(list(reasons.values()), list(reasons), 0))


def _narrowest_spread(casts: Casts, count: np.ndarray) -> np.ndarray:
    """The standard deviation of each month's positions across the line that fits them best, in degrees."""
    month = casts.month

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(month, values, len(count)) / count.clip(1)

    x = (casts.lon - casts.lon[np.searchsorted(month, month)] + 180) % 360 - 180
    x, y = x - mean(x)[month], casts.lat - mean(casts.lat)[month]
    xx, xy, yy = mean(x * x), mean(x * y), mean(y * y)
    return np.sqrt(((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)).clip(0))
