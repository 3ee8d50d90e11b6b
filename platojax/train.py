"""The one optax loop."""

from collections.abc import Callable
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

__all__ = ["Trained", "train"]


@flax.struct.dataclass
class Trained:
    """The parameters kept, the step that they come from, and their validation loss (NaN without validation)."""

    params: PyTree
    step: Int[Array, ""]
    validation_loss: Float[Array, ""]


def train(
    key: PRNGKeyArray,
    params: PyTree,
    loss: Callable[[PyTree, PRNGKeyArray], Float[Array, ""]],
    optimizer: optax.GradientTransformation,
    steps: int,
    *,
    validate: Callable[[PyTree], Float[Array, ""]] | None = None,
    every: int = 50,
    patience: int = 3,
) -> Trained:
    """Minimise `loss(params, key)`, which draws its own batch from the key. Call it inside your `jit`.

    With `validate`, the loop scores the parameters at the start and after each `every` steps, stops after `patience`
    scores in a row that are no better, and keeps the best.
    """

    def update(step: Array, state: Any) -> Any:
        current, moments = state
        changes, moments = optimizer.update(jax.grad(loss)(current, jax.random.fold_in(key, step)), moments, current)
        return optax.apply_updates(current, changes), moments

    start = params, optimizer.init(params)
    if validate is None:
        return Trained(jax.lax.fori_loop(0, steps, update, start)[0], jnp.asarray(steps), jnp.asarray(jnp.nan))

    def improving(carry: Any) -> Array:
        step, _, best = carry
        return (step < steps) & (step < best.step + patience * every)

    def advance(carry: Any) -> Any:
        step, state, best = carry
        stop = jnp.minimum(step + every, steps)
        state = jax.lax.fori_loop(step, stop, update, state)
        latest = Trained(state[0], stop, validate(state[0]))
        return stop, state, optax.tree.where(latest.validation_loss < best.validation_loss, latest, best)

    zero = jnp.int32(0)
    return jax.lax.while_loop(improving, advance, (zero, start, Trained(params, zero, validate(params))))[2]
