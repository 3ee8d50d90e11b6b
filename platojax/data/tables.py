"""The one reader of .csv and .tsv files, as programs write them and as spreadsheets save them."""

import csv
import difflib
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from platojax.errors import InputError

SUFFIXES = (".csv", ".tsv")
MOST_BYTES = 2**29
_MISSING = ("", "n/a", "na", "nan", "null", "#n/a")
_SAMPLE_LINES = 200
_NUMBER = r"(?i)[+-]?(?:(?:[0-9][0-9.,]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+"


def read_table(path: str | Path, as_text: Callable[[str], bool] = lambda name: False) -> pd.DataFrame:
    """A table whose index is each row's line in the file. Columns of numbers are numeric, and others stay text.

    The separator, decimal commas, titles above the header, comment lines, and empty rows and columns are recognised.
    With no header, columns are named 1, 2, ... An unnamed first column is kept, under the name "".
    Columns whose name satisfies `as_text` stay as they were written, so that ids such as 1.1 and 1.10 stay apart.
    """
    path = Path(path)
    lines = _read_lines(path)
    separator = next((mark for mark in "\t;," if _divides(lines[:_SAMPLE_LINES], mark)), ",")
    cells = _without_empty_columns(_cells(path, lines, separator))
    titles = _count_titles(cells)
    if titles and separator == "," and cells.shape[1] == 2 and _flat(cells.iloc[titles:]).str.fullmatch(r"-?\d*").all():
        raise InputError(f"{path} could be one column with decimal commas, or two. Use decimal points, or name both.")
    above, cells = cells.iloc[:titles], _without_empty_columns(cells.iloc[titles:])
    header = _is_header(cells)
    if cells.iloc[0, -1] == "" if header else (above.to_numpy()[-1:] != "").sum() > 1:
        raise InputError(
            f"{path}, line {cells.index[0] if header else above.index[-1]}: fewer names than the rows have cells. "
            "Name every column; with decimal commas, separate cells by semicolons."
        )
    if header:
        cells = cells.set_axis(cells.iloc[0].tolist(), axis="columns").iloc[1:]
    else:
        cells = cells.set_axis([str(place + 1) for place in range(cells.shape[1])], axis="columns")
    if cells.empty:
        raise InputError(f"{path} has a header but no rows. Check that it was saved in full.")
    text = np.array([as_text(name) for name in cells.columns])
    if not text.any():
        return _typed(path, cells, separator)
    kept = cells.loc[:, text]
    kept = kept.mask(kept.apply(lambda column: column.str.casefold().isin(_MISSING)))
    if text.all():
        return kept
    table = pd.concat([kept, _typed(path, cells.loc[:, ~text], separator)], axis="columns")
    return table.iloc[:, np.argsort(np.argsort(~text, kind="stable"))]


def find_column(names: Iterable[str], wanted: str, source: str | Path) -> int:
    """The place of a column by name, whatever its letter case."""
    names = list(names)
    places = [place for place, name in enumerate(names) if name == wanted]
    places = places or [place for place, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(places) > 1:
        raise InputError(f"{source} has {len(places)} columns named {wanted!r}. Give them different names.")
    if not places:
        closest = ", ".join(map(repr, difflib.get_close_matches(wanted, names, n=8, cutoff=0)))
        raise InputError(f"{source} has no column {wanted!r}. Use one that it has, such as {closest}.")
    return places[0]


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_BYTES >> 20} MiB for text. Save it as .npy.")
        with path.open(encoding="utf-8-sig") as file:
            return ["\n" if line.startswith(("# ", "sep=")) else line for line in file]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error


def _divides(lines: list[str], separator: str) -> bool:
    """Whether this separator divides most lines. Commas are tried last, since they can also be decimal marks."""
    unquoted = ["".join(line.split('"')[::2]) for line in lines if line.strip()]
    return sum(separator in line for line in unquoted) >= len(unquoted) / 2


