"""The whole pipeline on simulated floats, where the true means are known."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.dates import DateFormatter, YearLocator
from matplotlib.figure import Figure

from driftmean import progress
from driftmean.product import summarise
from driftmean.refresh import refresh
from driftmean.simulate import write_archive
from driftmean.study import Study

CONFIGURATION = """\
# Written anew by each `driftmean demo`. Copy it to start your own.

[input]
paths = ["simulated"]

[output]
path = "demo.nc"
title = "Monthly mean surface temperature of a simulated ocean"
comment = "Made from simulated floats. These are not observations."
"""
Z_95 = 1.96


def run_demo(folder: Path) -> list[str]:
    """Simulate an archive in `folder`, make its product and a figure, and say how far the means are from the truth."""
    with progress.bar("Simulating floats"):
        simulation = write_archive(folder / "simulated")
    (folder / "demo.toml").write_text(CONFIGURATION)
    study = Study(folder / "demo.toml")
    product = refresh(study)

    surface = product.isel(depth=0)
    mean, stated = surface.temperature, surface.temperature_standard_error
    truth = mean.copy(data=simulation.true_means(study.layout).reshape(mean.shape))
    _draw(surface, truth).savefig(folder / "demo.png", dpi=120)
    error = mean - truth
    covered = (abs(error) <= Z_95 * stated).sum() / error.count()
    return [
        *summarise(product),
        f"Against the simulated truth: RMSE {np.sqrt((error**2).mean()):.3f} K, bias {error.mean():+.3f} K;"
        f" {100 * covered:.0f} % of the 95 % intervals hold it",
        f"Drew {folder / 'demo.png'}",
    ]


def _draw(surface: xr.Dataset, truth: xr.DataArray) -> Figure:
    """One panel for each ocean and band, with the seasons taken out, since they would hide the errors."""
    regions, bands = surface.sizes["region"], surface.sizes["lat"]
    figure = Figure(figsize=(11, 10), layout="constrained")
    panels = figure.subplots(bands, regions, sharex=True, sharey="row")[::-1]
    for (band, region), axes in np.ndenumerate(panels):
        series = surface.isel(lat=band, region=region)
        anomaly, margin = series.temperature_anomaly, Z_95 * series.temperature_standard_error
        true_anomaly = truth.isel(lat=band, region=region) - series.temperature + anomaly
        axes.fill_between(series.time, anomaly - margin, anomaly + margin, alpha=0.3, lw=0, label="95 % interval")
        axes.plot(series.time, anomaly, lw=1.2, label="estimate")
        axes.plot(series.time, true_anomaly, "k.", markersize=3, label="truth")
        axes.xaxis.set(major_locator=YearLocator(), major_formatter=DateFormatter("%Y"))
        if not series.sea_area:
            axes.text(0.5, 0.5, "no open water", color="grey", ha="center", va="center", transform=axes.transAxes)
        if region == 0:
            axes.set_ylabel("–".join(f"{abs(edge):g}°{'SN'[int(edge >= 0)]}" for edge in series.lat_bounds.values))
        if band == bands - 1:
            axes.set_title(series.region.item().capitalize())
    figure.suptitle("Simulated ocean: monthly surface temperature anomaly, K")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure
