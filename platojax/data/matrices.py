"""A matrix with named columns, from .npy, .npz, .mat, .csv or .tsv.

A source is a path, and can end in a choice: `study.npz:eeg` is one array, `iris.csv:petal_length,petal_width` is
some columns, and `iris.csv:sepal_length..petal_length` is a run of them.
"""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import io, sparse

from platojax.data import files, tables
from platojax.errors import InputError

SUFFIXES = (".npy", ".npz", ".mat", *tables.SUFFIXES)
_SOURCE = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, SUFFIXES))}))(?::(.*))?", re.IGNORECASE)


class Matrix(NamedTuple):
    values: Float[np.ndarray, "rows columns"]
    columns: list[str]


def read_matrix(source: str | Path) -> Matrix:
    """Numbers in float64. A column can be missing altogether, but a stray gap or infinity is an error."""
    cure = "choose the columns to use, as in FILE.csv:first,second or FILE.csv:first..last"
    return as_matrix(_read(source), source, cure)


def as_matrix(frame: pd.DataFrame, source: str | Path, cure: str) -> Matrix:
    """`cure` says how to leave out a column that is not numbers."""
    for index, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            column = frame.iloc[:, index].dropna()
            odd = column[pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce").isna()]
            line, value = next(iter((odd if len(odd) else column).items()))
            raise InputError(
                f"{source}, {frame.index.name} {line}: {value!r} in column {column.name!r} is not a number. Correct "
                f"it, or {cure}."
            )
    values = frame.to_numpy(np.float64)
    for row, place in np.argwhere(~np.isfinite(values) & ~np.isnan(values).all(axis=0))[:1]:
        raise InputError(
            f"{source}, {frame.index.name} {frame.index[row]}: column {frame.columns[place]!r} is missing or infinite. "
            "Fill it in, or drop that observation from every file."
        )
    return Matrix(values, frame.columns.tolist())


def read_labels(source: str | Path) -> np.ndarray:
    """One label a row, numbers or text. With several columns, each combination is a label."""
    frame = _read(source)
    if (gaps := frame.isna().any(axis="columns")).any():
        raise InputError(f"{source}, {frame.index.name} {gaps.idxmax()}: the label is missing. Give every row one.")
    return frame.iloc[:, 0].to_numpy() if frame.shape[1] == 1 else frame.to_numpy()


def _read(source: str | Path) -> pd.DataFrame:
    if not (match := _SOURCE.fullmatch(str(source))):
        raise InputError(f"Cannot tell the format of {source}. Use one of {', '.join(SUFFIXES)}.")
    path, choice = Path(match[1]).expanduser(), match[2]
    if path.suffix.lower() in tables.SUFFIXES:
        return _choose_columns(tables.read_table(path), choice, path).rename_axis("line")
    array = _read_array(path, choice)
    array = array.reshape(-1, 1) if sum(length > 1 for length in array.shape) <= 1 else array
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biufU":
        raise InputError(f"{source} holds {array.dtype} of shape {array.shape}. Save a real rows x columns matrix.")
    names = [str(place + 1) for place in range(array.shape[1])]
    return pd.DataFrame(array, index=pd.RangeIndex(1, len(array) + 1, name="row"), columns=names)


def _choose_columns(table: pd.DataFrame, choice: str | None, path: Path) -> pd.DataFrame:
    if not choice:
        # pandas and R write row names as an unnamed first column.
        return table.iloc[:, 1:] if table.columns[0] in ("", "Unnamed: 0") else table
    places: list[int] = []
    for part in [choice] if choice in table.columns else choice.split(","):
        ends = [tables.find_column(table.columns, name.strip(), path) for name in part.split("..", 1)]
        places += range(min(ends), max(ends) + 1)
    return table.iloc[:, places]


def _read_array(path: Path, name: str | None) -> np.ndarray:
    try:
        stored = _read_matlab(path) if path.suffix.lower() == ".mat" else np.load(path, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if name:
                raise InputError(f"{path} holds one unnamed array. Leave out ':{name}'.")
            return stored
        names = [each for each in stored if not each.startswith("__")]
        if name not in names and (name or len(names) != 1):
            raise InputError(f"Choose one of the arrays in {path}, as in {path.name}:NAME. It has {', '.join(names)}.")
        array = stored[name or names[0]]
        return array.toarray() if sparse.issparse(array) else np.asarray(array)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, IndexError, zipfile.BadZipFile, io.matlab.MatReadError) as error:
        cause = "it is not a plain array, and pickles are never loaded" if "pickle" in str(error) else error
        raise InputError(f"Cannot read {path}: {cause}. Check the path, or save it again as plain numbers.") from error


def _read_matlab(path: Path) -> dict:
    with path.open("rb") as file:
        if io.matlab.matfile_version(file)[0] < 2:
            return io.loadmat(file, simplify_cells=True)
    return files.import_hdf5("pymatreader", path).read_mat(path)
