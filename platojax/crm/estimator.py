"""CRM as a scikit-learn estimator. This module needs the `sklearn` extra."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from platojax.crm._columns import correlations
from platojax.crm._fit import train_on_all
from platojax.crm._study import Confounds, Study, as_list
from platojax.crm.confounds import Pairs, Regressors
from platojax.crm.settings import Settings
from platojax.errors import InputError


@dataclass(eq=False, repr=False)
class CRM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The weights of `crm.fit` without its tests, for pipelines and searches. Parameters are as in `Settings`.

    A confound with a value for each row cannot be a parameter, since a search would not split it. Pass it to `fit`
    as `regressors`. `Lag` and `Band` need rows in time order, so do not shuffle the folds.
    """

    confound: Confounds = None
    components: int = Settings.components
    ridge: float | None = Settings.ridge
    nonzero_x: int | None = Settings.nonzero_x
    nonzero_y: int | None = Settings.nonzero_y
    kernel: Literal["linear", "rbf"] = Settings.kernel

    def fit(self, x: ArrayLike, y: ArrayLike, regressors: ArrayLike | None = None) -> Self:
        settings = self.get_params(deep=False)
        confounds = as_list(settings.pop("confound")) + ([] if regressors is None else [Regressors(regressors)])
        table = validate_data(self, x, ensure_all_finite=False)
        for each in as_list(self.confound):
            per_row = each.z if isinstance(each, Regressors) else each.same if isinstance(each, Pairs) else table
            if np.shape(per_row)[:1] != table.shape[:1]:
                raise InputError(
                    f"The confound ({each}) does not have the {len(table)} rows of x; a search cannot split a "
                    "parameter. Pass values or labels for each row as fit(x, y, regressors=z) instead."
                )
        study = Study(table, y, confounds, None, Settings(**settings))
        weights = train_on_all(study, "crm" if confounds else "cca").weights
        self.views_, self._n_features_out = study.views, self.components
        self.x_weights_, self.y_weights_ = (to_working @ w for to_working, w in zip(study.maps, weights, strict=True))
        return self

    def transform(self, x: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, x, reset=False, ensure_all_finite=False)
        return self.views_[0].inputs("x", table) @ self.x_weights_

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """The mean correlation of the components on these rows."""
        return float(correlations(self.transform(x), self.views_[1].inputs("y", y) @ self.y_weights_).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags
