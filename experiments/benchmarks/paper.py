"""`align=paper` beside the plain NumPy baseline, at 100 iterations and one seed. Needs `baseline` on PYTHONPATH.

python -m experiments.benchmarks.paper speed COHORT ...       the first two subjects, in one direction
python -m experiments.benchmarks.paper accuracy COHORT ...    every pair, before and after synchronization
"""

import argparse
import importlib
import time
from itertools import islice

import jax
import numpy as np

from experiments.brains.pairs import galleries, score_pairs, unpaired_rows
from experiments.brains.study import StudySettings, open_study
from platojax.alignment import paper
from platojax.alignment.synchronize import between, synchronize
from platojax.cli.cohort import Cache, Source
from platojax.metrics import retrieval

KEY, SETTINGS = jax.random.key(0), paper.PaperSettings(seeds=1, iterations=100)
BASELINE_ITERATIONS = 10  # each costs the same, so the rest are scaled from these


def speed(clouds: list[np.ndarray], gallery: dict[str, np.ndarray]) -> None:
    first, second = list(gallery.values())[:2]
    began = time.perf_counter()
    rotations = importlib.import_module("baseline").pair_rotations(*clouds[:2])
    next(rotations)
    start = time.perf_counter() - began
    list(islice(rotations, BASELINE_ITERATIONS))
    each = (time.perf_counter() - began - start) / BASELINE_ITERATIONS
    theirs = {iterations: start + each * iterations for iterations in (SETTINGS.iterations, 1000)}
    print(f"baseline: {start:.1f} s, then {each:.2f} s an iteration")
    for state in ("with compilation", "warm"):
        began = time.perf_counter()
        rotation = paper.fit_candidates(KEY, clouds[:2], np.eye(2, k=1, dtype=bool), SETTINGS)[0, 0, 1]
        ours = time.perf_counter() - began
        print(f"{state}: {ours:.1f} s, R@1 {retrieval(first @ rotation, second).r_at_1:.3f}")
        for iterations, seconds in theirs.items():
            print(f"  {seconds / ours:.1f}x the baseline at {iterations} iterations ({seconds:.0f} s)")


def accuracy(clouds: list[np.ndarray], gallery: dict[str, np.ndarray]) -> None:
    fit = paper.fit_paper(KEY, clouds, SETTINGS)
    stages = {
        "single runs": fit.candidates[0],
        "symmetrised": fit.pairwise,
        "spectral synchronization": between(synchronize(fit.pairwise, fit.fitted, 0).maps),
        "with reweighting": between(fit.maps),
    }
    for stage, maps in stages.items():
        scores = score_pairs(gallery, maps)
        print(f"{stage}: mean rank {scores.mean_rank.mean():.2f}, R@1 {scores.r_at_1.mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=(measures := {"speed": speed, "accuracy": accuracy}))
    parser.add_argument("cohorts", nargs="+")
    arguments = parser.parse_args()
    for cohort in arguments.cohorts:
        study = open_study(StudySettings(Source(path=cohort), cache=Cache(None)), gallery=True)
        embeddings = study.averaged(study.encode())
        print(cohort)
        measures[arguments.measure](list(unpaired_rows(study, embeddings).values()), galleries(embeddings))
