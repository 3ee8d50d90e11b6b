"""Figure 5a-c on EEG with line noise: how much of the 60 Hz bin is left in the component, for every channel pair."""

from dataclasses import dataclass
from itertools import combinations

import jax
import numpy as np
import pandas as pd
from scipy import signal, stats

from experiments.crm.simulations import Table, humming
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_matrix
from platojax.report.crm_figures import COLOURS


@dataclass(frozen=True)
class Settings:
    """`recording` is samples x channels, or an OpenBCI .txt file. With none, three channels are simulated."""

    recording: str | None = "../shared/data/openbci-60hz/OpenBCI-sampleData-1-blinks-jawClench-alpha.txt"
    rate: float = 250.0
    mains: float = 60.0
    window: int = 64
    highest: float = 100.0
    seed: int = 0


def _recording(settings: Settings) -> Table:
    if not settings.recording:
        return humming(np.random.default_rng(settings.seed), settings.rate, settings.mains)
    if settings.recording.endswith(".txt"):
        return np.loadtxt(settings.recording, delimiter=",", comments="%", usecols=range(1, 9))
    return read_matrix(settings.recording).values


def run(settings: Settings) -> Result:
    channels, window = stats.zscore(_recording(settings)).T, settings.window
    frequencies, _, power = signal.spectrogram(channels, settings.rate, "hamming", window, window // 2)
    kept = (frequencies > 0) & (frequencies < settings.highest)
    frequencies, spectrograms = frequencies[kept], np.log(power[:, kept]).mT
    mask, hum = crm.Mask.gaussian(frequencies, settings.mains), np.abs(frequencies - settings.mains).argmin()
    rows, p = [], len(frequencies)
    for first, second in combinations(range(len(channels)), 2):
        x, y = spectrograms[first], spectrograms[second]
        joint, dxy = np.cov(x.T, y.T, bias=True), mask.covariance(x, y)
        found = crm.fit(jax.random.key(settings.seed), x, y, mask)
        for method, confound in (("CCA", 0 * dxy), ("CRM", dxy)):
            best, held_out = crm.solve(joint[:p, :p], joint[p:, p:], joint[:p, p:], confound), found.methods[method]
            folds = map(found.folds.held_out, range(found.folds.count))
            left = np.mean([np.corrcoef(held_out.scores_x[fold, 0], x[fold, hum])[0, 1] ** 2 for fold in folds])
            pair = f"{first + 1} and {second + 1}"
            rows.append((pair, "in-sample", method, best.correlation[0], best.loadings_x[hum, 0] ** 2))
            rows.append((pair, "held-out", method, held_out.correlation[0], left))
    measure = "squared r with the mains bin"
    table = pd.DataFrame(rows, columns=["channels", "analysis", "method", "r", measure])
    figure, axes = panels(2)
    for one, (analysis, part) in zip(axes, table.groupby("analysis", sort=False), strict=True):
        for method, pairs in part.groupby("method"):
            one.plot(pairs["r"], pairs[measure], ".", color=COLOURS[method], label=method)
        one.set(title=analysis, xlabel="r between channels", ylabel=measure, ylim=(-0.03, 1.03))
        one.legend()
    summary = table.groupby(["analysis", "method"], as_index=False, sort=False).median(numeric_only=True)
    return Result(table, figure, summary, "Medians over channel pairs." + " Simulated data." * (not settings.recording))
