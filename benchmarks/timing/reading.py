"""`open_profiles` beside other readers of the same files."""

import sys
from functools import partial

import netCDF4
import xarray as xr
from isal import igzip

from driftmean import open_profiles
from driftmean.ingest import find_files
from timing.clock import Cost, best, time_call
from timing.jobs import DEPTHS
from timing.peers import find_package
from timing.tables import faster

AT_DEPTH = f"The same at {len(DEPTHS)} depths"


def rows(inputs):
    samples = inputs.options.samples
    yield from ascii_rows(inputs, sorted(samples.glob("wod_ascii/*PFL*.gz")) if samples else [])
    yield from year_rows(inputs, inputs.simulated_year(levels=16))
    yield from year_rows(inputs, inputs.options.year or inputs.simulated_year(levels=1000), goal=1)
    has_argo = samples and (samples / "argo_gdac").is_dir()
    yield from argo_rows(inputs, find_files([samples / "argo_gdac"]) if has_argo else [])


def reader(paths, depths=(0,)):
    """Our side of a comparison. Reading once beforehand loads the compiled code and fills the page cache."""
    return partial(time_call, open_profiles, paths, depths), open_profiles(paths, depths).sizes["profile"]


def ascii_rows(inputs, paths):
    wodpy, goal = find_package("wodpy", sys.executable), 200
    if not paths:
        yield faster("Gzipped ASCII: needs `wod_ascii/*PFL*.gz` in `--samples`", Cost(), wodpy.name, Cost(), goal)
        return
    path, plain = paths[0], inputs.scratch / "unpacked"
    plain.write_bytes(igzip.decompress(path.read_bytes()))
    read, casts = reader(path)
    unpack = partial(time_call, lambda: igzip.decompress(path.read_bytes()))
    ours, deep, unpacking = best(inputs.rounds(15), read, reader(path, DEPTHS)[0], unpack)
    theirs = time_call(read_with_wodpy, plain) if wodpy.installed else Cost()  # long enough to even out the noise
    job = f"Gzipped ASCII, {casts:,} casts in {megabytes(path)}"
    yield faster(job, ours, wodpy.name, theirs, goal)
    yield faster(job, ours, "unpacking alone, with ISA-L", unpacking)
    yield faster(AT_DEPTH, deep, wodpy.name, theirs)


def year_rows(inputs, path, goal=None):
    read, casts = reader(path)
    peers = (partial(time_call, read_with_netcdf4, path, masked) for masked in (True, False))
    ours, deep, usual, unmasked = best(inputs.rounds(5), read, reader(path, DEPTHS)[0], *peers)
    job = f"Ragged netCDF, {casts:,} casts in {megabytes(path)}"
    yield faster(job, ours, "netCDF4", usual, goal)
    yield faster(job, ours, "netCDF4 with masking off", unmasked)
    yield faster(AT_DEPTH, deep, "netCDF4", usual)


def argo_rows(inputs, paths):
    peer, goal = "`xarray.open_dataset(...).load()`", 2
    if not paths:
        yield faster("Argo files: needs `argo_gdac/` in `--samples`", Cost(), peer, Cost(), goal)
        return
    for some, least in (([min(paths, key=lambda path: path.stat().st_size)], None), (paths, goal)):
        read, casts = reader(some)
        ours, theirs = best(inputs.rounds(5), read, partial(time_call, read_with_xarray, some))
        job = f"{len(some)} Argo files, {casts:,} casts" if len(some) > 1 else "The smallest Argo file"
        yield faster(job, ours, peer, theirs, least)


def megabytes(path):
    return f"{path.stat().st_size / 1e6:,.1f} MB"


def read_with_wodpy(path):
    """The position, date, depths and temperatures of every cast in an unpacked file."""
    from wodpy import wod

    with path.open() as file:
        while True:
            cast = wod.WodProfile(file)
            cast.latitude(), cast.longitude(), cast.datetime(), cast.z(), cast.t()
            if cast.is_last_profile_in_file(file):
                return


def read_with_netcdf4(path, masked):
    """The variables that `open_profiles` needs, whole. netCDF4 masks by default; without, it only copies bytes."""
    names = ["wod_unique_cast", "time", "lat", "lon", "WMO_ID", "dataset"]
    for quantity in ("z", "Temperature", "Salinity"):
        names += [quantity + suffix for suffix in ("", "_row_size", "_WODflag", "_origflag", "_WODprofileflag")]
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(masked)
        return [file[name][:] for name in names if name in file.variables]


def read_with_xarray(paths):
    for path in paths:
        xr.open_dataset(path).load().close()
