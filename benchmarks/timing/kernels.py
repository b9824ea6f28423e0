"""`plugin_bandwidth` and `integrate` beside R's `ks`, each on one core."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from driftmean import integrate, plugin_bandwidth
from timing import ks
from timing.clock import Cost, best, time_call, time_python
from timing.inputs import SEED
from timing.tables import alone, faster

SIZES = (200, 500, 2000)
INTEGRATE_FILE = "import sys, numpy, driftmean; x = numpy.load(sys.argv[1]); driftmean.integrate(x, x[:, 0])"


def two_clouds(size, dimension, rng):
    """Simulated points: a sheared box and a normal cloud."""
    box = rng.random((size // 2, dimension)) @ np.triu(np.ones((dimension, dimension)))
    return np.vstack([box, rng.normal(1, 0.4, (size - size // 2, dimension))])


def our_seconds(points):
    with threadpool_limits(1):
        costs = best(
            7, partial(time_call, plugin_bandwidth, points), partial(time_call, integrate, points, points[:, 0])
        )
    return [cost.seconds for cost in costs]


def rows(inputs):
    rng = np.random.default_rng(SEED)
    sizes = SIZES[:1] if inputs.options.trial else SIZES
    point_sets = [two_clouds(size, dimension, rng) for dimension in (2, 3) for size in sizes]
    ours, theirs = best(
        inputs.rounds(2),
        lambda: Cost([our_seconds(points) for points in point_sets]),
        lambda: Cost(ks.seconds(point_sets).cumsum(axis=1)),  # `integrate` includes its bandwidth
    )
    for column, function in enumerate(("plugin_bandwidth", "integrate")):
        for points, our, their in zip(point_sets, ours.seconds[:, column], theirs.seconds[:, column], strict=True):
            yield faster(label(function, points), Cost(our), ks.peer().name, Cost(their), at_least=30)
    for dimension in (2, 3):
        points = two_clouds(inputs.size(100_000), dimension, rng)
        np.save(file := inputs.scratch / "points.npy", points)
        yield alone(f"{label('integrate', points)}, as a process", time_python("-c", INTEGRATE_FILE, file))


def label(function, points):
    return f"`{function}`, d = {points.shape[1]}, n = {len(points):,}"
