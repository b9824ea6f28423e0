"""Join the tables of many files, count each cast once, and keep those that a run can use."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from driftmean.errors import InputError
from driftmean.ingest.casts import INSTRUMENTS, Mode, Source
from driftmean.ingest.quality import REASON_WORDS, Reason
from driftmean.ingest.repeats import canonical_order, complete, find_repeats

CODE_WORDS = {
    "instrument": INSTRUMENTS,
    "mode": tuple(mode.name.lower() for mode in Mode),
    "source": tuple(source.name.lower() for source in Source),
}


def check_instruments(instruments: Sequence[str]) -> None:
    """Refuse a name that is not among `INSTRUMENTS`."""
    if unknown := sorted(set(instruments) - set(INSTRUMENTS)):
        raise InputError(f"unknown instrument {unknown[0]!r}; choose among {', '.join(INSTRUMENTS)}")


def select_casts(
    tables: Sequence[xr.Dataset], instruments: Sequence[str] = ("float",), delayed_mode_only: bool = False
) -> tuple[xr.Dataset, dict[str, dict[str, int]]]:
    """Keep one copy of each usable cast, in an order that does not depend on the order of the tables.

    Parameters
    ----------
    tables
        Results of `read_file` or `open_profiles`, all for the same depths, layers and variables.
    instruments
        Names from `INSTRUMENTS`.
    delayed_mode_only
        Leave out the casts that are not known to have passed Argo's delayed-mode control.

    Returns
    -------
    casts : xarray.Dataset
        The casts that have at least one value, by time: ``time``, ``lon``, ``lat``, ``cast_id`` and ``platform``
        (bytes), ``platform_index`` (-1 where unknown), ``delayed_mode``, and the values (float32, NaN where rejected).
    counts : dict
        For each variable, the casts accepted and rejected for each reason at the first depth, or else the first layer.

    Examples
    --------
    >>> from driftmean.ingest import open_profiles
    >>> table = pd.DataFrame({"time": "2015-03-31", "lat": [40, 40, 41], "lon": 0, "temperature": [18, 18, -999]})
    >>> select_casts([open_profiles(table)])[1]["temperature"]
    {'accepted': 1, 'repeated': 1, 'out_of_range': 1}
    """
    check_instruments(instruments)
    columns = _Joined(tables)
    order = canonical_order(columns)
    delayed = columns["mode"] == Mode.DELAYED
    left_out = np.zeros(len(order), np.int8)
    if delayed_mode_only:
        left_out[~delayed] = Reason.NOT_DELAYED_MODE
    repeats, best = find_repeats(columns, order)
    complete(columns, repeats, best)
    left_out[repeats] = Reason.REPEATED
    left_out[~np.isin(INSTRUMENTS, instruments)[columns["instrument"]]] = Reason.OTHER_INSTRUMENT

    counts: dict[str, dict[str, int]] = {}
    has_value = np.zeros(len(order), bool)
    for name in columns.value_names:
        reason = columns[f"{name}_reason"]
        has_value |= ~reason.all(axis=1)
        if reason.shape[1] and (variable := name.removesuffix("_layer")) not in counts:
            tally = np.bincount(np.where(left_out, left_out, reason[:, 0]), minlength=len(Reason)).tolist()
            counts[variable] = {word: n for word, n in zip(REASON_WORDS, tally, strict=True) if n or word == "accepted"}

    rows = order[(has_value & (left_out == 0))[order]]
    key = columns["platform_key"][rows]
    index, keys = pd.factorize(key, sort=True)
    renumbered = np.where(keys == 0, -1, np.cumsum(keys != 0) - 1)
    values = {name: columns.pop(name).take(rows, axis=0) for name in columns.value_names}
    columns.clear()  # each column is joined again as it is needed, so that only one is held twice
    names = ["time", "lon", "lat", "cast_id", "platform"]
    casts = columns.dataset({name: columns.join(name).take(rows, axis=0) for name in names} | values)
    return casts.assign(platform_index=("profile", renumbered[index]), delayed_mode=("profile", delayed[rows])), counts


def join_marking_repeats(tables: Sequence[xr.Dataset]) -> xr.Dataset:
    """All casts in the order given, with every copy of a cast but the best rejected as repeated."""
    columns = _Joined(tables)
    repeats, best = find_repeats(columns, canonical_order(columns))
    complete(columns, repeats, best)
    for name in columns.value_names:
        columns[name][repeats] = np.nan
        columns[f"{name}_reason"][repeats] = Reason.REPEATED
    return columns.dataset({str(name): columns[str(name)] for name in tables[0].data_vars})


class _Joined(dict[str, np.ndarray]):
    """The tables' columns end to end and in compact form, each joined when it is first asked for."""

    def __init__(self, tables: Sequence[xr.Dataset]) -> None:
        if not tables:
            raise InputError("no input was given")
        self.tables = tables
        self.first = tables[0]
        self.value_names = [str(name) for name in self.first.data_vars if f"{name}_reason" in self.first]
        for axis in ("depth", "layer_top", "layer_bottom"):
            values = [table.variables[axis].values.tolist() if axis in table.variables else None for table in tables]
            if values.count(values[0]) < len(values):
                raise InputError("these casts were read for different depths or layers, and cannot be joined")

    def __missing__(self, name: str) -> np.ndarray:
        self[name] = self.join(name)
        return self[name]

    def join(self, name: str) -> np.ndarray:
        if any(name not in table.variables for table in self.tables):
            raise InputError(f"the casts lack {name}; pass them as open_profiles returned them")
        return np.concatenate([_compact(name, table.variables[name].values) for table in self.tables])

    def dataset(self, columns: dict[str, np.ndarray]) -> xr.Dataset:
        like = self.first.variables
        coords = {name: like[name] for name in self.first.coords if "profile" not in like[name].dims}
        return xr.Dataset(
            {name: (like[name].dims, values, like[name].attrs) for name, values in columns.items()}, coords
        )


def _compact(name: str, values: np.ndarray) -> np.ndarray:
    """Undo `in_words`."""
    if values.dtype.kind not in "UO":
        return values
    words = REASON_WORDS if name.endswith("_reason") else CODE_WORDS.get(name)
    if words is None:
        return np.strings.encode(values.astype(str))
    return pd.Index(words).get_indexer(values.ravel()).astype(np.int8).reshape(values.shape)
