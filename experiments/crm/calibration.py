"""How often the default tests reject, on simulated data sets where the answer is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from experiments.crm.simulations import autocorrelated, electrodes
from experiments.results import Result, panels
from platojax import crm
from platojax.errors import InputError

type Trial = Callable[[np.random.Generator], dict[str, float]]


def _key(rng: np.random.Generator) -> jax.Array:
    return jax.random.key(rng.integers(2**31))


def _smallest_p(found: crm.Fit | crm.Lagged, only: str | None = None) -> dict[str, float]:
    return {name: float(one.p_value.min()) for name, one in found.methods.items() if only in (None, name)}


def unrelated(rng: np.random.Generator, memory: float = 0.0, **settings: Any) -> dict[str, float]:
    x, y = autocorrelated(rng, 500, [memory] * 5), autocorrelated(rng, 500, [memory] * 3)
    return _smallest_p(crm.fit(_key(rng), x, y, crm.Lag(1), None, **settings))


def unrelated_groups(rng: np.random.Generator) -> dict[str, float]:
    """Twenty groups of unequal size, each with its own mean in both views."""
    groups = np.repeat(np.arange(20), rng.integers(5, 30, 20))
    x, y = (rng.normal(size=(20, width))[groups] + rng.normal(size=(len(groups), width)) for width in (5, 3))
    return _smallest_p(crm.fit(_key(rng), x, y, crm.Lag(1), groups))


def previous_row_only(rng: np.random.Generator) -> dict[str, float]:
    """x holds only the previous row of y, whose columns fade at unequal rates: CRM's cancellation."""
    y = autocorrelated(rng, 501, [0.8, 0.2, 0.5])
    x = np.pad(y[:-1], ((0, 0), (0, 2))) + 0.5 * autocorrelated(rng, 500, [0.7] * 5)
    return _smallest_p(crm.fit(_key(rng), x, y[1:], crm.Lag(1)), "partial CCA")


def regressors_only(rng: np.random.Generator) -> dict[str, float]:
    z = autocorrelated(rng, 500, [0.9] * 2)
    x, y = (z @ rng.normal(size=(2, width)) + autocorrelated(rng, 500, [0.8] * width) for width in (5, 3))
    return _smallest_p(crm.fit(_key(rng), x, y, crm.Regressors(z)), "partial CCA")


def blocks_only(rng: np.random.Generator) -> dict[str, float]:
    """x and y share the means of 25 blocks, and nothing else."""
    blocks, means = np.arange(500) // 20, rng.normal(size=(25, 5))
    x, y = (means[blocks, :width] + autocorrelated(rng, 500, [0.5] * width) for width in (5, 3))
    return _smallest_p(crm.fit(_key(rng), x, y, crm.Shuffle(blocks)), "partial CCA")


def past_words_only(rng: np.random.Generator) -> dict[str, float]:
    onsets, features = 2 + np.cumsum(rng.uniform(0.1, 0.5, 600)), autocorrelated(rng, 600, [0.9, 0.5, 0.1])
    signal = electrodes(rng, onsets, features, 20, 5, anticipation=0)
    return _smallest_p(crm.lagged(_key(rng), signal, 20, onsets, features, np.linspace(-1, 0, 6)), "partial CCA")


def unrelated_participants(rng: np.random.Generator) -> dict[str, float]:
    onsets, features = 2 + 0.3 * np.arange(200), autocorrelated(rng, 200, [0.9, 0.5, 0.1])
    signals = (autocorrelated(rng, 1300, [0.9] * 5) for _ in range(7))
    each = [crm.lagged(_key(rng), one, 20, onsets, features, [-0.5, 0, 0.1], draws=99) for one in signals]
    return _smallest_p(crm.group_test(_key(rng), each))


def planted(rng: np.random.Generator, width: int = 10) -> dict[str, float]:
    """A canonical correlation of 0.2 in 2,000 rows, spread over all columns."""
    x, y = rng.normal(size=(2, 2000, width))
    y[:, 0] = 0.2 * x[:, 0] + np.sqrt(1 - 0.2**2) * y[:, 0]
    x, y = (view @ np.linalg.qr(rng.normal(size=(width, width))).Q for view in (x, y))
    return _smallest_p(crm.fit(_key(rng), x, y, crm.Lag(1)))


NULLS: dict[str, Trial] = {
    "white": unrelated,
    "white_permuted": partial(unrelated, test="permute", draws=199),
    "autocorrelated": partial(unrelated, memory=0.9, components=3),
    "drifting": partial(unrelated, memory=0.99),
    "groups": unrelated_groups,
    "previous_row_only": previous_row_only,
    "regressors_only": regressors_only,
    "blocks_only": blocks_only,
    "past_words_only": past_words_only,
    "participants": unrelated_participants,
}
EFFECTS: dict[str, Trial] = {"planted": planted, "planted_wider": partial(planted, width=20)}


def rejections(trial: Trial, sets: int, seed: int = 0) -> dict[str, float]:
    """The share of data sets on which each method's test rejects at the 5% level."""
    rng = np.random.default_rng(seed)
    found = [trial(rng) for _ in range(sets)]
    return {method: float(np.mean([p[method] <= 0.05 for p in found])) for method in found[0]}


@dataclass(frozen=True)
class Settings:
    cases: tuple[str, ...] = (*NULLS, *EFFECTS)
    sets: int = 1000
    seed: int = 0


def run(settings: Settings) -> Result:
    trials = NULLS | EFFECTS
    if unknown := set(settings.cases).difference(trials):
        raise InputError(f"There is no case {unknown.pop()!r}. Choose among {', '.join(trials)}.")
    table = pd.DataFrame(
        {"case": case, "effect": case in EFFECTS, "method": method, "sets": settings.sets, "rejected": share}
        for case in settings.cases
        for method, share in rejections(trials[case], settings.sets, settings.seed).items()
    )
    figure, (axes,) = panels(1, size=(6, 1 + 0.25 * len(table)))
    axes.barh(table["case"] + ", " + table["method"], table["rejected"])
    axes.axvline(0.05, color="black", linestyle=":")
    axes.set_xlabel("share of data sets rejected at the 5% level")
    return Result(table, figure, note="Simulated data.")
