"""What CRM is to ignore. A confound is a recipe for Dxy, so that each fold can rebuild it from its own rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import fft

from platojax.crm._columns import Rows, Table, as_codes, as_table, centred, span
from platojax.errors import InputError
from platojax.groups import group_sums

_MOST_LEVELS = 30
_ROWS_A_LEVEL = 10


class Confound:
    """The base of all confounds. For one of your own, override `recordings`, `factors` or both."""

    own_scale = False
    """Whether the recordings have units of their own, so that a correlation must use their variance."""

    @property
    def reach(self) -> int:
        """How many rows apart the two members of a pair can be. Folds keep at least this gap."""
        return 0

    @property
    def notes(self) -> tuple[str, ...]:
        """What a fit should say about how this confound was read."""
        return ()

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        """The paper's S and T before any rows are chosen, with the columns of x and y. Input is checked here."""
        return x, y

    def factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        """A and B with Dxy = A'B for the chosen rows of x. Each must be linear in its recording, column by column."""
        chosen = rows[np.arange(len(s)) * len(rows) // len(s)]
        return _pairing(s[chosen], t[chosen])

    def held_out_factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        """The same for scoring a fold, where an estimate must not be biased by the fold's small size."""
        return self.factors(s, t, rows)

    def regressors(self, y: Table, rows: Rows) -> Table | None:
        """What partial CCA should remove from the chosen rows, or None if this confound is not a regressor."""
        return None

    def covariance(self, x: ArrayLike, y: ArrayLike) -> Float[np.ndarray, "p q"]:
        """Dxy from all rows, for `solve` and `sweep`."""
        left = as_table("x", x)
        a, b = self.factors(*self.recordings(left, as_table("y", y, len(left))), np.ones(len(left), bool))
        return a.T @ b


def _pairing(s: Table, t: Table) -> tuple[Table, Table]:
    return (centred(s) / len(s) ** 0.5, centred(t) / len(s) ** 0.5) if len(s) else (s, t)


@dataclass(frozen=True, eq=False, repr=False)
class Control(Confound):
    """Control recordings with the columns of x and y, such as the intervals between trials.

    They can have any number of rows. Folds divide them as they divide x, in proportion.
    """

    s: ArrayLike
    t: ArrayLike
    own_scale = True

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        s = as_table("the control s", self.s)
        t = as_table("the control t", self.t, len(s))
        if (s.shape[1], t.shape[1]) != (x.shape[1], y.shape[1]) or len(s) < 2:
            raise InputError(
                f"The controls must have several rows and the columns of x and y, {x.shape[1]} and {y.shape[1]}; "
                f"their shapes are {s.shape} and {t.shape}. For other variables, use the regressors confound."
            )
        return s, t

    def __repr__(self) -> str:
        return "control recordings"


@dataclass(frozen=True, repr=False)
class Lag(Confound):
    """The covariance of x with y from exactly `rows` earlier, such as the previous word. Negative is later."""

    rows: int = 1

    @property
    def reach(self) -> int:
        return abs(self.rows)

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        if not isinstance(self.rows, int | np.integer) or not 0 < self.reach < len(x) - 1:
            cure = " For several, give a list: [Lag(1), Lag(2)]." * bool(np.ndim(self.rows))
            raise InputError(
                f"The lag must be a whole number of rows, not 0, under {len(x) - 1}; it is {self.rows}.{cure}"
            )
        return x, y

    def _earlier(self, rows: Rows) -> tuple[Int[np.ndarray, " chosen"], Rows]:
        earlier = np.flatnonzero(rows) - self.rows
        return earlier, (earlier >= 0) & (earlier < len(rows))

    def factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        earlier, exists = self._earlier(rows)
        return _pairing(s[earlier[exists] + self.rows], t[earlier[exists]])

    def regressors(self, y: Table, rows: Rows) -> Table:
        earlier, exists = self._earlier(rows)
        return np.where(exists[:, None], y.take(earlier, axis=0, mode="clip"), y.mean(axis=0))

    def __repr__(self) -> str:
        return f"y from {self.reach} row{'s' * (self.reach != 1)} {'later' if self.rows < 0 else 'earlier'}"


def _indicators(column: np.ndarray, linear: bool) -> Table | None:
    """A column for each level but the first, if this regressor holds categories: text, or a few whole numbers."""
    if column.dtype.kind in "OSU" and any(isinstance(value, str | bytes) for value in column):
        codes = as_codes("z", column)
        if codes.max() >= len(codes) / 2:
            raise InputError(
                f"z has a column of text with {codes.max() + 1} labels in {len(codes)} rows, too many for categories. "
                "Leave it out; or, if it should be numbers, correct the entries that are not."
            )
    else:
        levels, codes = np.unique(as_table("z", column)[:, 0], return_inverse=True)
        if linear or (levels % 1).any() or not 3 <= len(levels) <= min(_MOST_LEVELS, len(codes) / _ROWS_A_LEVEL):
            return None
    return (codes[:, None] == np.arange(1, max(codes.max(), 1) + 1)).astype(float)


@dataclass(frozen=True, eq=False, repr=False)
class Regressors(Confound):
    """The covariance of x and y that other variables explain, such as head motion: Cxz Czz⁻¹ Czy.

    A column of text holds categories, such as sites, and each gets its own mean. So does a column of up to 30 whole
    numbers with ten rows for each, since a line through codes 0, 1, 2 would leave most of their effect in. `linear`
    takes all numbers as they are.
    """

    z: ArrayLike
    linear: bool = False

    @cached_property
    def _columns(self) -> tuple[np.ndarray, dict[int, Table]]:
        """The columns as given, and the indicators of those that hold categories."""
        given = np.asarray(self.z)
        if given.dtype.kind not in "OSU" or given.ndim not in (1, 2) or not given.size:
            given = as_table("z", given)
        given = given.reshape(len(given), -1)
        coded = (_indicators(column, self.linear) for column in given.T)
        return given, {place: table for place, table in enumerate(coded) if table is not None}

    @cached_property
    def _table(self) -> Table:
        given, coded = self._columns
        return np.hstack([coded[at] if at in coded else as_table("z", column) for at, column in enumerate(given.T)])

    @property
    def notes(self) -> tuple[str, ...]:
        places = ", ".join(str(place + 1) for place in self._columns[1])
        return (f"Columns of z taken as categories, with a mean for each: {places}.",) if places else ()

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        if len(given := self._columns[0]) != len(x):
            cure = "Transpose it" if given.shape[1] == len(x) else "Give it one for each row of x"
            raise InputError(f"z, the table of regressors, has {len(given)} rows, but {len(x)} are needed. {cure}.")
        if not np.ptp(self._table, axis=0).any():
            raise InputError("The regressors have no variance, so there is nothing to control. Check their columns.")
        return x, y

    def factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        basis = span(self._table[rows])[:, 1:] / rows.sum() ** 0.5
        return basis.T @ s[rows], basis.T @ t[rows]

    def held_out_factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        """One half's regression against the other's. On the same rows, any regressor explains a part by chance."""
        first, second = np.array_split(span(self._table[rows])[:, 1:] * (2 / rows.sum()) ** 0.5, 2)
        (s1, s2), (t1, t2) = (np.array_split(centred(view[rows]), 2) for view in (s, t))
        return np.vstack([first.T @ s1, second.T @ s2]), np.vstack([second.T @ t2, first.T @ t1])

    def regressors(self, y: Table, rows: Rows) -> Table:
        return self._table[rows]

    def __repr__(self) -> str:
        return "the regressors"


@dataclass(frozen=True, repr=False)
class Band(Confound):
    """The covariance of x and y between two frequencies, in the unit of `rate`. Rows are samples in time.

    Other folds' rows are blanked before filtering, so the filter carries nothing across.
    """

    low: float
    high: float
    rate: float = 1.0

    def _bins(self, count: int) -> Rows:
        frequencies = fft.rfftfreq(count, 1 / self.rate)
        return (self.low <= frequencies) & (frequencies <= self.high) & (frequencies > 0)

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        if not 0 <= self.low < self.high <= self.rate / 2:
            raise InputError(f"The band must rise from low to high within 0 to half the rate, {self.rate / 2}: {self}.")
        if not self._bins(len(x)).any():
            raise InputError(f"{len(x)} rows cannot resolve {self}. Make it at least {self.rate / len(x):.3g} wide.")
        return x, y

    def factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        bins = self._bins(len(s))
        # Parseval's weights: every bin but the one at half the rate stands for two.
        weights = np.sqrt(np.where(2 * np.flatnonzero(bins) == len(s), 1, 2) / (len(s) * rows.sum()))[:, None]
        a, b = (fft.rfft((view - view[rows].mean(axis=0)) * rows[:, None], axis=0)[bins] * weights for view in (s, t))
        return np.vstack([a.real, a.imag]), np.vstack([b.real, b.imag])

    def __repr__(self) -> str:
        return f"the band from {self.low:g} to {self.high:g}"


@dataclass(frozen=True, eq=False, repr=False)
class Mask(Confound):
    """The covariance of x and y with each column weighted, as for the bins of two spectrograms near line noise."""

    x_weights: ArrayLike
    y_weights: ArrayLike

    @classmethod
    def gaussian(cls, frequencies: ArrayLike, centre: float = 60.0, width: float = 10.0) -> Mask:
        """The paper's mask, for two views whose columns are the same frequencies."""
        if not width > 0:
            raise InputError(f"The mask's width must be above zero; it is {width}.")
        weights = np.exp(-0.5 * ((np.asarray(frequencies, float) - centre) / width) ** 2)
        return cls(weights, weights)

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        on_x, on_y = (as_table("the mask", weights).ravel() for weights in (self.x_weights, self.y_weights))
        if (len(on_x), len(on_y)) != (x.shape[1], y.shape[1]):
            raise InputError(
                f"The mask needs one value for each column of x and y, {x.shape[1]} and {y.shape[1]}; "
                f"it has {len(on_x)} and {len(on_y)}."
            )
        if not (on_x.any() and on_y.any()):
            raise InputError("The mask is zero everywhere. Check that its centre and the frequencies share a unit.")
        return x * on_x, y * on_y

    def __repr__(self) -> str:
        return "a spectral mask"


def _label_sums(codes: Int[np.ndarray, " rows"], table: Table) -> Table:
    """For each row, the sum over all rows with its label."""
    return group_sums(codes, table.astype(float, copy=False), codes.max() + 1)[codes]


@dataclass(frozen=True, eq=False, repr=False)
class Pairs(Confound):
    """The covariance of x and y over all pairs of distinct trials that agree in `same` and differ in `different`."""

    same: ArrayLike
    different: ArrayLike | None = None

    @cached_property
    def _codes(self) -> tuple[Int[np.ndarray, " rows"], Int[np.ndarray, " rows"]]:
        """Partners share the first label and not the second."""
        same = as_codes("same", self.same)
        other = np.arange(len(same)) if self.different is None else as_codes("different", self.different, len(same))
        return same, as_codes("different", np.column_stack([same, other]))

    def indices(self) -> tuple[Int[np.ndarray, " pairs"], ...]:
        """The first and the second trial of each ordered pair."""
        same, both = self._codes
        return np.nonzero((same[:, None] == same) & (both[:, None] != both))

    def recordings(self, x: Table, y: Table) -> tuple[Table, Table]:
        same, both = self._codes
        if len(same) != len(x):
            raise InputError(f"The confound has {len(same)} labels for {len(x)} rows. Give one for each row.")
        if same.max() == both.max():
            raise InputError("No two trials form a pair under these labels. Some must share a label to be paired.")
        return x, y

    def factors(self, s: Table, t: Table, rows: Rows) -> tuple[Table, Table]:
        same, both = (codes[rows] for codes in self._codes)
        partners = np.bincount(same)[same] - np.bincount(both)[both]
        count = max(partners.sum(), 1)
        a, b = (view[rows] - partners @ view[rows] / count for view in (s, t))
        return a / count, _label_sums(same, b) - _label_sums(both, b)

    def __repr__(self) -> str:
        return "trial pairs"


class Shuffle(Pairs):
    """The covariance left when rows are shuffled within blocks, averaged over all such pairings, so with no seed."""

    def __init__(self, blocks: ArrayLike) -> None:
        super().__init__(blocks)

    def regressors(self, y: Table, rows: Rows) -> Table:
        blocks = self._codes[0][rows]
        return (blocks[:, None] == np.unique(blocks)).astype(float)

    def __repr__(self) -> str:
        return "shuffling within blocks"
