"""platojax inspect: show what a folder holds and what a fit would cost, without fitting.

    platojax inspect data.path=my-study
    platojax inspect data=nsd data.path=/data/nsd data.space=func1pt8mm

It takes the settings of `fit`, makes the same checks, and writes nothing. Exit status: 2 if `fit` would refuse.
"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd

from platojax import encoder
from platojax.cli.cohort import read
from platojax.cli.fit import FitConfig
from platojax.cli.launch import launch
from platojax.data import Subject
from platojax.data.split import Split, split_cohort
from platojax.pipeline.notes import design_notes
from platojax.pipeline.planning import plan, plan_alignment

_ALIGNING_SECONDS_PER_SUBJECT, _ALIGNING_BYTES = 10, 2 * 2**30


def run(config: FitConfig) -> None:
    cohort = read(config.data)
    split = split_cohort(cohort, config.split)
    table = pd.DataFrame({name: _describe(subject, split) for name, subject in cohort.items()}).T
    print(table.fillna("").to_string(), end="\n\n")
    print(f"{len(split.held_out):,} stimuli are held out, and {len(split.gallery):,} of them are scored.", flush=True)

    planned = plan(cohort, config.split, config.encoder)
    for note in design_notes(planned):
        print(note)
    if len(cohort) == 1:
        print("One subject can be encoded. A fit needs two or more.")
    else:
        print(plan_alignment(jax.random.key(config.seed), planned, config.align).note)

    costs = [encoder.estimate(each.shape, config.encoder) for each in cohort.values() if each.responses is not None]
    seconds = sum(time for time, _ in costs) + _ALIGNING_SECONDS_PER_SUBJECT * len(cohort)
    memory = max([_ALIGNING_BYTES, *(peak for _, peak in costs)])
    scratch = max(subject.scratch_bytes for subject in cohort.values())
    print(
        f"Expected time on two cores, with the default aligner: roughly {np.ceil(seconds / 60):.0f} min. "
        f"Memory: {memory / 2**30:.1f} GiB. Scratch disk: {np.ceil(scratch / 2**20):,.0f} MiB."
    )


def _describe(subject: Subject, split: Split) -> dict[str, object]:
    stimuli, showings = np.unique_counts(subject.stimulus)
    labels = [values.tolist() for values in (subject.session, subject.run) if values is not None]
    return {
        "trials": subject.shape[0],
        "dims" if subject.responses is None else "voxels": subject.shape[1],
        "stimuli": len(stimuli),
        "repeats": " to ".join(map(str, sorted({showings.min(), showings.max()}))),
        "held out": np.isin(stimuli, split.held_out).sum(),
        "runs": len(set(zip(*labels, strict=True))) or "none",
    }


def main(arguments: Sequence[str]) -> int:
    return launch("fit", FitConfig, run, arguments)
