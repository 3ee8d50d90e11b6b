"""Scores on held-out stimuli. Nothing here feeds back into a fit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Int, PRNGKeyArray, Shaped

from platojax import alignment, metrics
from platojax.alignment.paired import procrustes
from platojax.data import Subject
from platojax.data.split import Ids, Split
from platojax.linalg import polar
from platojax.metrics import FEWEST_CANDIDATES, Scores
from platojax.model import Embedding, Evaluation
from platojax.resample import generator

MOST_REPEATS = 10
FOLDS = 10
_SWEEPS = 2


def into_shared(space: alignment.SharedSpace, embeddings: Mapping[str, Embedding]) -> dict[str, Embedding]:
    return {
        name: replace(
            each, rows=np.asarray(alignment.to_shared(space, name, each.rows, allow_failed=True), each.rows.dtype)
        )
        for name, each in embeddings.items()
    }


def evaluate(
    key: PRNGKeyArray, encoded: Mapping[str, Subject], shared: Mapping[str, Embedding], split: Split
) -> Evaluation:
    """Scores within each of the `encoded` subjects, and across the `shared` ones."""
    stimuli = split.gallery if len(split.gallery) else split.held_out
    within = {name: scores for name, subject in encoded.items() if (scores := score_repeats(key, subject, stimuli))}
    if len(shared) < 2 or not len(split.gallery):
        return Evaluation(None, None, within)
    across = metrics.scores(key, {name: each.rows[each.scored] for name, each in shared.items()})
    return Evaluation(across, paired_ceiling(key, shared, split), within)


def score_repeats(key: PRNGKeyArray, subject: Subject, stimuli: Ids) -> Scores | None:
    """Each showing of the stimuli against each other, by plain cosine similarity.

    Constant columns are left out, and so is a mean that is longer than the rows' spread: it would swamp the cosine.
    """
    assert subject.embedding is not None
    assert subject.held_out is not None
    if (trials := repeat_trials(subject.stimulus, stimuli)) is None:
        return None
    training = subject.embedding[~subject.held_out if not subject.held_out.all() else slice(None)].astype(float)
    mean, variance, constant = training.mean(axis=0), training.var(axis=0), np.ptp(training, axis=0) == 0
    swamps = np.sum(mean[~constant] ** 2) > variance.sum()
    showings = subject.embedding[trials] - np.where(constant | swamps, mean, 0)
    return metrics.scores(key, {f"showing {k}": rows for k, rows in enumerate(showings, start=1)})


def repeat_trials(stimulus: Shaped[np.ndarray, " trials"], stimuli: Ids) -> Int[np.ndarray, "showings kept"] | None:
    """The trial of each showing, for those of `stimuli` that were repeated as often as is usual."""
    trials = np.flatnonzero(np.isin(stimulus, stimuli))
    trials = trials[np.argsort(stimulus[trials], stable=True)]
    _, first, showings = np.unique(stimulus[trials], return_index=True, return_counts=True)
    repeated = np.sort(showings[showings > 1])
    if len(repeated) < FEWEST_CANDIDATES:
        return None
    repeats = min(int(repeated[(len(repeated) - 1) // 2]), MOST_REPEATS)
    return trials[first[showings >= repeats] + np.arange(repeats)[:, None]]


def paired_ceiling(key: PRNGKeyArray, shared: Mapping[str, Embedding], split: Split) -> Scores | None:
    """What Procrustes on known pairs scores, each fold of the gallery mapped by a fit to the other held-out stimuli.

    None when those are too few to fix a rotation.
    """
    dims = next(iter(shared.values())).rows.shape[1]
    if len(split.gallery) < max(2 * dims, FOLDS):
        return None
    seen = np.stack([np.isin(split.held_out, each.stimulus) for each in shared.values()])
    rows = np.zeros((*seen.shape, dims), np.float32)
    rows[seen] = np.concatenate([each.rows[each.held_out] for each in shared.values()])
    rows /= np.abs(rows).max(axis=(1, 2), keepdims=True).clip(np.finfo(np.float32).tiny)
    scored = np.isin(split.held_out, split.gallery)
    fold = np.where(scored, generator(key).permutation(len(scored)) % FOLDS, -1)
    maps = [np.asarray(procrustes(rows, seen & (fold != left_out), _SWEEPS)) for left_out in range(FOLDS)]
    mapped = np.zeros_like(rows)
    for left_out, turns in enumerate(maps):
        # Each fold's solution has an orientation of its own.
        onto_first = np.asarray(polar((turns.mT @ maps[0]).sum(axis=0)))
        mapped[:, fold == left_out] = rows[:, fold == left_out] @ turns @ onto_first
    return metrics.scores(key, dict(zip(shared, mapped[:, scored], strict=True)))
