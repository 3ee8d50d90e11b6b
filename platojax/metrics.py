"""Retrieval and similarity of geometry between views of the same stimuli, where row i of every view is one stimulus.

`ranks`, `retrieval` and `rsa` work in the library of their input: NumPy arrays keep float64 and need no compilation,
and JAX arrays run under `jit` and `vmap`. `scores` adds chance, intervals and permutation tests.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from platojax.errors import InputError
from platojax.linalg import full_precision, unit
from platojax.resample import generator

METRICS = ("mean_rank", "r_at_1", "rsa")
FEWEST_CANDIDATES = 2
BOOTSTRAPS = 1000
PERMUTATIONS = 499
MOST_PERMUTED = 256  # A larger gallery is tested on a random part: the test stays exact, and its cost fixed.
_QUERY_BLOCK = 1024

type Rows = Float[np.ndarray | Array, "stimuli dims"]


class Retrieval(NamedTuple):
    mean_rank: Any
    r_at_1: Any


@struct.dataclass
class Estimate:
    """A score, its 95% bootstrap interval over stimuli, and its one-sided permutation p-value."""

    value: Float[np.ndarray, "*pairs"]
    low: Float[np.ndarray, "*pairs"]
    high: Float[np.ndarray, "*pairs"]
    p: Float[np.ndarray, "*pairs"]


@struct.dataclass
class Scores:
    """Each of `METRICS`, averaged over ordered pairs of views (`overall`) and as a query x gallery matrix (`pairs`).

    RSA does not depend on the rotation, so it is no evidence of alignment.
    """

    overall: dict[str, Estimate]
    pairs: dict[str, Estimate]
    names: tuple[str, ...] = struct.field(pytree_node=False)
    candidates: int = struct.field(pytree_node=False)

    @property
    def mean_rank(self) -> float:
        return float(self.overall["mean_rank"].value)

    @property
    def r_at_1(self) -> float:
        return float(self.overall["r_at_1"].value)

    @property
    def rsa(self) -> float:
        return float(self.overall["rsa"].value)

    @property
    def chance(self) -> dict[str, float]:
        return chance(self.candidates)

    def __str__(self) -> str:
        lines = [f"{f'{self.candidates} candidates':<18}{'score':>8}{'95% interval':>22}{'chance':>9}{'p':>7}"]
        for metric, label in zip(METRICS, ("mean rank", "R@1", "RSA (geometry)"), strict=True):
            score = self.overall[metric]
            interval = f"{score.low:.3f} to {score.high:.3f}"
            lines.append(f"{label:<18}{score.value:>8.3f}{interval:>22}{self.chance[metric]:>9.3f}{score.p:>7.3f}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)


def chance(candidates: int) -> dict[str, float]:
    """What unrelated views score."""
    return {"mean_rank": (candidates + 1) / 2, "r_at_1": 1 / candidates, "rsa": 0.0}


@full_precision
def ranks(query: Rows, gallery: Rows) -> Int[np.ndarray | Array, " stimuli"]:
    """Where each query finds its own stimulus in the gallery by cosine similarity, from 1. Ties count against."""
    xp: Any = query.__array_namespace__()
    query, gallery = unit(query), unit(gallery)
    found = []
    for start in range(0, len(query), _QUERY_BLOCK):
        similarity = query[start : start + _QUERY_BLOCK] @ gallery.T
        found.append(len(gallery) - xp.count_nonzero(similarity < xp.diagonal(similarity, start)[:, None], axis=1))
    return xp.concat(found)


def retrieval(query: Rows, gallery: Rows) -> Retrieval:
    """Mean rank, and R@1: the share of queries whose own stimulus comes first."""
    found = ranks(query, gallery)
    return Retrieval(found.mean(), (found == 1).mean())


@full_precision
def rsa(a: Rows, b: Rows) -> Any:
    """The Pearson correlation between two views' cosine dissimilarities, in time linear in the stimuli."""
    return _rsa_by_stimulus(unit(a), unit(b)).mean()


def scores(key: PRNGKeyArray, views: Mapping[str, ArrayLike]) -> Scores:
    """Score every ordered pair of views, which are subjects in one space or one subject's repeats.

    Intervals resample the queried stimuli against the whole gallery. The test shuffles each view's rows on its own.
    """
    shapes = {name: np.shape(view) for name, view in views.items()}
    if len(shapes) < 2 or len(set(shapes.values())) > 1 or len(shape := next(iter(shapes.values()))) != 2:
        raise InputError(f"Scores need two or more stimuli x dims matrices of one shape; these are {shapes}.")
    if (count := shape[0]) < FEWEST_CANDIDATES:
        raise InputError(f"Scores need at least {FEWEST_CANDIDATES} stimuli; there are {count}.")
    rng = generator(key)
    rows = [np.asarray(view, np.float64) for view in views.values()]
    resampling = rng.multinomial(count, np.full(count, 1 / count), BOOTSTRAPS)
    tested = rng.permutation(count)[:MOST_PERMUTED]
    # A constant view has no RSA, which is reported as NaN.
    with np.errstate(invalid="ignore", divide="ignore"):
        resampled = _bootstrap(rows, resampling)
        permuted = _permute(rng, [unit(view[tested]) for view in rows])
    different = ~np.eye(len(rows), dtype=bool)
    overall, pairs = {}, {}
    for metric, draws, null in zip(METRICS, resampled, permuted, strict=True):
        pairs[metric] = _estimate(draws, null)
        overall[metric] = _estimate(draws[different].mean(axis=0), null[different].mean(axis=0))
    return Scores(overall, pairs, tuple(views), count)


