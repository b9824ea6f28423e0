"""Time `feynman_kac` beside the `particles` package, on one model with the same selection.

`particles` pins an older NumPy, so it runs in an environment of its own:

    python -m venv /tmp/peer && /tmp/peer/bin/pip install particles
    python benchmarks/particle_speed.py /tmp/peer/bin/python
"""

import argparse
import json
import subprocess
import sys
import time

import numpy as np

REPLICATES, PARTICLES, STEPS = 200, 1000, 50
ROUNDS = 3
REQUIRED_RATIO = 1.5


def walk(x, rng):
    return x + rng.standard_normal(x.shape)


def potential(x):
    return -(x**2)


def run_ours(selection, replicates):
    from driftmean.outlook.particles import feynman_kac

    settings = {"steps": STEPS, "particles": PARTICLES, "replicates": replicates, "selection": selection}
    return feynman_kac(0.0, walk, potential, rng=0, **settings).log_mass[STEPS]


def run_peer(selection, replicates):
    import particles

    rng = np.random.default_rng(0)  # the peer moves its particles with the same fast generator

    class Walk(particles.FeynmanKac):
        def M0(self, count):
            return np.zeros(count)

        def M(self, step, previous):
            return walk(previous, rng)

        def logG(self, step, previous, x):
            return potential(x)

    log_masses = []
    for _ in range(replicates):
        # ESSrmin above 1 selects at every step, and collect="off" spares the peer its summaries.
        smc = particles.SMC(fk=Walk(STEPS), N=PARTICLES, resampling=selection, ESSrmin=2, collect="off")
        smc.run()
        log_masses.append(smc.logLt)
    return np.array(log_masses)


def measure(run, selection):
    """Return the CPU seconds of all replicates, after a warm-up, and the logarithm of their mean mass."""
    run(selection, 2)
    start = time.process_time()
    log_masses = run(selection, REPLICATES)
    return time.process_time() - start, float(np.log(np.exp(log_masses).mean()))


def measure_peer(python, selection):
    command = [python, __file__, python, "--as-peer", selection]
    return tuple(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="an interpreter that can import particles")
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        print(json.dumps(measure(run_peer, arguments.as_peer)))
        return

    print(f"{REPLICATES} replicates of {PARTICLES} particles, {STEPS} steps; best CPU time of {ROUNDS}")
    print(f"{'selection':12} {'ours, s':>8} {'peer, s':>8} {'ratio':>6} {'our log mass':>13} {'its log mass':>13}")
    ratios = []
    for selection in ("multinomial", "systematic"):
        rounds = [(measure(run_ours, selection), measure_peer(arguments.python, selection)) for _ in range(ROUNDS)]
        (ours, our_answer), (peer, its_answer) = (min(side) for side in zip(*rounds, strict=True))
        ratios.append(peer / ours)
        print(f"{selection:12} {ours:8.3f} {peer:8.3f} {ratios[-1]:6.1f} {our_answer:13.3f} {its_answer:13.3f}")
    if min(ratios) < REQUIRED_RATIO:
        sys.exit(f"Less than {REQUIRED_RATIO} times as fast as the peer.")


if __name__ == "__main__":
    main()
