"""Two views and their confounds, ready to be fitted on any choice of folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from platojax.crm._cca import canonical_weights
from platojax.crm._columns import (
    Rows,
    Spectrum,
    Table,
    as_table,
    centred,
    correlations,
    dropped_note,
    residuals,
    span,
    spectrum_of,
    whitening_from,
)
from platojax.crm._folds import USUAL_FOLDS, Folds, make_folds, memory, reused_trials
from platojax.crm._problem import Status
from platojax.crm._ridge import CANDIDATES, plug_in_ridge
from platojax.crm._solve import attempt
from platojax.crm._sparse import attempt_sparse
from platojax.crm._views import kernel_view, linear_view
from platojax.crm.confounds import Confound
from platojax.crm.settings import Settings
from platojax.errors import InputError

type Method = Literal["crm", "cca", "partial"]
type Confounds = Confound | Sequence[Confound] | None
type Weights = tuple[Float[np.ndarray, "p k"], Float[np.ndarray, "q k"]]

_SEARCHABLE = (200, 600)  # past these dimensions, narrower view first, the ridge search's solves would take minutes


@dataclass(frozen=True)
class Training:
    """The covariances of some rows, along the principal axes of those rows where PCA was asked for."""

    matrices: list[np.ndarray]  # cxx, cyy, cxy, dxy
    axes: list[np.ndarray | None]
    rows: int

    @cached_property
    def spectra(self) -> tuple[Spectrum, Spectrum]:
        return spectrum_of(self.matrices[0]), spectrum_of(self.matrices[1])


class Trained(NamedTuple):
    weights: Weights
    ridge: tuple[float, float]
    gap: Float[np.ndarray, " k"]
    status: Int[np.ndarray, " k"]


def _covariances(x: Table, y: Table, basis: Table) -> list[np.ndarray]:
    """Cxx, Cyy and Cxy of what the basis does not explain. A column that it explains to rounding error drops out."""
    on_x, on_y, xx, yy = basis.T @ x, basis.T @ y, x.T @ x, y.T @ y
    left = xx - on_x.T @ on_x, yy - on_y.T @ on_y, x.T @ y - on_x.T @ on_y
    kx, ky = left[0].diagonal() > 1e-11 * xx.diagonal(), left[1].diagonal() > 1e-11 * yy.diagonal()
    return [part * np.outer(*kept) / len(x) for part, kept in zip(left, ((kx, kx), (ky, ky), (kx, ky)), strict=True)]


def as_list(confound: Confounds) -> list[Confound]:
    if confound is None:
        return []
    return list(confound) if isinstance(confound, Sequence) else [confound]


class Study:
    """Checked input in working coordinates. It lives for one `fit`, and remembers the scores of the ridge search."""

    def __init__(
        self, x: ArrayLike, y: ArrayLike, confound: Confounds, groups: ArrayLike | None, settings: Settings
    ) -> None:
        first, second = as_table("x", x), as_table("y", y)
        if len(first) not in second.shape and first.shape[1] == len(second):
            as_table("x", first, len(second))  # it is x that needs transposing
        self.tables = first, as_table("y", second, len(first))
        self.settings = settings
        self.confounds = as_list(confound)
        if not all(isinstance(each, Confound) for each in self.confounds):
            raise InputError(
                "confound must be a crm.Control, Lag, Regressors, Band, Mask, Shuffle or Pairs, or a list. "
                "For a table of other variables, use crm.Regressors(z)."
            )
        recordings = [each.recordings(*self.tables) for each in self.confounds]
        self.views, self.maps, sides = [], [], []
        self.notes = tuple(note for each in self.confounds for note in each.notes)
        for side, (name, table) in enumerate(zip("xy", self.tables, strict=True)):
            others = [pair[side] for pair in recordings]
            if settings.kernel == "rbf":
                view, to_working, own = kernel_view(name, table, settings.landmarks)
            else:
                view, to_working, own = linear_view(name, table, others, keep_columns=settings.sparse)
            sides.append([own, *(own if s is table else centred(view.checked_inputs(s)) @ to_working for s in others)])
            self.views.append(view)
            self.maps.append(to_working)
            self.notes += dropped_note(name, view.scale)
        (self.x, self.y), *self.recordings = zip(*sides, strict=True)
        self.columns = [
            int(np.count_nonzero(to_working.any(axis=0) if settings.kernel == "rbf" else view.scale))
            for view, to_working in zip(self.views, self.maps, strict=True)
        ]
        for name, nonzero, columns in zip("xy", (settings.nonzero_x, settings.nonzero_y), self.columns, strict=True):
            if (nonzero or 0) > columns:
                raise InputError(f"nonzero_{name} is {nonzero}, but {name} has {columns} usable columns. Lower it.")
        self._groups = groups
        self._scores: dict[tuple[Method, frozenset[int]], dict[int, np.ndarray]] = {}

    def _check_ranks(self, training: Training) -> None:
        for name, pca in (("x", self.settings.pca_x), ("y", self.settings.pca_y)):
            if (wanted := max(self.settings.components, pca or 0)) > 1:
                rank = whitening_from(training.spectra[name == "y"]).shape[1]
                if wanted > rank:
                    raise InputError(f"{name} has rank {rank}, too low for {wanted} components. Ask for fewer.")

    @cached_property
    def folds(self) -> Folds:
        """Made on first use, since an estimator with a given ridge needs none."""
        rows, count, gap, groups = len(self.x), self.settings.folds, self.settings.gap, self._groups
        reach = max((each.reach for each in self.confounds), default=0)
        if groups is None and (groups := reused_trials(*self.tables)) is not None:
            if not groups.any():
                raise InputError(
                    "The rows are pairs of a few trials, and no fold could keep those apart. Give groups, or "
                    "use crm.similarity on the trials themselves."
                )
            self.notes += ("Rows reuse the same trials, so rows that share a trial were held out together.",)
        if gap is None:
            gap = max(reach, min(memory(self.x, self.y), rows // (4 * (count or USUAL_FOLDS))))
        elif gap < reach:
            raise InputError(f"gap is {gap}, but the confound reaches {reach} rows. Raise it, or leave it unset.")
        folds = make_folds(rows, count, gap, groups)
        if count is None and folds.count < USUAL_FOLDS:
            self.notes += (f"The rows allow only {folds.count} folds.",)
        return folds

    def basis(self, method: Method, rows: Rows) -> Table:
        """What is removed from these rows before correlating: their mean, and for partial CCA the regressors."""
        if method != "partial":
            return np.full((rows.sum(), 1), rows.sum() ** -0.5)
        return span(np.hstack([each.regressors(self.y, rows) for each in self.confounds]))

    def training(self, method: Method, folds: frozenset[int] | None) -> Training:
        """From these folds, or for None from all rows."""
        rows = np.ones(len(self.x), bool) if folds is None else self.folds.training(folds)
        x, y = (self.x, self.y) if rows.all() else (self.x[rows], self.y[rows])
        matrices = [*_covariances(x, y, self.basis(method, rows)), np.zeros((1, x.shape[1], y.shape[1]))]
        if method == "crm":
            pairs = zip(self.confounds, self.recordings, strict=True)
            matrices[3] = np.stack([a.T @ b for a, b in (each.factors(s, t, rows) for each, (s, t) in pairs)])
        axes = [
            None if count is None else np.linalg.eigh(covariance)[1][:, -count:]
            for covariance, count in zip(matrices, (self.settings.pca_x, self.settings.pca_y), strict=False)
        ]
        for place, (left, right) in enumerate(((0, 0), (1, 1), (0, 1), (0, 1))):
            if (onto := axes[left]) is not None:
                matrices[place] = onto.T @ matrices[place]
            if (onto := axes[right]) is not None:
                matrices[place] = matrices[place] @ onto
        return Training(matrices, axes, len(x))

    def _solve(self, training: Training, ridge: tuple[float, float], components: int) -> Trained:
        constrained = training.matrices[3].any()
        # Under a ridge, later singular vectors give correlated scores; the solver's deflation does not.
        if self.settings.sparse or constrained or (components > 1 and any(ridge)):
            nonzero = self.settings.nonzero_x or self.columns[0], self.settings.nonzero_y or self.columns[1]
            best = (
                attempt_sparse(training.matrices, nonzero, ridge)
                if self.settings.sparse
                else attempt(training.matrices, components, 0.0, ridge)
            )
            weights, gap, status = (best.wx, best.wy), np.asarray(best.gap), np.asarray(best.status)
        else:
            weights = canonical_weights(training.spectra, training.matrices[2], ridge, components)
            gap, status = np.zeros(components), np.where(weights[0].any(axis=0), Status.OK, Status.EXHAUSTED)
        # A component that some fold cannot find scores zero there.
        wx, wy = (
            np.where(status == 0, found if onto is None else onto @ found, 0)
            for found, onto in zip(weights, training.axes, strict=True)
        )
        return Trained((wx, wy), ridge, gap, status)

    def _candidates(self, training: Training) -> list[tuple[float, float]]:
        on_x, on_y = (max(1, columns / training.rows) for columns in self.columns)
        return [(ridge * on_x, ridge * on_y) for ridge in CANDIDATES]

    def _validated(self, method: Method, folds: frozenset[int], held_out: int) -> Float[np.ndarray, " candidates"]:
        """The leading component's score on a fold, for each candidate ridge, when trained on other folds."""
        if (method, folds) not in self._scores:
            training = self.training(method, folds)
            weights = [self._solve(training, ridge, 1).weights for ridge in self._candidates(training)]
            wx, wy = map(np.hstack, zip(*weights, strict=True))
            self._scores[method, folds] = {}
            for fold in self.folds.without(*folds):
                rows = self.folds.held_out(fold)
                basis = self.basis(method, rows)
                scores = residuals(self.x[rows] @ wx, basis), residuals(self.y[rows] @ wy, basis)
                self._scores[method, folds][fold] = correlations(*scores)
        return self._scores[method, folds][held_out]

    def _inner_splits(self, folds: frozenset[int]) -> list[tuple[frozenset[int], int]]:
        """Splits of these folds alone, chosen so that different outer folds can share their fits."""
        count = self.folds.count
        match sorted(self.folds.without(*folds)):
            case []:
                held_out = set(folds)
            case [outer]:
                held_out = {(outer - 1) % count, (outer + 1) % count}
            case _:
                return [(frozenset(range(fold)), fold) for fold in sorted(folds)[1:]]
        return [(folds - {fold}, fold) for fold in sorted(held_out) if len(folds) > 1]

    def train(self, method: Method, folds: frozenset[int] | None = None) -> Trained:
        """Weights from these folds, or from all rows, with a ridge that was chosen without seeing any other."""
        training = self.training(method, folds)
        if folds is None and method != "partial":
            self._check_ranks(training)
        if self.settings.ridge is not None:
            return self._solve(training, (self.settings.ridge,) * 2, self.settings.components)
        splits = self._inner_splits(self.folds.without() if folds is None else folds)
        if splits and (self.settings.sparse or np.all(np.sort(training.matrices[2].shape) <= _SEARCHABLE)):
            scores = sum(self._validated(method, *split) for split in splits)
            ridge = self._candidates(training)[np.argmax(scores)]
        else:
            on_x, on_y = (
                plug_in_ridge(covariance, columns if onto is None else len(covariance), training.rows)
                for covariance, columns, onto in zip(training.matrices[:2], self.columns, training.axes, strict=True)
            )
            ridge = on_x, on_y
        return self._solve(training, ridge, self.settings.components)
