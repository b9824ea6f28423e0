"""An outlook at a glance: a table of the series' futures, and the map of launches."""

import textwrap

import numpy as np
import shapely
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, MultipleLocator

from driftmean.outlook.summary import series_name
from driftmean.product.plots.canvas import BLUE, MISSING, MOST_PANELS, cmocean
from driftmean.product.plots.charts import frame

MOST_COLUMNS = 7
MAP_MONTHS = (12, 36)
THIN = {
    "months_until_extrapolated": ("#fde3b4", "mostly extrapolated: under half of the area is near a cast"),
    "months_until_no_mean": ("#f2aaa2", "probably no mean: fewer than two floats"),
}


def draw(outlook: xr.Dataset, land: shapely.Geometry, note: str | None = None) -> Figure:
    """A panel for each series, or for the thinnest if there are very many, above the map at up to two leads."""
    wet = outlook.float_count.notnull().values[0]
    places = _arrange(wet, outlook.float_count.values[-1])
    heights = [1.5 * len(places) + 1, 4.5]
    with rc_context({"text.parse_math": False, "font.size": 9}):  # a dollar sign in a name stays one
        figure = Figure(figsize=(max(10, 2 * places.shape[1]), sum(heights)), layout="constrained")
        above, below = figure.subfigures(2, height_ratios=heights, squeeze=False).flat
        for place, axes in zip(places.flat, above.subplots(*places.shape, squeeze=False).flat, strict=True):
            if place < 0:
                axes.set_axis_off()
            else:
                region, band = divmod(place, wet.shape[1])
                _draw_series(axes, outlook.isel(region=region, lat=band))
        shown = f" (the {MOST_PANELS} thinnest series)" if wet.sum() > MOST_PANELS else ""
        title = f"Floats alive and inside, by months after {outlook.today}, if none is launched{shown}"
        above.suptitle("\n".join(filter(None, [title, textwrap.fill(note or "", 100, max_lines=2)])), fontsize=13)
        above.supylabel("floats")
        keys = [Line2D([], [], color=BLUE, label="expected"), Patch(color=BLUE, alpha=0.25, lw=0, label="± 2 s.d.")]
        keys += [Patch(color=colour, label=label) for colour, label in THIN.values()]
        above.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
        _draw_maps(below, outlook, land)
    return figure


def _arrange(wet: np.ndarray, final_count: np.ndarray) -> np.ndarray:
    """The partition in each panel, or -1. Where they fit, regions are rows and bands run from south to north."""
    if 1 < wet.shape[1] <= MOST_COLUMNS and wet.size <= MOST_PANELS:
        return np.where(wet, np.arange(wet.size).reshape(wet.shape), -1)
    chosen = np.sort(np.argsort(final_count.ravel())[: min(wet.sum(), MOST_PANELS)])
    columns = min(len(chosen), MOST_COLUMNS - 1)
    return np.pad(chosen, (0, -len(chosen) % columns), constant_values=-1).reshape(-1, columns)


def _draw_series(axes: Axes, series: xr.Dataset) -> None:
    lead, count, margin = series.lead.values, series.float_count.values, 2 * series.float_count_spread.values
    for name, (colour, _) in THIN.items():
        if series[name].notnull():
            axes.axvspan(series[name].item() - 0.5, lead[-1], color=colour, lw=0)
    axes.fill_between(lead, count - margin, count + margin, color=BLUE, alpha=0.25, lw=0)
    axes.plot(lead, count, color=BLUE)
    axes.set(xlim=(0, lead[-1]), ylim=(0, 1.05 * max((count + margin).max(), 2)))
    axes.set_title(textwrap.fill(series_name(series), 26), fontsize=9)
    axes.xaxis.set_major_locator(MultipleLocator(12) if lead[-1] >= 24 else MaxNLocator(4, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.spines[["top", "right"]].set_visible(False)


def _draw_maps(figure: SubFigure, outlook: xr.Dataset, land: shapely.Geometry) -> None:
    leads = np.unique(np.minimum(MAP_MONTHS, outlook.sizes["time"] - 1))
    lon, lat = (np.unique(outlook[f"launch_{axis}_bounds"]) for axis in ("lon", "lat"))
    panels = figure.subplots(1, len(leads), squeeze=False)[0]
    for lead, axes in zip(leads, panels, strict=True):
        boxes = axes.pcolormesh(lon, lat, outlook.stay_chance[lead], cmap=cmocean("haline"), vmin=0, vmax=1)
        frame(axes, (lon[0], lon[-1], lat[0], lat[-1]), land)
        axes.set(title=f"for {lead} months", facecolor=MISSING)
    figure.colorbar(boxes, ax=panels, shrink=0.8, label="chance (grey: outside, or no track near)")
    for axes, anchor in zip(panels, "EW" if len(panels) > 1 else "C", strict=True):  # narrow maps stay side by side
        axes.set_anchor(anchor)
    figure.suptitle(f"Chance that a float launched here lives and stays in {outlook.launch_region}", fontsize=13)
