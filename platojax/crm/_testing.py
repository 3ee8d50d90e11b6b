"""A test of held-out correlation that needs no refitting.

In ordinary cross-validation each fold trains on the others, so the folds' scores depend on each other, and shifting
the held-out scores understates their spread. Here each fold is scored with weights from the folds before it. Given
those, its rows are new data, and shifting them within the fold is a valid null for whatever chose the weights.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike
from scipy import fft

from platojax.crm._columns import Table, as_table, residuals, unit_columns
from platojax.crm.settings import Settings
from platojax.resample import Null, corrected_p, generator, permuted_products, shifted_products

LEVEL = 0.05
SPARE_ROWS = 8
"""A partial correlation needs this many rows more than regressors in every fold."""
_DRIFTS = 3
_LEAST_FREE = 1e-3


class Block(NamedTuple):
    """Held-out components, an orthonormal basis of what to remove from them, and each row's group."""

    a: Float[np.ndarray, "rows tests"]
    b: Float[np.ndarray, "rows tests"]
    basis: Float[np.ndarray, "rows rank"]
    group: Int[np.ndarray, " rows"]


class Outcome(NamedTuple):
    correlation: Float[np.ndarray, " tests"]
    null: Float[np.ndarray, "draws tests"]
    p_value: Float[np.ndarray, " tests"]


def _moved_products(rng: np.random.Generator, a: Table, b: Table, basis: Table, null: Null, draws: int) -> Table:
    """Draws from the null of the inner products of one group's residuals.

    The group's mean and its slowest drifts change sign at random and the rest moves, since a shift would cut a drift
    in two. Regression shrinks each frequency of the noise by up to one minus its leverage. That is undone in full,
    which errs on the safe side; the usual square root rejects 9% at the 5% level when all is autocorrelated.
    """
    rows = len(a)
    orders = np.arange(min(_DRIFTS, rows // 8) + 1 if null == "shift" else 1)
    slow = unit_columns(np.cos(np.pi * np.outer(np.arange(rows) + 0.5, orders) / rows))
    free = np.maximum(1 - np.sum((slow.T @ basis) ** 2, axis=1, keepdims=True), _LEAST_FREE)
    flipped = rng.choice([-1.0, 1.0], (draws, len(orders))) @ ((slow.T @ a) * (slow.T @ b) / free)
    a, b, basis = (part - slow @ (slow.T @ part) for part in (a, b, basis))
    if null == "permute":
        free = max(1 - np.vdot(basis, basis) / max(rows - 1, 1), _LEAST_FREE)
        return flipped + permuted_products(rng, a, b, draws) / np.sqrt(free)
    leverage = np.sum(np.abs(fft.rfft(np.hstack([slow, basis]), axis=0)) ** 2, axis=1, keepdims=True) / rows
    b = fft.irfft(fft.rfft(b, axis=0) / np.maximum(1 - leverage, _LEAST_FREE), rows, axis=0)
    return flipped + shifted_products(rng, a, b, draws)


def _block_null(rng: np.random.Generator, block: Block, null: Null, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """A block's partial correlations, and draws from their null, in which rows stay within their groups."""
    a, b = (unit_columns(residuals(scores, block.basis)) for scores in (block.a, block.b))
    groups = (block.group == label for label in np.unique(block.group))
    moved = sum(_moved_products(rng, a[rows], b[rows], block.basis[rows], null, draws) for rows in groups)
    return np.vecdot(a, b, axis=0), np.asarray(moved)


def sequential_test(rng: np.random.Generator, blocks: Iterable[Block], null: Null, draws: int) -> Outcome:
    """Whether the mean correlation over the blocks is above zero, corrected across the tests."""
    sizes, observed, nulls = zip(
        *((len(block.a) - block.basis.shape[1], *_block_null(rng, block, null, draws)) for block in blocks), strict=True
    )
    correlation, drawn = (np.average(parts, axis=0, weights=sizes) for parts in (observed, nulls))
    spread = np.maximum(drawn.std(axis=0), 1e-9)
    return Outcome(correlation, drawn, corrected_p(correlation / spread, drawn / spread))


def shift_test(
    key: PRNGKeyArray,
    components: Float[ArrayLike, "rows k"],
    behaviour: Float[ArrayLike, " rows"],
    draws: int = Settings.draws,
) -> Outcome:
    """Whether components follow a series that took no part in the fit, by circular shifts: the paper's Figure 5.

    A component's sign is arbitrary, so the test is two-sided. It is corrected across components.
    """
    a = as_table("components", components)
    b = np.repeat(as_table("behaviour", np.ravel(behaviour), len(a)), 2 * a.shape[1], axis=1)
    block = Block(np.hstack([a, -a]), b, np.full((len(a), 1), len(a) ** -0.5), np.zeros(len(a), int))
    both = sequential_test(generator(key), [block], "shift", Settings(draws=draws).draws)
    return Outcome(both.correlation[: a.shape[1]], both.null[:, : a.shape[1]], both.p_value.reshape(2, -1).min(axis=0))
