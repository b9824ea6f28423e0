"""The frame of a map: its extent, coasts and degrees."""

from functools import cache

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from driftmean.partition import load_land
from driftmean.partition.dateline import polygons_of
from driftmean.product.labels import latitude_name, longitude_name

LAND = "#e9e4d8"


def stretch_at(south: float, north: float) -> float:
    """How much longer than one of longitude a degree of latitude is drawn."""
    return 1 / np.cos(np.radians(np.clip((south + north) / 2, -70, 70)))


def frame(axes: Axes, box: tuple[float, float, float, float], land: shapely.Geometry | None = None) -> None:
    """Make the axes a map of (west, east, south, north), which may run past 180°. The default land is the bundled."""
    west, east, south, north = box
    outlines = _bundled_shores() if land is None else _shores(land)
    shores = [shore + np.array([turn, 0]) for turn in (0, 360, 720) for shore in outlines]
    shores = [shore for shore in shores if shore[:, 0].max() > west and shore[:, 0].min() < east]
    axes.add_collection(PolyCollection(shores, facecolor=LAND, edgecolor="0.45", lw=0.3, zorder=2), autolim=False)
    axes.set(xlim=(west, east), ylim=(south, north), aspect=stretch_at(south, north))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 3, 6, 10] if east - west > 150 else [1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda degrees, _: longitude_name(round(degrees, 6)))
    axes.yaxis.set_major_formatter(lambda degrees, _: latitude_name(round(degrees, 6)))
    axes.tick_params(labelsize=9)


def _shores(land: shapely.Geometry) -> list[np.ndarray]:
    return [shapely.get_coordinates(island.exterior) for island in polygons_of(land)]


@cache
def _bundled_shores() -> list[np.ndarray]:
    return _shores(load_land())
