"""`feynman_kac` beside the `particles` package, on one model with the same selection."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

from driftmean import feynman_kac
from timing.clock import Cost, best
from timing.peers import find_package
from timing.tables import faster
from timing.walk import STEPS, move, potential, time_walk


def with_driftmean(selection, count, replicates):
    settings = {"steps": STEPS, "particles": count, "replicates": replicates, "selection": selection}
    return feynman_kac(0.0, move, potential, rng=0, **settings).log_mass[STEPS]


def rows(inputs):
    python = inputs.options.particles_python or sys.executable
    peer = find_package("particles", python)
    sizes = [(1000, 1), (inputs.size(200_000), 1), (1000, inputs.size(200))]
    cases = [(selection, *size) for selection, size in product(("multinomial", "systematic"), sizes)]

    def time_peer():
        if not peer.installed:
            return Cost(np.full(len(cases), np.nan))
        output = subprocess.check_output(
            [python, "-m", "timing.walk", json.dumps(cases)], cwd=Path(__file__).parents[1]
        )
        return Cost([float(line) for line in output.split()])

    def time_ours():
        return Cost([time_walk(with_driftmean, *case).seconds for case in cases])

    ours, theirs = best(inputs.rounds(3), time_ours, time_peer)
    for (selection, count, replicates), our, their in zip(cases, ours.seconds, theirs.seconds, strict=True):
        job = f"{replicates} × {count:,} particles, {selection}"
        yield faster(job, Cost(our), peer.name, Cost(their), at_least=1.5 if replicates > 1 else None)
