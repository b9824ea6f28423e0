"""Lay the casts and the partitions of a run on one mesh."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from driftmean.estimate.casts import Casts, Record
from driftmean.estimate.gaps import NEAR_KM
from driftmean.estimate.series import Place
from driftmean.estimate.surroundings import MARGIN_KM, CastIndex, Surroundings, within_reach
from driftmean.estimate.water import Water
from driftmean.months import MONTH
from driftmean.partition import Cells, Layout, share_deeper
from driftmean.partition.mesh import barriers_of, build_mesh

Baseline = tuple[np.datetime64, np.datetime64]

SOUNDED_DEPTHS = 5  # in a thin layer


@dataclass(frozen=True, eq=False)
class Survey:
    """What all the variables and depths of a run share.

    Attributes
    ----------
    profiles
        For each cast of the record, its place in the table that was given. Casts outside the period, or too far from
        the water, are left out.
    places
        For each partition, or None for one without water.
    """

    record: Record
    profiles: np.ndarray
    places: list[Place | None]
    _by_depth: dict[tuple[float, float], list[Place | None]] = field(default_factory=dict, init=False)

    def places_at(self, depth_m: float, thickness_m: float = 0.0) -> list[Place | None]:
        """The places with only the water whose floor is deeper than `depth_m`.

        With a thickness, a cell's area is its mean over the layer below that depth: its volume over the thickness.
        """
        if (key := (depth_m, thickness_m)) not in self._by_depth:
            waters = [place.water for place in self.places if place]
            cells = Cells(*map(np.concatenate, zip(*(water[:3] for water in waters), strict=True)))
            depths = np.unique(depth_m + thickness_m * (np.arange(SOUNDED_DEPTHS) + 0.5) / SOUNDED_DEPTHS)
            share = np.mean([share_deeper(cells, depth) for depth in depths], axis=0)
            shares = iter(np.split(share, np.cumsum([len(water.lon) for water in waters])))
            self._by_depth[key] = [scaled(place, next(shares)) if place else None for place in self.places]
        return self._by_depth[key]


def survey(casts: xr.Dataset, layout: Layout, months: np.ndarray, baseline: Baseline | None) -> Survey:
    """Survey `casts`, which are in order of time, for the consecutive `months`."""
    barriers = barriers_of(layout.land)
    mesh = build_mesh(layout, barriers, MARGIN_KM)
    cells = [partition.cells for partition in layout.partitions]
    at_cells = mesh.locate(np.concatenate([c.lon for c in cells]), np.concatenate([c.lat for c in cells]), barriers)

    january = months[0].astype("datetime64[Y]").astype("datetime64[M]")
    span = slice(*np.searchsorted(casts.time.values, np.array([months[0], months[-1] + MONTH], casts.time.dtype)))
    profiles = span.start + np.flatnonzero(mesh.holds(casts.lon.values[span], casts.lat.values[span]))
    stencil = mesh.locate(casts.lon.values[profiles], casts.lat.values[profiles], barriers)
    nodes = stencil.nearest()
    near = np.flatnonzero(within_reach(mesh, at_cells)[nodes])
    profiles = profiles[near]

    lon, lat, time, platform, delayed = (
        casts[name].values[profiles] for name in ("lon", "lat", "time", "platform_index", "delayed_mode")
    )
    first, last, *fitted = (
        int((month - january).astype(int)) for month in (*months[[0, -1]], *(baseline or months[[0, -1]]))
    )
    on_mesh = Casts(lon, lat, months_since(january, time), platform, stencil.take(near))
    record = Record(mesh, on_mesh, nodes[near], delayed, (first, last + 1), (fitted[0], fitted[1] + 1))

    index, ends = CastIndex(record), np.cumsum([len(part) for part in cells])
    places: list[Place | None] = []
    for part, end, members in zip(cells, ends, layout.members(lon, lat), strict=True):
        if len(part):
            water = Water(part.lon, part.lat, part.area_km2, at_cells.take(slice(end - len(part), end)))
            around = Surroundings.of(water, mesh, index)
            # The boxes of a map are too small to hold two floats each, so their neighbours' casts may stand for them.
            on_map = layout.longitude_edges is not None
            backers = Surroundings.of(water, mesh, index, NEAR_KM).casts if on_map else members
            places.append(Place(water, around, members, backers))
        else:
            places.append(None)
    return Survey(record, profiles, places)


def months_since(origin: np.datetime64, time: np.ndarray) -> np.ndarray:
    """Times as months and parts of a month, whatever the month's length.

    >>> months_since(np.datetime64("2005-01"), np.array(["2005-02-15", "2006-01-01"], "datetime64[s]"))
    array([ 1.5, 12. ])
    """
    if not len(time):
        return np.zeros(0)
    months = np.arange(time.min().astype("datetime64[M]"), time.max().astype("datetime64[M]") + 2 * MONTH)
    starts = months.astype(time.dtype)
    month = np.searchsorted(starts, time, "right") - 1
    part = (time - starts[month]) / np.diff(starts)[month]
    return (months - origin).astype(int)[month] + np.minimum(part, 1 - 1e-9)  # rounding must not reach the next month


def scaled(place: Place, shares: np.ndarray) -> Place | None:
    """Keep a share of each cell's water. None if that leaves nothing."""
    lon, lat, area_km2, stencil = place.water
    area_km2 = area_km2 * shares
    wet = np.flatnonzero(area_km2)
    return place._replace(water=Water(lon[wet], lat[wet], area_km2[wet], stencil.take(wet))) if len(wet) else None
