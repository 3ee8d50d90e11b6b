"""Figure 2a-c: CRM and CCA on random linear maps as noise grows, and the constraint on every branch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.crm.simulations import linear_maps
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_matrix
from platojax.report.crm_figures import COLOURS, plot_sweep


@dataclass(frozen=True)
class Settings:
    """`covariances` is a .npz or .mat file with cxx, cyy, cxy and dxy, to use in place of the simulation."""

    covariances: str | None = None
    noise: tuple[float, ...] = tuple(round(0.05 + 0.5 * step, 2) for step in range(20))
    repeats: int = 30
    p: int = 10
    q: int = 10
    seed: int = 0


def run(settings: Settings) -> Result:
    rng = np.random.default_rng(settings.seed)
    if settings.covariances:
        problems = [(0.0, [read_matrix(f"{settings.covariances}:{c}").values for c in ("cxx", "cyy", "cxy", "dxy")])]
    else:
        levels = np.repeat(settings.noise, settings.repeats)
        problems = [(noise, linear_maps(rng, noise, settings.p, settings.q)) for noise in levels]
    rows = []
    for noise, (cxx, cyy, cxy, dxy) in problems:
        for method, confound in (("CRM", dxy), ("CCA", 0 * dxy)):
            best = crm.solve(cxx, cyy, cxy, confound)
            rows.append((noise, method, best.correlation[0] ** 2, (best.wx.T @ dxy @ best.wy).item() ** 2))
    measures = ["squared correlation", "squared constraint"]
    table = pd.DataFrame(rows, columns=["noise", "method", *measures])

    figure, axes = panels(3)
    for one, measure in zip(axes, measures, strict=False):
        for method, part in table.groupby("method"):
            curve = part.groupby("noise")[measure].agg(["mean", "sem"])
            one.errorbar(curve.index, curve["mean"], curve["sem"], marker=".", color=COLOURS[method], label=method)
        one.set(xlabel="noise", ylabel=measure)
        one.legend()
    cxx, cyy, cxy, dxy = problems[-1][1]
    grid = np.linspace(-3, 3, 4001) * np.linalg.norm(cxy) / np.linalg.norm(dxy)
    plot_sweep(axes[2], crm.sweep(cxx, cyy, cxy, dxy, grid, roots=False), branches=10)
    means = table.groupby(["noise", "method"], as_index=False).mean()
    return Result(table, figure, means, "In-sample." if settings.covariances else "Simulated data, in-sample.")
