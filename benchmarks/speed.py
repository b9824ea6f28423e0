"""Time what users wait for, and a whole run beside the paper's R method.

apt-get install r-cran-ks
python benchmarks/speed.py                       # on a simulated archive as large as the paper's
python benchmarks/speed.py --paths "raw/*.nc"    # on your own files
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from kernel_speed import time_ks

import driftmean
from driftmean.estimate.weights import unwrapped
from driftmean.simulate import write_archive
from driftmean.study import Study

COMMAND = [sys.executable, "-m", "driftmean"]
DEPTHS = [0, 20, 30, 50, 75, 100, 125, 150, 200, 250, 300, 400, 500, 600, 700, 800, 1000, 1200, 1500, 1750]
SAMPLED_PARTITIONS = 30
# A small go-between, since a child's peak memory starts from its parent's.
TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def timed(command, **environment):
    """The wall seconds and peak gigabytes of a process."""
    timer = [sys.executable, "-c", TIMER, *command]
    output = subprocess.run(timer, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout
    return tuple(map(float, output.split()))


def configure(scratch, paths, **sections):
    """Write a configuration into a new folder, where no cache can help it."""
    config = Path(tempfile.mkdtemp(dir=scratch), "run.toml")
    sections |= {"input": {"paths": str(paths)}, "output": {"path": "product.nc"}}
    lines = (f"{name}.{key} = {json.dumps(value)}" for name, table in sections.items() for key, value in table.items())
    config.write_text("\n".join(lines))
    return config


def r_seconds(study):
    """The CPU time that R's `ks` would need for every band and month, scaled up from a sample of all sizes."""
    lon, lat, month = study.casts.lon.values, study.casts.lat.values, study.casts.time.values.astype("datetime64[M]")
    groups = [
        group
        for members in study.layout.members(lon, lat)
        for group in np.split(members, np.flatnonzero(np.diff(month[members])) + 1)
        if len(group) >= 20
    ]
    groups.sort(key=len)
    middles = ((np.arange(SAMPLED_PARTITIONS) + 0.5) / SAMPLED_PARTITIONS * len(groups)).astype(int)
    point_sets = [np.column_stack([unwrapped(lon[groups[k]]), lat[groups[k]]]) for k in middles]
    return np.sum(time_ks(point_sets)) / SAMPLED_PARTITIONS * len(groups)


def row(job, seconds, gigabytes=None, note=""):
    print(f"| {job} | {seconds:.2f} | {f'{gigabytes:.2f}' if gigabytes else ''} | {note} |", flush=True)


def time_runs(scratch, paths, large):
    def run(*options, source=paths, environment=None, **sections):
        return timed([*COMMAND, "run", configure(scratch, source, **sections), *options], **environment or {})

    print("| Job | Seconds | GB | |\n|---|---|---|---|")
    row("`import driftmean`", *timed([sys.executable, "-c", "import driftmean"]))
    row("`driftmean --help`", *timed([*COMMAND, "--help"]))
    run()  # so that Numba's cache and the page cache are warm
    seconds, gigabytes = min(run() for _ in range(3))
    config = configure(scratch, paths)
    study, cores = Study(config), os.cpu_count()
    peer = r_seconds(study)
    note = f"R needs {peer:.0f} s on one core: {peer / cores / seconds:.0f}× if it used all {cores} perfectly"
    row(f"The default run, {study.casts.time.size:,} casts", seconds, gigabytes, note)
    alone = run("--workers", "1")
    row("With one worker", *alone, f"{alone[0] / seconds:.2f}× as long")
    row("The first run after installing", *run(environment={"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}))
    start = time.perf_counter()
    driftmean.run(config)
    row("`driftmean.run`, with the casts cached", time.perf_counter() - start)
    row("Again, with nothing changed", *timed([*COMMAND, "run", config]))
    row("`driftmean report`", *timed([*COMMAND, "report", study.product_path, config.with_suffix(".html")]))
    row("`driftmean outlook`", *timed([*COMMAND, "outlook", config]))
    profiles = driftmean.open_profiles(paths)
    start = time.perf_counter()
    driftmean.regional_mean(profiles, (-20, -12, 52, 60))
    row("`regional_mean` of an 8° box, from all the casts", time.perf_counter() - start)

    jobs = {
        "The paper's method": {"estimate": {"method": "paper"}},
        "A 5° map": {"partition": {"grid_degrees": 5}},
        "With all roll-ups": {"estimate": {"roll_ups": ["month", "season", "year"]}},
        "With heat content of 0–700 m": {"estimate": {"layers": [[0, 700]]}},
        "Temperature and salinity at 20 depths": {
            "estimate": {"variables": ["temperature", "salinity"], "depths": DEPTHS}
        },
    }
    if large:
        jobs["Ten times the casts"] = {"source": large}
    for job, settings in jobs.items():
        cost = run(**settings)
        row(job, *cost, f"{cost[0] / seconds:.1f}× the default run")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--paths", type=Path, help="files of casts, in place of the simulated ones")
    parser.add_argument("--large", type=Path, help="ten times as many casts as --paths")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths, large = (path and path.absolute() for path in (arguments.paths, arguments.large))
        if not paths:
            paths, large = Path(scratch, "casts"), Path(scratch, "large")
            for folder, floats in ((paths, 4200), (large, 42_000)):
                write_archive(folder, years=(2005, 2015), floats=floats, seed=11, levels=16)
        time_runs(scratch, paths, large)


if __name__ == "__main__":
    main()
