"""The report of a fitted cohort."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from platojax.metrics import Scores
from platojax.model import Model
from platojax.report import fit_figures as figures
from platojax.report.fit_methods import describe_methods
from platojax.report.page import WIDTH, Badge, Figure, Section, Table, Tone, Verdict, label, settings_table, write_page

_TONES: dict[str, Tone] = {"aligned": "good", "uncertain": "warn", "failed": "bad"}
_MOST_LISTED = 6


def write_fit_report(model: Model, path: str | Path, config: Mapping[str, Any] | None = None) -> None:
    """Write one self-contained page. `config` is listed in place of the model's own settings."""
    times = Table(["Stage", "Seconds"], [(stage, f"{seconds:,.1f}") for stage, seconds in model.seconds.items()])
    notes = list(dict.fromkeys(model.notes + model.space.notes))
    settings = settings_table(config or model.settings, _unused(model, source := (config or {}).get("data", {})))
    sections = [
        Section("Finding one subject's stimuli in another", _across(model)),
        Section("Each subject's alignment", _subjects(model)),
        Section("Before and after alignment", _before_and_after(model)),
        Section("Reliability within each subject", _reliability(model)),
        Section("Notes on this fit", [notes] if notes else [], folded=len(notes) > 10),
        Section("Methods", describe_methods(model)),
        Section("Settings and times", [settings, times], folded=True),
    ]
    dims = model.space.maps[model.names[0]].shape[1]
    simulated = "simulated " * ("simulate" in source and not source.get("path"))
    subtitle = f"{len(model.names)} {simulated}subjects, {dims} shared dimensions, {model.space.method} alignment."
    write_page(path, "One space for many brains", subtitle, _verdict(model), [each for each in sections if each.blocks])


def _unused(model: Model, source: Mapping[str, Any]) -> list[str]:
    """The settings that had no part in this fit, and would mislead a reader."""
    used = {
        ("data.simulate",): not source.get("path"),
        ("data.space", "data.betas", "data.regions"): source.get("format") == "nsd",
        ("encoder",): model.encoders,
        ("align.paper",): model.space.method == "paper",
    }
    return [name for names, matters in used.items() if not matters for name in names]


def _verdict(model: Model) -> Verdict:
    space, across = model.space, model.scores.across
    named = {verdict: [name for name in model.names if space.subjects[name].verdict == verdict] for verdict in _TONES}
    everyone = "both subjects" if len(model.names) == 2 else f"all {len(model.names)} subjects"
    some = f" for {len(named[space.verdict])} of {len(model.names)} subjects" * bool(named["aligned"])
    headline = {
        "aligned": f"Aligned: {everyone} are in one space",
        "uncertain": f"Uncertain{some}: this space may not be right",
        "failed": f"Failed{some}: do not use this space as it is",
    }[space.verdict]
    paragraphs = []
    if sum(map(bool, named.values())) > 1:
        doubtful = [
            f"{verdict.title()}: {_listed(named[verdict])}." for verdict in ("uncertain", "failed") if named[verdict]
        ]
        paragraphs.append(" ".join([f"{len(named['aligned'])} of {len(model.names)} subjects are aligned.", *doubtful]))
    if across:
        paragraphs.append(
            f"Given one subject's response to a held-out stimulus, another subject's response to it comes first among "
            f"{across.candidates:,} candidates {_percent(across.r_at_1)} of the time. Chance is "
            f"{_percent(across.chance['r_at_1'])}."
        )
        if unmatched := [name for name in model.scores.unmatched() if name in named["aligned"]]:
            paragraphs.append(f"But held-out scores are at chance for {_listed(unmatched)}. Check the stimulus ids.")
    elif len(model.shared) < len(model.names):
        paragraphs.append("The verdict is that of the original fit. These data give no score across subjects.")
    else:
        paragraphs.append("No held-out stimuli are common to all subjects, so there is no score across subjects.")
    return Verdict(_TONES[space.verdict], headline, [*paragraphs, *filter(None, [space.advice])])


