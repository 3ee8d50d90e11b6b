"""Figure 5c-f: two spectrograms coupled in theta under a shared hum, and whether the component follows behaviour."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd

from experiments.crm.simulations import coupled_theta
from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_matrix
from platojax.report.crm_figures import COLOURS, plot_weights


@dataclass(frozen=True)
class Settings:
    """`data` is a .npz or .mat file with x and y (frames x bins), frequencies, and behaviour (one value a frame)."""

    data: str | None = None
    mains: float = 60.0
    frames: int = 4813
    bins: int = 52
    draws: int = 9999
    seed: int = 0


def run(settings: Settings) -> Result:
    x, y, frequencies, behaviour = coupled_theta(np.random.default_rng(settings.seed), settings.frames, settings.bins)
    if settings.data:
        names = "x", "y", "frequencies", "behaviour"
        x, y, frequencies, behaviour = (read_matrix(f"{settings.data}:{name}").values.squeeze() for name in names)
    key = jax.random.key(settings.seed)
    found = crm.fit(key, x, y, crm.Mask.gaussian(frequencies, settings.mains))
    figure, (left, *axes) = panels(3)
    plot_weights(left, found, columns=[f"{frequency:.0f} Hz" for frequency in frequencies])
    rows = []
    for one, (method, components) in zip(axes, found.methods.items(), strict=True):
        test = crm.shift_test(key, components.scores_x, behaviour, settings.draws)
        peak = frequencies[np.abs(components.wx).argmax()]
        rows.append((method, peak, components.correlation[0], test.correlation[0], test.p_value[0]))
        one.hist(test.null[:, 0], bins=30, color="grey")
        one.axvline(test.correlation[0], color=COLOURS[method])
        one.set(title=f"{method}: p = {test.p_value[0]:.2g}", xlabel="r with behaviour", ylabel="circular shifts")
    table = pd.DataFrame(rows, columns=["method", "largest weight (Hz)", "held-out r", "r with behaviour", "p"])
    return Result(table, figure, note="" if settings.data else "Simulated data.")
