"""The main job. The package imports this module at once, so it must import nothing heavy until it is called."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

    from driftmean.config import Config


def run(config: Config, *, workers: int | None = None, scheduler: str | None = None) -> xr.Dataset:
    """Make the product that a configuration describes, or bring it up to date.

    Parameters
    ----------
    config : path, mapping or Settings
        A TOML file, or the same settings from Python.
    workers : int, optional
        How many threads to use. The default is one for each core, or the open `distributed.Client`.
    scheduler : str, optional
        The address of a dask.distributed scheduler, whose workers then read the files and estimate the means.

    Returns
    -------
    xarray.Dataset
        The product, as `open_product` gives it.

    Raises
    ------
    InputError
        If a setting or a file cannot be used.
    OSError
        If the network, the disk or the cluster fails. Either way, the last product is left as it was.

    Examples
    --------
    >>> from driftmean.simulate import write_archive
    >>> folder = getfixture("tmp_path")
    >>> _ = write_archive(folder, years=(2010, 2010), floats=300)
    >>> product = run({"input": {"paths": folder}, "output": {"path": folder / "sst.nc"}})
    >>> dict(product.temperature.sizes)
    {'time': 12, 'region': 3, 'depth': 1, 'lat': 7}
    """
    from driftmean.refresh import refresh
    from driftmean.study import Study
    from driftmean.workers import computing

    study = Study(config)
    with computing(workers, scheduler):
        return refresh(study)
