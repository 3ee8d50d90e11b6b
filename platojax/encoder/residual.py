"""The residual network: z + scale * MLP(z), trained so that showings of one stimulus point the same way."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from platojax.encoder.blocks import bucket, pad
from platojax.encoder.design import Design, cells_of
from platojax.encoder.settings import NetworkSettings
from platojax.linalg import unit
from platojax.train import Trained, train


class Residual(nn.Module):
    """Starts as the identity."""

    hidden: int
    depth: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, z: Float[Array, "*rows dims"], training: bool = False) -> Float[Array, "*rows dims"]:
        layer = z
        for index in range(self.depth):
            layer = nn.gelu(
                nn.Dense(self.hidden, kernel_init=nn.initializers.orthogonal(), name=f"hidden{index}")(layer)
            )
            layer = nn.Dropout(self.dropout, deterministic=not training)(layer)
        layer = nn.Dense(z.shape[-1], kernel_init=nn.initializers.zeros, name="last")(layer)
        return z + self.param("scale", nn.initializers.constant(0.25), ()) * layer


class Showings(NamedTuple):
    """An index for drawing showings of a stimulus from different cells. Arrays are padded."""

    stimuli: Int[np.ndarray, ""]
    first_cell: Int[np.ndarray, " rows"]  # by stimulus
    cells: Int[np.ndarray, " rows"]
    first_trial: Int[np.ndarray, " rows"]  # by cell
    trials: Int[np.ndarray, " rows"]
    row: Int[np.ndarray, " rows"]


def list_showings(design: Design, stimuli: np.ndarray) -> Showings:
    order = np.lexsort((design.cell, design.stimulus))
    first_trial = np.flatnonzero(np.diff(design.cell[order], prepend=-1))
    cells = cells_of(design.stimulus, design.cell)
    by_stimulus = (np.cumsum(cells) - cells)[stimuli], cells[stimuli]
    by_cell = first_trial, np.diff(first_trial, append=len(order)), np.flatnonzero(design.train)[order]
    rows = bucket(len(design.train))
    return Showings(np.array(len(stimuli)), *(pad(values, rows) for values in (*by_stimulus, *by_cell)))


def draw(key: PRNGKeyArray, showings: Showings, batch: int, views: int) -> Int[Array, "views batch"]:
    """Rows for `batch` different stimuli, each in `views` different cells."""
    chance = jax.random.randint(key, (3 + views, batch), 0, 2**30)
    # Slot i draws among stimuli i, i + batch, i + 2 batch..., so no stimulus is its own negative.
    slot = jnp.arange(batch)
    stimulus = slot + batch * (chance[0] % -((slot - showings.stimuli) // batch))
    cells, view = showings.cells[stimulus], jnp.arange(views)[:, None]
    ahead = jnp.where(view > 0, 1 + (chance[1] + view) % (cells - 1), 0)
    cell = showings.first_cell[stimulus] + (chance[2] + ahead) % cells
    return showings.row[showings.first_trial[cell] + chance[3:] % showings.trials[cell]]


def contrastive_loss(views: Float[Array, "views batch dims"], temperature: float, pull: float) -> Float[Array, ""]:
    """InfoNCE in both directions plus `pull` times the cosine distance, averaged over pairs of views."""
    losses = []
    for first, second in combinations(unit(views), 2):
        match = jnp.sum(first * second, axis=1)
        logits = first @ second.T / temperature
        spread = (nn.logsumexp(logits, axis=0) + nn.logsumexp(logits, axis=1)) / 2
        losses.append(jnp.mean(spread - match / temperature + pull * (1 - match)))
    return jnp.mean(jnp.stack(losses))


def retrieval_loss(pairs: Float[Array, "draws 2 batch dims"], valid: Bool[Array, " batch"]) -> Float[Array, ""]:
    """The mean log rank of a trial's repeat among the other stimuli, by cosine."""
    first, second = unit(pairs[:, 0]), unit(pairs[:, 1])
    similarity, match = first @ second.mT, jnp.sum(first * second, axis=-1)
    rival = valid[:, None] & valid & ~jnp.eye(len(valid), dtype=bool)
    forward = jnp.sum(rival & (similarity >= match[:, :, None]), axis=2)
    backward = jnp.sum(rival & (similarity >= match[:, None]), axis=1)
    return jnp.mean(jnp.log1p(forward) + jnp.log1p(backward), where=valid) / 2


@partial(jax.jit, static_argnames="settings")
def _fit(
    key: PRNGKeyArray, z: Array, showings: Showings, checks: tuple[Array, Array] | None, settings: NetworkSettings
) -> Trained:
    network = Residual(settings.hidden, settings.depth, settings.dropout)

    def loss(params: PyTree, key: PRNGKeyArray) -> Array:
        draw_key, dropout_key = jax.random.split(key)
        rows = z[draw(draw_key, showings, settings.batch, settings.views)]
        views = network.apply({"params": params}, rows, training=True, rngs={"dropout": dropout_key})
        return contrastive_loss(jnp.asarray(views), settings.temperature, settings.pull)

    def validate(params: PyTree) -> Array:
        assert checks is not None
        return retrieval_loss(jnp.asarray(network.apply({"params": params}, z[checks[0]])), checks[1])

    rate = optax.exponential_decay(settings.rate, 100, 0.3, settings.slow_from - 100, staircase=True)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, weight_decay=settings.weight_decay))
    start_key, key = jax.random.split(key)
    params = network.init(start_key, z[:1])["params"]
    return train(key, params, loss, optimizer, settings.steps, validate=None if checks is None else validate)


def fit_network(
    key: PRNGKeyArray,
    z: Float[Array, "rows dims"],
    design: Design,
    stimuli: np.ndarray,
    checks: tuple[Array, Array] | None,
    settings: NetworkSettings,
) -> tuple[dict[str, np.ndarray], int]:
    """Train on the given stimuli and stop on `checks`. Returns the weights, empty if none helped, and their step."""
    cells = cells_of(design.stimulus, design.cell)[stimuli]
    views = min(settings.views, int(np.sort(cells)[-max(2, len(cells) // 10)]))
    stimuli = stimuli[cells >= views]
    batch = min(settings.batch, 1 << (len(stimuli).bit_length() - 1))
    found = _fit(key, z, list_showings(design, stimuli), checks, replace(settings, batch=batch, views=views))
    return (flatten_dict(jax.device_get(found.params), sep="_") if found.step else {}), int(found.step)


@jax.jit
def refine(weights: dict[str, Array], z: Float[Array, "rows dims"]) -> Float[Array, "rows dims"]:
    """Apply a trained network; with no weights, the identity."""
    if not weights:
        return z
    params = unflatten_dict(weights, sep="_")
    return jnp.asarray(Residual(len(params["last"]["kernel"]), len(params) - 2).apply({"params": params}, z))
