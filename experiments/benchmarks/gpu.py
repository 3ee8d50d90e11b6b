"""Both aligners at the size of NSD, on simulated embeddings and whatever devices JAX sees.

python -m experiments.benchmarks.gpu       the default alignment, then 56 pairs x 10 seeds x 1,000 iterations
"""

import argparse
import time
from collections.abc import Callable

import jax
import numpy as np

from experiments.brains.pairs import score_pairs
from platojax import alignment
from platojax.alignment.paper import PaperSettings, fit_paper
from platojax.data.simulate import Simulation, simulate_embeddings
from platojax.devices import visible_devices


def measure(simulation: Simulation, settings: PaperSettings) -> None:
    train, test = {}, {}
    for name, subject in simulate_embeddings(simulation).items():
        rows = np.asarray(subject.embedding)[np.argsort(subject.stimulus)]
        test[name], train[name] = np.split(rows - rows[simulation.held_out :].mean(axis=0), [simulation.held_out])
    key, devices = jax.random.key(0), visible_devices()
    print(f"{len(devices)} x {devices[0].device_kind}")

    def timed(label: str, fit: Callable[[], list]) -> None:
        began = time.perf_counter()
        maps = jax.device_get(fit())
        seconds = time.perf_counter() - began
        scores = score_pairs({name: rows @ turn for (name, rows), turn in zip(test.items(), maps, strict=True)})
        print(f"{label}: {seconds:.1f} s, R@1 {scores.r_at_1.mean():.3f}", flush=True)

    for state in ("with compilation", "warm"):
        timed(f"default, {state}", lambda: list(alignment.align(key, train).maps.values()))
    timed("paper, with compilation", lambda: list(fit_paper(key, list(train.values()), settings, print).maps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sizes = {"subjects": 8, "stimuli": 9000, "dims": 128}
    for flag, default in (sizes | {"seeds": PaperSettings.seeds, "iterations": PaperSettings.iterations}).items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    given = parser.parse_args()
    simulation = Simulation(given.subjects, given.stimuli, held_out=515, repeats=1, features=given.dims)
    measure(simulation, PaperSettings(given.seeds, given.iterations))
