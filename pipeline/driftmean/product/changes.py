"""What a refresh changed: in the inputs, and in the values that had been published."""

import numpy as np
import xarray as xr

from driftmean.product.attributes import QUANTITIES, quantities_in
from driftmean.product.provenance import Provenance
from driftmean.product.summary import counted

NEGLIGIBLE = 1e-6  # far below what any sensor resolves, and far above rounding
MOST_LISTED = 12


def describe_changes(old: xr.Dataset, new: xr.Dataset) -> list[str]:
    """Say which inputs and settings differ between two products, and which past values moved, by how much."""
    lines = _causes(Provenance.of(old), Provenance.of(new))
    old, new = _by_band(old), _by_band(new)
    for verb, one, other in (("added", new, old), ("dropped", old, new)):
        if months := [_month(time) for time in np.setdiff1d(one.time, other.time)]:
            span = months[0] if len(months) == 1 else f"from {months[0]} to {months[-1]}"
            lines.append(f"{counted(len(months), 'month')} {verb}: {span}")
    old, new = xr.align(old, new, join="inner")
    for name in quantities_in(old):
        if name in new:
            lines += _moves(old, new, name)
    return lines


def _causes(old: Provenance, new: Provenance) -> list[str]:
    differences = {
        "Inputs changed": [path for path, checksum in new.inputs.items() if old.inputs.get(path, checksum) != checksum],
        "Inputs added": [path for path in new.inputs if path not in old.inputs],
        "Inputs removed": [path for path in old.inputs if path not in new.inputs],
        "Settings changed": [
            f"[{section}] {key}"
            for section, table in new.settings.items()
            for key, value in table.items()
            if old.settings.get(section, {}).get(key) != value
        ],
        "Software changed": ["driftmean or one of its libraries"] if old.code != new.code else [],
    }
    return [f"{kind}: {_some(items)}" for kind, items in differences.items() if items]


def _by_band(product: xr.Dataset) -> xr.Dataset:
    """Label bands by their edges, since two different bands can have the same middle."""
    return product.assign_coords(lat=[f"{south:g}° to {north:g}°" for south, north in product.lat_bounds.values])


def _moves(old: xr.Dataset, new: xr.Dataset, name: str) -> list[str]:
    symbol = QUANTITIES[name].symbol
    change = new[name] - old[name]
    change = change.where(abs(change) > NEGLIGIBLE)
    moved = change.dropna("time", how="all")
    lines = [f"{name}: {int(moved.count()):,} of {counted(int(old[name].count()), 'past mean')} moved"]
    if moved.size:
        lines[0] += f", by {np.sqrt((moved**2).mean()):.2g}{symbol} RMS, in {counted(moved.sizes['time'], 'month')}"
        worst = abs(moved).max(["region", "depth", "lat"]).values
        for index in sorted(np.argsort(-worst)[:MOST_LISTED]):
            month = moved.isel(time=index)
            largest = month.isel(abs(month).argmax(...))
            lines.append(
                f"  {_month(month.time.values)}: {int(month.count()):,} moved, most by {float(largest):+.2g}{symbol}"
                f" ({largest.region.item()}, {largest.lat.item()}, {largest.depth.item():g} m)"
            )
        if worst.size > MOST_LISTED:
            lines.append(f"  other months: at most {np.sort(worst)[-MOST_LISTED - 1]:.2g}{symbol}")
    for verb, one, other in (("filled", new, old), ("missing", old, new)):
        only = one[name].where(other[name].isnull()).dropna("time", how="all")
        if only.size:
            months = _some([_month(time) for time in only.time.values])
            lines.append(f"  newly {verb}: {counted(int(only.count()), 'mean')}, in {months}")
    shift = abs(new[f"{name}_anomaly"] - old[f"{name}_anomaly"])
    if shifted := int((shift > NEGLIGIBLE).sum()):
        lines.append(f"  anomalies: {shifted:,} moved, by at most {shift.max():.2g}{symbol}")
    return lines


def _month(time: np.ndarray) -> str:
    return str(np.datetime_as_string(time, "M"))


def _some(items: list[str]) -> str:
    rest = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
