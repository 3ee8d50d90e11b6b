"""Both aligners at the size of NSD, on simulated embeddings and whatever devices JAX sees.

python -m experiments.benchmarks.gpu       the default alignment, then 56 pairs x 10 seeds x 1,000 iterations
"""

import argparse
import time
from collections.abc import Callable, Sequence

import jax
import numpy as np

from experiments.alignment.cohorts import Recipe, Rows, simulate
from experiments.brains.pairs import score_pairs
from platojax import alignment
from platojax.alignment.paper import PaperSettings, fit_paper
from platojax.devices import visible_devices


def planted(subjects: int, rows: int, dims: int) -> tuple[dict[str, Rows], dict[str, Rows]]:
    """Training and test rows, centred on the former."""
    cohort = simulate(np.random.default_rng(0), Recipe(subjects=subjects, rows=rows, dims=dims, noise=1.0))
    means = [z.mean(axis=0) for z in cohort.train.values()]
    train = {name: z - mean for (name, z), mean in zip(cohort.train.items(), means, strict=True)}
    return train, {name: z - mean for name, z, mean in zip(train, cohort.test, means, strict=True)}


def recall(test: dict[str, Rows], maps: Sequence[Rows]) -> float:
    return float(
        score_pairs({name: z @ turn for (name, z), turn in zip(test.items(), maps, strict=True)}).r_at_1.mean()
    )


def measure(train: dict[str, Rows], test: dict[str, Rows], settings: PaperSettings) -> None:
    key, devices = jax.random.key(0), visible_devices()
    print(f"{len(devices)} x {devices[0].device_kind}")

    def timed(label: str, fit: Callable[[], list]) -> None:
        began = time.perf_counter()
        maps = jax.device_get(fit())
        print(f"{label}: {time.perf_counter() - began:.1f} s, R@1 {recall(test, maps):.3f}", flush=True)

    for state in ("with compilation", "warm"):
        timed(f"default, {state}", lambda: list(alignment.align(key, train).maps.values()))
    timed("paper, with compilation", lambda: list(fit_paper(key, list(train.values()), settings, print).maps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sizes = {"subjects": 8, "stimuli": 9000, "dims": 128}
    for flag, default in (sizes | {"seeds": PaperSettings.seeds, "iterations": PaperSettings.iterations}).items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    given = parser.parse_args()
    measure(*planted(given.subjects, given.stimuli, given.dims), PaperSettings(given.seeds, given.iterations))
