"""Figure 4: similarity between trials in context and episode components, in-sample beside held-out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

from experiments.crm.simulations import Table, nested_labels, nested_patterns
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_labels, read_matrix
from platojax.report.crm_figures import plot_similarity

MODELS = ("schema", "context", "episode")
COARSER = {"context": "schema", "episode": "context"}
PLANTED = {"noise": (0.0, 0.0, 0.0), "schema only": (0.5, 0.0, 0.0), "all three": (0.5, 0.4, 0.4)}


@dataclass(frozen=True)
class Settings:
    """For your own data give `patterns`, a file of trials x voxels for each subject, and `labels`.

    That is a table with the columns schema, context, episode and run.
    """

    patterns: tuple[str, ...] = ()
    labels: str | None = None
    subjects: int = 20
    voxels: int = 535
    seed: int = 0


def paper_similarity(patterns: Table, pairs: crm.Pairs, confound: crm.Pairs) -> Table:
    """The authors' protocol: 20 branches, a ridge of 0.001, the confound's pairs one way only, and nothing held out.

    Their search stops at a local minimum of the constraint's size, zero or not. That changes the scores, so it is used
    here in place of `crm.branch_roots`.
    """
    trials = patterns @ np.linalg.svd(patterns, full_matrices=False).Vh.T  # the weights lie in the trials' span
    first, second = confound.indices()
    stacks = (trials[index] for index in (*pairs.indices(), first[first < second], second[first < second]))
    x, y, s, t = ((stack - stack.mean(axis=0)) / len(stack) ** 0.5 for stack in stacks)
    white = np.linalg.inv(np.linalg.cholesky(x.T @ x + 0.001 * np.eye(x.shape[1])))  # y holds the same trials as x
    a, b = white @ x.T @ y @ white.T, white @ s.T @ t @ white.T

    def pair(multiplier: np.ndarray, branch: int) -> tuple[np.ndarray, np.ndarray]:
        left, _, right = np.linalg.svd(a + multiplier * b)
        return left[:, branch] * np.sign(left[:, branch] @ a @ right[branch]), right[branch]

    def error(multiplier: np.ndarray, branch: int) -> float:
        u, v = pair(multiplier, branch)
        return abs(u @ b @ v)

    found = [pair(optimize.minimize(error, 0, k, "Nelder-Mead").x, k) for k in range(min(20, len(a)))]
    return crm.across_components(*(trials @ white.T @ np.transpose(side) for side in zip(*found, strict=True)))


def _scores(patterns: Table, labels: dict[str, np.ndarray]) -> Iterator[tuple[str, str, str, float]]:
    for model in MODELS:
        yield "raw patterns", "none", model, crm.model_fit(np.corrcoef(patterns), labels[model])
    for level, coarser in COARSER.items():
        pairs, confound = crm.Pairs(labels[level]), crm.Pairs(labels[coarser], labels[level])
        paper, ours = (
            paper_similarity(patterns, pairs, confound),
            crm.similarity(patterns, pairs, confound, labels["run"]),
        )
        for model in MODELS:
            yield "paper, in-sample", level, model, crm.model_fit(paper, labels[model])
            yield "held-out", level, model, ours.score(labels[model])
        yield "held-out, within the coarser level", level, level, ours.score(labels[level], within=labels[coarser])


def run(settings: Settings) -> Result:
    rng, labels = np.random.default_rng(settings.seed), nested_labels()
    if settings.labels:
        # A place's name can recur in each schema, so each level is told apart within the coarser ones.
        chosen = {"schema": "schema", "context": "schema,context", "episode": "schema,context,episode", "run": "run"}
        labels = {name: read_labels(f"{settings.labels}:{columns}") for name, columns in chosen.items()}
    data = {
        name: [nested_patterns(rng, *sizes, settings.voxels) for _ in range(settings.subjects)]
        for name, sizes in PLANTED.items()
        if not settings.patterns
    } or {"recorded": [read_matrix(path).values for path in settings.patterns]}
    rows = [
        (name, subject + 1, *score)
        for name, subjects in data.items()
        for subject, patterns in enumerate(subjects)
        for score in _scores(patterns, labels)
    ]
    table = pd.DataFrame(rows, columns=["data", "subject", "analysis", "components", "model", "r"])
    figure, axes = panels(4, columns=2, size=(5.5, 4))
    for one, level in zip(axes[:2], COARSER, strict=True):
        part = table[(table["components"] == level) & (table["model"] == level)]
        means, errors = (part.pivot_table("r", "data", "analysis", how, sort=False) for how in ("mean", "sem"))
        means.plot.bar(ax=one, yerr=errors.reindex_like(means), rot=0, ylim=(-0.15, 1.3), title=f"{level} components")
        one.set(xlabel="", ylabel=f"r with the {level} model")
    name, (example, *_) = data.popitem()
    pairings = crm.Pairs(labels["context"]), crm.Pairs(labels["schema"], labels["context"])
    found = crm.similarity(example, *pairings, labels["run"])
    for one, analysis, matrix in zip(
        axes[2:], ("in-sample", "held-out"), (found.in_sample, found.held_out), strict=True
    ):
        plot_similarity(one, matrix)
        one.set_title(f"context components, {analysis} ({name}, subject 1)")
    summary = table.pivot_table("r", ["data", "analysis", "components"], "model", sort=False).reset_index()
    return Result(table, figure, summary, "" if settings.patterns else "Simulated data.")
