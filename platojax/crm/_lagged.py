"""A continuous signal against the features of events, at each lag from their onsets: the paper's Figure 3."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from platojax.crm._columns import (
    Table,
    as_table,
    centred,
    correlations,
    dropped_note,
    leading_sign,
    residuals,
    span,
    standardised,
    unit_columns,
    whitening,
)
from platojax.crm._folds import Folds, make_folds
from platojax.crm._lag_kernel import FeatureMaps, lag_weights
from platojax.crm._results import NAMES
from platojax.crm._ridge import plug_in_ridge
from platojax.crm._testing import LEVEL, SPARE_ROWS, Block, Evidence, check_key, gather, judge
from platojax.crm._text import table
from platojax.crm.settings import LaggedSettings
from platojax.errors import InputError
from platojax.progress import Progress, silent
from platojax.resample import generator

_LAGS_AT_ONCE = 16  # NumPy's and XLA's threads get in each other's way when their calls alternate quickly
_MOST_CHANNELS = 2000
_MOST_LAGS = 20_000


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Curve:
    """One method along the lags. All is held-out, and the p-values are corrected across lags.

    `confound_correlation` is with the previous event's features, and `loadings` are each channel's correlation with
    the component. In a group, these are means over participants, with the `standard_error` of `correlation`.
    """

    correlation: Float[np.ndarray, " lags"]
    confound_correlation: Float[np.ndarray, " lags"]
    p_value: Float[np.ndarray, " lags"]
    loadings: Float[np.ndarray, "lags channels"] | None = None
    standard_error: Float[np.ndarray, " lags"] | None = None
    evidence: Evidence | None = field(default=None, repr=False)  # a participant's, for `group_test`

    @property
    def significant(self) -> np.ndarray:
        return self.p_value <= LEVEL


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Lagged:
    """CRM, CCA and partial CCA at each lag, in seconds, for one participant or a group."""

    lags: Float[np.ndarray, " lags"]
    crm: Curve
    cca: Curve
    partial: Curve | None
    notes: tuple[str, ...] = field(metadata={"static": True})
    participants: int = field(default=1, metadata={"static": True})

    @property
    def methods(self) -> dict[str, Curve]:
        return {label: getattr(self, name) for name, label in NAMES.items() if getattr(self, name) is not None}

    @property
    def beyond_confound(self) -> np.ndarray | None:
        """At each lag, whether the signal follows the event once earlier events are regressed out."""
        return None if self.partial is None else self.partial.significant

    def _where(self, curve: Curve) -> str:
        edges = np.flatnonzero(np.diff(curve.significant, prepend=False, append=False)).reshape(-1, 2)
        runs = [sorted({self.lags[start], self.lags[stop - 1]}) for start, stop in edges]
        return ", ".join(" to ".join(f"{lag:.3g}" for lag in run) + " s" for run in runs) or "none"

    @property
    def verdict(self) -> str:
        if self.participants > 1 and (least := 2.0**-self.participants) > LEVEL:
            return f"{self.participants} participants are too few to test: no p-value can be below {least:.2g}."
        if self.partial is None:
            return "Earlier events could not be regressed out, so they could explain any correlation here."
        if not self.partial.significant.any():
            return "At no lag does the signal follow the event more than earlier events could explain."
        return f"The signal follows the event beyond the confound of earlier events, at {self._where(self.partial)}."

    def __repr__(self) -> str:
        curves = self.methods.values()
        columns = {
            "method": self.methods,
            "peak r": [float(curve.correlation.max()) for curve in curves],
            "at (s)": [float(self.lags[curve.correlation.argmax()]) for curve in curves],
            "significant lags": map(self._where, curves),
        }
        return "\n".join([self.verdict, table(columns), *self.notes])


def _design(features: Table, history: int) -> Float[np.ndarray, "events spans q"]:
    """Each event's features; the previous event's; and means over earlier spans that double: 2, 3-4, 5-8, ..."""
    ends = [0, *(min(2**power, history) for power in range(int(history - 1).bit_length() + 1))]
    totals, event = np.vstack([0 * features[0], features.cumsum(axis=0)]), np.arange(len(features))
    spans = [
        (totals[(event - near).clip(0)] - totals[(event - far).clip(0)]) / (far - near) for near, far in pairwise(ends)
    ]
    return np.stack([features, *spans], axis=1)


def _feature_maps(design: Float[np.ndarray, "rows spans q"], settings: LaggedSettings) -> tuple[FeatureMaps, Table]:
    """The maps for one training set, and the map from the design to the regressors."""
    rows, spans, width = design.shape
    current = centred(design[:, 0])
    axes = np.linalg.eigh(current.T @ current)[1][:, -(settings.pca or width) :]
    reduced, q = centred((design @ axes).reshape(rows, -1)), axes.shape[1]
    joint = reduced.T @ reduced / rows
    ridge = plug_in_ridge(joint[:q, :q], q, rows) if settings.ridge is None else settings.ridge

    def whitened(covariance: np.ndarray, ridge: float) -> np.ndarray:
        white = whitening(covariance + ridge * np.eye(len(covariance)))
        return np.pad(white, ((0, 0), (0, len(white) - white.shape[1])))

    select = np.eye(spans * q)
    white, history = whitened(joint[:q, :q], ridge), select[:, q:] @ whitened(joint[q:, q:], 0)
    novel = select[:, :q] - history @ (history.T @ joint[:, :q])
    maps = (
        select[:, :q] @ white,
        select[:, q : 2 * q] @ white,
        history,
        novel @ whitened(novel.T @ joint @ novel, ridge),
    )
    lift = np.kron(np.eye(spans), axes)
    return FeatureMaps(*(lift @ each for each in maps)), lift[:, q:]


class _Scorer:
    """Fits every training set at a lag. Each set is a few runs of rows, whose products are computed once and added."""

    def __init__(self, design: Float[np.ndarray, "events spans q"], folds: Folds, settings: LaggedSettings) -> None:
        self.ridge, self.design = settings.ridge, design.reshape(len(design), -1)
        # Each fold held out from the rest; then from the earlier ones only, for the test. The last serves both.
        later = [*range(1, folds.count - 1)]
        trained = [*map(folds.without, range(folds.count)), *map(range, later)]
        self.held_out = [folds.held_out(fold) for fold in [*range(folds.count), *later]]
        self.tested = [*range(folds.count, len(trained)), folds.count - 1]
        masks = np.array([folds.training(some) for some in trained])
        starts = np.flatnonzero(np.diff(masks, prepend=~masks[:, :1]).any(axis=0))
        self.runs = [slice(*ends) for ends in pairwise([*starts, len(design)])]
        self.rows = masks.sum(axis=1)
        self.shares, self.design_mean = masks[:, starts] / self.rows[:, None], masks @ self.design / self.rows[:, None]
        maps, regressors = zip(*(_feature_maps(design[mask], settings) for mask in masks), strict=True)
        self.maps = jax.device_put(jax.tree.map(lambda *parts: np.stack(parts), *maps))
        self.bases = [span(self.design[rows] @ to) for rows, to in zip(self.held_out, regressors, strict=True)]

    def moments(self, x: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, cxx, cross = (
            np.tensordot(self.shares, [product(x[run], self.design[run]) for run in self.runs], 1)
            for product in (lambda a, _: a.sum(axis=0), lambda a, _: a.T @ a, lambda a, b: a.T @ b)
        )
        cxx -= mean[:, :, None] * mean[:, None]
        cross -= mean[:, :, None] * self.design_mean[:, None]
        chosen = [plug_in_ridge(c, len(c), rows) for c, rows in zip(cxx, self.rows, strict=True)]
        return cxx, cross, np.array(chosen) if self.ridge is None else np.full(len(cxx), float(self.ridge))

    def scores(self, xs: list[Table]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each training set, the held-out scores of the signal (rows, lags, 3) and the design (rows, lags, 5)."""
        moments = [self.moments(x) for x in xs]
        wx, wy = jax.tree.map(lambda *parts: np.stack(parts, axis=2), *(lag_weights(*m, self.maps) for m in moments))
        return [
            (
                np.stack([x[rows] @ wx[at, :, lag] for lag, x in enumerate(xs)], 1),
                np.tensordot(self.design[rows], wy[at], 1),
            )
            for at, rows in enumerate(self.held_out)
        ]