def _rsa_by_stimulus(a: Any, b: Any) -> Any:
    """RSA of unit rows plus each stimulus's first-order influence on it, so that resampling is a weighted mean."""
    others = max(len(a) - 1, 1)

    def covariance(x: Any, y: Any) -> Any:
        own_x, own_y = (x * x).sum(axis=1), (y * y).sum(axis=1)
        mean_x, mean_y = (x @ x.sum(axis=0) - own_x) / others, (y @ y.sum(axis=0) - own_y) / others
        product = (((x @ (x.T @ y)) * y).sum(axis=1) - own_x * own_y) / others
        return product - mean_x * mean_y.mean() - mean_y * mean_x.mean() + mean_x.mean() * mean_y.mean()

    between, within_a, within_b = covariance(a, b), covariance(a, a), covariance(b, b)
    scale = (within_a.mean() * within_b.mean()) ** 0.5
    value = between.mean() / scale
    # A stimulus is in a row and a column of the dissimilarities, so it counts twice.
    return value + 2 * between / scale - value * (within_a / within_a.mean() + within_b / within_b.mean())


def _bootstrap(
    views: list[np.ndarray], resampling: Int[np.ndarray, "draws stimuli"]
) -> Float[np.ndarray, "metrics views views draws"]:
    """The observed scores, then each resample's."""
    count = resampling.shape[1]
    weights = np.vstack([np.ones(count), resampling])
    draws = np.full((len(METRICS), len(views), len(views), len(weights)), np.nan)
    directions = [unit(view) for view in views]
    for a, b in combinations(range(len(views)), 2):
        found = np.stack([ranks(views[a], views[b]), ranks(views[b], views[a])])
        geometry = _rsa_by_stimulus(directions[a], directions[b]) if count > 2 else np.full(count, np.nan)
        means = np.vstack([found, found == 1, geometry]) @ weights.T / count
        draws[0, [a, b], [b, a]] = means[:2]
        draws[1, [a, b], [b, a]] = means[2:4]
        draws[2, [a, b], [b, a]] = means[4].clip(-1, 1)
    return draws


def _permute(rng: np.random.Generator, views: list[np.ndarray]) -> Float[np.ndarray, "metrics views views draws"]:
    """Statistics that grow with agreement: for the true order of the unit rows, then for each shuffle."""
    count = len(views[0])
    orders = np.tile(np.arange(count), (len(views), 1 + PERMUTATIONS, 1))
    orders[1:, 1:] = rng.permuted(orders[1:, 1:], axis=-1)
    null = np.full((len(METRICS), len(views), len(views), 1 + PERMUTATIONS), np.nan)
    beaten = np.empty((count, count), np.int16)
    for a, b in combinations(range(len(views)), 2):
        similarity = views[a] @ views[b].T
        for query, gallery, matrix in ((a, b, similarity), (b, a, similarity.T)):
            # Ties fall in any fixed order, which leaves the test exact.
            np.put_along_axis(beaten, np.argsort(matrix), np.arange(count), axis=1)
            matched = beaten.take(orders[query] * count + orders[gallery])
            null[:2, query, gallery] = matched.mean(axis=1), (matched == count - 1).mean(axis=1)

    different = ~np.eye(count, dtype=bool)
    geometry = np.stack([view @ view.T for view in views])
    geometry = (geometry - geometry[:, different].mean(axis=1)[:, None, None]) * different
    geometry = (geometry / np.linalg.norm(geometry, axis=(1, 2), keepdims=True)).astype(np.float32)
    shuffled = geometry.copy()
    for draw in range(1 + PERMUTATIONS):
        for view, order in enumerate(orders[1:, draw], start=1):
            geometry[view].take(order, axis=0).take(order, axis=1, out=shuffled[view], mode="clip")
        flat = shuffled.reshape(len(views), -1)
        null[2, ..., draw] = flat @ flat.T
    return null


def _estimate(resampled: Float[np.ndarray, "*pairs draws"], permuted: Float[np.ndarray, "*pairs shuffles"]) -> Estimate:
    value = resampled[..., 0]
    low, high = np.quantile(resampled[..., 1:], [0.025, 0.975], axis=-1)
    p = np.mean(~(permuted < permuted[..., :1] - 1e-6), axis=-1)
    return Estimate(np.asarray(value), np.asarray(low), np.asarray(high), np.where(np.isnan(value), np.nan, p))
