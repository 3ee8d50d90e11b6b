"""A test of held-out correlation that needs no refitting.

In ordinary cross-validation each fold trains on the others, so the folds' scores depend on each other, and shifting
the held-out scores understates their spread. Here each fold is scored with weights from the folds before it. Given
those, its rows are new data, and shifting them within the fold is a valid null for whatever chose the weights.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike
from scipy import fft

from platojax.crm._columns import Rows, Table, as_table, residuals, span, unit_columns
from platojax.crm._folds import positions
from platojax.crm.settings import Settings
from platojax.errors import InputError
from platojax.resample import corrected_p, generator, shifted_products

type Permute = Callable[[Table, Table], Table]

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


class Moves(NamedTuple):
    """One group's part of the statistic under the null: each drift with either sign, plus any one row of `rest`."""

    drifts: Float[np.ndarray, "drifts tests"]
    rest: Float[np.ndarray, "moves tests"]


class Evidence(NamedTuple):
    """The statistic, and all that its null is drawn from."""

    correlation: Float[np.ndarray, " tests"]
    moves: list[Moves]


def check_key(key: PRNGKeyArray) -> None:
    try:
        jax.random.key_data(key)
    except (TypeError, ValueError) as error:
        raise InputError("The first argument must be a key for the null, such as jax.random.key(0).") from error


def detrended(block: Block) -> Block:
    """The block with straight drifts to be removed as well, along its rows and within its groups.

    Two recordings that drift correlate in every fold alike, and no shift or change of sign stands for that.
    """
    if len(block.a) - block.basis.shape[1] < SPARE_ROWS + 2:
        return block
    lines = np.arange(len(block.a)), positions(block.group)
    return block._replace(basis=span(np.column_stack([block.basis[:, 1:], *lines])))


def _moves(a: Table, b: Table, basis: Table, permute: Permute | None) -> Moves:
    """What the inner products of one group's residuals could have been.

    The group's mean and its slowest drifts change sign and the rest moves, since a shift would cut a drift in two.
    Regression shrinks each frequency of the noise by up to one minus its leverage. That is undone in full, which errs
    on the safe side; the usual square root rejects 9% at the 5% level when all is autocorrelated.
    """
    rows = len(a)
    orders = np.arange(1 if permute else min(_DRIFTS, rows // 8) + 1)
    slow = unit_columns(np.cos(np.pi * np.outer(np.arange(rows) + 0.5, orders) / rows))
    free = np.maximum(1 - np.sum((slow.T @ basis) ** 2, axis=1, keepdims=True), _LEAST_FREE)
    drifts = (slow.T @ a) * (slow.T @ b) / free
    a, b, basis = (part - slow @ (slow.T @ part) for part in (a, b, basis))
    if permute:
        free = max(1 - np.vdot(basis, basis) / max(rows - 1, 1), _LEAST_FREE)
        return Moves(drifts, permute(a, b) / np.sqrt(free))
    leverage = np.sum(np.abs(fft.rfft(np.hstack([slow, basis]), axis=0)) ** 2, axis=1, keepdims=True) / rows
    b = fft.irfft(fft.rfft(b, axis=0) / np.maximum(1 - leverage, _LEAST_FREE), rows, axis=0)
    return Moves(drifts, shifted_products(a, b))


def _burstiness(a: Table, b: Table, groups: list[Rows]) -> Float[np.ndarray, " tests"]:
    """How much wider the null must be because a and b are noisy in the same rows, which moving the rows would hide."""
    apart = sum(np.sum(a[rows] ** 2, axis=0) * np.mean(b[rows] ** 2, axis=0) for rows in groups)
    return np.sqrt(np.maximum(np.sum((a * b) ** 2, axis=0) / np.maximum(apart, 1e-300), 1))


def gather(blocks: Sequence[Block], permute: Permute | None = None) -> Evidence:
    """The mean partial correlation over the blocks. Rows move within their groups, by shifts unless `permute`."""
    sizes = np.array([len(block.a) - block.basis.shape[1] for block in blocks])
    correlation, moves = np.zeros(blocks[0].a.shape[1]), []
    for block, share in zip(blocks, sizes / sizes.sum(), strict=True):
        a, b = (unit_columns(residuals(scores, block.basis)) for scores in (block.a, block.b))
        groups = [block.group == label for label in np.unique(block.group)]
        correlation += share * np.vecdot(a, b, axis=0)
        widening = _burstiness(a, b, groups)
        for rows in groups:
            drifts, rest = _moves(a[rows], b[rows], block.basis[rows], permute)
            moves.append(Moves(share * drifts, share * widening * rest))
    return Evidence(correlation, moves)


def pooled(each: Sequence[Evidence]) -> Evidence:
    """The mean over participants, all shifted alike, so that what one stimulus does to all is part of the null."""

    def mean(moves: Sequence[Moves]) -> Moves:
        drifts, shifts = (min(map(len, tables)) for tables in zip(*moves, strict=True))
        either_way = np.arange(shifts) - shifts // 2
        return Moves(
            np.mean([one.drifts[:drifts] for one in moves], axis=0),
            np.mean([one.rest[either_way] for one in moves], axis=0),
        )

    by_block = zip(*(one.moves for one in each), strict=True)
    return Evidence(np.mean([one.correlation for one in each], axis=0), [*map(mean, by_block)])


def judge(rng: np.random.Generator, evidence: Evidence, draws: int) -> Outcome:
    """Whether the correlation is above zero, corrected across the tests."""
    null = np.zeros((draws, len(evidence.correlation)))
    for drifts, rest in evidence.moves:
        null += rng.choice([-1.0, 1.0], (draws, len(drifts))) @ drifts
        null += rng.choice(rest, draws, replace=len(rest) != draws)
    spread = np.maximum(null.std(axis=0), 1e-9)
    return Outcome(evidence.correlation, null, corrected_p(evidence.correlation / spread, null / spread))


def shift_test(
    key: PRNGKeyArray,
    components: Float[ArrayLike, "rows k"],
    behaviour: Float[ArrayLike, " rows"],
    draws: int = Settings.draws,
) -> Outcome:
    """Whether components follow a series that took no part in the fit, by circular shifts: the paper's Figure 5.

    A component's sign is arbitrary, so the test is two-sided. It is corrected across components.
    """
    check_key(key)
    a = as_table("components", components)
    b = np.repeat(as_table("behaviour", np.ravel(behaviour), len(a)), 2 * a.shape[1], axis=1)
    block = Block(np.hstack([a, -a]), b, np.full((len(a), 1), len(a) ** -0.5), np.zeros(len(a), int))
    both = judge(generator(key), gather([block]), Settings(draws=draws).draws)
    return Outcome(both.correlation[: a.shape[1]], both.null[:, : a.shape[1]], both.p_value.reshape(2, -1).min(axis=0))
