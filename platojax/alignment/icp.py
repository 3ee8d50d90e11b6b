"""Iterative closest points under CSLS (Conneau et al., 2018), with no rows x rows matrix.

Rows have length one, and padding is a row of zeros. Unless `exact`, the search takes three shortcuts: it multiplies
rows rounded to 8 bits, it keeps the best of each group of targets only, and it renews hubness every fifth iteration.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Real

from platojax.linalg import full_precision, orthogonalise, polar

BLOCK = 256
RENEWAL = 5
_GROUPS_PER_NEIGHBOUR = 20


def present(rows: Float[Array, "*rows dims"]) -> Array:
    """Which rows are not padding."""
    return jnp.any(rows != 0, axis=-1)


def _top_of_groups(scores: Real[Array, "rows columns"], count: int, groups: int) -> tuple[Array, Array]:
    """`lax.top_k` among the maxima of interleaved groups of columns, as `lax.approx_max_k` does on a TPU."""
    size = scores.shape[1] // groups
    maxima = scores.reshape(-1, size, groups).max(axis=1)
    values, best = jax.lax.top_k(maxima.astype(jnp.float32), count)  # on a CPU, far faster than on integers
    if size == 1:
        return values, best
    columns = best[:, None] + groups * jnp.arange(size)[:, None]
    members = jnp.take_along_axis(scores, columns.reshape(len(scores), -1), axis=1, mode="promise_in_bounds")
    return values, jnp.where(members.reshape(columns.shape) == values[:, None], columns, 0).max(axis=1)


def _search(
    queries: Array, keys: Array, penalty: Array, count: int, exact: bool, keep: Callable[[Array, Array], Array]
) -> Array:
    """`keep(scores, indices)` of each query's `count` best keys by dot product less penalty, a block at a time.

    Scores are raised by the largest penalty, so that padding, at -1, ranks last.
    """
    groups = len(keys) if exact else min(len(keys), _GROUPS_PER_NEIGHBOUR * count)
    spare = -len(keys) % groups
    bias = jnp.pad(jnp.where(present(keys), penalty.max() - penalty, -1), (0, spare), constant_values=-1)
    keys = jnp.column_stack([jnp.pad(keys, ((0, spare), (0, 0))), bias]).T
    rows, blocks = len(queries), -(-len(queries) // BLOCK)
    queries = jnp.pad(queries, ((0, -rows % blocks), (0, 1)), constant_values=1).reshape(blocks, -1, len(keys))
    scale, kind = (1, keys.dtype) if exact else (127, jnp.int32)
    if not exact:
        queries, keys = (jnp.round(scale * each).astype(jnp.int8) for each in (queries, keys))

    def search(block: Array) -> Array:
        scores, nearest = _top_of_groups(jnp.matmul(block, keys, preferred_element_type=kind), count, groups)
        return keep(scores / scale**2, nearest)

    found = jax.lax.map(search, queries)
    return found.reshape(-1, *found.shape[2:])[:rows]


def hubness(
    rows: Float[Array, "rows dims"], others: Float[Array, "others dims"], count: int, exact: bool = True
) -> Float[Array, " rows"]:
    """Each row's mean similarity to its `count` nearest `others`."""
    return _search(rows, others, jnp.zeros(len(others)), count, exact, lambda scores, _: scores.mean(axis=1))


def neighbour_means(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    key_hubness: Float[Array, " keys"],
    values: Float[Array, "keys dims"],
    count: int,
    exact: bool = True,
) -> Float[Array, "queries dims"]:
    """The mean of `values` over each query's `count` nearest keys by 2 cos(query, key) - hubness(key).

    CSLS also subtracts the query's hubness, which cannot change the order of its keys.
    """
    return _search(queries, keys, key_hubness / 2, count, exact, lambda _, nearest: values[nearest].mean(axis=1))


@full_precision
def refine(
    key: PRNGKeyArray,
    source: Float[Array, "sources dims"],
    target: Float[Array, "targets dims"],
    rotation: Float[Array, "dims dims"],
    steps: Float[Array, " iterations"],
    sample: int,
    neighbours: int,
    csls: int,
    exact: bool = False,
) -> Float[Array, "dims dims"]:
    """Improve `source @ rotation` as a match for `target`.

    Each iteration pairs `sample` random source rows with the means of their neighbours, solves Procrustes on those
    pairs, and moves towards that solution by its entry of `steps`.
    """
    real = present(source)

    def iterate(state: tuple[Array, Array], turn: Array) -> tuple[tuple[Array, Array], None]:
        rotation, stale = state
        rows = source[jnp.argsort(jax.random.uniform(jax.random.fold_in(key, turn), real.shape) - real)[:sample]]
        moved = rows @ rotation
        hubs = jax.lax.cond(exact | (turn % RENEWAL == 0), lambda: hubness(target, moved, csls, exact), lambda: stale)
        solved = orthogonalise(rows.T @ neighbour_means(moved, target, hubs, target, neighbours, exact))
        return (orthogonalise(rotation + steps[turn] * (solved - rotation)), hubs), None

    if len(steps):
        (rotation, _), _ = jax.lax.scan(iterate, (rotation, jnp.zeros_like(target[:, 0])), jnp.arange(len(steps)))
    return polar(rotation)
