"""From settings to the casts, partitions and months that every analysis starts with."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr

from driftmean import progress
from driftmean.config import Config, load_settings
from driftmean.errors import InputError
from driftmean.ingest import find_files, select_casts
from driftmean.ingest.cache import Cache
from driftmean.ingest.download import download_years
from driftmean.partition import OCEAN_LATITUDE_EDGES, Layout, divide, load_land, load_regions
from driftmean.product.summary import tally
from driftmean.workers import stage

logger = logging.getLogger(__name__)

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


class Study:
    """What a configuration describes. Each part is worked out when first asked for, and only once.

    Use it inside `driftmean.workers.computing` to choose where the files are read.

    Parameters
    ----------
    config : path, mapping or Settings
        As for `load_settings`.

    Examples
    --------
    >>> Study({"input": {"paths": "raw"}, "output": {"path": "sst.nc"}}).layout
    <Layout: 3 regions × 7 bands>
    """

    def __init__(self, config: Config) -> None:
        self.settings = load_settings(config)
        self.product_path = self.settings.output.path.resolve()
        folder = self.product_path.with_name(f".{self.product_path.name}.cache")
        self.cache = Cache(folder, self.settings.estimate.depths, self.settings.estimate.variables)

    @cached_property
    def files(self) -> list[Path]:
        """The files of casts, downloaded first if the settings say so."""
        source, start, end = self.settings.input, self.settings.partition.start, self.settings.partition.end
        patterns = list(source.paths or ())
        if source.source and start:
            patterns += download_years(
                source.url, source.download_folder, int(start[:4]), int(end[:4]) if end else None
            )
        # A folder or glob of inputs may well hold the product and the polygons too.
        others = {self.product_path, *self._other_files}
        files = [path for path in map(Path.resolve, find_files(patterns)) if path not in others]
        if not files:
            raise InputError("[input] paths match only files that the settings use for something else")
        return files

    @cached_property
    def checksums(self) -> dict[Path, str]:
        """The SHA-256 of every file that the result depends on."""
        paths = self.files + self._other_files
        with stage("Checking files"):
            return self.cache.checksums(paths)

    @cached_property
    def layout(self) -> Layout:
        """The regions, divided into latitude bands."""
        partition = self.settings.partition
        edges = partition.latitude_edges or (None if partition.regions else OCEAN_LATITUDE_EDGES)
        with progress.bar("Dividing regions"):
            return divide(load_regions(partition.regions), load_land(partition.land), edges)

    @property
    def casts(self) -> xr.Dataset:
        """The casts that the settings select, those outside the period included."""
        return self._selection[0]

    @property
    def cast_counts(self) -> dict[str, dict[str, int]]:
        """For each variable, how many casts were accepted at the first depth, and how many rejected for each reason."""
        return self._selection[1]

    @cached_property
    def months(self) -> np.ndarray:
        """The months of the period, as datetime64[M]."""
        held, start, end = self._months_with_casts, self.settings.partition.start, self.settings.partition.end
        months = np.arange(np.datetime64(start or held[0], "M"), np.datetime64(end or held[-1], "M") + 1)
        self._require_casts(months, "[partition] start and end")
        return months

    @cached_property
    def baseline(self) -> tuple[np.datetime64, np.datetime64]:
        """The first and last month of the baseline."""
        if not self.settings.estimate.baseline:
            return self.months[0], self.months[-1]
        first, last = (np.datetime64(month, "M") for month in self.settings.estimate.baseline)
        self._require_casts(np.arange(first, last + 1), "[estimate] baseline")
        if first < self.months[0] or last > self.months[-1]:
            logger.warning("The casts cover only part of the baseline, so all values will move when the rest is added")
        return max(first, self.months[0]), min(last, self.months[-1])

    @cached_property
    def _other_files(self) -> list[Path]:
        """The files behind the polygons and the first guess. A shapefile or a geodatabase is several."""
        files = []
        for path in filter(
            None, [self.settings.partition.regions, self.settings.partition.land, self.settings.estimate.first_guess]
        ):
            if path.is_dir():
                files += sorted(filter(Path.is_file, path.iterdir()))
            else:
                parts = [
                    path.with_suffix(case(suffix)) for suffix in _SHAPEFILE_PARTS for case in (str.lower, str.upper)
                ]
                files += [path, *filter(Path.exists, parts)]
        return [path.resolve() for path in files]

    @cached_property
    def _selection(self) -> tuple[xr.Dataset, dict[str, dict[str, int]]]:
        checksums = {path: self.checksums[path] for path in self.files}
        with stage("Reading casts"):
            tables = self.cache.read(checksums)
            return select_casts(tables, self.settings.input.instruments, self.settings.input.delayed_mode_only)

    @cached_property
    def _months_with_casts(self) -> np.ndarray:
        if not self.casts.time.size:
            reasons = "; ".join(f"{name}: {tally(counts)}" for name, counts in self.cast_counts.items())
            raise InputError(f"the input holds no usable cast ({reasons})")
        return np.unique(self.casts.time.values.astype("datetime64[M]"))

    def _require_casts(self, months: np.ndarray, setting: str) -> None:
        held = self._months_with_casts
        if not np.isin(months, held).any():
            raise InputError(f"{setting}: no cast falls in these months; the input runs from {held[0]} to {held[-1]}")
