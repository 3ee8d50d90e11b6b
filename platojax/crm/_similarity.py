"""Similarity between trials in CRM components that favour one pairing of trials over another: the paper's Figure 4."""

from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from platojax.crm._columns import as_codes, as_table, centred, correlations, unit_columns
from platojax.crm._ridge import plug_in_ridge
from platojax.crm._solve import solve
from platojax.crm._views import linear_view
from platojax.crm.confounds import Pairs
from platojax.errors import InputError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Similarity:
    """Pearson's r across components between trial i under wx and trial j under wy.

    In `held_out`, trial i took no part in the fit, and cells within a group are NaN. `in_sample` is what the paper
    reports; it shows the fitted pairing even in pure noise.
    """

    held_out: Float[np.ndarray, "trials trials"]
    in_sample: Float[np.ndarray, "trials trials"]

    def score(self, labels: ArrayLike, within: ArrayLike | None = None) -> float:
        """How well the held-out similarity follows "has the same label". Chance is zero.

        Nested labels correlate, and CRM does not remove the coarser one. To ask about contexts apart from schemas,
        compare only trials `within` the same schema.
        """
        coarse = as_codes("within", np.zeros(len(self.held_out)) if within is None else within, len(self.held_out))
        return model_fit(np.where(coarse[:, None] == coarse, self.held_out, np.nan), labels)


def model_fit(matrix: Float[np.ndarray, "trials trials"], labels: ArrayLike) -> float:
    """The correlation of a similarity matrix's filled cells, off its diagonal, with "has the same label"."""
    codes = as_codes("labels", labels, len(matrix))
    cells = np.isfinite(matrix) & ~np.eye(len(matrix), dtype=bool)
    return float(correlations(matrix[cells], (codes[:, None] == codes)[cells].astype(float)))


def across_components(a: Float[np.ndarray, "m k"], b: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "m n"]:
    return unit_columns(centred(a.T)).T @ unit_columns(centred(b.T))


def similarity(
    patterns: Float[ArrayLike, "trials voxels"], pairs: Pairs, confound: Pairs, groups: ArrayLike, components: int = 4
) -> Similarity:
    """Find components in which `pairs` of trials agree and `confound` pairs do not, leaving out one group at a time.

    Args:
        patterns: one row a trial.
        pairs: for instance `Pairs(same=context)`.
        confound: for instance `Pairs(same=schema, different=context)`.
        groups: each trial's run. There must be pairs left when any one is held out.
        components: how many to correlate across; at least three.
    """
    table = as_table("patterns", patterns)
    group = as_codes("groups", groups, len(table))
    if components < 3 or not group.any():
        raise InputError("Similarity needs three or more components, and two or more groups to hold out in turn.")
    for pairing in (pairs, confound):
        pairing.recordings(table, table)
    view, _, working = linear_view("patterns", table)

    def fitted(rows: np.ndarray) -> np.ndarray:
        x = working - working[rows].mean(axis=0)
        cxx = x[rows].T @ x[rows] / rows.sum()
        cxy, dxy = (a.T @ b for a, b in (pairing.factors(x, x, rows) for pairing in (pairs, confound)))
        if not (cxy.any() and dxy.any()):
            raise InputError("Holding out a group leaves no pairs. Each condition must occur in three groups or more.")
        ridge = plug_in_ridge(cxx, int(np.count_nonzero(view.scale)), rows.sum())
        best = solve(cxx, cxx, cxy, dxy, components=components, ridge=ridge)
        return across_components(x @ best.wx, x @ best.wy)

    held_out = np.full((len(table),) * 2, np.nan)
    for label in np.unique(group):
        cells = np.ix_(group == label, group != label)
        held_out[cells] = fitted(group != label)[cells]
    return Similarity(held_out, fitted(group >= 0))
