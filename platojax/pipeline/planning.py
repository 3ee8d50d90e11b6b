"""All that can be settled and checked before any long computation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import PRNGKeyArray

from platojax import alignment, encoder
from platojax.data import Subject, with_comparable_ids
from platojax.data.split import Split, SplitSettings, split_cohort
from platojax.errors import InputError
from platojax.pipeline.encoding import check_subject
from platojax.pipeline.training import Training, choose_training
from platojax.resample import generator


@dataclass(frozen=True)
class Plan:
    """A cohort whose subjects can all be encoded, with comparable ids; its split; and notes on each design."""

    cohort: dict[str, Subject]
    split: Split
    notes: dict[str, tuple[str, ...]]


def checked_cohort(cohort: Mapping[str, Subject]) -> dict[str, Subject]:
    is_mapping = isinstance(cohort, Mapping) and cohort
    if not (is_mapping and all(isinstance(name, str) and isinstance(each, Subject) for name, each in cohort.items())):
        raise InputError("A cohort is a dict of names and Subjects, as load_cohort returns. For matrices, call align.")
    return with_comparable_ids(dict(cohort))


def plan(cohort: Mapping[str, Subject], split: SplitSettings, settings: encoder.Settings) -> Plan:
    """Split the cohort and check every subject, reading no voxel."""
    cohort = checked_cohort(cohort)
    chosen = split_cohort(cohort, split)
    notes = {name: check_subject(name, subject, chosen.held_out, settings) for name, subject in cohort.items()}
    return Plan(cohort, chosen, notes)


def plan_alignment(key: PRNGKeyArray, plan: Plan, settings: alignment.Settings) -> Training:
    """Choose the aligner's rows, and check that they can be enough."""
    stimuli = {name: np.setdiff1d(subject.stimulus, plan.split.held_out) for name, subject in plan.cohort.items()}
    training = choose_training(generator(key), stimuli, settings.method)
    # An encoder chooses its own width, which is never too large.
    widths = {name: 1 if subject.embedding is None else subject.shape[1] for name, subject in plan.cohort.items()}
    shapes = {name: (len(training.stimuli[name]), width) for name, width in widths.items()}
    method = alignment.check(shapes, pairs=training.pairs(training.stimuli), settings=settings)
    note = f"{training.note} The method is {method}"
    if method == "joint" and len(training.common):
        note += ", since pairs alone do not cover every subject: those that exist guide it"
    return replace(training, note=f"{note}.")