def _across(model: Model) -> list:
    across, ceiling = model.scores.across, model.scores.ceiling
    if not across:
        return []
    rows = []
    for metric, name in figures.METRIC_NAMES.items():
        score, show = across.overall[metric], partial(_number, metric)
        paired = [_with_interval(ceiling, metric) if metric != "rsa" else None] if ceiling else []
        rows.append([name, _with_interval(across, metric), show(across.chance[metric]), f"{score.p:.3f}", *paired])
    table = Table(
        ["Measure", "Score (95% interval)", "Chance", "p", *["Paired ceiling"] * bool(ceiling)],
        rows,
        f"Means over ordered pairs of subjects, among {across.candidates:,} held-out candidates. R@1 is how often the "
        "right stimulus comes first; a mean rank of 1 is perfect. RSA does not depend on the rotation, so it is no "
        "evidence of alignment. "
        + (
            "The ceiling is what rotations fitted to known pairs score, cross-validated on the held-out stimuli."
            + " Those are few, so here it is no upper limit." * (ceiling.r_at_1 < across.r_at_1)
            if ceiling
            else "There are too few held-out stimuli to estimate a ceiling from known pairs."
        ),
    )

    def pairs(left: Axes, right: Axes) -> None:
        figures.plot_pairs(left, across, "r_at_1")
        figures.plot_pairs(right, across, "mean_rank")
        # The figure is sized for square cells. Insisting on them would push the titles off its edge.
        left.set(aspect="auto")
        right.set(aspect="auto", ylabel="", yticks=[])

    side = min(3.4, 1.1 + 0.27 * len(across.names))
    names = min(0.07, 1.5 / len(across.names)) * max(len(label(name)) for name in across.names)
    caption = "Each pair of subjects, from chance (pale) to perfect (dark). A pale row and column is one poor subject."
    return [
        table,
        Figure(pairs, caption, columns=2, width=min(WIDTH, 2 * side + names + 1.7), height=side + names + 0.6),
    ]


def _subjects(model: Model) -> list:
    space, across = model.space, model.scores.across
    rows = []
    for name in model.names:
        evidence = space.subjects[name]
        row = [name, Badge(evidence.verdict, _TONES[evidence.verdict]), evidence.agreement, evidence.fit]
        rows.append([*row, evidence.dimensions, *([_with_the_others(across, name)] if across else [])])
    table = Table(
        ["Subject", "Verdict", "Agreement", "Fit", "Dimensions", *["R@1"] * bool(across)],
        rows,
        "The verdict uses training stimuli only. Aligned means that the rotation was recovered, not that everything in "
        "the responses is shared. Agreement compares fits to two halves of the stimuli, and dimensions is how many "
        "leading ones they agree on. Fit is how well the subject matches the others on stimuli that a half left out, "
        "as a correlation." + " R@1 is the mean with every other subject, on held-out stimuli." * bool(across),
    )
    agreement = Figure(
        partial(figures.plot_agreement, space=space),
        "Agreement is 1 when fits to separate halves of the stimuli find the same rotation, and 0 by chance. A subject "
        "must pass the dashed line to count as aligned.",
        height=_height(len(rows)),
        width=6.5,
    )
    return [table, agreement]


def _before_and_after(model: Model) -> list:
    def draw(left: Axes, right: Axes) -> None:
        figures.plot_cohort(left, model.embeddings, "Before: each subject's own axes")
        figures.plot_cohort(right, model.shared, "After: the shared space")

    caption = (
        "Each colour is one held-out stimulus, taken at even steps through the ids, with a dot for each subject; grey "
        "is the rest. A good alignment draws a colour's dots together."
        if model.scores.across
        else "Each dot is a stimulus, coloured by subject. Clouds that overlap need not be aligned: go by the verdict."
    )
    # After `apply`, only the new subjects have embeddings.
    return [Figure(draw, caption, columns=2, height=3.8)] if len(model.embeddings) == len(model.shared) > 1 else []


def _reliability(model: Model) -> list:
    encoders = {name: model.encoders[name] for name in model.names if name in model.encoders}
    within = {name: model.scores.within[name] for name in model.names if name in model.scores.within}
    panels, captions = [], []
    if encoders:
        panels.append(partial(figures.plot_reliability, encoders=encoders))
        captions.append("Voxels: the median, the middle half and the middle 90% of those used, on training stimuli.")
    if within:
        panels.append(partial(figures.plot_within, within=within))
        fewest, most = (choose(each.candidates for each in within.values()) for choose in (min, max))
        captions.append(
            "Embeddings: how often one showing of a held-out stimulus finds another showing first, among "
            f"{f'{fewest:,} to ' * (fewest < most)}{most:,} candidates, with 95% intervals. The dotted line "
            "is chance. These are single trials, while scores across subjects average the repeats."
        )

    def draw(*axes: Axes) -> None:
        for panel, one in zip(panels, axes, strict=True):
            panel(one)

    height = _height(max(len(encoders), len(within)))
    return [Figure(draw, " ".join(captions), len(panels), height, min(WIDTH, 6.5 * len(panels)))] if panels else []


def _height(subjects: int) -> float:
    return min(7.5, 1.1 + 0.17 * subjects)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or not share else f"{share:.3%}"


def _number(metric: str, value: Any) -> str:
    return f"{value:,.2f}" if metric == "mean_rank" else f"{value:z.3f}"


def _with_interval(scores: Scores, metric: str) -> str:
    score = scores.overall[metric]
    return "{} ({} to {})".format(*(_number(metric, each) for each in (score.value, score.low, score.high)))


def _with_the_others(across: Scores, name: str) -> float | None:
    if name not in across.names:
        return None
    pairs, place = np.asarray(across.pairs["r_at_1"].value), across.names.index(name)
    return float(np.nanmean([pairs[place], pairs[:, place]]))
