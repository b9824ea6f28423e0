"""Time `plugin_bandwidth` and `integrate` beside R's `ks`, on one core.

apt-get install r-cran-ks
python benchmarks/kernel_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from driftmean import integrate, plugin_bandwidth

REQUIRED_RATIO = 30

# For each file of points, print the CPU seconds of the quickest way to the bandwidth, then to the corrected weights.
R_PROGRAM = """
suppressMessages(library(ks))
quickest <- function(jobs) {
  best <- Inf
  for (job in jobs) {
    gc()
    value <- try(silent = TRUE, {
      setTimeLimit(cpu = best + 0.05)  # give up on a setting once it has lost
      start <- proc.time()
      result <- job()
      seconds <- sum((proc.time() - start)[1:2])
      setTimeLimit()
      result
    })
    setTimeLimit()
    if (inherits(value, "try-error")) next
    if (seconds < best) { best <- seconds; answer <- value }
  }
  list(seconds = best, answer = answer)
}
weights <- function(x, H, binned) {
  n <- nrow(x)
  at_points <- function(H) kde(x, H, eval.points = x, binned = binned, compute.cont = FALSE)$estimate
  density <- at_points(H)
  mean_square <- at_points(H / 2) / sqrt(det(4 * pi * H))
  (1 - (mean_square - density^2) / (n - 1) / density^2) / (n * density)
}
measure <- function(file) {
  x <- as.matrix(read.table(file))
  select <- function(pilot, binned) function() Hpi(x, pilot = pilot, binned = binned)
  selectors <- list(select("dscalar", FALSE), select("unconstr", FALSE))
  # In three dimensions binning takes many times longer at these sizes, in calls that cannot be interrupted.
  binned <- if (ncol(x) == 2) list(select("dscalar", TRUE), select("unconstr", TRUE))
  selectors <- if (nrow(x) > 700) c(binned, selectors) else c(selectors, binned)  # the likely winner first
  H <- quickest(selectors)
  w <- quickest(lapply(c(FALSE, TRUE), function(binned) function() weights(x, H$answer, binned)))
  c(H$seconds, w$seconds)
}
files <- commandArgs(trailingOnly = TRUE)
invisible(measure(files[1]))  # R loads and compiles functions on first use
for (file in files) cat(measure(file), "\\n")
"""


def time_ks(point_sets):
    """Return the CPU seconds that R's `ks` needs for each (n, d) array, as rows of (bandwidth, corrected weights).

    Each is the least over the scalar and the unconstrained pilot, binned and not. Starting R and reading the points
    are not counted. The points have two or three dimensions.
    """
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "time_ks.R")
        program.write_text(R_PROGRAM)
        files = [Path(folder, f"{number}.txt") for number in range(len(point_sets))]
        for file, points in zip(files, point_sets, strict=True):
            np.savetxt(file, points)
        # Idle BLAS threads would be charged to R.
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(["Rscript", program, *files], env=one_thread, text=True)
    return np.loadtxt(output.splitlines(), ndmin=2)


def cpu_seconds(job, repeat=7):
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeat))


def two_clouds(size, dimension, rng):
    """Simulated points: a sheared box and a normal cloud."""
    box = rng.random((size // 2, dimension)) @ np.triu(np.ones((dimension, dimension)))
    return np.vstack([box, rng.normal(1, 0.4, (size - size // 2, dimension))])


def main():
    rng = np.random.default_rng(7)
    point_sets = [two_clouds(size, dimension, rng) for dimension in (2, 3) for size in (200, 500, 1000, 2000)]
    print("CPU milliseconds; `integrate` includes its bandwidth")
    print(f"{'d':>2} {'n':>7} {'bandwidth':>10} {'ks':>7} {'ratio':>6} {'integrate':>10} {'ks':>7} {'ratio':>6}")
    ratios = []
    for points, seconds in zip(point_sets, time_ks(point_sets), strict=True):
        line = f"{points.shape[1]:2} {len(points):7}"
        jobs = partial(plugin_bandwidth, points), partial(integrate, points, points[:, 0])
        for job, peer in zip(jobs, seconds.cumsum(), strict=True):
            ours = cpu_seconds(job)
            ratios.append(peer / ours)
            line += f" {1e3 * ours:10.2f} {1e3 * peer:7.0f} {ratios[-1]:6.0f}"
        print(line)
    for dimension in (2, 3):
        points = two_clouds(100_000, dimension, rng)
        ours = cpu_seconds(partial(integrate, points, points[:, 0]), repeat=1)
        print(f"{dimension:2} {len(points):7} {1e3 * ours:36.0f}")
    if min(ratios) < REQUIRED_RATIO:
        sys.exit(f"Less than {REQUIRED_RATIO} times as fast as ks.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
