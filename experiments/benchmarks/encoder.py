"""The default encoder beside neural-encoder, or beside itself with exact PCA, on subjects that simulate.py wrote.

    python -m experiments.benchmarks.encoder DIR [--beside neural-encoder|exact-pca] [--subjects 1 8]

Each fit has a process of its own, and its time includes imports, compilation, reading, and embedding every trial.
docs/encoder.md says how to install the peer.
"""

import argparse
import resource
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import scipy.linalg

from platojax import data

CANDIDATES, SHOWINGS = 515, 3


def score(z: np.ndarray, subject: data.Subject) -> dict[str, float]:
    """Retrieval between showings of the held-out stimuli, by plain cosine similarity."""
    ids, showings = np.unique_counts(subject.stimulus[subject.held_out])
    gallery, order = ids[showings == SHOWINGS][:CANDIDATES], np.argsort(subject.stimulus, kind="stable")
    rows = z[order[np.searchsorted(subject.stimulus[order], gallery) + np.arange(SHOWINGS)[:, None]]]
    cosines = [a @ b.T for a, b in permutations(rows / np.linalg.norm(rows, axis=2, keepdims=True), 2)]
    ranks = np.array([np.sum(each >= np.diag(each)[:, None], axis=1) for each in cosines])
    return {"mean rank": ranks.mean(), "R@1": np.mean(ranks == 1)}


def platojax(subject: data.Subject) -> np.ndarray:
    import jax

    from platojax.encoder import fit_and_encode

    train = ~np.asarray(subject.held_out)
    assert subject.responses is not None
    return fit_and_encode(jax.random.key(0), subject.responses, subject.stimulus, run=subject.run, train=train)[1]


def neural_encoder(subject: data.Subject) -> np.ndarray:
    from neural_encoder import NeuralEncoder
    from neural_encoder.utils import MeasurementPreprocessor

    train, rows = ~np.asarray(subject.held_out), np.asarray(subject.responses)
    rows = MeasurementPreprocessor().fit(rows[train]).transform(rows)
    for run in np.unique(np.asarray(subject.run)):  # quicker than its ConfoundRemover, which favours the peer
        rows[subject.run == run] -= rows[train & (subject.run == run)].mean(0)
    return NeuralEncoder(random_state=0).fit(rows[train], sample_ids=subject.stimulus[train]).transform(rows)


def exact_pca(subject: data.Subject) -> np.ndarray:
    """platojax, with its iteration started at LAPACK's principal components, which it then cannot leave."""
    from platojax.encoder import clean, pca

    iterate = pca.principal_components

    def exact(random: Any, responses: Any, voxels: Any, weights: np.ndarray, runs: Any, *rest: Any) -> Any:
        train = np.flatnonzero(runs.train)
        rows = np.array(clean.standardize((np.asarray(responses)[train] - voxels.origin), voxels) * weights)
        for run in np.unique(index := np.asarray(runs.run)[train]):
            rows[index == run] -= rows[index == run].mean(0)

        def basis(_: Any, mask: np.ndarray, width: int) -> np.ndarray:
            tall = len(rows) > rows.shape[1]
            gram = rows.T @ rows if tall else rows @ rows.T
            values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - width, len(gram) - 1))
            found = np.zeros((len(mask), width), np.float32)
            found[train] = rows @ vectors / np.sqrt(values) if tall else vectors
            draw(random, mask, width)  # so that the later random numbers are those of the default fit
            return found

        draw = pca._random_basis
        with mock.patch.object(pca, "_random_basis", basis):
            return iterate(random, responses, voxels, weights, runs, *rest)

    with mock.patch.object(pca, "principal_components", exact):
        return platojax(subject)


def measure(task: Callable[[data.Subject], np.ndarray], folder: Path, name: str) -> str:
    (subject,) = data.load_cohort(folder, data.Settings(subjects=(name,))).values()
    start = time.perf_counter()
    z = task(subject)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    scores = ", ".join(f"{metric} {value:.3f}" for metric, value in score(z, subject).items())
    return f"{subject}, {task.__name__}: {seconds:.1f} s, {peak:.2f} GiB, {scores}"


def matmul_rate() -> float:
    """GFLOP/s of a float32 product, at the best of ten."""
    import jax

    matrix = jax.numpy.ones((2048, 2048))
    return 2 * 2048**3 / min(timeit.repeat(lambda: (matrix @ matrix).block_until_ready(), number=1, repeat=10)) / 1e9


if __name__ == "__main__":
    others = {"neural-encoder": neural_encoder, "exact-pca": exact_pca}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--beside", choices=others)
    parser.add_argument("--subjects", nargs="+", default=["1"])
    arguments = parser.parse_args()
    for name in arguments.subjects:
        for task in filter(None, [platojax, others.get(arguments.beside)]):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(pool.submit(measure, task, arguments.folder, name).result(), flush=True)
    rate = matmul_rate()
    print(f"matmul: {rate:.0f} GFLOP/s, so 40 TFLOP take {40_000 / rate:.0f} s")
