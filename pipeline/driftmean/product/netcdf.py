"""Writing and opening products. Regions have names in memory and numbers on disk, since CDO cannot open names."""

import errno
import json
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from driftmean.errors import InputError
from driftmean.files import written_aside

# Raise this only when an older release would misread the new layout, and keep reading every earlier one.
FORMAT_VERSION = 1

_TIME_ENCODING = {"units": "days since 1950-01-01 00:00:00", "calendar": "standard", "dtype": "float64"}


class NotAProduct(InputError):
    """The file is sound NetCDF, but not a product that this release knows."""


def write_product(product: xr.Dataset, path: Path, scratch: Path | None = None) -> None:
    """Save a product as CF NetCDF. An earlier file at `path` stays whole until the new one is.

    The draft is written in `scratch`, which must be on the same file system, or else beside `path`.
    """
    names = product.region.values.tolist()
    codes = np.arange(1, len(names) + 1, dtype=np.int32)
    labels = {"flag_values": codes, "flag_meanings": " ".join(_words(names)), "region_names": json.dumps(names)}
    # Bounds that are saved as coordinates get listed in an attribute that CF does not have.
    stored = (
        product.drop_encoding().reset_coords().assign_coords(region=("region", codes, product.region.attrs | labels))
    )
    stored["time"] = stored.time.assign_attrs(units_metadata="leap_seconds: none")
    stored = stored.assign_attrs(Conventions="CF-1.11, ACDD-1.3", driftmean_format_version=np.int32(FORMAT_VERSION))

    encoding: dict[Any, dict] = {name: {"_FillValue": None} for name in product.coords}
    for name in ("time", "time_bounds"):
        encoding[name] |= _TIME_ENCODING
    for key, variable in product.data_vars.items():
        encoding[key] = {"zlib": True, "complevel": 1, "fletcher32": True, "chunksizes": _chunks(variable)}
    with written_aside(path, scratch) as draft:
        try:
            stored.to_netcdf(draft, engine="netcdf4", encoding=encoding, unlimited_dims=["time"])
        except (RuntimeError, PermissionError) as error:  # HDF5 hides the system's own error behind these
            raise OSError(errno.EIO, f"cannot be written; is the disk full? ({error})") from error


def open_product(path: str | os.PathLike[str]) -> xr.Dataset:
    """Load a product into memory, with region names as labels. The file is not held open.

    Parameters
    ----------
    path : path
        A file written by `run`.

    Returns
    -------
    xarray.Dataset
        On (time, region, depth, lat).

    Examples
    --------
    >>> open_product("out/sst.nc").temperature.sel(region="pacific", depth=0, lat=0).plot()  # doctest: +SKIP
    >>> open_product("nowhere.nc")
    Traceback (most recent call last):
    driftmean.errors.InputError: nowhere.nc: no such file
    """
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_times=False) as stored:
            version = stored.attrs.get("driftmean_format_version")
            if version is None or "region" not in stored.coords or "region_names" not in stored.region.attrs:
                raise NotAProduct(f"{path}: not a driftmean product, or one that another program has rewritten")
            if version > FORMAT_VERSION:
                raise NotAProduct(f"{path}: written in format {version} by a later driftmean; upgrade to open it")
            product = xr.decode_cf(stored).load()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, RuntimeError, AttributeError) as error:  # the last is netCDF4's answer to a damaged attribute
        raise InputError(f"{path}: cannot be read as NetCDF: {getattr(error, 'strerror', error)}") from None
    attributes = dict(product.region.attrs)
    codes = np.atleast_1d(attributes.pop("flag_values"))
    names = dict(zip(codes, json.loads(attributes.pop("region_names")), strict=True))
    del attributes["flag_meanings"]
    product = product.assign_coords(region=("region", [names[code] for code in product.region.values], attributes))
    return product.set_coords([axis.attrs["bounds"] for axis in product.coords.values() if "bounds" in axis.attrs])


def _chunks(variable: xr.DataArray) -> tuple[int, ...]:
    """A year at a time. The library's default of one month makes small products slow to write and to open."""
    return tuple(min(size, 12) if name == "time" else size for name, size in variable.sizes.items())


def _words(names: Iterable[str]) -> list[str]:
    """Turn names into distinct words of the characters that CF allows in `flag_meanings`.

    >>> _words(["Niño 3.4", "Nino 3.4", "南海"])
    ['Nino_3.4', 'Nino_3.4_2', 'region']
    """
    words: dict[str, None] = {}
    for code, name in enumerate(names, start=1):
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub(r"[^\w.+@-]+", "_", plain).strip("_") or "region"
        while word in words:
            word = f"{word}_{code}"
        words[word] = None
    return list(words)
