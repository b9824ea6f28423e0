"""Measurements as Markdown, beside their goals."""

import math
import platform
import re
from importlib.metadata import version
from pathlib import Path

from dask.system import CPU_COUNT

COMPARISON = ("Job", "driftmean", "Beside", "Its time", "Ratio", "Goal", "Met")
MISSED, UNKNOWN = "**no**", "unknown"
LIBRARIES = ("driftmean", "numpy", "numba", "scipy", "pandas", "xarray", "dask", "netCDF4", "isal")


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = int(re.search(r"MemTotal:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024 / 1e9
    return (
        f"Measured on {CPU_COUNT} cores of {model[1] if model else platform.machine()} with {memory:.0f} GB,"
        f" under {platform.system()} and Python {platform.python_version()}, with\n"
        f"{', '.join(f'{name} {version(name)}' for name in LIBRARIES)}."
    )


def print_table(heading, columns, rows):
    """Print each row as soon as it is measured, and return them all."""
    print(f"\n### {heading}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    printed = []
    for row in rows:
        print(f"| {' | '.join([*row, *[''] * (len(columns) - len(row))])} |", flush=True)
        printed.append(row)
    return printed


def describe(cost):
    if math.isnan(cost.seconds):
        return "not measured"
    time = f"{_figure(1e3 * cost.seconds)} ms" if cost.seconds < 0.1 else f"{_figure(cost.seconds)} s"
    return time if math.isnan(cost.gigabytes) else f"{time}, {cost.gigabytes:.2f} GB"


def faster(job, ours, peer, theirs, at_least=None):
    """A row that says how many times as fast as a peer a job is."""
    ratio = theirs.seconds / ours.seconds
    goal = _goal(f"at least {at_least:g}×", ratio - at_least) if at_least else []
    return [job, describe(ours), peer, describe(theirs), _times(ratio, "as fast"), *goal]


def longer(job, ours, other, theirs, at_most=None):
    """A row that says how many times as long as a smaller job a job takes."""
    ratio = ours.seconds / theirs.seconds
    goal = _goal(f"at most {at_most:g}×", at_most - ratio) if at_most else []
    return [job, describe(ours), other, describe(theirs), _times(ratio, "as long"), *goal]


def alone(job, ours, seconds=None, gigabytes=None):
    """A row without a peer, and with a limit of time or of memory if one is given."""
    goal = []
    if seconds:
        goal = _goal(f"under {seconds:g} s", seconds - ours.seconds)
    elif gigabytes:
        goal = _goal(f"under {gigabytes:g} GB", gigabytes - ours.gigabytes)
    return [job, describe(ours), "", "", "", *goal]


def _goal(text, margin):
    return [text, UNKNOWN if math.isnan(margin) else "yes" if margin >= 0 else MISSED]


def _times(ratio, words):
    return "" if math.isnan(ratio) else f"{_figure(ratio)}× {words}"


def _figure(number):
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"
