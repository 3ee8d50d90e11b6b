"""The verdict against the truth, on random cohorts of every kind."""

from dataclasses import asdict, dataclass, field

import jax
import numpy as np
import pandas as pd

from experiments.alignment.cohorts import KINDS, Recipe, simulate
from experiments.results import Result, panels
from platojax import alignment
from platojax.alignment.space import VERDICTS

MIX = (*KINDS, *[KINDS[0]] * 8)
"""Over half are ordinary cohorts, so that good and bad fits are both common."""
QUALITIES = ["bad: under 1/2", "between", "good: over 4/5"]


@dataclass(frozen=True)
class Settings:
    """The thresholds were set on other seeds, and the manual's table is from this one."""

    fits: int = 180
    seed: int = 2
    dims: tuple[int, ...] = (16, 32, 32)
    align: alignment.Settings = field(default_factory=alignment.Settings)


def attempt(settings: Settings, index: int) -> pd.DataFrame:
    rng = np.random.default_rng([settings.seed, index])
    recipe = Recipe.random(rng, MIX[index % len(MIX)], int(rng.choice(settings.dims)))
    cohort = simulate(rng, recipe)
    space = alignment.align(jax.random.key(index), cohort.train, settings=settings.align)
    tests = zip(space.names, cohort.test, strict=True)
    shared = np.stack([alignment.to_shared(space, name, rows, allow_failed=True) for name, rows in tests])
    table = pd.DataFrame([asdict(space.subjects[name]) for name in space.names]).drop(columns="advice")
    scores = {"recall": cohort.recall(shared), "true_recall": cohort.true_recall(), "related": cohort.related}
    return table.assign(cohort=index, subject=space.names, overall=space.verdict, **scores, **asdict(recipe))


def tabulate(table: pd.DataFrame) -> pd.DataFrame:
    """Counts of verdicts by the share of the true rotation's R@1 reached. An odd subject out counts as bad."""
    table = table.assign(share=table.recall / table.true_recall * table.related)
    cohorts = table.groupby("cohort").agg(
        verdict=("overall", "first"), recall=("recall", "sum"), true=("true_recall", "sum"), whole=("related", "all")
    )
    cohorts["share"] = cohorts.recall / cohorts.true * cohorts.whole
    counts = {
        level: pd.crosstab(pd.cut(rows.share, [-1, 0.5, 0.8, np.inf], labels=QUALITIES), rows.verdict)
        for level, rows in (("cohorts", cohorts), ("subjects", table))
    }
    together = pd.concat(counts, names=["level", "quality"]).reindex(columns=VERDICTS[::-1])
    return together.fillna(0).astype(int).reset_index()


def run(settings: Settings) -> Result:
    table = pd.concat([attempt(settings, index) for index in range(settings.fits)], ignore_index=True)
    figure, (axes,) = panels(1, size=(5.5, 4))
    for verdict, rows in table.groupby("verdict"):
        axes.scatter(rows.agreement, rows.recall / rows.true_recall * rows.related, s=8, label=verdict)
    axes.set(xlabel="agreement between halves", ylabel="share of the true rotation's R@1")
    axes.legend()
    return Result(table, figure, tabulate(table), "Simulated cohorts.")
