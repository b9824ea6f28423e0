"""Recognise copies of one cast and choose among them, whatever the order in which they came."""

from typing import Protocol

import numpy as np

from driftmean.ingest.casts import Source
from driftmean.ingest.quality import Reason

SAME_TIME = np.timedelta64(60, "s")  # WOD's ASCII often gives the hour to two decimals
SAME_PLACE_DEGREES = 0.006  # and the position too
_FLOAT32_DEGREES = 2e-5
SAME_CYCLE = np.timedelta64(24, "h")
# Casts of the same second lie in order of latitude, so copies stay near each other however many there are.
_NEIGHBOURS = 32
_NOT_COVERED = (Reason.STARTS_TOO_DEEP, Reason.ENDS_TOO_SHALLOW, Reason.NOT_MEASURED)


class Columns(Protocol):
    """The joined tables."""

    value_names: list[str]

    def __getitem__(self, name: str, /) -> np.ndarray: ...


def canonical_order(columns: Columns) -> np.ndarray:
    """Rows by time, with ties settled by the casts' own content."""
    time = columns["time"].view(np.int64)
    order = np.argsort(time, kind="stable")
    same = np.diff(time[order]) == 0
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    if tied.size:
        rows = order[tied]
        keys = [columns[name][rows] for name in ("lat", "lon", "platform_key")]
        order[tied] = rows[np.lexsort([time[rows], *keys, *_preference(columns, rows)][::-1])]
    return order


def find_repeats(columns: Columns, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are copies of a better row, the better ones first, and for each the best row."""
    pairs = np.hstack([_same_wod_number(columns), _same_cycle(columns, order), _same_time_and_place(columns, order)])
    if not pairs.size:
        return np.empty(0, int), np.empty(0, int)
    from scipy.sparse import coo_array, csgraph  # slow to import, and most runs have no repeats

    rows, ends = np.unique(pairs.ravel(), return_inverse=True)
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(ends.reshape(2, -1))), shape=(len(rows), len(rows)))
    group = csgraph.connected_components(links, directed=False)[1]
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    ranked = np.lexsort([group, *_preference(columns, rows), place[rows]][::-1])
    is_best = np.diff(group[ranked], prepend=-1) != 0
    return rows[ranked[~is_best]], rows[ranked[is_best]][group[ranked[~is_best]]]


def complete(columns: Columns, copies: np.ndarray, best: np.ndarray) -> None:
    """Give the best rows what only their copies cover, as when files are split by depth or variable.

    Another mode or archive may be an older version, which still holds levels that were since rejected.
    """
    alike = (columns["mode"][copies] == columns["mode"][best]) & (columns["source"][copies] == columns["source"][best])
    copies, best = copies[alike], best[alike]
    for name in columns.value_names:
        for value, reason in zip(columns[name].T, columns[f"{name}_reason"].T, strict=True):
            helps = np.isin(reason[best], _NOT_COVERED) & (reason[copies] == Reason.ACCEPTED)
            rows, first = np.unique(best[helps], return_index=True)
            value[rows], reason[rows] = value[copies[helps][first]], Reason.ACCEPTED


def _preference(columns: Columns, rows: np.ndarray) -> list[np.ndarray]:
    """Sort keys that put the best copy first. The last ones only make the choice definite."""
    reasons = np.hstack([columns[f"{name}_reason"][rows] for name in columns.value_names])
    values = np.hstack([columns[name][rows] for name in columns.value_names])
    return [
        (reasons == Reason.REPEATED).any(axis=1),
        -columns["mode"][rows],
        -columns["source"][rows],
        np.isin(reasons, _NOT_COVERED).sum(axis=1),
        -np.count_nonzero(reasons, axis=1),  # flags are added over time, and seldom taken back
        -columns["wod_number"][rows],
        *(columns[name][rows] for name in ("cycle", "descending", "instrument")),
        *(np.ascontiguousarray(a).view(f"S{a.shape[1] * a.itemsize}").ravel() for a in (reasons, values)),
        columns["cast_id"][rows],
    ]


def _neighbours(rows: np.ndarray, linked: np.ndarray) -> np.ndarray:
    return np.array([rows[:-1][linked], rows[1:][linked]])


def _same_wod_number(columns: Columns) -> np.ndarray:
    rows = np.argsort(columns["wod_number"], kind="stable")
    number = columns["wod_number"][rows]
    return _neighbours(rows, (number[1:] == number[:-1]) & (number[1:] > 0))


def _same_cycle(columns: Columns, order: np.ndarray) -> np.ndarray:
    """Argo's key is float, cycle and direction. WOD's copy of that key is not unique, so there time must agree."""
    if not (columns["source"] == Source.ARGO).any():
        return np.empty((2, 0), int)
    rows = order[((columns["cycle"] >= 0) & (columns["platform_key"] != 0))[order]]
    platform, leg = columns["platform_key"], 2 * columns["cycle"].astype(np.int64) + columns["descending"]
    rows = rows[np.lexsort([leg[rows], platform[rows]])]
    from_argo = columns["source"][rows] == Source.ARGO

    def same_key(rows: np.ndarray) -> np.ndarray:
        return (np.diff(platform[rows]) == 0) & (np.diff(leg[rows]) == 0)

    soon = np.diff(columns["time"][rows]) <= SAME_CYCLE
    within_argo = _neighbours(rows[from_argo], same_key(rows[from_argo]))
    return np.hstack([within_argo, _neighbours(rows, same_key(rows) & soon & (from_argo[1:] != from_argo[:-1]))])


def _same_time_and_place(columns: Columns, order: np.ndarray) -> np.ndarray:
    time, lat = columns["time"][order], columns["lat"][order]
    found, early = [np.empty((2, 0), int)], np.flatnonzero(np.diff(time) <= SAME_TIME)
    for step in range(1, _NEIGHBOURS + 1):
        early = early[: np.searchsorted(early, len(order) - step)]
        early = early[time[early + step] - time[early] <= SAME_TIME]
        near = early[np.abs(lat[early + step] - lat[early]) <= SAME_PLACE_DEGREES]
        found.append(np.array([order[near], order[near + step]]))
    pairs = np.hstack(found)

    def differ(name: str) -> np.ndarray:
        return np.not_equal(*columns[name][pairs])

    # Only another archive rounds differently. Within one, casts a minute apart are a dense track, not copies.
    rounded = differ("source")
    apart = np.maximum(
        np.abs(np.subtract(*columns["lat"][pairs])), np.abs((np.subtract(*columns["lon"][pairs]) + 180) % 360 - 180)
    )
    same = np.where(rounded, apart <= SAME_PLACE_DEGREES, (apart <= _FLOAT32_DEGREES) & ~differ("time"))
    same &= rounded | ~(differ("cycle") | differ("descending")) | (columns["cycle"][pairs] < 0).any(axis=0)
    # A key without a name is WOD's cruise, which means nothing to another archive.
    unknown = (columns["platform_key"][pairs] == 0) | (rounded & (columns["platform"][pairs] == b""))
    same &= ~differ("platform_key") | unknown.any(axis=0)
    return pairs[:, same & ~differ("instrument")]