def _summaries(scorer: _Scorer, xs: list[Table], scores: list, folds: int) -> tuple[np.ndarray, ...]:
    """Means over folds of the correlations (lags, 3), the confound's (lags, 3) and the loadings (lags, channels, 3)."""
    by_fold = []
    for (a, b), rows, basis in zip(scores[:folds], scorer.held_out, scorer.bases, strict=False):
        a, b = (np.dstack([side[..., :2], residuals(side[..., 2], basis), side[..., 3:]]) for side in (a, b))
        confounded = np.pad(correlations(a[..., :2], b[..., 3:]), ((0, 0), (0, 1)))
        loadings = [unit_columns(centred(x[rows])).T @ unit_columns(centred(a[:, lag])) for lag, x in enumerate(xs)]
        by_fold.append((correlations(a, b[..., :3]), confounded, np.array(loadings)))
    correlation, confound, each = map(np.array, zip(*by_fold, strict=True))
    mean = np.mean(each * np.where(np.sum(each * each[0], axis=2, keepdims=True) < 0, -1, 1), axis=0)
    return correlation.mean(axis=0), confound.mean(axis=0), mean * leading_sign(mean.swapaxes(0, 1))[:, None]


def _rising(name: str, values: ArrayLike) -> Float[np.ndarray, " count"]:
    column = as_table(name, np.atleast_1d(values))
    if column.shape[1] != 1 or np.isnan(np.asarray(values, float)).any() or (np.diff(column[:, 0]) < 0).any():
        raise InputError(f"{name} must be one column of seconds, in rising order. Sort them, and drop missing ones.")
    return column[:, 0]


