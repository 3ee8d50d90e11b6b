"""Figure S1: correlations between one subject's first trials, before and after run effects are removed."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from experiments.baselines.linear import cleaned
from experiments.brains.study import StudySettings, linear, open_study, rows_of
from experiments.results import Result, panels
from platojax.encoder.design import number
from platojax.errors import InputError


@dataclass(frozen=True)
class Settings(StudySettings):
    """The first subject is drawn; `data.subjects` chooses another."""

    trials: int = 250


def run(settings: Settings) -> Result:
    study = open_study(settings, trials=True)
    name, subject = next(iter(study.cohort.items()))
    if not (labels := [each for each in (subject.session, subject.run) if each is not None]):
        raise InputError(f"{name} has no `run` or `session`, so there are no run effects to show.")
    study, shown = replace(study, cohort={name: subject}), np.arange(subject.shape[0])[: settings.trials]
    kept, removed = (replace(linear(settings.encoder), remove_runs=when) for when in ("never", "always"))
    views = {
        "responses, before": cleaned(subject, study.training(subject), shown, kept),
        "responses, after": cleaned(subject, study.training(subject), shown, removed),
        "linear encoder, before": rows_of(study.encode(kept)[name])[shown],
        "linear encoder, after": rows_of(study.encode(removed)[name])[shown],
    }
    (first, second), runs = np.triu_indices(len(shown), 1), number(*labels)
    pairs = pd.DataFrame({"first": first, "second": second, "same_run": runs[first] == runs[second]})
    (figure, axes), found = panels(len(views), 2), []
    for panel, (view, rows) in zip(axes, views.items(), strict=True):
        correlation = np.corrcoef(rows)
        found.append(pairs.assign(view=view, correlation=correlation[first, second]))
        np.fill_diagonal(correlation, np.nan)
        if view.endswith("before"):  # few dimensions spread correlations widely, so each row has a scale of its own
            limit = np.nanquantile(np.abs(correlation), 0.999)
        figure.colorbar(panel.imshow(correlation, cmap="RdBu_r", vmin=-limit, vmax=limit), label="correlation")
        panel.set(title=view, xlabel="trial", ylabel="trial")
    table = pd.concat(found)
    summary = table.groupby(["view", "same_run"], sort=False, as_index=False).correlation.mean()
    return Result(table, figure, summary, f"{study.origin} Figure S1 prints no values.")
