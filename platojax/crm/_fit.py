"""From two tables to a finding."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from jaxtyping import Float, PRNGKeyArray
from numpy.typing import ArrayLike

from platojax.crm._cautions import drift, refuse_shared_columns, skipped_lags
from platojax.crm._columns import Rows, centred, correlations, leading_sign, residuals, unit_columns
from platojax.crm._problem import raise_for
from platojax.crm._results import NAMES, Components, Fit
from platojax.crm._study import Confounds, Method, Study, Trained, Weights
from platojax.crm._testing import SPARE_ROWS, Block, Outcome, check_key, detrended, gather, judge
from platojax.crm.settings import Settings
from platojax.errors import InputError
from platojax.progress import Progress, silent
from platojax.resample import generator, permuted_products

_NO_FREEDOM = "With one column in each view, no weights can meet CRM's constraint"


def train_on_all(study: Study, method: Method, may_fail: bool = False) -> Trained:
    """Weights from all rows, for scores of variance one. If there are none, that is an error unless it `may_fail`."""
    trained = study.train(method)
    if not may_fail:
        raise_for(trained.status)
    return trained._replace(weights=_standard(study, trained.weights))


def _standard(study: Study, weights: Weights) -> Weights:
    wx, wy = (
        w / np.maximum((view @ w).std(axis=0), 1e-12) for w, view in zip(weights, (study.x, study.y), strict=True)
    )
    return wx, wy


def _confound_matrices(study: Study, weights: Weights, rows: Rows) -> Float[np.ndarray, "confounds k k"]:
    """Each confound's covariance between the components on these rows, in units of correlation."""
    matrices = np.zeros((len(study.confounds), *[study.settings.components] * 2))
    spreads = [(view[rows] @ w).std(axis=0) for view, w in zip((study.x, study.y), weights, strict=True)]
    for matrix, confound, (s, t) in zip(matrices, study.confounds, study.recordings, strict=True):
        factors = confound.factors if rows.all() else confound.held_out_factors
        a, b = factors(s @ weights[0], t @ weights[1], rows)
        scale = np.outer(*([np.linalg.norm(part, axis=0) for part in (a, b)] if confound.own_scale else spreads))
        np.divide(a.T @ b, scale, out=matrix, where=scale > 0)
    return matrices


def _block(study: Study, method: Method, weights: Weights, rows: Rows) -> Block:
    scores = study.x[rows] @ weights[0], study.y[rows] @ weights[1]
    return Block(*scores, study.basis(method, rows), study.folds.group[rows])


def forward_test(
    key: PRNGKeyArray, study: Study, method: Method, train: Callable[[frozenset[int]], Trained]
) -> Outcome:
    """Score each fold with weights from the folds before it, and test that."""
    folds, settings, rng = study.folds, study.settings, generator(key)
    later = [
        _block(study, method, train(frozenset(range(fold))).weights, folds.held_out(fold))
        for fold in range(1, folds.count)
    ]
    permute = partial(permuted_products, rng, draws=settings.draws) if settings.test == "permute" else None
    return judge(rng, gather([*map(detrended, later)], permute), settings.draws)


