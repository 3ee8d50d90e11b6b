"""Two networks that learn from repeats. Showings are interchangeable, so one network serves every view."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from platojax.encoder.mcca import leading_eigh
from platojax.train import train


@dataclass(frozen=True)
class Networks:
    """The paper gives no settings for these baselines."""

    hidden: int = 768
    steps: int = 1000
    batch: int = 1024
    rate: float = 1e-3
    weight_decay: float = 0.1


def _network(settings: Networks, width: int) -> nn.Module:
    return nn.Sequential([nn.Dense(settings.hidden), nn.gelu, nn.Dense(width)])


def _covariances(views: Float[Array, "rows 2 dims"]) -> tuple[Array, Array]:
    """Between the two showings, and within them."""
    first, second = jnp.unstack(views - views.mean(axis=(0, 1)), axis=1)
    between, within = first.T @ second + second.T @ first, first.T @ first + second.T @ second
    return between, within + 1e-3 * jnp.diag(within).mean() * jnp.eye(len(within))


@jax.jit(static_argnames=("dims", "settings"))
def split_autoencoder(
    key: PRNGKeyArray, trials: Float[Array, "trials width"], pairs: Int[Array, "pairs 2"], dims: int, settings: Networks
) -> Float[Array, "trials dims"]:
    """SplitAE (Wang et al., 2015): the code from which one showing rebuilds both itself and its repeat."""
    trials /= trials[pairs].std()
    encoder, decoder = _network(settings, dims), _network(settings, 2 * trials.shape[1])

    def loss(params: tuple, key: Array) -> Array:
        views = trials[jax.random.choice(key, pairs, (settings.batch,))]
        rebuilt = jnp.asarray(decoder.apply(params[1], encoder.apply(params[0], views[:, 0])))
        return jnp.mean((rebuilt.reshape(views.shape) - views) ** 2)

    first, second, batches = jax.random.split(key, 3)
    start = encoder.init(first, trials[0]), decoder.init(second, jnp.zeros(dims))
    optimizer = optax.adamw(settings.rate, weight_decay=settings.weight_decay)
    code = jnp.asarray(encoder.apply(train(batches, start, loss, optimizer, settings.steps).params[0], trials))
    return code - code[pairs[:, 0]].mean(axis=0)


@jax.jit(static_argnames=("dims", "settings"))
def deep_cca(
    key: PRNGKeyArray, trials: Float[Array, "trials width"], pairs: Int[Array, "pairs 2"], dims: int, settings: Networks
) -> Float[Array, "trials dims"]:
    """DeepCCA (Andrew et al., 2013): canonical variates of a network trained on the sum of their correlations."""
    trials /= trials[pairs].std()
    network = _network(settings, dims)

    def loss(params: dict, key: Array) -> Array:
        views = jnp.asarray(network.apply(params, trials[jax.random.choice(key, pairs, (settings.batch,))]))
        between, within = _covariances(views)
        return -jnp.trace(jnp.linalg.solve(within, between))

    first, batches = jax.random.split(key)
    optimizer = optax.adamw(settings.rate, weight_decay=settings.weight_decay)
    params = train(batches, network.init(first, trials[0]), loss, optimizer, settings.steps).params
    code = jnp.asarray(network.apply(params, trials))
    return (code - code[pairs[:, 0]].mean(axis=0)) @ leading_eigh(*_covariances(code[pairs]), dims)[1]
