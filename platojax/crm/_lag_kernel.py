"""One lag of one fold in `lagged`: CRM, CCA and partial CCA, sharing their whitening."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from platojax.crm._problem import whitener
from platojax.crm._search import best_pair
from platojax.linalg import descending_eigh, unit


class FeatureMaps(NamedTuple):
    """What is the same at every lag. Each map acts on the design: an event's features, then its history's."""

    current: Float[Array, "design q"]  # to the whitened features
    previous: Float[Array, "design q"]  # to the previous event's features, whitened alike
    history: Float[Array, "design regressors"]  # to the whitened history
    novel: Float[Array, "design q"]  # to the whitened part of the features that the history does not predict


def _leading(a: Float[Array, "p q"]) -> tuple[Float[Array, " p"], Float[Array, " q"]]:
    if a.shape[0] < a.shape[1]:
        return _leading(a.T)[::-1]
    v = descending_eigh(a.T @ a)[1][:, 0]
    return unit(a @ v), v


def _weights(
    cxx: Float[Array, "p p"], cross: Float[Array, "p design"], ridge: Float[Array, ""], maps: FeatureMaps
) -> tuple[Float[Array, "p 3"], Float[Array, "design 5"]]:
    to_x, _ = whitener(cxx, ridge)
    a, b = to_x.T @ (cross @ maps.current), to_x.T @ (cross @ maps.previous)
    px, py = (jnp.diag(to.any(axis=0).astype(a.dtype)) for to in (to_x, maps.current))
    crm, (cca_u, cca_v) = best_pair(a, b, jnp.zeros((), a.dtype), px, py), _leading(a)
    explained = cross @ maps.history
    to_novel, _ = whitener(cxx - explained @ explained.T, ridge)
    novel_u, novel_v = _leading(to_novel.T @ (cross @ maps.novel))
    on_signal = jnp.stack([to_x @ crm.u, to_x @ cca_u, to_novel @ novel_u], axis=1)
    vs = jnp.stack([crm.v, cca_v], axis=1)
    return on_signal, jnp.column_stack([maps.current @ vs, maps.novel @ novel_v, maps.previous @ vs])


@jax.jit
def lag_weights(
    cxx: Float[Array, "sets p p"], cross: Float[Array, "sets p design"], ridge: Float[Array, " sets"], maps: FeatureMaps
) -> tuple[Float[Array, "sets p 3"], Float[Array, "sets design 5"]]:
    """For each training set, the weights of CRM, CCA and partial CCA; then the first two's on the previous event."""
    return jax.lax.map(lambda one: _weights(*one), (cxx, cross, ridge, maps))
