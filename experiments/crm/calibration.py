"""How often the default tests reject, on simulated data sets where the answer is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from experiments.crm.simulations import Table, autocorrelated, electrodes
from experiments.results import Result, panels
from platojax import crm
from platojax.crm._fit import forward_test
from platojax.crm._results import NAMES
from platojax.crm._study import Method, Study
from platojax.errors import InputError

type Trial = Callable[[np.random.Generator], dict[str, float]]

ALL: tuple[Method, ...] = ("crm", "cca", "partial")


def _key(rng: np.random.Generator) -> jax.Array:
    return jax.random.key(rng.integers(2**31))


def fit_p(
    key: jax.Array,
    methods: Sequence[Method],
    x: Table,
    y: Table,
    confound: crm.Confound,
    groups: Any = None,
    **settings: Any,
) -> dict[str, float]:
    """The smallest p-values of `crm.fit`, without the weights and scores that take most of its time."""
    study = Study(x, y, confound, groups, crm.Settings(**settings))
    return {NAMES[name]: forward_test(key, study, name, partial(study.train, name)).p_value.min() for name in methods}


def _smallest_p(found: crm.Lagged, only: str | None = None) -> dict[str, float]:
    return {name: float(one.p_value.min()) for name, one in found.methods.items() if only in (None, name)}


def unrelated(rng: np.random.Generator, memory: float = 0.0, **settings: Any) -> dict[str, float]:
    x, y = autocorrelated(rng, 500, [memory] * 5), autocorrelated(rng, 500, [memory] * 3)
    return fit_p(_key(rng), ALL, x, y, crm.Lag(1), **settings)


def unrelated_groups(rng: np.random.Generator) -> dict[str, float]:
    """Twenty groups of unequal size, each with its own mean in both views."""
    groups = np.repeat(np.arange(20), rng.integers(5, 30, 20))
    x, y = (rng.normal(size=(20, width))[groups] + rng.normal(size=(len(groups), width)) for width in (5, 3))
    return fit_p(_key(rng), ALL, x, y, crm.Lag(1), groups=groups)


def shared_trend(rng: np.random.Generator) -> dict[str, float]:
    """Both views drift by six standard deviations of their noise, and nothing tells the fit about time."""
    x, y, z = (rng.normal(size=(500, width)) for width in (5, 3, 1))
    trend = np.linspace(0, 6, 500)[:, None]
    return fit_p(_key(rng), ["partial"], x + trend, y + trend, crm.Regressors(z))


def previous_row_only(rng: np.random.Generator) -> dict[str, float]:
    """x holds only the previous row of y, whose columns fade at unequal rates: CRM's cancellation."""
    y = autocorrelated(rng, 501, [0.8, 0.2, 0.5])
    x = np.pad(y[:-1], ((0, 0), (0, 2))) + 0.5 * autocorrelated(rng, 500, [0.7] * 5)
    return fit_p(_key(rng), ["partial"], x, y[1:], crm.Lag(1))


def regressors_only(rng: np.random.Generator) -> dict[str, float]:
    z = autocorrelated(rng, 500, [0.9] * 2)
    x, y = (z @ rng.normal(size=(2, width)) + autocorrelated(rng, 500, [0.8] * width) for width in (5, 3))
    return fit_p(_key(rng), ["partial"], x, y, crm.Regressors(z))


def blocks_only(rng: np.random.Generator) -> dict[str, float]:
    """x and y share the means of 25 blocks, and nothing else."""
    blocks, means = np.arange(500) // 20, rng.normal(size=(25, 5))
    x, y = (means[blocks, :width] + autocorrelated(rng, 500, [0.5] * width) for width in (5, 3))
    return fit_p(_key(rng), ["partial"], x, y, crm.Shuffle(blocks))


def shared_bursts(rng: np.random.Generator) -> dict[str, float]:
    """Like head motion, the regressor moves both views, and makes both noisier where it is large."""
    z = autocorrelated(rng, 500, [0.7])
    x, y = (z * rng.normal(size=width) + np.exp(z / 2) * rng.normal(size=(500, width)) for width in (5, 3))
    return fit_p(_key(rng), ["partial"], x, y, crm.Regressors(z))


