"""A product in a few lines of text."""

import numpy as np
import xarray as xr

from driftmean.estimate.flags import Flag
from driftmean.product.attributes import QUANTITIES, quantities_in
from driftmean.product.provenance import Provenance


def summarise(product: xr.Dataset) -> list[str]:
    """Say what a product covers, which casts went into it, and how many of its means are missing or flagged."""
    first, last = np.datetime_as_string(product.time.values[[0, -1]], "M")
    sizes = {"region": product.sizes["region"], "latitude band": product.sizes["lat"], "depth": product.sizes["depth"]}
    lines = [f"{first} to {last}: " + ", ".join(counted(size, noun) for noun, size in sizes.items())]
    cast_counts = Provenance.of(product).cast_counts
    for name in quantities_in(product):
        flags = product[f"{name}_flag"].values
        flags = flags[flags & Flag.NO_SEA == 0]
        filled = f"{name}: {int(product[name].count()):,} of {counted(flags.size, 'mean')} filled"
        if product[f"{name}_standard_error"].count():
            filled += (
                f", median standard error {product[f'{name}_standard_error'].median():.3f}{QUANTITIES[name].symbol}"
            )
        lines.append(filled)
        lines.append(f"  casts at {product.depth[0]:g} m: {tally(cast_counts[name])}")
        if flags.any():
            raised = {key.lower(): np.count_nonzero(flags & flag) for key, flag in Flag.__members__.items()}
            lines.append(f"  means flagged: {tally(raised)}")
    return lines


def counted(number: int, noun: str) -> str:
    """Put a number before a noun.

    >>> counted(1, "file"), counted(1200, "file")
    ('1 file', '1,200 files')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: dict) -> str:
    """List counts by reason, largest first, without the zeros.

    >>> tally({"repeat": 2, "accepted": 1500, "gross_error": 0})
    '1,500 accepted, 2 repeat'
    """
    largest_first = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {reason}" for reason, count in largest_first if count) or "none"
