"""A first rotation from no pairs: match k-means centres, then pair rows by their similarity to those anchors.

This is the start of mini-vec2vec (Dar, 2025). Rows have length one, and padding is a row of zeros.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from platojax.alignment.icp import hubness, neighbour_means, present
from platojax.linalg import full_precision, polar, unit


def spread_centres(key: PRNGKeyArray, rows: Float[Array, "rows dims"], clusters: int) -> Float[Array, "clusters dims"]:
    """A start for k-means by greedy k-means++, which finds the small, distinct clusters that make good anchors."""

    def add(distance: Array, key: Array) -> tuple[Array, Array]:
        tried = rows[jax.random.choice(key, len(rows), (2 + int(math.log(clusters)),), p=distance)]
        after = jnp.clip(2 - 2 * tried @ rows.T, 0, distance)
        best = jnp.argmin(after.sum(axis=1))
        return after[best], tried[best]

    return jax.lax.scan(add, 4 * present(rows).astype(rows.dtype), jax.random.split(key, clusters))[1]


def two_opt(
    first: Float[Array, "n n"], second: Float[Array, "n n"], order: Int[Array, " n"]
) -> tuple[Int[Array, " n"], Float[Array, ""]]:
    """Swap entries of `order` while that raises sum(first * second[order][:, order]). Both are symmetric."""

    def across(matrix: Array) -> Array:
        """u'Mu for every u = e_i - e_j. A swap is the reflection I - uu'."""
        return jnp.diag(matrix)[:, None] + jnp.diag(matrix) - matrix - matrix.T

    rounding = 1e-5 * jnp.linalg.norm(first) * jnp.linalg.norm(second)

    def swap(state: tuple[Array, Array]) -> tuple[Array, Array]:
        order, _ = state
        ordered = second[order][:, order]
        gain = across(first) * across(ordered) - 2 * across(jnp.matmul(first, ordered, precision="highest"))
        i, j = jnp.divmod(jnp.argmax(gain), len(order))
        better = gain[i, j] > rounding
        return jnp.where(better, order.at[i].set(order[j]).at[j].set(order[i]), order), better

    order, _ = jax.lax.while_loop(lambda state: state[1], swap, (order, jnp.array(True)))
    return order, jnp.sum(first * second[order][:, order])


def match_centres(
    key: PRNGKeyArray, left: Float[Array, "n dims"], right: Float[Array, "n dims"], restarts: int
) -> Int[Array, " n"]:
    """The order of `right` whose centred Gram matrix best matches that of `left`, over random starts of 2-opt."""
    first, second = (centred @ centred.T for centred in (left - left.mean(axis=0), right - right.mean(axis=0)))
    starts = jnp.argsort(jax.random.uniform(key, (restarts, len(left))), axis=1)
    orders, values = jax.vmap(two_opt, in_axes=(None, None, 0))(first, second, starts)
    return orders[jnp.argmax(values)]


@full_precision
def relative_similarity(
    rows: Float[Array, "rows dims"], anchors: Float[Array, "anchors dims"], csls: int
) -> tuple[Float[Array, "rows dims+2"], Float[Array, "dims+2 anchors"]]:
    """Two factors whose product is each row's CSLS to the anchors, scaled to length one.

    The product has rank dims + 2, so rows are compared at that width, not at the number of anchors.
    """
    anchors = unit(anchors)
    own = jnp.column_stack([rows, hubness(rows, anchors, csls), jnp.ones(len(rows))])
    basis = jnp.vstack([2 * anchors.T, -jnp.ones(len(anchors)), -hubness(anchors, rows, csls)])
    length = jnp.sqrt(jnp.sum(own @ (basis @ basis.T) * own, axis=1, keepdims=True))
    return jnp.where(present(rows)[:, None] & (length > 0), own / length, 0), basis


@full_precision
def first_rotation(
    key: PRNGKeyArray,
    source: Float[Array, "sources dims"],
    target: Float[Array, "targets dims"],
    source_centres: Float[Array, "rounds clusters dims"],
    target_centres: Float[Array, "rounds clusters dims"],
    restarts: int,
    neighbours: int,
    csls: int,
) -> Float[Array, "dims dims"]:
    """Procrustes from each source row to the mean of the target rows that stand most like it to the anchors."""
    rounds, _, dims = source_centres.shape
    shuffle, search = jax.random.split(key)
    # A subject's clusterings serve all its pairs. Pairing them at random keeps a map and its reverse independent.
    target_centres = jax.random.permutation(shuffle, target_centres)
    orders = jax.vmap(match_centres, in_axes=(0, 0, 0, None))(
        jax.random.split(search, rounds), source_centres, target_centres, restarts
    )
    matched = jnp.take_along_axis(target_centres, orders[:, :, None], axis=1)
    queries, query_basis = relative_similarity(source, source_centres.reshape(-1, dims), csls)
    keys, key_basis = relative_similarity(target, matched.reshape(-1, dims), csls)
    queries = queries @ (query_basis @ key_basis.T)
    hubs = hubness(keys, queries, csls)
    return polar(source.T @ neighbour_means(queries, keys, hubs, target, neighbours))
