"""The default aligner on a folder of embeddings with held-out stimuli. docs/alignment.md has the results.

python -m experiments.benchmarks.alignment MEASURE COHORT [--rows N] [--subjects N] [--seeds 0 1 2]
"""

import argparse
import importlib
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from experiments.baselines.linear import Rows
from experiments.brains.pairs import galleries, score_pairs
from experiments.brains.study import StudySettings, open_study
from platojax import alignment
from platojax.alignment import clouds, joint
from platojax.cli.cohort import Cache, Source


class Cohort(NamedTuple):
    path: str
    train: dict[str, Rows]
    test: dict[str, Rows]

    def only(self, names: Any) -> Cohort:
        return Cohort(self.path, *({name: part[name] for name in names} for part in (self.train, self.test)))


def load(path: str, rows: int | None) -> Cohort:
    study = open_study(StudySettings(Source(path=path), cache=Cache(None)), gallery=True)
    embeddings = study.averaged(study.encode())
    return Cohort(path, {name: z.rows[~z.held_out][:rows] for name, z in embeddings.items()}, galleries(embeddings))


def show(label: str, space: alignment.SharedSpace, test: Mapping[str, Rows], about: str = "") -> float:
    """Print the scores of the pairs that involve the subject `about`, or of all."""
    shared = {name: np.asarray(alignment.to_shared(space, name, z, allow_failed=True)) for name, z in test.items()}
    scores = score_pairs(shared)
    scores = scores[(scores.source == about) | (scores.target == about)] if about else scores
    verdicts = " ".join(f"{each.verdict[0]}:{each.agreement:.2f}/{each.fit:.2f}" for each in space.subjects.values())
    print(f"{label}: R@1 {scores.r_at_1.mean():.3f}, mean rank {scores.mean_rank.mean():.2f}; {verdicts}", flush=True)
    return float(scores.r_at_1.mean())


def accuracy(key: PRNGKeyArray, cohort: Cohort) -> None:
    show("default", alignment.align(key, cohort.train), cohort.test)


def speed(key: PRNGKeyArray, cohort: Cohort) -> None:
    """The whole command, with no compiled code cached and then with it. Needs `baseline` on PYTHONPATH."""
    theirs = importlib.import_module("baseline").time_pair(*list(cohort.train.values())[:2])[0]
    print(f"baseline, one pair at 1,000 iterations: {theirs:.0f} s")
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict("os.environ", JAX_COMPILATION_CACHE_DIR=folder):
        for state in ("first", "second"):
            began, settings = time.perf_counter(), [f"data.path={cohort.path}", f"out={folder}/{state}"]
            subprocess.run([sys.executable, "-m", "platojax", "fit", *settings], check=True)
            ours, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
            print(f"{state} run: {ours:.0f} s, {theirs / ours:.1f}x, {peak:.2f} GiB")


def couples(key: PRNGKeyArray, cohort: Cohort) -> None:
    """Every two subjects alone."""
    duos = [cohort.only(names) for names in combinations(cohort.train, 2)]
    found = [show(" and ".join(duo.train), alignment.align(key, duo.train), duo.test) for duo in duos]
    print(f"median {np.median(found):.3f}, least {min(found):.3f}")


def pairs(key: PRNGKeyArray, cohort: Cohort) -> None:
    """Held-out stimuli are given away as pairs, and the last 250 are scored."""
    test = {name: z[-250:] for name, z in cohort.test.items()}
    show("no pairs", alignment.align(key, cohort.train), test)
    for count in (5, 20, 100, 500):
        rows = {name: np.concatenate([cohort.test[name][:-250][:count], z]) for name, z in cohort.train.items()}
        known = dict.fromkeys(rows, np.arange(min(count, len(next(iter(cohort.test.values()))) - 250)))
        for settings in (alignment.Settings("paired"), alignment.Settings("auto")):
            show(f"{count} pairs, {settings.method}", alignment.align(key, rows, pairs=known, settings=settings), test)


def newcomer(key: PRNGKeyArray, cohort: Cohort) -> None:
    """The last subject fitted with the rest, added afterwards, and replaced by noise."""
    *names, last = cohort.train
    rest, z = cohort.only(names), cohort.train[last]
    show(f"{last} in a full fit", alignment.align(key, cohort.train), cohort.test, last)
    show("the rest alone", space := alignment.align(key, rest.train), rest.test)
    show(f"{last} added", alignment.add_subject(key, space, last, z), cohort.test, last)
    noise = np.random.default_rng(0).multivariate_normal(z.mean(axis=0), np.cov(z.T), len(z))
    show("the rest beside noise", alignment.align(key, rest.train | {last: noise}), rest.test)


def ablation(key: PRNGKeyArray, cohort: Cohort) -> None:
    def refining(**changes: Any) -> dict[str, Any]:
        return {name: [stage._replace(**changes) for stage in getattr(joint, name)] for name in ("FINE", "FINEST")}

    for label, module, constants in (
        ("no refinement", joint, {"FINE": (), "FINEST": ()}),
        ("refined on the mixture only", joint, refining(detail=0.0)),
        ("refined on neighbours only", joint, refining(detail=1.0)),
        ("refined on all dimensions at once", joint, refining(breadth=400.0)),
        ("no whitening", clouds, {"WHITENING": (0, 0)}),
    ):
        with mock.patch.multiple(module, **constants):
            show(label, alignment.align(key, cohort.train), cohort.test)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (accuracy, speed, couples, pairs, newcomer, ablation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("cohort")
    parser.add_argument("--rows", type=int, help="keep each subject's first so many training rows")
    parser.add_argument("--subjects", type=int, help="keep the first so many subjects")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    given = parser.parse_args()
    whole = load(given.cohort, given.rows)
    for seed in given.seeds:
        measures[given.measure](jax.random.key(seed), whole.only(list(whole.train)[: given.subjects]))
