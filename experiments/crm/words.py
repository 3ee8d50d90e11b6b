"""Figure 3: electrodes against word features, at lags around each word's onset.

Two groups are simulated on the same words. In one, the electrodes also respond before each word. In the other they
hold only words that have begun, yet CCA finds a correlation before the onset.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from experiments.crm.simulations import electrodes, word_features
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_labels, read_matrix
from platojax.errors import InputError
from platojax.report.crm_figures import COLOURS, plot_lags


@dataclass(frozen=True)
class Settings:
    """For your own data give `signals` (a file of samples x channels for each participant), `features` and `rate`.

    `transcript` has the columns `start`, in seconds, and `word`. With none, 600 onsets and words are drawn at random.
    """

    transcript: str | None = "../shared/data/podcast-transcript/transcript.tsv"
    signals: tuple[str, ...] = ()
    features: str | None = None
    rate: float = 100.0
    reach: float = 4.0
    step: float = 0.1
    folds: int = 10
    pca: int = 50
    participants: int = 9
    channels: int = 40
    anticipation: float = 0.5
    seed: int = 0


def _inputs(settings: Settings) -> tuple[np.ndarray, np.ndarray, dict[str, Iterable[np.ndarray]]]:
    rng = np.random.default_rng(settings.seed)
    if settings.transcript:
        onsets = read_matrix(f"{settings.transcript}:start").values[:, 0]
    else:
        onsets = 2 + np.cumsum(rng.uniform(0.1, 0.5, 600))
    if settings.signals and not (settings.features and settings.transcript):
        raise InputError("signals= needs features= and transcript= too, each with one row a word.")
    if settings.features:
        features = read_matrix(settings.features).values
    else:
        words = read_labels(f"{settings.transcript}:word") if settings.transcript else rng.integers(99, size=600)
        features = word_features(rng, [str(word).lower().strip('.,?!"') for word in words], settings.pca)
    if settings.signals:
        return onsets, features, {"recorded": (read_matrix(path).values for path in settings.signals)}

    def group(anticipation: float) -> Iterable[np.ndarray]:
        for _ in range(settings.participants):
            yield electrodes(rng, onsets, features, settings.rate, settings.channels, anticipation)

    return onsets, features, {"anticipating": group(settings.anticipation), "past words only": group(0)}


def _plot_loadings(axes: Axes, found: crm.Lagged) -> None:
    """Panel c, which the paper draws on the brain."""
    for method, curve in found.methods.items():
        axes.plot(np.abs(np.asarray(curve.loadings)[np.abs(found.lags).argmin()]), ".", color=COLOURS[method])
    axes.set(xlabel="channel of participant 1", ylabel="held-out |r| with the component at onset")


def run(settings: Settings) -> Result:
    onsets, features, groups = _inputs(settings)
    key, steps = jax.random.key(settings.seed), round(settings.reach / settings.step)
    lags, pca = np.round(np.arange(-steps, steps + 1) * settings.step, 9), min(settings.pca, features.shape[1])
    figure, axes = panels(2 * len(groups), columns=len(groups), size=(5.5, 3.8))
    tables, verdicts = [], []
    for one, below, (name, signals) in zip(axes, axes[len(groups) :], groups.items(), strict=False):
        each = [
            crm.lagged(key, s, settings.rate, onsets, features, lags, folds=settings.folds, pca=pca) for s in signals
        ]
        found = crm.group_test(key, each) if len(each) > 1 else each[0]
        plot_lags(one, found)
        _plot_loadings(below, each[0])
        one.set_title(name)
        verdicts.append(f"{name}: {found.verdict}")
        for method, curve in found.methods.items():
            columns = {"lag": lags, "r": curve.correlation, "sem": curve.standard_error, "p": curve.p_value}
            tables.append(pd.DataFrame({"group": name, "method": method, **columns}))
    table = pd.concat(tables)
    before = table[table["lag"] < 0].groupby(["group", "method"], as_index=False)
    summary = before.agg(**{"peak r before onset": ("r", "max"), "smallest p before onset": ("p", "min")})
    return Result(table, figure, summary, "\n".join(verdicts + ["Simulated electrodes."] * (not settings.signals)))
