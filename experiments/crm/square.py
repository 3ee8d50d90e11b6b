"""Figure 2d-f: a square wave on every tenth channel, under a larger sinusoid on all of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.crm.simulations import hidden_square
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_matrix
from platojax.report.crm_figures import COLOURS


@dataclass(frozen=True)
class Settings:
    """`data` is a .npz or .mat file with x and y, samples x channels, to use in place of the simulation."""

    data: str | None = None
    low: float = 0.015
    high: float = 0.020
    rate: float = 1.0
    channels: int = 100
    seed: int = 0


def run(settings: Settings) -> Result:
    x, y, square, sinusoid = hidden_square(np.random.default_rng(settings.seed), settings.channels)
    truths = {"square wave": square, "sinusoid": sinusoid}
    if settings.data:
        (x, y), truths = (read_matrix(f"{settings.data}:{name}").values for name in "xy"), {}
    dxy, p = crm.Band(settings.low, settings.high, settings.rate).covariance(x, y), x.shape[1]
    joint = np.cov(x.T, y.T, bias=True)
    figure, axes = panels(4, columns=2, size=(5, 2.6))
    axes[1].sharey(axes[0])
    rows = []
    for column, (method, confound) in enumerate((("CCA", 0 * dxy), ("CRM", dxy))):
        best = crm.solve(joint[:p, :p], joint[p:, p:], joint[:p, p:], confound)
        component, largest = (x - x.mean(axis=0)) @ best.wx[:, 0], np.argsort(-np.abs(best.wx[:, 0]))[: -(-p // 10)]
        row = {"method": method, "r": best.correlation[0]}
        row |= {f"|r| with {name}": abs(np.corrcoef(component, truth)[0, 1]) for name, truth in truths.items()}
        rows.append(row | {"channels with the largest weights": " ".join(map(str, sorted(largest)))})
        axes[column].plot(best.wx, color=COLOURS[method])
        axes[column].set(title=method, xlabel="channel of x", ylabel="weight")
        axes[column + 2].plot(component, color=COLOURS[method], linewidth=0.6)
        axes[column + 2].set(xlabel="sample", ylabel="component")
        if truths:
            axes[column + 2].plot(square, "k--", linewidth=1)
    return Result(pd.DataFrame(rows), figure, note="Simulated data, in-sample." if truths else "In-sample.")
