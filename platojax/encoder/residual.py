"""The residual network: z + scale * MLP(z), trained so that showings of one stimulus point the same way."""

from dataclasses import replace
from itertools import combinations

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from platojax.devices import jit_long_loop
from platojax.encoder.blocks import pad
from platojax.encoder.design import Design, cells_of
from platojax.encoder.settings import NetworkSettings
from platojax.encoder.validation import MARGIN, Validation, retrieval_loss
from platojax.linalg import unit
from platojax.train import Trained, train

SAMPLES_PER_ROW = 8  # batches come from a table of showings drawn in advance


class Residual(nn.Module):
    """Starts as the identity."""

    hidden: int
    depth: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, z: Float[Array, "*rows dims"], training: bool = False) -> Float[Array, "*rows dims"]:
        layer, uniform = z, nn.initializers.lecun_uniform()
        for index in range(self.depth):
            layer = nn.gelu(nn.Dense(self.hidden, kernel_init=uniform, name=f"hidden{index}")(layer))
            layer = nn.Dropout(self.dropout, deterministic=not training)(layer)
        layer = nn.Dense(z.shape[-1], kernel_init=nn.initializers.zeros, name="last")(layer)
        return z + self.param("scale", nn.initializers.constant(0.25), ()) * layer


def contrastive_loss(views: Float[Array, "views batch dims"], temperature: float, pull: float) -> Float[Array, ""]:
    """InfoNCE in both directions plus `pull` times the cosine distance, averaged over pairs of views."""
    losses = []
    for first, second in combinations(unit(views), 2):
        match = jnp.sum(first * second, axis=1)
        logits = first @ second.T / temperature
        spread = (nn.logsumexp(logits, axis=0) + nn.logsumexp(logits, axis=1)) / 2
        losses.append(jnp.mean(spread - match / temperature + pull * (1 - match)))
    return jnp.mean(jnp.stack(losses))


def _fit(
    key: PRNGKeyArray,
    z: Float[Array, "rows dims"],
    samples: Int[Array, "samples views"],
    counts: tuple[int, int],
    validation: Validation | None,
    settings: NetworkSettings,
) -> Trained:
    network, (draws, stimuli) = Residual(settings.hidden, settings.depth, settings.dropout), counts

    def loss(params: PyTree, key: PRNGKeyArray) -> Array:
        # Slot i picks among stimuli i, i + batch, i + 2 batch..., so that no stimulus is its own negative.
        slot, chance = jnp.arange(settings.batch), (jax.random.bits(key, (2, settings.batch)) >> 1).astype(int)
        stimulus = slot + settings.batch * (chance[0] % -((slot - stimuli) // settings.batch))
        rows = z[samples[chance[1] % draws * stimuli + stimulus].T]
        views = network.apply({"params": params}, rows, training=True, rngs={"dropout": jax.random.fold_in(key, 1)})
        return contrastive_loss(jnp.asarray(views), settings.temperature, settings.pull)

    def validate(params: PyTree) -> Array:
        assert validation is not None
        return retrieval_loss(jnp.asarray(network.apply({"params": params}, z[validation.rows])), validation.valid)

    rate = optax.exponential_decay(settings.rate, 100, 0.3, settings.slow_from - 100, staircase=True)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, weight_decay=settings.weight_decay))
    params = network.init(key, z[:1])["params"]
    return train(key, params, loss, optimizer, settings.steps, validate=None if validation is None else validate)


def fit_network(
    random: np.random.Generator,
    z: Float[np.ndarray, "rows dims"],
    design: Design,
    stimuli: np.ndarray,
    validation: Validation | None,
    settings: NetworkSettings,
) -> tuple[dict[str, np.ndarray], int]:
    """Train on the given stimuli. Returns the weights and their step, or none if they hardly beat the identity.

    A network bends each subject's space in its own way, so a slight gain within the subject is a loss in alignment.
    """
    cells = cells_of(design.stimulus, design.cell)[stimuli]
    views = min(settings.views, int(np.sort(cells)[-max(2, len(cells) // 10)]))
    stimuli = stimuli[cells >= views]
    size = SAMPLES_PER_ROW * len(z)
    drawn = design.draw(random, stimuli, size // len(stimuli), views)
    samples = pad(drawn.mT.reshape(-1, views), size)
    settings = replace(settings, batch=min(settings.batch, 1 << (len(stimuli).bit_length() - 1)))
    key = jax.random.key(random.integers(2**31))
    found = jit_long_loop(_fit, "settings")(key, z, samples, (len(drawn), len(stimuli)), validation, settings)
    if validation and not found.validation_loss < retrieval_loss(z[validation.rows], validation.valid) - MARGIN:
        return {}, 0
    return flatten_dict(jax.device_get(found.params), sep="_"), int(found.step)


@jax.jit
def refine(weights: dict[str, Array], z: Float[Array, "rows dims"]) -> Float[Array, "rows dims"]:
    """Apply a trained network; with no weights, the identity."""
    if not weights:
        return z
    params = unflatten_dict(weights, sep="_")
    return jnp.asarray(Residual(len(params["last"]["kernel"]), len(params) - 2).apply({"params": params}, z))
