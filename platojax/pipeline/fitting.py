"""From a cohort to a scored shared space."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from platojax import alignment
from platojax.data import Subject
from platojax.data.split import SplitSettings
from platojax.encoder import Settings as EncoderSettings
from platojax.model import Model
from platojax.pipeline.encoding import average_repeats, encode_cohort
from platojax.pipeline.notes import design_notes, subject_notes
from platojax.pipeline.planning import plan, plan_alignment
from platojax.pipeline.scoring import evaluate, into_shared
from platojax.pipeline.stages import Stages
from platojax.pipeline.training import training_rows
from platojax.progress import Progress, silent

NO_GALLERY = "No held-out stimuli are common to all subjects, so the verdict is the only evidence across subjects."


def fit(
    key: PRNGKeyArray,
    cohort: Mapping[str, Subject],
    *,
    split: SplitSettings = SplitSettings(),
    encoder: EncoderSettings = EncoderSettings(),
    align: alignment.Settings = alignment.Settings(),
    cache: str | Path | None = None,
    progress: Progress = silent,
) -> Model:
    """Hold out stimuli, encode each subject, align them all, and score the result on the held-out stimuli.

    `key` drives the alignment only; the split and the encoders have seeds in their settings. With a `cache` folder,
    each finished subject and the alignment are stored there, and reused while their data and settings stay the same.
    A failed alignment is returned with that verdict, and raises only when something is translated through it.
    """
    stages = Stages(cache, progress)
    with stages.timed("check"):
        planned = plan(cohort, split, encoder)
        training = plan_alignment(jax.random.fold_in(key, 1), planned, align)
    for note in (*design_notes(planned), training.note):
        progress(note)
    encoders, encoded = encode_cohort(planned.cohort, planned.split.held_out, encoder, stages)
    embeddings = {name: average_repeats(subject, planned.split) for name, subject in encoded.items()}

    rows, stimuli = {}, {}
    for name, embedding in embeddings.items():
        rows[name], stimuli[name] = training_rows(embedding, training.stimuli[name])
    pairs = training.pairs(stimuli)
    space = stages.once(
        "align",
        "alignment",
        lambda: (np.asarray(jax.random.key_data(key)), list(rows), rows, pairs, align),
        lambda progress: alignment.align(key, rows, pairs=pairs, settings=align, progress=progress),
    )

    progress("scoring")
    with stages.timed("score"):
        shared = into_shared(space, embeddings)
        scores = evaluate(jax.random.key(split.seed), encoded, shared, planned.split)
    notes = (*subject_notes(encoded, encoders, scores), training.note, *([] if scores.across else [NO_GALLERY]))
    settings = {"split": asdict(split), "encoder": asdict(encoder), "align": asdict(align)}
    return Model(encoders, space, planned.split, scores, embeddings, shared, notes, stages.seconds, settings)