def _gap(onsets: Float[np.ndarray, " events"], lags: Float[np.ndarray, " lags"], history: int) -> int:
    """The most events that the history or the longest lag can reach across."""
    within: Int[np.ndarray, " events"] = np.searchsorted(onsets, onsets + np.abs(lags).max(), side="right")
    return max(history, int((within - np.arange(len(onsets))).max()) - 1)


def lagged(
    key: PRNGKeyArray,
    signal: Float[ArrayLike, "samples channels"],
    rate: float,
    onsets: Float[ArrayLike, " events"],
    features: Float[ArrayLike, "events q"],
    lags: Float[ArrayLike, " lags"],
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Lagged:
    """At each lag from the onsets, how well the signal follows the events' features, apart from earlier events.

    CRM holds the correlation with the previous event's features at zero, as in the paper. That alone does not show
    that the signal carries the event, so partial CCA also regresses out the earlier events, and gives the verdict.

    Args:
        key: for the null.
        signal: a continuous recording whose first sample is at time 0. The sample nearest each time is used.
        rate: samples a second.
        onsets, lags: in seconds, rising. Events too near either end of the signal for some lag are left out.
        features: one row an event, such as word embeddings.
        progress: called with a short phrase as the lags go by.
        settings: the fields of `LaggedSettings`.
    """
    check_key(key)
    chosen, samples = LaggedSettings(**settings), as_table("signal", signal)
    times, offsets = _rising("onsets", onsets), _rising("lags", lags)
    values = as_table("features", features, len(times))
    if not rate > 0 or samples.shape[1] > _MOST_CHANNELS or len(offsets) > _MOST_LAGS:
        raise InputError(
            f"lagged takes a positive rate, a signal of samples x at most {_MOST_CHANNELS} channels, and at most "
            f"{_MOST_LAGS} lags. It got a rate of {rate}, a signal of shape {samples.shape} and {len(offsets)} lags."
        )
    index = np.rint((times + offsets[:, None]) * rate).astype(int)
    inside = (index[0] >= 0) & (index[-1] < len(samples))
    if inside.mean() < 0.5:
        raise InputError(
            f"Only {inside.sum()} of {len(times)} events lie within the signal's {len(samples) / rate:g} s at every "
            "lag. Check that onsets and lags are in seconds, and that the signal is samples x channels."
        )
    samples, _, per_channel = standardised("signal", samples)
    values, _, per_feature = standardised("features", values)
    samples, values = samples.compress(per_channel > 0, axis=1), values.compress(per_feature > 0, axis=1)
    if (chosen.pca or 0) > values.shape[1] or samples.shape[1] == (chosen.pca or values.shape[1]) == 1:
        raise InputError(f"pca must not exceed the {values.shape[1]} features, and CRM needs two channels or features.")
    notes = dropped_note("signal", per_channel) + dropped_note("features", per_feature)
    notes += (f"Left out {np.sum(~inside)} events too near an end of the signal.",) * (not inside.all())
    folds = make_folds(int(inside.sum()), chosen.folds, _gap(times[inside], offsets, chosen.history))

    parts, kept = [], []
    with jax.enable_x64(True):
        scorer = _Scorer(_design(values, chosen.history)[inside], folds, chosen)
        for start in range(0, len(offsets), _LAGS_AT_ONCE):
            progress(f"lag {start + 1} of {len(offsets)}")
            xs = [samples[at[inside]] for at in index[start : start + _LAGS_AT_ONCE]]
            scores = scorer.scores(xs)
            parts.append(_summaries(scorer, xs, scores, folds.count))
            kept.append([np.stack([scores[at][0], scores[at][1][..., :3]]) for at in scorer.tested])
    correlation, confounded, loadings = map(np.concatenate, zip(*parts, strict=True))
    held_out = [np.concatenate(chunks, axis=2) for chunks in zip(*kept, strict=True)]

    def curve(method: int) -> Curve:
        bases = [scorer.bases[at][:, : None if method == 2 else 1] for at in scorer.tested]
        pairs = zip(held_out, bases, strict=True)
        evidence = gather([Block(a[..., method], b[..., method], q, np.zeros(len(q), int)) for (a, b), q in pairs])
        on_channels = np.zeros((len(offsets), len(per_channel)))
        on_channels[:, per_channel > 0] = loadings[..., method]
        p_value = judge(generator(key), evidence, chosen.draws).p_value
        return Curve(correlation[:, method], confounded[:, method], p_value, on_channels, evidence=evidence)

    if all(len(basis) - basis.shape[1] >= SPARE_ROWS for basis in scorer.bases):
        return Lagged(offsets, curve(0), curve(1), curve(2), notes)
    advice = "No partial CCA: a fold has too few events for its regressors. Set pca, or lower folds or history."
    return Lagged(offsets, curve(0), curve(1), None, (*notes, advice))
