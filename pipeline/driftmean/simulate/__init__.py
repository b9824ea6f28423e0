"""A seeded, simulated ocean and fleet with known means, for the demo, the docs and the tests."""

from driftmean.simulate.archive import write_archive
from driftmean.simulate.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate", "write_archive"]
