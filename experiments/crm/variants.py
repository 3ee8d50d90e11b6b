"""Sparse and kernel CRM, each on a planted case where the plain form fails."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import pandas as pd

from experiments.crm.simulations import curved, few_columns
from experiments.results import Result, panels
from platojax import crm


@dataclass(frozen=True)
class Settings:
    sparse: bool = True
    landmarks: int = crm.Settings.landmarks
    repeats: int = 5
    seed: int = 0


def run(settings: Settings) -> Result:
    rng, key, fits = np.random.default_rng(settings.seed), jax.random.key(settings.seed), []
    for _ in range(settings.repeats):
        x, y, s, t = curved(rng)
        fit = partial(crm.fit, key, x, y, crm.Control(s, t))
        fits += [
            ("a parabola", "plain", fit()),
            ("a parabola", "kernel", fit(kernel="rbf", landmarks=settings.landmarks)),
        ]
        if settings.sparse:
            x, y, hum = few_columns(rng)
            fit = partial(crm.fit, key, x, y, crm.Regressors(hum))
            fits += [
                ("3 of 400 columns", "plain", fit()),
                ("3 of 400 columns", "sparse", fit(nonzero_x=4, nonzero_y=4)),
            ]
    rows = [(case, form, one.correlation[0], one.crm.confound_matrix.item()) for case, form, one in fits]
    table = pd.DataFrame(rows, columns=["case", "form", "held-out r", "constraint"])
    figure, (axes,) = panels(1, size=(5, 2.6))
    axes.plot(table["held-out r"], table["case"] + ", " + table["form"], "o")
    axes.set_xlabel("held-out r")
    return Result(table, figure, table.groupby(["case", "form"], as_index=False, sort=False).mean(), "Simulated data.")
