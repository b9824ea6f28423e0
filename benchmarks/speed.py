"""Time driftmean beside its peers, and print the figures of docs/speed.md as Markdown.

    python benchmarks/speed.py                      # everything, on simulated casts
    python benchmarks/speed.py reading kernels      # only these groups
    python benchmarks/speed.py --casts "raw/*.nc"   # on your own files

docs/speed.md says how to install the peers. The exit code is 1 if a goal is missed or not measured.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import kernels, particles, reading, runs
from timing.inputs import Inputs
from timing.tables import COMPARISON, MISSED, UNKNOWN, describe_machine, print_table

# The heading and columns of each table, and the function that measures its rows.
GROUPS = {
    "runs": ("Whole runs", COMPARISON, runs.whole_runs),
    "workers": ("Workers", COMPARISON, runs.two_workers),
    "start": ("Starting", COMPARISON, runs.starting),
    "jobs": ("Every job", runs.JOB_COLUMNS, runs.every_job),
    "reading": ("Reading", COMPARISON, reading.rows),
    "kernels": ("Bandwidths and integrals", COMPARISON, kernels.rows),
    "particles": ("Particles", COMPARISON, particles.rows),
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument(
        "--trial", action="store_true", help="small simulated inputs and one round, to see that it runs"
    )
    for option, metavar, meaning in (
        ("--casts", "PATH", "a file, folder or quoted glob of casts, in place of the large simulated input"),
        ("--tenfold", "PATH", "likewise, with ten times as many casts as --casts"),
        ("--year", "FILE", "a ragged netCDF file, in place of the simulated year with 1,000 levels a cast"),
        ("--regions", "FILE", "polygons in place of the bundled oceans, cut into the same bands"),
        ("--samples", "FOLDER", "real files: wod_ascii/*PFL*.gz, and a tree of Argo files in argo_gdac/"),
        ("--particles-python", "FILE", "an interpreter that can import particles; by default this one"),
    ):
        parser.add_argument(option, metavar=metavar, help=meaning, type=lambda text: Path(text).absolute())
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}; choose from {', '.join(GROUPS)}")
    if options.tenfold and not options.casts:
        parser.error("--tenfold is compared with --casts, so give both")
    return options


def main():
    options = parse_arguments()
    print(describe_machine())
    if options.trial:
        print("\n**This is a trial at reduced size. Its figures say nothing about the goals.**")
    cells = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(options, Path(scratch))
        for name in options.groups or GROUPS:
            heading, columns, measure = GROUPS[name]
            cells += [cell for row in print_table(heading, columns, measure(inputs)) for cell in row]
    if {MISSED, UNKNOWN}.intersection(cells) and not options.trial:
        sys.exit(f"Goals missed: {cells.count(MISSED)}; not measured: {cells.count(UNKNOWN)}")


if __name__ == "__main__":
    main()
