"""Cleaned voxels, and supervised linear maps."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.linear_model import RidgeCV

from platojax.data import Subject
from platojax.encoder import Settings
from platojax.encoder.blocks import block_width, pad
from platojax.encoder.clean import remove_runs
from platojax.encoder.design import read_design
from platojax.linalg import polar

type Rows = Float[np.ndarray, "rows columns"]


def cleaned(
    subject: Subject, train: Bool[np.ndarray, " trials"], wanted: Int[np.ndarray, " rows"], settings: Settings
) -> Rows:
    """The `wanted` trials, clipped and with run effects or the mean removed, as fitted on the training trials."""
    assert subject.responses is not None
    runs = read_design(subject.shape, subject.stimulus, subject.run, subject.session, train, settings).runs(
        settings.run_ridge
    )
    width, parts = block_width(subject.shape), []
    for start in range(0, subject.shape[1], width):
        block = np.nan_to_num(np.asarray(subject.responses[:, start : start + width], np.float32))
        block = block.clip(*np.quantile(block[train], [settings.clip, 1 - settings.clip], axis=0))
        parts.append(np.asarray(remove_runs(jnp.asarray(pad(block, len(runs.train))), runs))[wanted])
    subject.release()
    return np.hstack(parts)


def ridge(source: Rows, target: Rows) -> Callable[[Rows], Rows]:
    """Predicts the centred target, with a penalty chosen by leaving out one training row at a time."""
    penalties = len(source) * source.var(axis=0).mean() * np.logspace(-4, 2, 13)
    return RidgeCV(penalties).fit(source, target - target.mean(axis=0)).predict


def semi_orthogonal(source: Rows, target: Rows) -> Callable[[Rows], Rows]:
    """Procrustes between centred spaces of any two widths."""
    mean = source.mean(axis=0)
    turn = np.asarray(polar((source - mean).T @ target))
    return lambda rows: (rows - mean) @ turn