def _cells(path: Path, lines: list[str], separator: str) -> pd.DataFrame:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Look for a quote that is not closed.") from error
    if not (rows := {line: row for line, row in numbered if any(row)}):
        raise InputError(f"{path} is empty. Check that it was saved in full.")
    widths = Counter(map(len, rows.values()))
    width = max(widths, key=lambda each: (widths[each], each))
    first = next(line for line, row in rows.items() if len(row) == width)
    for line, row in rows.items():
        if any(row[width:]) or (len(row) < width and (line > first or len(row) > max(2, width / 2))):
            raise InputError(
                f"{path}, line {line}: {len(row)} cells, where most lines have {width}. Give every line the same "
                "columns, with no notes among or below the rows; with decimal commas, separate cells by semicolons."
            )
    return pd.DataFrame([(row + [""] * width)[:width] for row in rows.values()], index=list(rows), dtype=str)


def _flat(cells: pd.DataFrame) -> pd.Series:
    return pd.Series(cells.to_numpy().ravel(), dtype=str).str.replace("\N{MINUS SIGN}", "-")


def _without_empty_columns(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[:, (cells.to_numpy() != "").any(axis=0)]


def _has_text(row: pd.Series) -> bool:
    return not (row.str.fullmatch(_NUMBER) | row.str.casefold().isin(_MISSING)).all()


def _count_titles(cells: pd.DataFrame) -> int:
    """A title is text that fills one cell, or a few, of a wider table. A header's first cell can be empty."""
    filled = 1 + (cells.to_numpy()[:, 1:] != "").sum(axis=1)
    enough = min(max(2, np.median(filled) / 2), np.median(filled))
    return next(row for row, count in enumerate(filled) if count >= enough or not _has_text(_flat(cells.iloc[[row]])))


def _is_header(cells: pd.DataFrame) -> bool:
    first = _flat(cells.iloc[:1])
    if _has_text(first):
        return True
    # pandas names columns 0, 1, 2, ... A first row of data could hardly count so while no other row is whole numbers.
    named = first[first != ""].tolist()
    counts = any(named == [str(start + place) for place in range(len(named))] for start in (0, 1))
    return counts and (len(named) > 3 or _flat(cells.iloc[1:4]).str.contains(r"[.,]\d*[1-9]").any())


def _typed(path: Path, cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    text = _flat(cells)
    missing = text.str.casefold().isin(_MISSING).to_numpy().reshape(cells.shape)
    numeric = (text.str.fullmatch(_NUMBER).to_numpy().reshape(cells.shape) | missing).all(axis=0)
    numbers = text[(numeric & ~missing).ravel()]

    def refuse(place: int, cause: str) -> InputError:
        line = cells.index[place // cells.shape[1]]
        return InputError(f"{path}, line {line}: {text[place]!r} {cause}. Save numbers with no thousands separators.")

    commas, points = (numbers[numbers.str.contains(mark, regex=False)] for mark in ",.")
    if len(commas) and len(points):
        raise refuse(min(commas, points, key=len).index[0], "is among numbers with another decimal mark")
    # Programs that separate by semicolons write decimal commas, and may group thousands by points.
    marked, usual = (commas, ";") if len(commas) else (points, ",\t")
    if len(marked) and separator not in usual and marked.str.fullmatch(_GROUPED).all():
        raise refuse(marked.index[0], "could be a decimal or in thousands; separate by commas, with decimal points")
    if len(repeated := numbers[numbers.str.count("[.,]") > 1]) and len(commas):
        raise refuse(repeated.index[0], "has two decimal marks")
    numeric[repeated.index % cells.shape[1]] = False  # dates and version numbers
    spelled = np.where(missing, "nan", text.str.replace(",", ".").to_numpy().reshape(cells.shape))
    columns = {
        place: _numbers(spelled[:, place]) if numeric[place] else cells.iloc[:, place].mask(missing[:, place]).array
        for place in range(cells.shape[1])
    }
    return pd.DataFrame(columns, index=cells.index).set_axis(cells.columns, axis="columns")


def _numbers(spelled: np.ndarray) -> np.ndarray:
    """Integers where all are written so, which keeps long ids exact."""
    try:
        return spelled.astype(np.int64)
    except ValueError, OverflowError:
        return spelled.astype(np.float64)
