"""A Gaussian walk under a potential, for `feynman_kac` and for the `particles` package.

`particles` pins an older NumPy, so another interpreter may run this module. It must not import driftmean.
"""

import json
import sys

import numpy as np

from timing.clock import time_call

STEPS = 50


def move(x, rng):
    return x + rng.standard_normal(x.shape)


def potential(x):
    return -(x**2)


def time_walk(log_masses, selection, count, replicates):
    """Time a function that returns each replicate's log mass, once it is warm and has shown that it gets that right."""
    curvature = exact = 0.0
    for _ in range(STEPS):
        curvature, exact = 1 + curvature / (1 + 2 * curvature), exact - np.log1p(2 * curvature) / 2
    found = np.mean(log_masses(selection, 1000, 4))
    if abs(found - exact) > 0.5:
        raise RuntimeError(f"{log_masses.__name__} gives a log mass of {found:.2f}, but it is {exact:.2f}")
    return time_call(log_masses, selection, count, replicates)


def with_particles(selection, count, replicates):
    import particles

    rng = np.random.default_rng(0)  # the peer moves its particles with the same fast generator

    class Walk(particles.FeynmanKac):
        def M0(self, count):
            return np.zeros(count)

        def M(self, step, previous):
            return move(previous, rng)

        def logG(self, step, previous, x):
            return potential(x)

    log_masses = []
    for _ in range(replicates):
        # ESSrmin above 1 selects at every step, and collect="off" spares the peer its summaries.
        smc = particles.SMC(fk=Walk(STEPS), N=count, resampling=selection, ESSrmin=2, collect="off")
        smc.run()
        log_masses.append(smc.logLt)
    return log_masses


if __name__ == "__main__":
    for selection, count, replicates in json.loads(sys.argv[1]):
        print(time_walk(with_particles, selection, count, replicates).seconds)
