"""CRM's figures. Each draws on the matplotlib axes that it is given."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from platojax import crm
from platojax.report.page import BLUE, GREEN, GREY, ORANGE, RED, label

COLOURS = {"CRM": BLUE, "CCA": ORANGE, "partial CCA": GREEN}
_MOST_NAMED = 24
_MOST_COMPONENTS = 10


def _side_by_side(found: crm.Fit) -> tuple[np.ndarray, float]:
    """Each method's offset within a cluster of bars, and a bar's width."""
    count = len(found.methods)
    width = 0.8 / count
    return (np.arange(count) - (count - 1) / 2) * width, width


def _legend_above(axes: Axes) -> None:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0, columnspacing=1, handlelength=1)


def plot_held_out(axes: Axes, found: crm.Fit, confound: int | None = None) -> None:
    """Each method's held-out correlation, with a dot for each fold; or that of a confound, counted from 0."""
    offsets, width = _side_by_side(found)
    places = np.arange(min(found.settings.components, _MOST_COMPONENTS))
    for offset, (name, one) in zip(offsets, found.methods.items(), strict=True):
        heights = (one.correlation if confound is None else one.confound_correlation[confound])[places]
        bars = axes.bar(places + offset, heights, 0.92 * width, color=COLOURS[name], label=name)
        if confound is None:
            axes.plot(places + offset, one.fold_correlation[:, places].T, "k.", markersize=4, alpha=0.6)
        elif len(places) <= 3 and one is not found.partial:
            axes.bar_label(bars, fmt="{:z.2f}")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="component", ylabel="held-out r")
    axes.set_title("x with y" if confound is None else f"Confound: {found.confounds[confound]}", pad=22)
    axes.set_xticks(places, places + 1)
    axes.margins(x=0.25 / len(places), y=0.12)
    _legend_above(axes)


def plot_null(axes: Axes, found: crm.Fit, method: str = "CRM", component: int = 0) -> None:
    """The tested correlation against draws from its null."""
    one = found.methods[method]
    axes.hist(one.null[:, component], bins=30, color=GREY, alpha=0.6)
    axes.axvline(one.tested[component], color=COLOURS[method], linewidth=2)
    axes.set(xlabel="r in later folds", ylabel="draws", title=f"{method}: p = {one.p_value[component]:.2g}")


def plot_weights(
    axes: Axes,
    found: crm.Fit,
    view: Literal["x", "y"] = "x",
    columns: Sequence[object] | None = None,
    component: int = 0,
    loadings: bool = False,
) -> None:
    """Each method's weights on a view's standardised columns, or its loadings."""
    scale = found.views[view == "y"].scale
    places, (offsets, width) = np.arange(len(scale)) + 1, _side_by_side(found)
    for order, (offset, (name, one)) in enumerate(zip(offsets, found.methods.items(), strict=True)):
        values = getattr(one, f"loadings_{view}" if loadings else f"w{view}")[:, component]
        values = values if loadings else values / np.where(scale > 0, scale, np.inf)
        if len(places) <= _MOST_NAMED:
            axes.bar(places + offset, values, width, color=COLOURS[name], label=name)
        else:
            style = {"linewidth": 1, "zorder": 3 - order / 10, "rasterized": len(places) > 1000}
            axes.plot(places, values, color=COLOURS[name], label=name, **style)  # type: ignore[arg-type]
    if columns is not None or len(places) <= _MOST_NAMED:
        ticks = places[:: -(-len(places) // (_MOST_NAMED if len(places) <= _MOST_NAMED else 8))]
        names = [label(tick if columns is None else columns[tick - 1]) for tick in ticks.tolist()]
        tilted = sum(map(len, names)) > 30
        axes.set_xticks(ticks, names, rotation=45 * tilted, ha="right" if tilted else "center", rotation_mode="anchor")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel=f"column of {view}", ylabel="loading" if loadings else "standardised weight")
    _legend_above(axes)


def plot_components(axes: Axes, found: crm.Fit, method: str = "CRM", component: int = 0) -> None:
    """The held-out scores of x and y along the rows, with the folds' borders."""
    one, rows = found.methods[method], np.arange(len(found.folds.fold)) + 1
    for scores, view, colour in ((one.scores_x, "x", COLOURS[method]), (one.scores_y, "y", "black")):
        axes.plot(rows, scores[:, component], color=colour, linewidth=0.7, alpha=0.7, label=view, rasterized=True)
    if len(borders := rows[1:][np.diff(found.folds.fold) != 0]) < found.folds.count:
        axes.vlines(borders, 0, 1, transform=axes.get_xaxis_transform(), color=GREY, linestyle=":", linewidth=0.8)
    axes.set(xlabel="row", ylabel=f"{method} score")
    axes.margins(x=0, y=0.2)
    axes.legend(loc="upper right", ncols=2)


def plot_sweep(axes: Axes, swept: crm.Sweep, branches: int = 5) -> None:
    """The constraint along λ3 on the leading branches, coloured by correlation, with dots where it is met."""
    constraint, correlation = np.asarray(swept.constraint)[:, :branches], np.asarray(swept.correlation)[:, :branches]
    grid = np.broadcast_to(np.asarray(swept.grid)[:, None], constraint.shape)
    axes.plot(grid, constraint, color=GREY, linewidth=0.4, zorder=0)
    sizes = np.broadcast_to(np.where(np.arange(grid.shape[1]), 3, 20), grid.shape)
    x, y, size, colour = (part.T[::-1] for part in (grid, constraint, sizes, correlation))  # the first branch on top
    dots = axes.scatter(x, y, size, colour, linewidths=0, rasterized=True)
    cell, branch = np.nonzero(np.diff(constraint > 0, axis=0))
    before, after = constraint[cell, branch], constraint[cell + 1, branch]
    roots = grid[cell, 0] + (grid[cell + 1, 0] - grid[cell, 0]) * before / (before - after)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(roots, 0 * roots, ".", color=RED, label="a root")
    axes.plot(roots[branch == 0], 0 * roots[branch == 0], "o", color="black", fillstyle="none", ms=11, label="CRM")
    if grid[0, 0] <= 0 <= grid[-1, 0]:
        axes.plot(
            0, np.interp(0, grid[:, 0], constraint[:, 0]), "s", color="black", fillstyle="none", ms=9, label="CCA"
        )
    axes.set(xlabel="λ3", ylabel="constraint")
    axes.figure.colorbar(dots, ax=axes, label="in-sample correlation")
    _legend_above(axes)


def plot_lags(axes: Axes, found: crm.Lagged) -> None:
    """Each method's held-out correlation along the lags, and marks below at its significant lags."""
    for order, (name, curve) in enumerate(found.methods.items()):
        axes.plot(found.lags, curve.correlation, color=COLOURS[name], label=name)
        if (error := curve.standard_error) is not None:
            axes.fill_between(found.lags, *(curve.correlation + [[-1], [1]] * error), color=COLOURS[name], alpha=0.25)
        lags = found.lags[curve.significant]
        height = np.full(len(lags), 0.02 + 0.03 * order)
        axes.plot(lags, height, "s", color=COLOURS[name], markersize=2.5, transform=axes.get_xaxis_transform())
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="lag from onset (s)", ylabel="held-out r")
    axes.margins(y=0.15)
    axes.legend(loc="upper left")


def plot_similarity(axes: Axes, matrix: np.ndarray) -> None:
    """A `Similarity`'s `held_out` or `in_sample` matrix. Cells that were not held out are blank."""
    axes.figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1), ax=axes, label="r", shrink=0.8)
    axes.set(xlabel="trial", ylabel="trial")
