"""Mistakes in a study that would otherwise come out as a finding."""

from collections.abc import Sequence

import numpy as np

from platojax.crm._columns import Table, centred, correlations, unit_columns
from platojax.crm._folds import Folds, positions
from platojax.crm._results import Components
from platojax.crm.confounds import Confound, Lag
from platojax.errors import InputError

_BY_CHANCE = 10  # two columns that are constant but for this few rows, such as rare spikes, can match by chance
_DRIFTING = 0.3


def refuse_shared_columns(x: Table, y: Table) -> None:
    """A column in both views, in whatever unit, correlates perfectly with itself."""
    probe = centred(np.sin(np.arange(len(x)) ** 2.0)[:, None])[:, 0]
    marks = [np.abs(probe @ unit_columns(centred(view))).round(9) for view in (x, y)]
    for _, i, j in zip(*np.intersect1d(*marks, return_indices=True), strict=True):
        if abs(correlations(x[:, i], y[:, j])) > 1 - 1e-12 and np.sum(x[:, i] != np.median(x[:, i])) > _BY_CHANCE:
            raise InputError(
                f"Column {i + 1} of x is also column {j + 1} of y (counting from 1), so the finding would be that it "
                "equals itself. Leave it out of one of them, or of both if it is a trial or subject number."
            )


def skipped_lags(confounds: Sequence[Confound]) -> tuple[str, ...]:
    """`Lag(2)` reads like a stricter `Lag(1)`, and is not."""
    lags = {each.rows for each in confounds if isinstance(each, Lag)}
    skipped = [nearer for lag in sorted(lags) if (nearer := lag - np.sign(lag)) not in {0, *lags}]
    return tuple(
        f"Only the given lags are controlled, and not lag {lag}. List each that can act." for lag in skipped[:1]
    )


def drift(found: Components, folds: Folds) -> tuple[str, ...]:
    time = positions(folds.group if folds.group.any() else folds.fold)[:, None]
    on_x, on_y = (np.abs(correlations(scores, time)) for scores in (found.scores_x, found.scores_y))
    note = (
        "Both scores follow the row number. The test ignores a straight drift, but the held-out r includes it, and it "
        "can hide another relation. Detrend x and y, or add time as a regressor."
    )
    return (note,) * bool(np.minimum(on_x, on_y).max() > max(_DRIFTING, 3 / len(time) ** 0.5))
