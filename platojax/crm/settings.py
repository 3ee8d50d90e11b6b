"""The settings of CRM's analyses, each with its one default."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from platojax.errors import InputError

_LEAST = {"folds": 2, "draws": 99, "ridge": 0, "gap": 0, "landmarks": 2}
_MOST = {"folds": 100, "draws": 100_000, "landmarks": 2000}
_CHOICES = {"test": ("shift", "permute"), "kernel": ("linear", "rbf")}


@dataclass(frozen=True, kw_only=True)
class _Validation:
    folds: int | None = None
    ridge: float | None = None
    draws: int = 1999

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most = _LEAST.get(name, 1), _MOST.get(name, 10**12)
            if name in _CHOICES:
                if value not in _CHOICES[name]:
                    raise InputError(f"{name} must be one of {', '.join(_CHOICES[name])}; it is {value!r}.")
            elif value is not None and not (
                isinstance(value, Real if name == "ridge" else Integral) and least <= float(value) <= most
            ):
                kind = "a number" if name == "ridge" else "a whole number"
                raise InputError(f"{name} must be {kind} from {least} to {most:g}; it is {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings(_Validation):
    """The keyword arguments of `fit`.

    Attributes:
        components: how many to find.
        folds: None is five, or as many as the rows and groups allow.
        gap: rows skipped between training and held-out rows. None covers the confound's lag and the autocorrelation.
        ridge: added to each standardised column's variance. None chooses it inside each fold.
        pca_x, pca_y: keep this many principal components of a view, fitted inside each fold.
        nonzero_x, nonzero_y: sparse CRM, using this many columns of a view.
        kernel: "rbf" is kernel CRM, with a Gaussian kernel at `landmarks` rows.
        test: "shift" moves rows circularly, which keeps autocorrelation; "permute" is for independent rows.
        draws: the size of the null.
    """

    components: int = 1
    gap: int | None = None
    pca_x: int | None = None
    pca_y: int | None = None
    nonzero_x: int | None = None
    nonzero_y: int | None = None
    kernel: Literal["linear", "rbf"] = "linear"
    landmarks: int = 100
    test: Literal["shift", "permute"] = "shift"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sparse and (self.components > 1 or self.kernel != "linear" or self.pca_x or self.pca_y):
            raise InputError(
                "Sparse CRM finds one component on the columns themselves. Drop components, kernel and pca."
            )

    @property
    def sparse(self) -> bool:
        return bool(self.nonzero_x or self.nonzero_y)


@dataclass(frozen=True, kw_only=True)
class LaggedSettings(_Validation):
    """The keyword arguments of `lagged`. `folds`, `ridge` and `draws` are as in `Settings`.

    Attributes:
        history: how many earlier events partial CCA removes. The last two count singly, then means over doubling spans.
        pca: keep this many principal components of the features, fitted inside each fold.
    """

    history: int = 16
    pca: int | None = None
