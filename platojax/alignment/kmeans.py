"""Lloyd's k-means on weighted rows, as two products a step."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


@jax.jit(static_argnames="clusters")
def kmeans(
    key: PRNGKeyArray,
    rows: Float[Array, "rows dims"],
    weights: Float[Array, " rows"],
    clusters: int,
    steps: int = 15,
    start: Float[Array, "clusters dims"] | None = None,
) -> tuple[Float[Array, "clusters dims"], Float[Array, " clusters"]]:
    """Centres, and the weight that each one holds. Rows of weight zero are padding. An empty cluster stays put."""

    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        centres, _ = state
        closeness = rows @ centres.T - 0.5 * jnp.sum(centres**2, axis=1)
        nearest = closeness == closeness.max(axis=1, keepdims=True)  # on a CPU, far faster than argmax
        member = nearest * (weights / nearest.sum(axis=1))[:, None]
        mass = member.sum(axis=0)
        return (member.T @ rows + 1e-6 * centres) / (mass[:, None] + 1e-6), mass

    if start is None:
        start = jax.random.choice(key, rows, (clusters,), replace=clusters > len(rows), p=weights)
    return jax.lax.fori_loop(0, steps, step, (start, jnp.zeros(clusters, rows.dtype)))
