"""Scores as tables and figures, beside the paper's values for NSD."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogLocator

from experiments.brains.study import Study
from experiments.results import Result, panels
from platojax import data, encoder
from platojax.alignment.paper import PaperSettings
from platojax.metrics import METRICS

LABELS = {"mean_rank": "mean rank", "r_at_1": "R@1", "rsa": "RSA (geometry)"}


def stack(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["method", None]).reset_index("method").reset_index(drop=True)


def beside_published(table: pd.DataFrame, experiment: str) -> pd.DataFrame:
    """Add each method's published mean (nsd_*) and, where subjects have NSD's names, their own (nsd_subject_*)."""
    means, subjects = (pd.read_csv(Path(__file__).with_name(f"published{part}.csv")) for part in ("", "_subjects"))
    table = table.merge(means[means.pop("experiment") == experiment], on="method", how="left")
    if experiment != "within" or not table.subject.isin(subjects.columns).any():
        return table
    subjects = subjects.melt(["method", "metric"], var_name="subject").pivot(
        index=["method", "subject"], columns="metric", values="value"
    )
    return table.join(subjects.add_prefix("nsd_subject_"), on=["method", "subject"])


def departures(study: Study) -> list[str]:
    """How the study differs from the paper's protocol. Seeds aside, the published values hold only if it does not."""
    settings = study.settings
    if (source := settings.data).format != "nsd":
        return ["the data are not NSD"]
    align = getattr(settings, "align", None)
    protocol = {
        "not 8 subjects with 515 candidates": (len(study.cohort), len(study.split.gallery)) == (8, 515),
        "not every session of the paper's betas": (source.betas, source.sessions) == (data.Settings.betas, ()),
        "not data.space=func1mm": source.space == "func1mm",
        "not all of nsdgeneral": (tuple(source.regions), tuple(source.labels)) == (("nsdgeneral",), ()),
        "not encoder=paper": replace(settings.encoder, seed=0) == encoder.PAPER,
        "align.paper was changed": align is None or replace(align.paper, exact=False) == PaperSettings(),
    }
    return [departure for departure, kept in protocol.items() if not kept]


def compare(table: pd.DataFrame, experiment: str, study: Study, note: str = "") -> Result:
    """Methods side by side: a dot for each row, a bar for their mean, and a cross for a comparable published value."""
    differs = departures(study)
    table = beside_published(table, experiment)
    table["nsd_comparable"] = table.nsd_source.notna() & (not differs)
    methods = table.groupby("method", sort=False)
    summary = methods[list(METRICS)].mean().join(methods[[*(f"nsd_{name}" for name in METRICS), "nsd_source"]].first())
    figure, axes = panels(len(METRICS), size=(4.2, 1.2 + 0.3 * len(summary)))
    for panel, metric in zip(axes, METRICS, strict=True):
        panel.barh(range(len(summary)), summary[metric], color="lightsteelblue")
        panel.scatter(table[metric], methods.ngroup(), s=8, color="black")
        if not differs:
            panel.scatter(summary[f"nsd_{metric}"], range(len(summary)), marker="x", color="crimson")
        panel.set_yticks(range(len(summary)), summary.index if panel is axes[0] else [], parse_math=False)
        panel.set_xlabel(LABELS[metric])
        panel.invert_yaxis()
    rank_axis(axes[METRICS.index("mean_rank")])
    standing = f"not comparable here: {'; '.join(differs)}" if differs else "and the protocol matches"
    note = f"{study.origin} The nsd_ columns are the paper's values, {standing}.\n{note}"
    return Result(table, figure, summary.reset_index().fillna({"nsd_source": ""}), note)


def rank_axis(panel: Axes) -> None:
    """A logarithmic x axis from the best rank, in plain numbers."""
    panel.set_xscale("log")
    panel.set_xlim(1, max(2, panel.get_xlim()[1]))
    panel.minorticks_off()
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")


def heat_map(panel: Axes, pairs: pd.DataFrame, metric: str, title: str) -> None:
    """Darker is better. The scale runs from chance to perfect, so that any two panels can be compared."""
    grid, ranks = pairs.pivot(index="source", columns="target", values=metric), metric == "mean_rank"
    scale = LogNorm(1, (pairs.candidates.max() + 1) / 2) if ranks else Normalize(0, 1)
    colours = colormaps["Blues_r" if ranks else "Blues"].with_extremes(bad="lightgrey")
    image = panel.imshow(grid, cmap=colours, norm=scale)
    for (row, column), value in np.ndenumerate(grid):
        if not np.isnan(value):
            ink = "white" if (scale(value) < 0.5) == ranks else "black"
            text = f"{value:.3g}" if ranks else f"{value:.2f}"
            panel.text(column, row, text, color=ink, size=min(9, 44 / len(grid)), ha="center", va="center")
    panel.set_xticks(range(grid.shape[1]), grid.columns, rotation=90, parse_math=False)
    panel.set_yticks(range(grid.shape[0]), grid.index, parse_math=False)
    panel.set(xlabel="target", ylabel="source")
    panel.set_title(title, fontsize="medium")
    panel.figure.colorbar(image, label=LABELS[metric], format="{x:g}")
