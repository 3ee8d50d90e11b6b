"""Use a fitted model: on new trials, on a new subject, and to predict one brain from another."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from platojax import alignment, encoder
from platojax.alignment.checks import LEAST_ROWS
from platojax.data import Subject
from platojax.data.split import Ids, Split, choose_gallery, common, marked_held_out
from platojax.errors import InputError
from platojax.model import Embedding, Model
from platojax.pipeline.encoding import average_repeats, check_subject, encode_cohort, naming, with_embedding
from platojax.pipeline.notes import subject_notes
from platojax.pipeline.planning import checked_cohort
from platojax.pipeline.scoring import evaluate, into_shared
from platojax.pipeline.stages import Stages
from platojax.pipeline.training import training_rows
from platojax.progress import Progress, silent


def apply(
    key: PRNGKeyArray,
    model: Model,
    cohort: Mapping[str, Subject],
    *,
    cache: str | Path | None = None,
    progress: Progress = silent,
) -> Model:
    """Bring new data into a fitted space, leaving everything already fitted as it is.

    A name that the model knows is that subject, in runs that are all new. Any other is a new subject, who is encoded
    with the model's settings and aligned with no pairs. Stimuli held out of the model stay held out. The result's
    embeddings and scores are those of the new data; new subjects are also scored against `model.shared`.
    """
    stages = Stages(cache, progress)
    model, cohort = _with_one_kind_of_id(model, checked_cohort(cohort))
    held_out = np.union1d(model.split.held_out, marked_held_out(cohort.values()))
    settings = _restored(encoder.Settings(), model.settings["encoder"])
    aligning = replace(_restored(alignment.Settings(), model.settings["align"]), method="joint")
    newcomers = {name: subject for name, subject in cohort.items() if name not in model.names}
    training = {name: np.setdiff1d(subject.stimulus, held_out) for name, subject in newcomers.items()}
    for name, subject in newcomers.items():
        check_subject(name, subject, held_out, settings)
        if len(training[name]) < LEAST_ROWS:
            raise InputError(
                f"{name} is not one of the model's subjects ({', '.join(model.names)}), and {len(training[name])} "
                f"training stimuli are too few to align a new one. Check the name, or fit all subjects together."
            )

    with stages.timed("encode"):
        known = {
            name: with_embedding(subject, _encode_known(model, name, subject, progress), held_out)
            for name, subject in cohort.items()
            if name not in newcomers
        }
    encoders, encoded = encode_cohort(newcomers, held_out, settings, stages)
    encoded = known | encoded

    earlier = {name: each for name, each in model.shared.items() if newcomers and name not in cohort}
    unfitted = held_out
    for each in model.shared.values():
        unfitted = np.setdiff1d(unfitted, each.stimulus[~each.held_out])
    gallery = choose_gallery(cohort.values(), common([unfitted, *(e.stimulus[e.scored] for e in earlier.values())]))
    split = Split(unfitted, gallery)
    embeddings = {name: average_repeats(subject, Split(held_out, gallery)) for name, subject in encoded.items()}

    space = model.space
    for name in newcomers:
        progress(f"{name}: aligning")
        rows, _ = training_rows(embeddings[name], training[name])
        with stages.timed("align"):
            space = alignment.add_subject(key, space, name, rows, settings=aligning, progress=progress)

    progress("scoring")
    with stages.timed("score"):
        shared = {name: _relabelled(each, split) for name, each in (earlier | into_shared(space, embeddings)).items()}
        scores = evaluate(jax.random.key(model.settings["split"]["seed"]), encoded, shared, split)
    notes = subject_notes(encoded, encoders, scores, known)
    return Model(
        model.encoders | encoders, space, split, scores, embeddings, shared, notes, stages.seconds, model.settings
    )


def predict(
    model: Model,
    source: str,
    target: str,
    responses: ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    new_runs: bool = False,
    allow_failed: bool = False,
) -> Float[np.ndarray, "trials voxels"]:
    """The target subject's expected voxels, in their units and free of run effects, for trials of the source.

    `run`, `session` and `new_runs` are as in `encode`.
    """
    for name in (source, target):
        if name not in model.encoders:
            raise InputError(f"The model has no voxels for {name!r}. It has them for {list(model.encoders)}.")
    with naming(source):
        z = encoder.encode(model.encoders[source], responses, run=run, session=session, new_runs=new_runs)
    translated = alignment.translate(model.space, source, target, z, allow_failed=allow_failed)
    return encoder.decode(model.encoders[target], translated)


def _restored(defaults: Any, saved: Mapping[str, Any]) -> Any:
    """Settings from their saved values, which an earlier release may have had more or fewer of."""
    known = {name: saved[name] for name in vars(defaults) if name in saved}
    nested = {name: _restored(vars(defaults)[name], each) for name, each in known.items() if isinstance(each, dict)}
    return replace(defaults, **known | nested)


def _encode_known(model: Model, name: str, subject: Subject, progress: Progress) -> np.ndarray:
    if subject.responses is None:
        assert subject.embedding is not None
        return subject.embedding
    if name not in model.encoders:
        raise InputError(
            f"{name} was fitted as embeddings, so the model cannot read voxels. Give embeddings, or fit on the trials: "
            "after `platojax encode ... out=DIR`, cache.dir=DIR/cache saves encoding them again."
        )
    progress(f"{name}: encoding new trials")
    try:
        with naming(name):
            runs = {"run": subject.run, "session": subject.session}
            return encoder.encode(model.encoders[name], subject.responses, **runs, new_runs=True)
    finally:
        subject.release()


def _relabelled(embedding: Embedding, split: Split) -> Embedding:
    held_out, scored = (np.isin(embedding.stimulus, ids) for ids in (split.held_out, split.gallery))
    return replace(embedding, held_out=held_out, scored=scored)


def _with_one_kind_of_id(model: Model, cohort: dict[str, Subject]) -> tuple[Model, dict[str, Subject]]:
    """If the model's ids or the cohort's are text, all become text, so that 7 and "7" are one stimulus."""
    if model.split.held_out.dtype.kind == next(iter(cohort.values())).stimulus.dtype.kind:
        return model, cohort

    def as_text(ids: Ids) -> Ids:
        return np.sort(ids.astype(str))

    def in_text_order(each: Embedding) -> Embedding:
        each = replace(each, stimulus=each.stimulus.astype(str))
        return jax.tree.map(lambda values: values[np.argsort(each.stimulus)], each)

    shared = {name: in_text_order(each) for name, each in model.shared.items()}
    cohort = {name: replace(each, stimulus=each.stimulus.astype(str)) for name, each in cohort.items()}
    return replace(model, split=jax.tree.map(as_text, model.split), shared=shared), cohort
