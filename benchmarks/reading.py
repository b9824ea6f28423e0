"""Time `open_profiles` beside other readers of the same files, in CPU seconds with the files in the page cache.

    pip install wodpy==1.6.2
    python benchmarks/reading.py [--ascii PFL.gz] [--argo FOLDER] [--year wod_pfl_YYYY.nc]

The ASCII file is a gzipped WODselect order, and the folder part of an Argo data centre's tree; a row is left out
without its input. By default the year is a simulated one with 1,000 levels a cast.
"""

import argparse
import gzip
import tempfile
import time
import timeit
from pathlib import Path

import netCDF4
import xarray as xr
from isal import igzip

from driftmean.ingest import find_files, open_profiles
from driftmean.simulate import write_archive


def cpu_seconds(job, repeat=5):
    return min(timeit.repeat(job, timer=time.process_time, repeat=repeat, number=1))


def read_with_wodpy(path):
    """Position, date, depth and temperature of every cast. Unpacking the file first is not timed."""
    from wodpy import wod

    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "casts")
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        start = time.process_time()
        with plain.open() as file:
            while True:
                cast = wod.WodProfile(file)
                cast.latitude(), cast.longitude(), cast.datetime(), cast.z(), cast.t()
                if cast.is_last_profile_in_file(file):
                    return time.process_time() - start


def read_with_netcdf4(path, masked):
    """The variables that `open_profiles` needs, whole. netCDF4 masks by default; without, it only copies bytes."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(masked)
        names = [
            name for name in ("wod_unique_cast", "time", "lat", "lon", "WMO_ID", "dataset") if name in file.variables
        ]
        for quantity in ("z", "Temperature", "Salinity"):
            suffixes = ("", "_row_size", "_WODflag", "_origflag", "_WODprofileflag")
            names += [quantity + suffix for suffix in suffixes if quantity + suffix in file.variables]
        return [file[name][:] for name in names]


def comparisons(args, year):
    """Yield each job, its peer, the peer's time and ours."""
    if args.ascii:
        ours = cpu_seconds(lambda: open_profiles(args.ascii), 15)
        yield "gzipped ASCII", "wodpy", read_with_wodpy(args.ascii), ours
        yield "gzipped ASCII", "ISA-L unpacking", cpu_seconds(lambda: igzip.decompress(args.ascii.read_bytes())), ours
    job, ours = f"ragged year, {year.stat().st_size / 1e9:.1f} GB", cpu_seconds(lambda: open_profiles(year))
    yield job, "netCDF4", cpu_seconds(lambda: read_with_netcdf4(year, masked=True), 3), ours
    yield job, "netCDF4, unmasked", cpu_seconds(lambda: read_with_netcdf4(year, masked=False), 3), ours
    if args.argo:
        paths = find_files([args.argo])
        theirs = cpu_seconds(lambda: [xr.open_dataset(path).load().close() for path in paths], 3)
        yield f"{len(paths)} Argo files", "xarray", theirs, cpu_seconds(lambda: open_profiles(paths))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--ascii", "--argo", "--year"):
        parser.add_argument(option, type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not args.year:
            write_archive(folder, years=(2015, 2015), floats=1000, levels=1000)
        print(f"{'input':<22}{'peer':<19}{'peer, s':>9}{'driftmean, s':>14}{'ratio':>9}")
        for job, peer, theirs, ours in comparisons(args, args.year or Path(folder, "wod_pfl_2015.nc")):
            print(f"{job:<22}{peer:<19}{theirs:>9.3f}{ours:>14.3f}{theirs / ours:>9.2f}")


if __name__ == "__main__":
    main()
