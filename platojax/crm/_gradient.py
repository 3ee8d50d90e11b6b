"""How the optimal weights move with the problem, from the conditions that they satisfy and not from the search."""

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from platojax.crm._problem import Problem, whiten
from platojax.crm._search import precision

type Unknowns = tuple[Float[Array, "p k"], Float[Array, "q k"], Float[Array, "k m"]]


def _view_conditions(weights: Array, pull: Array, covariance: Array, ridge: Array, to_white: Array) -> list[Array]:
    """Zero when the weights have unit length, are uncorrelated, and feel no pull that those constraints allow."""
    spread = covariance @ weights
    ridged = spread + ridge * weights
    pull -= ridged * jnp.sum(weights * pull, axis=0, keepdims=True)
    covariances = weights.T @ spread
    pull -= spread @ (jnp.triu(weights.T @ pull, 1) / jnp.diag(covariances)[:, None])
    return [to_white.T @ pull, jnp.sum(weights * ridged, axis=0) - 1, jnp.triu(covariances, 1)]


def tangents(problem: Problem, change: Problem, solution: Unknowns) -> Unknowns:
    """The change in wx, wy and the multipliers that keeps them optimal as the problem changes."""
    white = whiten(problem)
    sizes = jnp.linalg.norm(white.bs, axis=(1, 2))
    per_size = jnp.where(sizes > 0, 1 / sizes, 0)
    flat, unflatten = ravel_pytree(solution)

    def unscaled(step: Array) -> Unknowns:
        """Steps are taken in whitened units, where the linear system is well conditioned."""
        u, v, multipliers = unflatten(step)
        return white.to_x @ u, white.to_y @ v, multipliers * per_size[None]

    def conditions(step: Array, at: Problem) -> Array:
        wx, wy, multipliers = jax.tree.map(jnp.add, solution, unscaled(step))
        pull_x = at.cxy @ wy + jnp.einsum("km,mpq,qk->pk", multipliers, at.dxy, wy)
        pull_y = at.cxy.T @ wx + jnp.einsum("km,mpq,pk->qk", multipliers, at.dxy, wx)
        errors = (jnp.einsum("pk,mpq,qk->km", wx, at.dxy, wy) - at.target[None]) * per_size[None]
        on_x = _view_conditions(wx, pull_x, at.cxx, at.ridge[0], white.to_x)
        on_y = _view_conditions(wy, pull_y, at.cyy, at.ridge[1], white.to_y)
        return ravel_pytree([on_x, on_y, errors])[0]

    still = jnp.zeros_like(flat)
    _, pushed = jax.jvp(lambda at: conditions(still, at), (problem,), (change,))
    return unscaled(-jnp.linalg.pinv(jax.jacfwd(conditions)(still, problem), rtol=precision(flat)) @ pushed)
