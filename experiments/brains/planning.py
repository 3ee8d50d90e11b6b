"""Beyond the paper: accuracy and verdict when a study has fewer stimuli, repeats or subjects, or more noise."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from experiments.brains.pairs import PairSettings
from experiments.brains.study import Study, open_study
from experiments.results import Result, panels
from platojax import pipeline
from platojax.data import Subject
from platojax.data.subject import LABELS
from platojax.errors import InputError

COLOURS = {"aligned": "seagreen", "uncertain": "orange", "failed": "crimson"}


@dataclass(frozen=True)
class Settings(PairSettings):
    """One thing changes at a time. `noise` is added to each trial, in units of each column's standard deviation."""

    stimuli: tuple[int, ...] = (250, 500, 1000)
    repeats: tuple[int, ...] = (2,)
    noise: tuple[float, ...] = (1.0, 2.0)
    subjects: tuple[int, ...] = (2, 3)


def reduced(study: Study, subject: Subject, rng: np.random.Generator, factor: str, level: float) -> Subject:
    """The subject with `level` random training stimuli, the first `level` showings of each, or that much more noise."""
    train, keep = study.training(subject), np.ones(subject.shape[0], bool)
    if factor == "stimuli":
        keep = ~train | np.isin(subject.stimulus, rng.permutation(np.unique(subject.stimulus[train]))[: int(level)])
    elif factor == "repeats":
        keep = pd.Series(train).groupby(subject.stimulus).cumcount().to_numpy() < level
    elif factor != "noise":
        return subject
    kind = "embedding" if subject.responses is None else "responses"
    rows = getattr(subject, kind)[:, :][keep].astype(np.float32, copy=False)
    subject.release()
    if factor == "noise":
        for column in np.array_split(rows, 1 + rows.shape[1] // 1024, axis=1):
            column += level * column[train].std(axis=0) * rng.standard_normal(column.shape, np.float32)
    labels = {name: values[keep] for name in LABELS if (values := getattr(subject, name)) is not None}
    return replace(subject, **{kind: rows}, **labels)


def attempt(study: Study, settings: Settings, factor: str, level: float) -> dict[str, object]:
    rng = np.random.default_rng(settings.split.seed)
    encoded: dict[str, Subject] = {}
    try:
        # One subject at a time, so that only one is ever in memory.
        for name, subject in list(study.cohort.items())[: int(level) if factor == "subjects" else None]:
            encoded |= replace(study, cohort={name: reduced(study, subject, rng, factor, level)}).encode()
        model = pipeline.fit(
            study.key, encoded, align=settings.align, cache=settings.cache.dir, progress=study.stages.progress
        )
    except InputError as error:
        study.stages.progress(f"{factor}={level}: {error}")
        return {"verdict": "refused"}
    across = model.scores.across
    assert across is not None
    trials = round(np.mean([study.training(each).sum() for each in encoded.values()]))
    scores = {"candidates": across.candidates, "mean_rank": across.mean_rank, "r_at_1": across.r_at_1}
    scores["paired_r_at_1"] = model.scores.ceiling.r_at_1 if model.scores.ceiling else np.nan
    return {"verdict": model.verdict, "training_trials": trials} | scores


def run(settings: Settings) -> Result:
    study = open_study(settings, gallery=True)
    showings = [np.unique_counts(each.stimulus[study.training(each)]).counts for each in study.cohort.values()]
    whole: dict[str, float] = {
        "stimuli": max(map(len, showings)),
        "repeats": max(int(counts.max()) for counts in showings),
        "noise": 0,
        "subjects": len(showings),
    }
    full, rows = attempt(study, settings, "nothing", 0), []
    for factor, own in whole.items():
        levels = {level for level in getattr(settings, factor) if factor == "noise" or level < own}
        for level in sorted(levels | {own}):
            found = full if level == own else attempt(study, settings, factor, level)
            rows.append({"factor": factor, "level": level} | found)
    table = pd.DataFrame(rows)
    if "r_at_1" not in table:
        raise InputError("Even the whole cohort was refused, for the reason above.")
    figure, axes = panels(len(whole), 2)
    for panel, (factor, points) in zip(axes, table.groupby("factor", sort=False), strict=True):
        panel.plot(points.level, points.paired_r_at_1, "--", color="grey", zorder=0, label="paired ceiling")
        panel.plot(points.level, points.r_at_1, color="grey", zorder=0)
        for verdict, colour in COLOURS.items():
            panel.scatter("level", "r_at_1", data=points[points.verdict == verdict], color=colour, label=verdict)
        panel.set(xlabel=factor, xticks=points.level, ylabel="R@1 across subjects", ylim=(-0.03, 1.03))
    axes[0].legend()
    summary = table.assign(level=table.level.map("{:g}".format))
    return Result(table, figure, summary, study.origin)
