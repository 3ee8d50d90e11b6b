"""Time and peak memory of the default aligner against rows and subjects, on simulated embeddings of 128 dimensions.

python -m experiments.benchmarks.scaling 4x9000 4x90000 64x9000
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jax

from experiments.benchmarks.gpu import planted, recall
from platojax import alignment


def measure(subjects: int, rows: int) -> str:
    train, test = planted(subjects, rows, 128)
    began = time.perf_counter()
    space = alignment.align(jax.random.key(0), train)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{seconds:.0f} s, {peak:.2f} GiB, R@1 {recall(test, list(space.maps.values())):.3f}, {space.verdict}"


if __name__ == "__main__":
    for size in sys.argv[1:]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{size}: {pool.submit(measure, *map(int, size.split('x'))).result()}", flush=True)