def _evaluate(key: PRNGKeyArray, study: Study, method: Method) -> Components:
    folds = study.folds
    may_fail = method == "partial" or (method == "crm" and study.columns == [1, 1])
    whole, train = train_on_all(study, method, may_fail), cache(partial(study.train, method))
    everything = folds.training(folds.without())
    block = partial(_block, study, method)

    def cleaned(scored: Block) -> list[np.ndarray]:
        return [residuals(scores, scored.basis) for scores in (scored.a, scored.b)]

    in_sample = [unit_columns(scores) for scores in cleaned(block(whole.weights, everything))]
    loadings = [
        view.scale[:, None] * (centred(table).T @ scores) / len(table) ** 0.5
        for view, table, scores in zip(study.views, study.tables, in_sample, strict=True)
    ]
    sign = leading_sign(loadings[0])

    scores, by_fold, confounded = np.zeros((2, *in_sample[0].shape)), [], []
    for fold in range(folds.count):
        rows, (wx, wy) = folds.held_out(fold), _standard(study, train(folds.without(fold)).weights)
        agreement = np.vecdot(study.x @ wx, in_sample[0], axis=0) + np.vecdot(study.y @ wy, in_sample[1], axis=0)
        scores[:, rows] = np.where(agreement < 0, -sign, sign) * np.stack(cleaned(block((wx, wy), rows)))
        by_fold.append(correlations(*scores[:, rows]))
        confounded.append(_confound_matrices(study, (wx, wy), rows).diagonal(axis1=1, axis2=2))
    outcome = forward_test(key, study, method, train)
    signs, confounded_in_sample = np.outer(sign, sign), _confound_matrices(study, whole.weights, everything)
    regressed = method == "partial"  # which leaves none of the confound in the scores
    return Components(
        wx=study.maps[0] @ whole.weights[0] * sign,
        wy=study.maps[1] @ whole.weights[1] * sign,
        loadings_x=loadings[0] * sign,
        loadings_y=loadings[1] * sign,
        scores_x=scores[0],
        scores_y=scores[1],
        fold_correlation=np.array(by_fold),
        confound_correlation=np.where(regressed, 0, np.mean(confounded, axis=0)),
        tested=outcome.correlation,
        null=outcome.null,
        p_value=outcome.p_value,
        correlation_matrix=in_sample[0].T @ in_sample[1] * signs,
        confound_matrix=np.where(regressed, 0, confounded_in_sample * signs),
        ridge=whole.ridge,
        gap=whole.gap,
    )


def _why_no_partial(study: Study) -> str | None:
    held_out = [study.folds.held_out(fold) for fold in range(study.folds.count)]
    for confound in study.confounds:
        if confound.regressors(study.y, held_out[0]) is None:
            return f"it needs a confound that can be regressed out, unlike {confound}"
    if study.settings.kernel != "linear":
        return "a kernel could recover what a linear regression leaves of the confound"
    if any(rows.sum() - study.basis("partial", rows).shape[1] < SPARE_ROWS for rows in held_out):
        return f"each fold needs {SPARE_ROWS} rows more than there are regressors. Use fewer folds or columns"
    return None


def fit(
    key: PRNGKeyArray,
    x: Float[ArrayLike, "rows p"],
    y: Float[ArrayLike, "rows q"],
    confound: Confounds = None,
    groups: ArrayLike | None = None,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Fit:
    """Find what x and y share apart from a confound, and check it on held-out rows, beside plain CCA.

    CRM's constraint is one number, and cancellation can meet it. So where the confound is a regressor partial CCA is
    fitted too, and only its test lets the verdict say "beyond the confound".

    Args:
        key: for the null. Nothing else is random.
        x, y: one row an observation, in time order if there is one. Columns are standardised, and can outnumber rows.
        confound: a `Control`, `Lag`, `Regressors`, `Band`, `Mask`, `Shuffle` or `Pairs`; a list of them; or None.
        groups: a label for each row, such as its run. Groups are held out whole, in place of contiguous blocks.
        progress: called with a short phrase as each method starts.
        settings: the fields of `Settings`.

    Raises:
        InputError: if the input cannot be used, or no weights meet the constraint.
    """
    check_key(key)
    study = Study(x, y, confound, groups, Settings(**settings))
    refuse_shared_columns(*study.tables)
    obstacle = _why_no_partial(study) if study.confounds else None
    notes = study.notes + skipped_lags(study.confounds) + ((f"No partial CCA: {obstacle}.",) if obstacle else ())
    if study.confounds and study.columns == [1, 1]:
        if obstacle:
            raise InputError(f"{_NO_FREEDOM}, so add columns. Nor can partial CCA run: {obstacle}.")
        notes += (f"{_NO_FREEDOM}, so it scores zero. Partial CCA is then a partial correlation.",)

    def evaluate(method: Method) -> Components:
        progress(f"fitting and testing {NAMES[method]}")
        return _evaluate(key, study, method)

    main: Method = "crm" if study.confounds else "cca"
    found = evaluate(main)
    adjusted = evaluate("partial") if study.confounds and not obstacle else None
    return Fit(
        crm=found,
        cca=evaluate("cca") if study.confounds else found,
        partial=adjusted,
        folds=study.folds,
        views=(study.views[0], study.views[1]),
        covariances=study.training(main, None).matrices,
        confounds=tuple(map(str, study.confounds)),
        notes=notes + drift(adjusted or found, study.folds),
        settings=study.settings,
    )
