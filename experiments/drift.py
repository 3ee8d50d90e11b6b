"""Both papers together: components that repeat across showings, with CRM holding neighbouring trials uncorrelated.

The drift is simulated, and wanders within each run, so run means do not remove it. Test trials are new runs in random
order, where drift cannot help retrieval.
"""

from dataclasses import dataclass
from itertools import permutations, product

import jax
import numpy as np
import pandas as pd
import scipy.signal
from jaxtyping import Float, Int

from experiments.results import Result, panels
from platojax import crm, encoder, metrics

RUN, SHOWINGS, VOXELS, FEATURES, MODES, DIMS = 60, 3, 48, 8, 6, 12
AUTOCORRELATION = 0.9
ORDERS = ("random", "close repeats", "same each time")

type Rows = Float[np.ndarray, "trials columns"]
type Stimulus = Int[np.ndarray, " trials"]


@dataclass(frozen=True)
class Settings:
    """`drifts` scale the drift; at 1 it is about as strong in a voxel as the signal. `runs` counts one showing's."""

    runs: int = 20
    test_runs: int = 4
    drifts: tuple[float, ...] = (0.0, 1.0, 3.0)
    subjects: int = 8
    seed: int = 0


def _order(rng: np.random.Generator, order: str, runs: int) -> Stimulus:
    stimuli = np.arange(runs * RUN)
    if order == "same each time":
        return np.tile(stimuli, SHOWINGS)
    within = 15 if order == "close repeats" else len(stimuli) * SHOWINGS
    return rng.permuted(stimuli.repeat(SHOWINGS).reshape(-1, within), axis=1).ravel()


def _wander(rng: np.random.Generator, runs: int) -> Float[np.ndarray, "runs trials modes"]:
    steps = np.sqrt(1 - AUTOCORRELATION**2) * rng.normal(size=(runs, 2 * RUN, MODES))
    return scipy.signal.lfilter([1], [1, -AUTOCORRELATION], steps, axis=1)[:, RUN:]


def _simulate(rng: np.random.Generator, order: str, drift: float, settings: Settings) -> list[tuple[Rows, Stimulus]]:
    """Training and test trials. Half of the drift's variance takes the same course in every run."""
    tuning = 0.45 * rng.normal(size=(FEATURES, VOXELS)) * np.arange(1, FEATURES + 1)[:, None] ** -0.3
    modes = 0.3 * (rng.normal(size=(MODES, VOXELS)) + rng.normal(size=(MODES, FEATURES)) @ tuning)
    course, sets = _wander(rng, 1), []
    for stimulus in _order(rng, order, settings.runs), _order(rng, "random", settings.test_runs):
        signal = rng.normal(size=(len(stimulus), FEATURES))[stimulus] @ tuning
        wander = (course + _wander(rng, len(stimulus) // RUN)).reshape(-1, MODES) / np.sqrt(2)
        sets.append((signal + drift * wander @ modes + rng.normal(size=signal.shape), stimulus))
    return sets


def _by_showing(rows: Rows, stimulus: Stimulus) -> Float[np.ndarray, "showings stimuli columns"]:
    return rows[np.argsort(stimulus, kind="stable").reshape(-1, SHOWINGS).T]


def _centred(rows: Rows) -> Rows:
    runs = rows.reshape(-1, RUN, rows.shape[1])
    return (runs - runs.mean(axis=1, keepdims=True)).reshape(rows.shape)


def projection(rows: Rows, stimulus: Stimulus, constrained: bool) -> Float[np.ndarray, "columns dims"]:
    """Pooled MCCA with or without CRM's constraint, and the encoder's weight for each dimension. Centre runs first."""
    total, sums = rows.T @ rows / len(rows), _by_showing(rows, stimulus).sum(axis=0)
    between = (sums.T @ sums / len(rows) - total) / (SHOWINGS - 1)
    later = np.flatnonzero((np.diff(stimulus, prepend=-1) != 0) & (np.arange(len(rows)) % RUN > 0))
    # Centring a run makes even independent trials covary, by -total / (RUN - 1).
    lag = rows[later].T @ rows[later - 1] / len(later) + total / (RUN - 1)
    best = crm.solve(total, total, between, constrained * (lag + lag.T) / 2, components=DIMS)
    rho = np.clip(best.correlation, 1e-4, 0.99)
    return best.wx * np.sqrt(rho / (1 - rho**2))


def run(settings: Settings) -> Result:
    linear = encoder.Settings(dims=DIMS, validation=0.0, network=encoder.NetworkSettings(steps=0))
    found = []
    for order, drift, subject in product(ORDERS, settings.drifts, range(settings.subjects)):
        rng = np.random.default_rng([settings.seed, subject])
        (train, stimulus), (test, shown) = _simulate(rng, order, drift, settings)
        runs, test_runs = (np.arange(len(rows)) // RUN for rows in (train, test))
        fitted = encoder.fit_encoder(jax.random.key(0), train, stimulus, run=runs, settings=linear)
        embeddings = {
            "linear encoder": encoder.encode(fitted, test, run=test_runs, new_runs=True),
            "MCCA": _centred(test) @ projection(_centred(train), stimulus, constrained=False),
            "MCCA with CRM": _centred(test) @ projection(_centred(train), stimulus, constrained=True),
        }
        for method, z in embeddings.items():
            score = np.mean([metrics.retrieval(a, b).r_at_1 for a, b in permutations(_by_showing(z, shown), 2)])
            found.append({"order": order, "drift": f"{drift:g}", "subject": subject, "method": method, "r_at_1": score})
    table = pd.DataFrame(found)
    means = table.pivot_table("r_at_1", ["order", "drift"], "method", sort=False)
    figure, axes = panels(len(ORDERS))
    for panel, order in zip(axes, ORDERS, strict=True):
        means.loc[order].plot.bar(ax=panel, title=f"Order: {order}", ylabel="R@1", rot=0)
    note = f"Simulated. R@1 is between showings, among {settings.test_runs * RUN} candidates."
    return Result(table, figure, means.reset_index(), note)
