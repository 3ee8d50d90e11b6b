"""The figures of a fitted cohort. Each draws on the matplotlib axes that it is given."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogLocator, NullLocator

from platojax.alignment import SharedSpace
from platojax.alignment.verdict import AGREED
from platojax.encoder import Encoder
from platojax.errors import InputError
from platojax.metrics import Scores
from platojax.model import Embedding
from platojax.report.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, label

type Metric = Literal["r_at_1", "mean_rank", "rsa"]

METRIC_NAMES: dict[Metric, str] = {"r_at_1": "R@1", "mean_rank": "Mean rank", "rsa": "Similarity of geometry (RSA)"}
_VERDICTS = {"aligned": (GREEN, "o"), "uncertain": (ORANGE, "D"), "failed": (RED, "X")}
_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, "#000000")
_MOST_NUMBERED, _MOST_NAMED, _MOST_POINTS = 8, 40, 3000


def plot_pairs(axes: Axes, scores: Scores, metric: Metric = "r_at_1") -> None:
    """A score for each ordered pair of subjects. Darker is better, and the scale runs from chance to perfect."""
    values, count = np.asarray(scores.pairs[metric].value), len(scores.names)
    ranks = metric == "mean_rank"
    scale = LogNorm(1, scores.chance[metric], clip=True) if ranks else Normalize(scores.chance[metric], 1, clip=True)
    colours = "YlGnBu_r" if ranks else "YlGnBu"
    image = axes.imshow(np.ma.masked_invalid(values), colours, scale, interpolation="nearest")
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), format="{x:g}")
    if ranks:
        bar.ax.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator(), inverted=True)
    if count <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value):
                dark = (scale(value) > 0.5) != ranks
                text = f"{value:.3g}" if ranks and value >= 10 else f"{value:.2f}"
                axes.text(column, row, text, ha="center", va="center", size=8, color="white" if dark else "black")
    places, names = _ticks(scores.names)
    size = min(9.0, 190 / len(places))
    axes.set_xticks(places, names, size=size, rotation=90)
    axes.set_yticks(places, names, size=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(title=METRIC_NAMES[metric], xlabel="candidates from", ylabel="query from", facecolor="#e5e7eb")


def plot_agreement(axes: Axes, space: SharedSpace) -> None:
    """How closely fits to two halves of the rows agree on each subject's rotation, marked by verdict."""
    agreement = np.array([float(space.subjects[name].agreement) for name in space.names])
    verdicts = np.array([space.subjects[name].verdict for name in space.names])
    for verdict, (colour, marker) in _VERDICTS.items():
        if len(rows := np.flatnonzero(verdicts == verdict)):
            axes.hlines(rows, 0, agreement[rows], colour)
            axes.plot(agreement[rows], rows, marker, color=colour, label=verdict)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(AGREED, color=GREY, linewidth=0.8, linestyle="dashed")
    axes.set(xlim=(min(0, *np.nan_to_num(agreement)) - 0.03, 1.03), xlabel="agreement between fits to two halves")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0, handletextpad=0)
    _one_row_each(axes, space.names)


def plot_reliability(axes: Axes, encoders: Mapping[str, Encoder]) -> None:
    """The median, quartiles, and 5th and 95th percentiles over each subject's voxels."""
    used = (np.asarray(each.reliability)[np.asarray(each.reliability) != 0] for each in encoders.values())
    levels = np.array([np.percentile(each if len(each) else 0, [5, 25, 50, 75, 95]) for each in used])
    rows = np.arange(len(levels))
    axes.hlines(rows, levels[:, 0], levels[:, 4], BLUE, linewidth=1)
    axes.hlines(rows, levels[:, 1], levels[:, 3], BLUE, linewidth=6)
    axes.plot(levels[:, 2], rows, "|", color="white", markersize=6, markeredgewidth=1.5)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(title="Voxels", xlabel="correlation between repeats")
    _one_row_each(axes, list(encoders))


def plot_within(axes: Axes, within: Mapping[str, Scores | None]) -> None:
    """R@1 between each subject's repeats, with its interval and its chance level."""
    for row, scores in enumerate(within.values()):
        if scores:
            estimate = scores.overall["r_at_1"]
            axes.hlines(row, estimate.low, estimate.high, BLUE)
            axes.plot(estimate.value, row, "o", color=BLUE, markersize=4)
            axes.vlines(scores.chance["r_at_1"], row - 0.5, row + 0.5, GREY, linewidth=0.8, linestyles="dotted")
    axes.set(title="Embeddings", xlabel="R@1 between repeats", xlim=(-0.03, 1.03))
    _one_row_each(axes, list(within))


def plot_cohort(axes: Axes, embeddings: Mapping[str, Embedding], title: str = "") -> None:
    """All subjects on their first two principal components: `model.embeddings` before, or `model.shared` after.

    A few held-out stimuli get a colour each, with a dot for each subject. If there are none, colours are subjects.
    """
    if not embeddings:
        raise InputError("There are no embeddings to draw, since a saved model keeps none. Use the model from `fit`.")
    scored = all(each.scored.any() for each in embeddings.values())
    clouds = _on_a_plane([each.rows[each.scored] if scored else each.rows for each in embeddings.values()])
    for place, (name, cloud) in enumerate(zip(embeddings, clouds, strict=True)):
        some = cloud[:: 1 + len(cloud) * len(clouds) // _MOST_POINTS]
        colour = "#c3c9d2" if scored else _COLOURS[place % len(_COLOURS)]
        axes.plot(*some.T, ".", color=colour, markersize=3, markeredgewidth=0, rasterized=True, label=label(name))
    if scored:
        chosen = np.unique(np.linspace(0, len(clouds[0]) - 1, len(_COLOURS)).astype(int))
        for colour, points in zip(_COLOURS, np.stack(clouds, axis=1)[chosen], strict=False):
            spokes = np.stack(np.broadcast_arrays(points.mean(axis=0), points), axis=1).reshape(-1, 2)
            axes.plot(*spokes.T, color=colour, linewidth=0.7, alpha=0.5)
            axes.plot(*points.T, "o", color=colour, markersize=5 if len(clouds) <= _MOST_NUMBERED else 3)
    elif len(clouds) <= len(_COLOURS):
        lines = axes.get_lines()[-len(clouds) :]
        axes.legend(lines, [label(name) for name in embeddings], markerscale=4, handletextpad=0, fontsize=8)
    axes.set(title=title, xticks=[], yticks=[], xlabel="first component", ylabel="second component")
    axes.set_aspect("equal", "datalim")


def _on_a_plane(clouds: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each cloud is centred and scaled alike first, so that only its orientation sets it apart."""
    width = max(2, *(cloud.shape[1] for cloud in clouds))
    centred = [np.pad(c - c.mean(axis=0, dtype=float), [(0, 0), (0, width - c.shape[1])]) for c in clouds]
    scaled = [cloud / (cloud.std() or 1) for cloud in centred]
    plane = np.linalg.eigh(sum(cloud.T @ cloud / len(cloud) for cloud in scaled))[1][:, :-3:-1]
    return [cloud @ plane for cloud in scaled]


def _ticks(names: Sequence[str]) -> tuple[range, list[str]]:
    places = range(0, len(names), -(-len(names) // _MOST_NAMED))
    return places, [label(names[place]) for place in places]


def _one_row_each(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(*_ticks(names), size=9 if len(names) <= 12 else 8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color="#e5e7eb")
    axes.set_axisbelow(True)
