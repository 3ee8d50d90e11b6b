"""Checks on a table of observations, and the few things that every analysis does to its columns."""

import numpy as np
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike

from platojax.errors import InputError

type Table = Float[np.ndarray, "rows columns"]
type Rows = Bool[np.ndarray, " rows"]
type Spectrum = tuple[Float[np.ndarray, " p"], Float[np.ndarray, "p p"]]  # eigenvalues and eigenvectors


def as_table(name: str, values: ArrayLike, rows: int | None = None) -> Table:
    """Float64 rows x columns. A vector becomes one column, and a column with no value at all becomes zeros."""
    try:
        table = np.asarray(values).astype(np.float64, casting="unsafe" if np.isrealobj(values) else "safe", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers only: {error}.") from error
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not table.size:
        raise InputError(f"{name} must be a table with one row an observation; its shape is {table.shape}.")
    if rows is not None and len(table) != rows:
        cure = "Transpose it" if table.shape[1] == rows else "Each row must be the same observation in both"
        raise InputError(f"{name} has {len(table)} rows, but {rows} are needed. {cure}.")
    if not np.isfinite(table).all():
        table = np.where(np.isnan(table).all(axis=0), 0.0, table)
        for row, column in np.argwhere(~np.isfinite(table))[:1]:
            raise InputError(
                f"{name} holds {table[row, column]} in row {row + 1}, column {column + 1} (counting from 1). "
                "Fill it in, or drop that observation everywhere."
            )
    return table


def as_codes(name: str, labels: ArrayLike, rows: int | None = None) -> Int[np.ndarray, " rows"]:
    """Labels of any kind as 0, 1, ... in order of appearance. With several columns, each combination is a label."""
    values = np.asarray(labels)
    if values.ndim not in (1, 2) or (rows is not None and len(values) != rows):
        raise InputError(f"{name} must have one label for each of the {rows} rows; its shape is {values.shape}.")
    seen: dict[tuple, int] = {}
    keys = [tuple(row) for row in values.reshape(len(values), -1).tolist()]
    for row, key in enumerate(keys):
        if any(part is None or part != part for part in key):
            raise InputError(f"{name} has no label in row {row + 1} (counting from 1). Give every row one.")
    return np.array([seen.setdefault(key, len(seen)) for key in keys])


def centred(table: Table) -> Table:
    return table - table.mean(axis=0)


def standardised(name: str, table: Table) -> tuple[Table, Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
    """The table with columns of variance one; their means; and their factors, zero for a constant column."""
    standard = table - table[0]  # exactly zero in a constant column, and small beside a large offset
    standard -= (shift := np.ones(len(table)) @ standard / len(table))
    variances = np.einsum("ij,ij->j", standard, standard) / len(table)
    if not variances.any():
        raise InputError(f"{name} has no variance: every column is constant or empty. Check that it is the right data.")
    standard *= (scale := np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0))
    return standard, table[0] + shift, scale


def dropped_note(name: str, scale: Float[np.ndarray, " columns"]) -> tuple[str, ...]:
    count = int(np.sum(scale == 0))
    return (f"Left out {count} of {len(scale)} columns of {name}: constant or empty.",) if count else ()


def spectrum_of(covariance: Float[np.ndarray, "p p"]) -> Spectrum:
    values, vectors = np.linalg.eigh(covariance)
    return values, vectors


def whitening(covariance: Float[np.ndarray, "p p"]) -> Float[np.ndarray, "p rank"]:
    """W with W'CW = I on the range of C."""
    return whitening_from(spectrum_of(covariance))


def whitening_from(spectrum: Spectrum) -> Float[np.ndarray, "p rank"]:
    values, vectors = spectrum
    kept = values > 1e-11 * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept])


def span(regressors: Table) -> Float[np.ndarray, "rows rank"]:
    """An orthonormal basis for a constant and the regressors."""
    varying = centred(regressors[:, np.ptp(regressors, axis=0) > 0])
    varying /= np.linalg.norm(varying, axis=0)
    return np.column_stack([np.full(len(varying), len(varying) ** -0.5), varying @ whitening(varying.T @ varying)])


def residuals(table: Table, basis: Float[np.ndarray, "rows rank"]) -> Table:
    """What the basis does not explain. A column that it explains to rounding error becomes zero."""
    left = table - basis @ (basis.T @ table)
    return left * (np.vecdot(left, left, axis=0) > 1e-16 * np.vecdot(table, table, axis=0))


def unit_columns(table: Table) -> Table:
    lengths = np.sqrt(np.vecdot(table, table, axis=0))
    return table / np.where(lengths > 0, lengths, 1)


def leading_sign[Loadings: (Array, np.ndarray)](loadings: Loadings) -> Loadings:
    """The sign of each column's largest entry, by which components are oriented."""
    return 1 - 2 * (loadings.max(axis=0) < -loadings.min(axis=0))


def correlations(a: Table, b: Table) -> Float[np.ndarray, " columns"]:
    """Pearson's r of each column of `a` with the same column of `b`; zero if either is constant."""
    return np.vecdot(unit_columns(centred(a)), unit_columns(centred(b)), axis=0)
