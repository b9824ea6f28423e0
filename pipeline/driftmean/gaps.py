"""Months that an archive has only partly filled."""

import numpy as np

# Days without a cast that a month may begin or end with. Floats report every ten days, so inside a record even a
# few of them leave no longer silence; where the record itself begins or ends, the month has plainly been cut.
SILENCE_AT_ENDS = np.timedelta64(2, "D")
SILENCE_INSIDE = np.timedelta64(15, "D")
# The newest casts arrive late from some data centres, which thins the last month without cutting it.
THIN_SHARE = 0.5
MONTHS_COMPARED = 3


def partial_months(times: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Say which months the casts cover only in part.

    Parameters
    ----------
    times : array of datetime64
        When the casts of the whole archive were taken; at least one.
    months : array of datetime64[M]
        The months to judge.

    Examples
    --------
    >>> daily = np.arange("2020-01-01", "2020-03-12", dtype="datetime64[D]")
    >>> partial_months(daily, np.arange("2020-01", "2020-04", dtype="datetime64[M]"))
    array([False, False,  True])
    """
    times = np.sort(times.astype("datetime64[s]"))
    partial = np.ones(len(months), bool)
    for index, month in enumerate(months):
        edges = np.arange(month - MONTHS_COMPARED, month + 2).astype(times.dtype)
        *earlier, first, stop = np.searchsorted(times, edges)
        silences = np.diff(times[first:stop], prepend=edges[-2], append=edges[-1])
        begins_late = first == 0 and silences[0] > SILENCE_AT_ENDS
        ends_early = stop == len(times) and silences[-1] > SILENCE_AT_ENDS
        thin = stop == len(times) and stop - first < THIN_SHARE * np.diff([*earlier, first]).min()
        partial[index] = begins_late or ends_early or thin or silences.max() > SILENCE_INSIDE
    return partial
