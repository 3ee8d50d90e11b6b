"""The encoder beside neural-encoder, and MCCA beside cca-zoo and mvlearn. Compilation is timed too.

    python -m experiments.benchmarks.encoder speed DIR [--alone]   the first subject in DIR, each side in its own process
    python -m experiments.benchmarks.encoder scores DIR [--showings 2] [--paper]
    python -m experiments.benchmarks.encoder mcca

docs/encoder.md says how to install the peers.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from platojax import data, encoder

CANDIDATES = 515


def score(z: np.ndarray, subject: data.Subject, showings: int = 3) -> dict[str, float]:
    """Retrieval between showings of the held-out stimuli."""
    showing = pd.Series(subject.stimulus).groupby(subject.stimulus).cumcount().to_numpy()
    gallery = np.sort(subject.stimulus[subject.held_out & (showing == showings - 1)])[:CANDIDATES]
    order = np.argsort(subject.stimulus, kind="stable")
    rows = z[order[np.searchsorted(subject.stimulus[order], gallery) + np.arange(showings)[:, None]]]
    cosines = [a @ b.T for a, b in permutations(rows / np.linalg.norm(rows, axis=2, keepdims=True), 2)]
    ranks = np.array([np.sum(each >= np.diag(each)[:, None], axis=1) for each in cosines])
    return {"mean rank": ranks.mean(), "R@1": np.mean(ranks == 1)}


def with_platojax(subject: data.Subject, settings: encoder.Settings | None = None) -> np.ndarray:
    given = {"run": subject.run, "train": ~np.asarray(subject.held_out), "settings": settings or encoder.Settings()}
    return encoder.fit_and_encode(jax.random.key(0), subject.responses, subject.stimulus, **given)[1]


def with_neural_encoder(subject: data.Subject) -> np.ndarray:
    from neural_encoder import NeuralEncoder
    from neural_encoder.utils import MeasurementPreprocessor

    train, rows = ~np.asarray(subject.held_out), np.asarray(subject.responses)
    rows = MeasurementPreprocessor().fit(rows[train]).transform(rows)
    for run in np.unique(subject.run):  # quicker than its ConfoundRemover, which favours the peer
        rows[subject.run == run] -= rows[train & (subject.run == run)].mean(0)
    return NeuralEncoder(random_state=0).fit(rows[train], sample_ids=subject.stimulus[train]).transform(rows)


def measure(task: Callable[[data.Subject], np.ndarray], folder: Path) -> dict[str, float]:
    subject = next(iter(data.load_cohort(folder).values()))
    start = time.perf_counter()
    z = task(subject)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"seconds": seconds, "peak GiB": peak, **score(z, subject)}


def matmul_rate() -> float:
    """GFLOP/s of a float32 product, at the best of ten."""
    matrix = jax.numpy.ones((2048, 2048))
    return 2 * 2048**3 / min(seconds(lambda: (matrix @ matrix).block_until_ready()) for _ in range(10)) / 1e9


def seconds(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def compare_speed(folder: Path, alone: bool) -> None:
    for task in [with_platojax] if alone else [with_platojax, with_neural_encoder]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(measure, task, folder).result()
        print(task.__name__, ", ".join(f"{name} {value:.3f}" for name, value in found.items()), flush=True)
    rate = matmul_rate()
    print(f"matmul: {rate:.0f} GFLOP/s, so 40 TFLOP take {40_000 / rate:.0f} s")


def compare_scores(folder: Path, showings: int, paper: bool) -> None:
    found = {}
    for name, subject in data.load_cohort(folder).items():
        kept = pd.Series(subject.stimulus).groupby(subject.stimulus).cumcount().to_numpy() < showings
        fields = ("responses", "stimulus", "run", "held_out")
        subject = data.Subject(**{field: np.asarray(getattr(subject, field))[kept] for field in fields})
        found[name] = score(with_platojax(subject, encoder.PAPER if paper else None), subject, showings)
    table = pd.DataFrame(found)
    print(table.assign(mean=table.mean(axis=1)).T.round(3))


def compare_mcca() -> None:
    from cca_zoo.linear import MCCA as ZooMCCA  # noqa: N811
    from mvlearn.embed import MCCA

    random = np.random.default_rng(0)
    for rows, width, dims in (1_000, 50, 10), (9_000, 768, 128):
        common = random.normal(size=(rows, dims))
        noise = random.normal(size=(3, rows, width))
        views = list((common @ random.normal(size=(3, dims, width)) / dims**0.5 + noise).astype(np.float32))
        tasks = {
            "platojax": lambda: encoder.mcca(views, dims).correlation.block_until_ready(),  # noqa: B023
            "cca-zoo": lambda: ZooMCCA(dims).fit(views),  # noqa: B023
            "mvlearn": lambda: MCCA(dims).fit(views),  # noqa: B023
        }
        for name, task in tasks.items():
            first, *later = (seconds(task) for _ in range(3))
            print(f"3 views of {rows} x {width}, {name}: first {first:.3f} s, then {min(later):.3f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["speed", "scores", "mcca"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--alone", action="store_true", help="leave the peer out")
    parser.add_argument("--showings", type=int, default=3, help="showings kept of each stimulus")
    parser.add_argument("--paper", action="store_true", help="score encoder=paper")
    arguments = parser.parse_args()
    match arguments.job:
        case "speed":
            compare_speed(arguments.folder, arguments.alone)
        case "scores":
            compare_scores(arguments.folder, arguments.showings, arguments.paper)
        case "mcca":
            compare_mcca()
