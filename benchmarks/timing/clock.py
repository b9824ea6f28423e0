"""What a call or a process costs."""

import math
import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

# A small go-between, since a child's peak memory starts from its parent's. Linux counts it in KiB.
TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


class Cost(NamedTuple):
    """The time of one job, or an array for several, and the peak memory if it was a process. NaN is not measured."""

    seconds: float | np.ndarray = math.nan
    gigabytes: float = math.nan


def time_call(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return Cost(time.perf_counter() - start)


def time_python(*arguments, **environment):
    """Time a new interpreter from its start to its exit."""
    command = [sys.executable, "-c", TIMER, sys.executable, *map(str, arguments)]
    return Cost(*map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def best(rounds, *sides):
    """Return the least time and the most memory of each side, which is a function that returns a `Cost`.

    The sides take turns, so that a slow spell of the machine falls on them all.
    """
    costs = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    return [Cost(np.min([c.seconds for c in side], axis=0), max(c.gigabytes for c in side)) for side in costs]