def _words(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    return 2 + np.cumsum(rng.uniform(0.1, 0.5, count)), autocorrelated(rng, count, [0.9, 0.5, 0.1])


def past_words_only(rng: np.random.Generator) -> dict[str, float]:
    onsets, features = _words(rng, 600)
    signal = electrodes(rng, onsets, features, 20, 5, anticipation=0)
    return _smallest_p(crm.lagged(_key(rng), signal, 20, onsets, features, np.linspace(-1, 0, 6)), "partial CCA")


def participants(rng: np.random.Generator, heard: bool = True) -> dict[str, float]:
    """Six people who respond strongly to the same past words: to the features tested if `heard`, else to others."""
    onsets, features = _words(rng, 400)
    driving = 10 * (features if heard else _words(rng, 400)[1])
    signals = (electrodes(rng, onsets, driving, 20, 5, anticipation=0) for _ in range(6))
    each = [crm.lagged(_key(rng), one, 20, onsets, features, [-1, -0.5, 0], draws=99) for one in signals]
    return _smallest_p(crm.group_test(_key(rng), each), "partial CCA" if heard else None)


def unrelated_behaviour(rng: np.random.Generator) -> dict[str, float]:
    series = autocorrelated(rng, 500, [0.95] * 3)
    return {"shift_test": float(crm.shift_test(_key(rng), series[:, 1:], series[:, 0]).p_value.min())}


def planted(rng: np.random.Generator, width: int = 10) -> dict[str, float]:
    """A canonical correlation of 0.2 in 2,000 rows, spread over all columns."""
    x, y = rng.normal(size=(2, 2000, width))
    y[:, 0] = 0.2 * x[:, 0] + np.sqrt(1 - 0.2**2) * y[:, 0]
    x, y = (view @ np.linalg.qr(rng.normal(size=(width, width))).Q for view in (x, y))
    return fit_p(_key(rng), ALL, x, y, crm.Lag(1))


NULLS: dict[str, Trial] = {
    "white": unrelated,
    "white_permuted": partial(unrelated, test="permute", draws=199),
    "autocorrelated": partial(unrelated, memory=0.9, components=3),
    "drifting": partial(unrelated, memory=0.99),
    "groups": unrelated_groups,
    "shared_trend": shared_trend,
    "previous_row_only": previous_row_only,
    "regressors_only": regressors_only,
    "blocks_only": blocks_only,
    "shared_bursts": shared_bursts,
    "past_words_only": past_words_only,
    "group_past_words_only": participants,
    "group_unrelated": partial(participants, heard=False),
    "behaviour": unrelated_behaviour,
}
EFFECTS: dict[str, Trial] = {"planted": planted, "planted_wider": partial(planted, width=20)}


def p_values(trial: Trial, sets: int, seed: int = 0) -> pd.DataFrame:
    """Each method's smallest corrected p-value, with a row for each data set."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(trial(rng) for _ in range(sets))


@dataclass(frozen=True)
class Settings:
    cases: tuple[str, ...] = (*NULLS, *EFFECTS)
    sets: int = 1000
    seed: int = 0


def run(settings: Settings) -> Result:
    trials = NULLS | EFFECTS
    if unknown := set(settings.cases).difference(trials):
        raise InputError(f"There is no case {unknown.pop()!r}. Choose among {', '.join(trials)}.")
    table = pd.concat(
        p_values(trials[case], settings.sets, settings.seed).melt(var_name="method", value_name="p").assign(case=case)
        for case in settings.cases
    )
    summary = table.groupby(["case", "method"], as_index=False, sort=False).agg(
        rejected=("p", lambda p: np.mean(p <= 0.05))
    )
    figure, (axes,) = panels(1, size=(6, 1 + 0.25 * len(summary)))
    axes.barh(summary["case"] + ", " + summary["method"], summary["rejected"])
    axes.axvline(0.05, color="black", linestyle=":")
    axes.set_xlabel("share of data sets rejected at the 5% level")
    return Result(table, figure, summary, f"Simulated data, {settings.sets:,} sets a case.")
