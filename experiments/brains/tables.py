"""Scores as tables and figures, beside the paper's values for NSD."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from experiments.brains.study import StudySettings
from experiments.results import Result, panels
from platojax.metrics import METRICS

LABELS = {"mean_rank": "mean rank", "r_at_1": "R@1", "rsa": "RSA (geometry)"}


def stack(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["method", None]).reset_index("method").reset_index(drop=True)


def beside_published(table: pd.DataFrame, experiment: str) -> pd.DataFrame:
    """Add each method's published mean (nsd_*) and, where subjects have NSD's names, their own published mean rank."""
    means, subjects = (pd.read_csv(Path(__file__).with_name(f"published{part}.csv")) for part in ("", "_subjects"))
    table = table.merge(means[means.pop("experiment") == experiment], on="method", how="left")
    subjects = subjects.melt("method", var_name="subject", value_name="nsd_subject_mean_rank")
    if experiment == "within" and table.subject.isin(subjects.subject).any():
        return table.merge(subjects, on=["method", "subject"], how="left")
    return table


def provenance(settings: StudySettings) -> str:
    return (
        f"Data: {settings.data.path or 'simulated'}. The nsd_ columns are the paper's values, comparable only on all "
        "of NSD (8 subjects, 515 candidates) with the paper's settings."
    )


def compare(table: pd.DataFrame, experiment: str, settings: StudySettings, note: str = "") -> Result:
    """Methods side by side: a dot for each row, a bar for their mean, and on NSD a cross for the published value."""
    table = beside_published(table, experiment)
    methods = table.groupby("method", sort=False)
    summary = methods[list(METRICS)].mean().join(methods[[*(f"nsd_{name}" for name in METRICS), "nsd_source"]].first())
    figure, axes = panels(len(METRICS), size=(4.2, 1.2 + 0.3 * len(summary)))
    for panel, metric in zip(axes, METRICS, strict=True):
        panel.barh(range(len(summary)), summary[metric], color="lightsteelblue")
        panel.scatter(table[metric], methods.ngroup(), s=8, color="black")
        if settings.data.format == "nsd":
            panel.scatter(summary[f"nsd_{metric}"], range(len(summary)), marker="x", color="crimson")
        panel.set_yticks(range(len(summary)), summary.index if panel is axes[0] else [], parse_math=False)
        panel.set(xlabel=LABELS[metric], xscale="log" if metric == "mean_rank" else "linear")
        panel.invert_yaxis()
    return Result(table, figure, summary.reset_index().fillna({"nsd_source": ""}), f"{provenance(settings)}\n{note}")


def heat_map(panel: Axes, pairs: pd.DataFrame, metric: str, title: str) -> None:
    """Source subjects down and targets across. Darker is better."""
    grid = pairs.pivot(index="source", columns="target", values=metric)
    image = panel.imshow(grid, cmap="Blues_r" if metric == "mean_rank" else "Blues")
    panel.set_xticks(range(grid.shape[1]), grid.columns, rotation=90, parse_math=False)
    panel.set_yticks(range(grid.shape[0]), grid.index, parse_math=False)
    panel.set_title(title, fontsize="medium")
    panel.figure.colorbar(image, label=LABELS[metric])
