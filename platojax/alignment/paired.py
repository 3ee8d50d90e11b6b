"""Generalized Procrustes: the rotations that bring known common stimuli together."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from platojax.linalg import polar

_SETTLED = 1e-4


class _State(NamedTuple):
    step: Any
    maps: Any
    total: Any  # of the mapped rows
    gains: Any  # the share of its objective that each subject's last turn won


def procrustes(
    rows: Float[np.ndarray | Array, "subjects pairs dims"],
    seen: Bool[np.ndarray | Array, "subjects pairs"],
    sweeps: int = 20,
) -> Float[np.ndarray | Array, "subjects dims dims"]:
    """Orthogonal maps that minimise each stimulus's scatter among the subjects who saw it.

    Subjects are placed one by one, always the one with most stimuli in common with those placed, so that a chain of
    partial overlaps works. Then each is turned in turn onto the others, until nobody gains or `sweeps` are done. Two
    subjects get the exact solution. JAX arrays run under `jit` and `vmap`; NumPy arrays compile nothing that depends on
    the number of pairs.
    """
    if isinstance(rows, np.ndarray) and isinstance(seen, np.ndarray):
        return _solve(rows, seen, sweeps)
    with jax.default_matmul_precision("highest"):
        return _compiled(rows, seen, sweeps)


def _solve(rows: Any, seen: Any, sweeps: int) -> Any:
    xp, (subjects, _, dims) = rows.__array_namespace__(), rows.shape
    everyone, viewers = xp.arange(subjects), xp.maximum(seen.sum(axis=0), 1).astype(rows.dtype)
    # With each stimulus weighted so, the scatter falls as the sum of the mapped rows grows.
    rows = xp.where(seen[..., None], rows, 0)
    rows *= viewers[:, None] ** -0.5
    own = rows.mT @ rows

    def turn(state: _State) -> _State:
        placed = xp.any(state.maps != 0, axis=(1, 2))
        overlap = xp.sum(seen & xp.any(seen & placed[:, None], axis=0), axis=1)
        subject = xp.where(placed.all(), state.step % subjects, xp.argmax(xp.where(placed, -1, overlap)))[()]
        old, chosen = state.maps[subject], everyone == subject
        cross = rows[subject].T @ state.total - own[subject] @ old
        new = xp.asarray(polar(cross))
        gain = xp.sum(cross * (new - old)) / xp.maximum(xp.sum(cross * new), xp.finfo(rows.dtype).tiny)
        maps, gains = xp.where(chosen[:, None, None], new, state.maps), xp.where(chosen, gain, state.gains)
        return _State(state.step + 1, maps, state.total + rows[subject] @ (new - old), gains)

    def unsettled(state: _State) -> Any:
        return (state.step < (1 + sweeps) * subjects) & (state.gains.max() > _SETTLED)

    first = (everyone == 0)[:, None, None] * xp.eye(dims, dtype=rows.dtype)
    state = _State(1, first, rows[0], xp.ones(subjects, rows.dtype))
    if xp is not np:
        return jax.lax.while_loop(unsettled, turn, state).maps
    while unsettled(state):
        state = turn(state)
    return state.maps


_compiled = jax.jit(_solve)
