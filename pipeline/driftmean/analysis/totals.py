"""Which water makes up each total: a region, a hemisphere, or all the regions."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from driftmean.analysis.survey import Survey, scaled
from driftmean.errors import InputError
from driftmean.estimate.places import Place
from driftmean.partition import Layout

logger = logging.getLogger(__name__)

NORTH, SOUTH, ALL = "northern hemisphere", "southern hemisphere", "all regions"


@dataclass(frozen=True, eq=False)
class Totals:
    """The totals of a layout.

    Attributes
    ----------
    partitions, surveyed
        The survey, and the same with two more places for each partition across the equator: its halves.
    of_place
        For each of its places, the numbers of the totals that it counts in.
    """

    names: list[str]
    partitions: Survey
    surveyed: Survey
    of_place: list[list[int]]

    @classmethod
    def none(cls, surveyed: Survey) -> Self:
        return cls([], surveyed, surveyed, [[] for _ in surveyed.places])

    @classmethod
    def of(cls, layout: Layout, surveyed: Survey) -> Self:
        on_map = layout.longitude_edges is not None
        names = [] if on_map else list(layout.names)
        of_place = [[] if on_map else [partition.region] for partition in layout.partitions]
        if layout.overlaps:
            pair = (layout.names[region] for region in layout.overlaps[0])
            logger.warning("Regions %r and %r overlap, so there is no total for hemispheres or all regions", *pair)
            return cls(names, surveyed, surveyed, of_place)
        if taken := {NORTH, SOUTH, ALL}.intersection(names):
            raise InputError(f"a region is named {taken.pop()!r}, as one of the roll-ups is; rename the region")

        north, south, everything = range(len(names), len(names) + 3)
        places = list(surveyed.places)
        for k, place in enumerate(surveyed.places):
            if not place:
                continue
            halves = {north: _half(surveyed, place, 1), south: _half(surveyed, place, -1)}
            wet = [total for total, half in halves.items() if half]
            of_place[k].append(everything)
            if len(wet) == 1:
                of_place[k] += wet
            else:
                places += halves.values()
                of_place += [[north], [south]]
        return cls([*names, NORTH, SOUTH, ALL], surveyed, replace(surveyed, places=places), of_place)

    def places_in(self) -> list[list[int]]:
        """For each total, the numbers of its places."""
        places: list[list[int]] = [[] for _ in self.names]
        for k, totals in enumerate(self.of_place):
            for total in totals:
                places[total].append(k)
        return places

    def casts_around(self, axis: str) -> Iterator[np.ndarray]:
        """For each "partition" or "total", the numbers of the casts that can reach its water."""
        for among in self._places_along(axis):
            parts = [place.surroundings.casts for k in among if (place := self.surveyed.places[k])]
            yield parts[0] if len(parts) == 1 else pd.unique(np.concatenate([np.zeros(0, np.int32), *parts]))

    def areas_km2(self, axis: str, depth_m: float, thickness_m: float = 0.0) -> np.ndarray:
        """The area of each "partition" or "total" at a depth, or its mean area over a layer below that depth."""
        places = self.surveyed.places_at(depth_m, thickness_m)
        areas = np.array([place.water.area_km2.sum() if place else 0.0 for place in places])
        return np.array([areas[among].sum() for among in self._places_along(axis)])

    def _places_along(self, axis: str) -> list[list[int]]:
        return self.places_in() if axis == "total" else [[k] for k in range(len(self.partitions.places))]


def _half(surveyed: Survey, place: Place, side: int) -> Place | None:
    """The part north (1) or south (-1) of the equator. It has a mean whenever the casts suffice for the whole."""
    half = scaled(place, (1 + side * np.sign(place.water.lat.round(3))) / 2)  # a cell on the equator is shared
    north = surveyed.record.casts.lat[place.members] >= 0
    return half and half._replace(members=place.members[north == (side > 0)])
