"""Generalized Procrustes: the rotations that bring known common stimuli together."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from platojax.linalg import polar


@jax.jit
def procrustes(
    rows: Float[Array, "subjects pairs dims"], seen: Bool[Array, "subjects pairs"], sweeps: int = 20
) -> Float[Array, "subjects dims dims"]:
    """Orthogonal maps that minimise each stimulus's scatter among the subjects who saw it.

    Subjects are placed one by one, always the one with most stimuli in common with those placed, so that a chain of
    partial overlaps works. Then each is turned in turn onto the others. Two subjects get the exact solution.
    """
    subjects, _, dims = rows.shape
    rows = jnp.where(seen[..., None], rows, 0)
    share = 1 / jnp.maximum(seen.sum(axis=0), 1)[:, None]

    def turn(subject: Array, maps: Array, total: Array) -> tuple[Array, Array]:
        others = total - rows[subject] @ maps[subject]
        new = polar(rows[subject].T @ (share * others))
        return maps.at[subject].set(new), others + rows[subject] @ new

    def place(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        placed = jnp.any(state[0] != 0, axis=(1, 2))
        overlap = jnp.sum(seen & jnp.any(seen & placed[:, None], axis=0), axis=1)
        return turn(jnp.argmax(jnp.where(placed, -1, overlap)), *state)

    with jax.default_matmul_precision("highest"):
        state = jnp.zeros((subjects, dims, dims), rows.dtype).at[0].set(jnp.eye(dims, dtype=rows.dtype)), rows[0]
        state = jax.lax.fori_loop(1, subjects, place, state)
        return jax.lax.fori_loop(0, sweeps * subjects, lambda step, state: turn(step % subjects, *state), state)[0]
