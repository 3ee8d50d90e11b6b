"""What `fit` returns, and what it lets one say."""

from dataclasses import dataclass, field
from typing import overload

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from platojax.crm._folds import Folds
from platojax.crm._solve import attempt
from platojax.crm._sweep import Sweep, sweep
from platojax.crm._testing import LEVEL
from platojax.crm._text import table
from platojax.crm._views import View
from platojax.crm.settings import Settings
from platojax.errors import InputError

NAMES = {"crm": "CRM", "cca": "CCA", "partial": "partial CCA"}
_STRONG = 0.3  # a test that could miss a correlation of this size has too few rows to speak against one


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Components:
    """One method's components, fitted to all rows, and how the same procedure did on held-out rows.

    Attributes:
        wx, wy: weights on the centred columns, for scores of variance one; for kernel CRM, on the landmarks.
        loadings_x, loadings_y: the correlation of each column with its view's scores.
        scores_x, scores_y: each row's scores under the weights of the fold that held it out.
        fold_correlation: the correlation of those scores in each fold. Their mean is `correlation`.
        confound_correlation: what each confound contributes to it, or for controls the correlation in them.
        tested, null, p_value: the mean correlation when each fold is scored with weights from earlier folds only,
            less any straight drift; draws from its null; and the one-sided p-value, corrected across components.
        correlation_matrix, confound_matrix: in-sample, so optimistic; between all components of x and of y.
        ridge: for x and y. gap: the solver's certificate.
    """

    wx: Float[np.ndarray, "p k"]
    wy: Float[np.ndarray, "q k"]
    loadings_x: Float[np.ndarray, "p k"]
    loadings_y: Float[np.ndarray, "q k"]
    scores_x: Float[np.ndarray, "rows k"]
    scores_y: Float[np.ndarray, "rows k"]
    fold_correlation: Float[np.ndarray, "folds k"]
    confound_correlation: Float[np.ndarray, "confounds k"]
    tested: Float[np.ndarray, " k"]
    null: Float[np.ndarray, "draws k"]
    p_value: Float[np.ndarray, " k"]
    correlation_matrix: Float[np.ndarray, "k k"]
    confound_matrix: Float[np.ndarray, "confounds k k"]
    ridge: tuple[float, float]
    gap: Float[np.ndarray, " k"]

    @property
    def correlation(self) -> Float[np.ndarray, " k"]:
        return self.fold_correlation.mean(axis=0)

    @property
    def significant(self) -> bool:
        return bool(self.p_value.min() <= LEVEL)

    def __repr__(self) -> str:
        best = np.lexsort((-self.correlation, self.p_value))[0]
        which = f"component {best + 1}, " * (len(self.p_value) > 1)
        return f"{which}held-out r = {self.correlation[best]:.2f}, p = {self.p_value[best]:.2g}"


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Fit:
    """CRM beside CCA and, where the confound is a regressor, partial CCA. With no confound, `crm` is `cca`.

    `wx`, `wy`, `correlation`, `confound_correlation` and `p_value` are short for those of `crm`. `covariances` holds
    Cxx, Cyy, Cxy and the stack of Dxy that CRM was solved on, in standardised units.
    """

    crm: Components
    cca: Components
    partial: Components | None
    folds: Folds
    views: tuple[View, View]
    covariances: list[np.ndarray]
    confounds: tuple[str, ...] = field(metadata={"static": True})
    notes: tuple[str, ...] = field(metadata={"static": True})
    settings: Settings = field(metadata={"static": True})

    wx = property(lambda self: self.crm.wx)
    wy = property(lambda self: self.crm.wy)
    correlation = property(lambda self: self.crm.correlation)
    confound_correlation = property(lambda self: self.crm.confound_correlation)
    p_value = property(lambda self: self.crm.p_value)

    @property
    def methods(self) -> dict[str, Components]:
        """The methods that apply, by their printed names."""
        used = NAMES if self.confounds else ["cca"]
        return {NAMES[name]: getattr(self, name) for name in used if getattr(self, name) is not None}

    @property
    def beyond_confound(self) -> bool | None:
        """Whether x and y are related once the confound is regressed out; None where that cannot be tested."""
        return None if self.partial is None else self.partial.significant

    @property
    def verdict(self) -> str:
        deciding = self.partial or self.crm
        needed = np.quantile(deciding.null.max(axis=1), 1 - LEVEL)
        if deciding.significant or needed < _STRONG:
            return self._finding
        return (
            f"{self._finding} The rows are too few to rule a relation out: the test needs r above {min(needed, 1):.2f}."
        )

    @property
    def _finding(self) -> str:
        if not self.confounds:
            found = "x and y are related" if self.cca.significant else "No relation between x and y was found"
            return f"{found} (CCA: {self.cca}). No confound was given."
        if self.beyond_confound:
            return f"x and y are related beyond the confound (partial CCA: {self.partial}; CRM: {self.crm})."
        if self.partial is not None and (self.crm.significant or self.cca.significant):
            cancelled = f" CRM's correlation ({self.crm}) can come from cancellation." * self.crm.significant
            return f"The confound alone could explain how x and y are related (partial CCA: {self.partial}).{cancelled}"
        if self.crm.significant:
            return (
                f"CRM found a relation between x and y that holds in new rows ({self.crm}). Its constraint can be met "
                "by cancellation, and no test here rules that out, so the confound may still contribute. Its "
                f"held-out confound r is {max(self.confound_correlation[:, self.p_value.argmin()], key=abs):z.2f}."
            )
        return f"CRM found no relation between x and y ({self.crm}). Plain CCA: {self.cca}."

    @overload
    def transform(self, x: ArrayLike) -> np.ndarray: ...
    @overload
    def transform(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]: ...
    def transform(self, x: ArrayLike, y: ArrayLike | None = None) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """CRM's scores for new rows of x, or of both views."""
        scores = self.views[0].inputs("x", x) @ self.wx
        return scores if y is None else (scores, self.views[1].inputs("y", y) @ self.wy)

    def sweep(self, points: int = 192) -> Sweep:
        """The curves of the paper's Figure 2c for all rows, around the λ3 of the first component."""
        if len(self.confounds) != 1:
            raise InputError(f"A sweep needs one confound, and this fit has {len(self.confounds)}.")
        cxx, cyy, cxy, dxy = self.covariances
        best = attempt(self.covariances, 1, 0.0, self.crm.ridge)
        multiplier = 0 if best.status.any() else best.multiplier.item()
        reach = max(2 * abs(multiplier), float(np.linalg.norm(cxy) / (np.linalg.norm(dxy) or 1)))
        return sweep(cxx, cyy, cxy, dxy[0], np.linspace(-reach, reach, points), ridge=self.crm.ridge, roots=False)

    def scores(self) -> dict[str, list]:
        """The held-out scores as the columns of a table, with a row for each method and component."""
        rows = [
            {
                "method": name,
                "component": index + 1,
                "held-out r": float(found.correlation[index]),
                **{
                    f"confound {place + 1} r" if len(self.confounds) > 1 else "confound r": float(value)
                    for place, value in enumerate(found.confound_correlation[:, index])
                },
                "p": float(found.p_value[index]),
            }
            for name, found in self.methods.items()
            for index in range(self.settings.components)
        ]
        return {heading: [row[heading] for row in rows] for heading in rows[0]}

    def __repr__(self) -> str:
        return "\n".join([self.verdict, table(self.scores()), *self.notes])
