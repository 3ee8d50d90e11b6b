"""Blocking that stimulus ids do not show, such as a run of many faces and then a run of many houses."""

import numpy as np
import scipy.sparse

from platojax.encoder.blocks import Responses
from platojax.encoder.design import BLOCKED, Design

SLICES, SLICE_WIDTH = 4, 64


def _sample(responses: Responses, train: np.ndarray) -> np.ndarray:
    """Training trials of a few hundred voxels from all over, standardised."""
    starts = np.arange(0, responses.shape[1], max(SLICE_WIDTH, -(-responses.shape[1] // SLICES)))
    parts = [np.asarray(responses[:, start : min(start + SLICE_WIDTH, responses.shape[1])]) for start in starts]
    rows = np.hstack(parts)[train].astype(np.float64)
    rows = rows[:, np.isfinite(rows).all(0) & (rows != rows[0]).any(0)]
    return ((rows - rows.mean(0)) / rows.std(0)).astype(np.float32)


def _sums(rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    return scipy.sparse.csr_array((np.ones(len(index), rows.dtype), (index, np.arange(len(index))))) @ rows


def spare_blocked_means(responses: Responses, design: Design) -> Design:
    """Keep a level's means if they carry much of what repeats share.

    A trial's group mean should say little about its repeat in another group. Slow drift would make it do so too,
    but then so would the means of the neighbouring groups, which are therefore the control.
    """
    if not design.levels:
        return design
    rows = _sample(responses, design.train)
    for level, index in design.nested().items():
        means = _sums(rows, index) / np.bincount(index)[:, None].astype(np.float32)
        order = np.argsort(design.stimulus, kind="stable")
        paired = (np.diff(design.stimulus[order]) == 0) & (np.diff(index[order]) != 0)
        first, second = order[:-1][paired], order[1:][paired]
        if len(first) > 1 and len(means) > 2:
            here, there = index[first], index[second]
            neighbours = there[:, None] + np.array([-1, 1])
            usable = (neighbours >= 0) & (neighbours < len(means)) & (neighbours != here[:, None])
            control = (usable / np.maximum(usable.sum(1, keepdims=True), 1)).astype(np.float32)
            others = means[there] - np.einsum("pn,pnv->pv", control, means[neighbours % len(means)])
            held = np.bincount(here, np.einsum("pv,pv->p", means[here], others))
            shared = held.sum() + max(0, np.vdot(rows[first] - means[here], rows[second] - means[there]))
            if held.sum() > max(BLOCKED * shared, 3 * held.std() * len(held) ** 0.5):
                return design.keeping(level, held.sum() / shared)
        rows = rows - means[index]
    return design
