"""Listeners of one story: each subject's regions against the others' mean, with sound power as the confound."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from scipy import stats

from experiments.crm.simulations import listeners
from experiments.results import Result, panels
from platojax import crm
from platojax.errors import InputError


@dataclass(frozen=True)
class Settings:
    """`data` is a .npz file with arrays `bold` (subjects x volumes x regions) and `confound` (subjects x volumes).

    With none, four subjects are simulated.
    """

    data: str | None = "../shared/data/alice-fmri/alice.npz"
    bold: str = "bold_10mm"
    confound: str = "sound_power"
    seed: int = 0


def run(settings: Settings) -> Result:
    bold, sound = listeners(np.random.default_rng(settings.seed))
    if settings.data:
        with np.load(settings.data) as stored:
            if not {settings.bold, settings.confound} <= set(stored):
                raise InputError(f"Set bold= and confound= to arrays of {settings.data}. It has {', '.join(stored)}.")
            bold, sound = stored[settings.bold], stored[settings.confound]
    bold, rows = stats.zscore(bold, axis=1), []
    for subject, (own, confound) in enumerate(zip(bold, sound, strict=True)):
        others = np.delete(bold, subject, axis=0).mean(axis=0)
        found = crm.fit(jax.random.key(settings.seed), own, others, crm.Regressors(confound))
        rows += [
            (subject + 1, method, one.correlation[0], one.confound_correlation[0, 0], one.p_value[0], one.significant)
            for method, one in found.methods.items()
        ]
    table = pd.DataFrame(rows, columns=["subject", "method", "held-out r", "confound r", "p", "significant"])
    figure, axes = panels(2)
    for one, measure in zip(axes, ("held-out r", "confound r"), strict=True):
        one.plot(table.pivot_table(measure, "method", "subject", sort=False), ".-", color="grey", linewidth=0.5)
        one.set_ylabel(measure)
    how = {"held-out r": "mean", "confound r": "mean", "significant": "sum"}
    summary = table.groupby("method", as_index=False, sort=False).agg(how)
    return Result(table, figure, summary, f"Means over {len(bold)} {'simulated ' * (not settings.data)}subjects.")
