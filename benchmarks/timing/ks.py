"""The peer of the kernel estimator: R's `ks`."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from timing.peers import find


@cache
def peer():
    return find("R `ks`", "Rscript", "-e", 'cat(format(packageVersion("ks")))')


def seconds(point_sets):
    """Return the CPU seconds for each array of shape (n, 2) or (n, 3), as rows of (bandwidth, corrected weights).

    Each is the least over the scalar and the unconstrained pilot, binned and not, and NaN without `ks`. Starting R and
    reading the points are not counted.
    """
    if not peer().installed:
        return np.full((len(point_sets), 2), np.nan)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.txt") for number in range(len(point_sets))]
        for file, points in zip(files, point_sets, strict=True):
            np.savetxt(file, points)
        # Idle BLAS threads would be charged to R.
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(
            ["Rscript", Path(__file__).with_suffix(".R"), *files], env=one_thread, text=True
        )
    return np.loadtxt(output.splitlines(), ndmin=2)
