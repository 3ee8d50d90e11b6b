"""Each subject's trials to embeddings, one subject at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from platojax import encoder as encoding
from platojax.data import Subject
from platojax.data.split import Ids, Split
from platojax.encoder import Encoder
from platojax.errors import InputError
from platojax.model import Embedding
from platojax.pipeline.stages import Stages
from platojax.progress import Progress


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which subject an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def check_subject(name: str, subject: Subject, held_out: Ids, settings: encoding.Settings) -> tuple[str, ...]:
    """Raise what a fit would and that shows without reading a voxel. Returns notes on the design."""
    design = _design(subject, held_out)
    if not design["train"].any():
        raise InputError(f"{name}: all {subject.shape[0]} rows are held out, for this subject or another. Mark fewer.")
    if subject.embedding is not None:
        if not np.ptp(subject.embedding[design["train"]], axis=0).any():
            raise InputError(f"{name}: the embedding is the same in every training row. Check how it was made.")
        return ()
    with naming(name):
        return encoding.check(subject.shape, subject.stimulus, **design, settings=settings)


def encode_cohort(
    cohort: Mapping[str, Subject],
    held_out: Ids,
    settings: encoding.Settings = encoding.Settings(),
    stages: Stages | None = None,
) -> tuple[dict[str, Encoder], dict[str, Subject]]:
    """Encoders fitted without the held-out stimuli, and the cohort with an embedding in place of every trial."""
    encoders, encoded = {}, {}
    for name, subject in cohort.items():
        embedding = subject.embedding
        if embedding is None:
            encoders[name], embedding = _encode_subject(name, subject, held_out, settings, stages or Stages())
        encoded[name] = with_embedding(subject, embedding, held_out)
    return encoders, encoded


def with_embedding(subject: Subject, embedding: np.ndarray, held_out: Ids) -> Subject:
    return replace(subject, responses=None, embedding=embedding, held_out=np.isin(subject.stimulus, held_out))


def average_repeats(subject: Subject, split: Split) -> Embedding:
    assert subject.embedding is not None
    stimulus, index, showings = np.unique(subject.stimulus, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(subject.embedding[np.argsort(index, stable=True)], showings.cumsum() - showings, dtype=float)
    rows = (sums / showings[:, None]).astype(subject.embedding.dtype)
    return Embedding(rows, stimulus, np.isin(stimulus, split.held_out), np.isin(stimulus, split.gallery))


def _design(subject: Subject, held_out: Ids) -> dict[str, Any]:
    return {"run": subject.run, "session": subject.session, "train": ~np.isin(subject.stimulus, held_out)}


def _encode_subject(
    name: str, subject: Subject, held_out: Ids, settings: encoding.Settings, stages: Stages
) -> tuple[Encoder, np.ndarray]:
    design = _design(subject, held_out)

    def compute(progress: Progress) -> tuple[Encoder, np.ndarray]:
        assert subject.responses is not None
        # The key is fixed: `settings.seed` alone decides an encoding.
        return encoding.fit_and_encode(
            jax.random.key(0), subject.responses, subject.stimulus, **design, settings=settings, progress=progress
        )

    try:
        with naming(name):
            return stages.once("encode", name, lambda: (subject.fingerprint(), design["train"], settings), compute)
    finally:
        subject.release()
