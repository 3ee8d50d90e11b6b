"""Embeddings of many shapes with a known answer, including the shapes that no unpaired method can align."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from platojax.alignment.paired import procrustes
from platojax.metrics import retrieval

KINDS = ("clustered", "few rows", "isotropic", "anisotropic", "mirrored", "mixes", "noise subject", "unrelated subject")
_CANDIDATES, _TRUE_PAIRS = 400, 3000
type Rows = Float[np.ndarray, "rows dims"]


@dataclass(frozen=True)
class Recipe:
    kind: str = "clustered"
    subjects: int = 4
    rows: int = 2000
    dims: int = 32
    clusters: int = 40
    separation: float = 1.0
    """The spread of the clusters' centres, against the spread within one."""
    decay: float = 0.4
    """Dimension i is scaled by i to the minus this."""
    noise: float = 0.5
    warp: float = 0.1
    """How far each subject is from an isometry."""

    @classmethod
    def random(cls, rng: np.random.Generator, kind: str, dims: int) -> Recipe:
        def between(low: float, high: float) -> float:
            return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))), 2)

        return cls(
            kind,
            subjects=int(rng.choice([3, 4] if kind.endswith("subject") else [2, 3, 4])),
            rows=int(between(60, 500) if kind == "few rows" else between(600, 4000)),
            dims=dims,
            clusters=int(between(10, 100)),
            separation=between(0.8, 2.2),
            decay=0.0 if kind == "isotropic" else between(0.25, 0.7),
            noise=between(0.25, 0.9),
            warp=between(0.03, 0.3),
        )


class Cohort(NamedTuple):
    train: dict[str, Rows]
    test: Float[np.ndarray, "subjects candidates dims"]
    common: Float[np.ndarray, "subjects pairs dims"]
    """Further stimuli that all subjects saw, from which the true rotations come."""
    related: np.ndarray

    def recall(self, shared: Float[np.ndarray, "subjects candidates shared"]) -> Float[np.ndarray, " subjects"]:
        """Each subject's R@1, to and from the related others."""
        table = np.array([[retrieval(one, other).r_at_1 for other in shared] for one in shared])
        partners = self.related & ~np.eye(len(table), dtype=bool)
        return np.sum((table + table.T) / 2 * partners, axis=1) / partners.sum(axis=1)

    def true_recall(self) -> Float[np.ndarray, " subjects"]:
        mean = self.common.mean(axis=1, keepdims=True)
        maps = procrustes(self.common - mean, np.ones(self.common.shape[:2], bool))
        return self.recall((self.test - mean) @ np.asarray(maps))


class _World:
    """A distribution of stimuli: clusters with their own long axes and sub-clusters."""

    def __init__(self, rng: np.random.Generator, recipe: Recipe) -> None:
        self.recipe, shape = recipe, (recipe.clusters, recipe.dims)
        self.weights = rng.dirichlet(np.full(recipe.clusters, 2.0))
        self.centres = recipe.separation * (rng.normal(size=shape) + 0.4 * rng.normal(size=(6, *shape)))
        self.axes = 0.4 * rng.normal(size=(2, *shape))
        self.mirrored = rng.choice([3, recipe.dims // 2, recipe.dims])

    def draw(self, rng: np.random.Generator, count: int, taste: np.ndarray | float = 1.0) -> Rows:
        recipe, weights = self.recipe, self.weights * taste
        code = rng.normal(size=(count, recipe.dims))
        if recipe.kind not in ("isotropic", "anisotropic"):
            cluster = rng.choice(recipe.clusters, count, p=weights / weights.sum())
            code += self.centres[rng.integers(6, size=count), cluster]
            code += np.sum(rng.normal(size=(2, count, 1)) * self.axes[:, cluster], axis=0)
        if recipe.kind == "mirrored":
            code[:, : self.mirrored] *= rng.choice([-1, 1], (count, 1))
        return code


def simulate(rng: np.random.Generator, recipe: Recipe) -> Cohort:
    """The last subject is the odd one out, in the kinds that have one."""
    world, dims, shared = _World(rng, recipe), recipe.dims, _CANDIDATES + _TRUE_PAIRS
    everyone, scale = world.draw(rng, shared), np.arange(1, dims + 1) ** -recipe.decay
    related = (np.arange(recipe.subjects) < recipe.subjects - 1) | (not recipe.kind.endswith("subject"))
    subjects = []
    for belongs in related:
        taste = rng.lognormal(0, rng.uniform(0.5, 2) * (recipe.kind == "mixes"), recipe.clusters)
        code = np.concatenate([everyone, world.draw(rng, recipe.rows, taste)])
        if not belongs:
            other = _World(rng, recipe).draw(rng, len(code))
            code = rng.normal(size=(len(code), dims)) if recipe.kind == "noise subject" else other
        code = code @ (np.eye(dims) + recipe.warp * rng.normal(size=(dims, dims)) / np.sqrt(dims))
        code += rng.normal(0, recipe.noise * rng.uniform(0.7, 1.3), code.shape)
        subjects.append((code * scale @ np.linalg.qr(rng.normal(size=(dims, dims)))[0]).astype(np.float32))
    test, common, train = np.split(np.stack(subjects), [_CANDIDATES, shared], axis=1)
    return Cohort({f"sub-{index + 1:02d}": rows for index, rows in enumerate(train)}, test, common, related)
