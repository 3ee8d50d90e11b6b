"""The report of a CRM fit."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from platojax import crm
from platojax.report.crm_figures import plot_components, plot_held_out, plot_null, plot_sweep, plot_weights
from platojax.report.page import Figure, Section, Table, Tone, Verdict, settings_table, write_page

type Columns = tuple[Sequence[str] | None, Sequence[str] | None]

_SWEEPABLE = 300  # past this many dimensions in the narrower view, the sweep would take longer than the fit
_MEANINGS = {
    "CRM": "CRM finds the most correlated patterns in x and y whose correlation through the confound is zero.",
    "CCA": "CCA finds the most correlated patterns, whatever their cause.",
    "partial CCA": "Partial CCA first removes all that the confound predicts. Only its test can rule the confound out.",
}


def _verdict(found: crm.Fit) -> Verdict:
    def saying(tone: Tone, headline: str, meaning: str) -> Verdict:
        return Verdict(tone, headline, [meaning, found.verdict, *found.notes])

    held = "A pattern in x follows a pattern in y, in rows that the fit never saw"
    if found.beyond_confound:
        return saying("good", "A relation that the confound does not explain", f"{held}, with the confound removed.")
    if not any(one.significant for one in found.methods.values()):
        return saying("neutral", "No relation was found", "A weak one could be missed; more rows would show it.")
    if not found.confounds:
        return saying("good", "A relation was found", f"{held}.")
    if found.partial is None and found.crm.significant:
        return saying("warn", "A relation, to which the confound may still contribute", f"{held}.")
    return saying(
        "warn", "The confound could explain the relation", f"{held}, but not once the confound is controlled."
    )


def _table(found: crm.Fit) -> Table:
    rows = [
        [
            name,
            index + 1,
            f"{one.correlation[index]:z.3f}",
            *(None if one is found.partial else f"{r:z.3f}" for r in one.confound_correlation[:, index]),
            f"{one.p_value[index]:.2g}",
        ]
        for name, one in found.methods.items()
        for index in range(found.settings.components)
    ]
    headings = ["Method", "Component", "Held-out r", *(f"Confound r ({name})" for name in found.confounds), "p"]
    least = 1 / (found.settings.draws + 1)
    return Table(headings, rows, f"p-values are corrected across components, and cannot be below {least:.2g}.")


def _figures(found: crm.Fit, columns: Columns) -> dict[str, Figure]:
    main = next(iter(found.methods))

    def held_out(*axes: Axes) -> None:
        for one, confound in zip(axes, (None, *range(len(found.confounds))), strict=False):
            plot_held_out(one, found, confound)
            one.sharey(axes[0])
        axes[0].autoscale()

    def null(*axes: Axes) -> None:
        for one, method in zip(axes, found.methods, strict=True):
            plot_null(one, found, method)

    def weights(left: Axes, right: Axes, loadings: bool) -> None:
        plot_weights(left, found, "x", columns[0], loadings=loadings)
        plot_weights(right, found, "y", columns[1], loadings=loadings)

    moved = "shifting rows circularly" if found.settings.test == "shift" else "permuting rows"
    figures = {
        "held-out": Figure(
            held_out,
            "Bars are means over folds, and dots are folds. Chance is zero."
            + " The confound's correlation should be near zero for CRM." * bool(found.confounds),
            columns=min(1 + len(found.confounds), 3),
        ),
        "null": Figure(
            null,
            f"The first component (line) against its null from {moved} (grey). For this test each fold is scored with "
            "weights from earlier folds only, so its r is usually lower than the one above.",
            columns=len(found.methods),
            height=2.6,
        ),
        "components": Figure(
            partial(plot_components, found=found, method=main),
            "The first component of x and of y. Each row is scored with weights that were fitted without its fold. "
            "Dotted lines divide the folds.",
            height=2.4,
        ),
        "loadings": Figure(
            partial(weights, loadings=True),
            "Loadings: each column's correlation with the first component. Read these to see what it reflects.",
            columns=2,
        ),
    }
    if found.settings.kernel == "linear":
        caption = "Weights of the first component, from all rows. Some serve only to cancel noise or the confound."
        figures["weights"] = Figure(partial(weights, loadings=False), caption, columns=2)
    cxy, dxy = found.covariances[2:]
    if len(found.confounds) == 1 and dxy.any() and min(cxy.shape) <= _SWEEPABLE and not found.settings.sparse:
        figures["sweep"] = Figure(
            partial(plot_sweep, swept=found.sweep()),
            "The constraint on the leading branches as the multiplier λ3 varies, on all rows. The first branch is "
            "thick: CCA is its point at λ3 = 0, and CRM its root.",
        )
    return figures


def _methods(found: crm.Fit) -> list[str | list[str]]:
    folds, settings = found.folds, found.settings
    method = (
        "canonical representational mapping (Schottdorf and Michelmann, 2025), holding at zero the covariance due to "
        f"{' and '.join(found.confounds)}, and with "
    ) * bool(found.confounds)
    split = "whole groups" if folds.group.any() else f"contiguous rows, with a gap of {folds.gap}"
    ridge = "chosen within the training rows" if settings.ridge is None else f"fixed at {settings.ridge:g}"
    partial_cca = " Partial CCA regressed the confound out of both views, apart in training and held-out rows."
    text = (
        f"Columns were standardised. We related the two views with {method}canonical correlation analysis (Hotelling, "
        f"1936), as implemented in platojax.{partial_cca * (found.partial is not None)} Correlations are means over "
        f"{folds.count} held-out folds of {split}. The ridge was {ridge}. One-sided p-values compare the correlation "
        "in each fold, under weights from earlier folds and after removing a linear trend, with "
        f"{settings.draws:,} random "
        f"{'circular shifts' if settings.test == 'shift' else 'permutations'} within folds and groups, and are "
        "corrected across components by the largest statistic."
    )
    references = [
        "Schottdorf M, Michelmann S (2025). Canonical representational mapping for cognitive neuroscience. bioRxiv. "
        "doi:10.1101/2025.09.01.673485",
        "Hotelling H (1936). Relations between two sets of variates. Biometrika 28, 321–377.",
    ]
    return [text, references[not found.confounds :]]


def write_crm_report(
    found: crm.Fit,
    path: str | Path,
    columns: Columns = (None, None),
    config: Mapping[str, Any] | None = None,
    figures: str | Path | None = None,
) -> None:
    """Write one self-contained page.

    Args:
        columns: the names of the columns of x and of y.
        config: anything to list beside the settings, such as the input files.
        figures: a folder in which to save each figure as a PNG file too.
    """
    drawn, meanings = _figures(found, columns), [_MEANINGS[name] for name in found.methods]
    sections = [
        Section(
            "Held-out scores",
            [meanings, _table(found), drawn["held-out"], drawn["components"]],
        ),
        Section("Against chance", [drawn["null"]]),
        Section("What the component is made of", [drawn[name] for name in ("loadings", "weights") if name in drawn]),
        *([Section("The λ3 sweep", [drawn["sweep"]])] if "sweep" in drawn else []),
        Section("Methods", _methods(found)),
        Section("Settings", [settings_table({**(config or {}), "crm": asdict(found.settings)})], folded=True),
    ]
    rows, p, q = len(found.folds.fold), *(len(view.scale) for view in found.views)
    subtitle = f"{rows:,} rows, {p:,} × {q:,} columns. Confound: {', '.join(found.confounds) or 'none'}."
    write_page(path, "Canonical representational mapping", subtitle, _verdict(found), sections)
    if figures is not None:
        Path(figures).mkdir(exist_ok=True)
        for name, block in drawn.items():
            block.save(Path(figures, f"{name}.png"))
