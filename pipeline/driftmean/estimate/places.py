"""A partition as the estimator sees it, and the weighing of its casts."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from driftmean.estimate.casts import Casts, Record
from driftmean.estimate.flags import Flag
from driftmean.estimate.model import Field
from driftmean.estimate.support import Support, support_of
from driftmean.estimate.surroundings import Surroundings
from driftmean.estimate.water import Water
from driftmean.estimate.weights import Spread, Weights, paper_weights, spread_weights

Method = Literal["anomaly", "paper"]


class Place(NamedTuple):
    """A partition: its water, what lies around it, the casts inside it, and those that must suffice for a mean.

    `claimed` is the water that is shared among the casts: `water`, or the surface's if that is hardly larger.
    """

    water: Water
    claimed: Water
    surroundings: Surroundings
    members: np.ndarray
    backers: np.ndarray


class Weighing(NamedTuple):
    """What follows from the positions of a field's casts, whatever their values. Periods count from the first month.

    `weights` numbers the casts as the record does, and `local_weights` as `local_casts` does.
    """

    method: Method
    support: Support
    weights: Weights
    local_casts: Casts
    local_weights: Weights
    effective_count: np.ndarray
    delayed_mode_share: np.ndarray


class Weigher:
    """Weighs the casts of one partition for field after field, and only once for fields with the same positions."""

    def __init__(self, record: Record, place: Place, method: Method) -> None:
        self.record, self.place, self.method = record, place, method
        self.numbers = place.members if method == "paper" else place.surroundings.casts
        # One copy serves all the fields. Scattered through the record, these casts are slow to read.
        self.casts = record.casts.take(self.numbers)
        self.known: dict[tuple[bytes, bool, Water, Spread], Weighing] = {}

    def __call__(self, field: Field, claimed: Water, spread: Spread) -> Weighing:
        if (key := (field.positions, field.model is None, claimed, spread)) not in self.known:
            self.known[key] = self._weigh(field, claimed, spread)
        return self.known[key]

    def _weigh(self, field: Field, claimed: Water, spread: Spread) -> Weighing:
        record, place, months, usable = self.record, self.place, np.arange(*self.record.months), field.usable
        inside = support_of(record.casts, place.members, usable, record.months[1])
        count, floats, flag = (part[months] for part in inside)
        if self.method == "anomaly" and place.backers is not place.members:
            flag = support_of(record.casts, place.backers, usable, record.months[1]).flag[months]

        bounds, usable = np.column_stack([months, months + (flag == 0)]), usable[self.numbers]
        if field.model is None:
            local, flag = Weights.none(len(months)), np.where(flag, flag, Flag.TOO_FEW_CASTS)
        elif self.method == "paper":
            local = paper_weights(self.casts, np.flatnonzero(usable).astype(np.uint32), bounds)
        else:
            around = replace(place.surroundings, casts=np.arange(len(usable), dtype=np.uint32))
            local = spread_weights(replace(record, casts=self.casts), usable, claimed, around, bounds, spread)
        flag[(flag == 0) & ~local.given] = Flag.DEGENERATE_POSITIONS
        weights = local._replace(cast=self.numbers.take(local.cast))
        support, delayed = Support(count, floats, flag), weights.mean(record.delayed_mode).clip(0, 1)
        return Weighing(self.method, support, weights, self.casts, local, weights.effective_count(), delayed)
