"""The labels in a trial table: stimulus, run, session and held_out."""

import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from platojax.data import tables
from platojax.data.settings import Settings
from platojax.errors import InputError

_USUAL = {
    "stimulus": ("stimulus", "stimfile"),
    "run": ("run",),
    "session": ("session", "ses"),
    "held_out": ("heldout",),
}
_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]00?)?")
_EXPONENT = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[01][0-9]")


def is_label(name: str, settings: Settings) -> bool:
    return any(_plain(name) in _names(label, settings) for label in _USUAL)


def find_labels(table: pd.DataFrame, path: Path, settings: Settings) -> pd.DataFrame:
    """Those of the four labels that a table of text has. Only the stimulus can be missing from a row."""
    labels = pd.DataFrame(index=table.index)
    for label in _USUAL:
        found = [name for usual in _names(label, settings) for name in table.columns if _plain(name) == usual]
        if name := found[0] if found else getattr(settings, label, None):
            column = table.iloc[:, tables.find_column(table.columns, name, path)]
            labels[label] = column.map({text: _spell(text, path) for text in column.dropna().unique()})
    if "stimulus" in labels:
        gaps = labels[labels.stimulus.notna()].isna()
        for row, place in np.argwhere(gaps.to_numpy())[:1]:
            raise InputError(
                f"{path}, line {gaps.index[row]}: {labels.columns[place]} is missing. Give every trial one."
            )
    return labels


def read_trials(path: Path, settings: Settings) -> pd.DataFrame:
    table = tables.read_table(path, as_text=lambda name: True)
    if "stimulus" not in (labels := find_labels(table, path, settings)):
        raise InputError(
            f"{path} has no column named stimulus. Choose the one that names what was shown, with "
            f"data.stimulus=COLUMN: it has {', '.join(map(repr, table.columns[:20]))}."
        )
    return labels


def as_arrays(labels: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each column as integers if it can be, and otherwise as text."""
    columns = {str(name): column.astype(str) for name, column in labels.items()}
    return {
        name: column.to_numpy(str).astype(np.int64 if column.str.fullmatch(r"-?[0-9]{1,18}").all() else str)
        for name, column in columns.items()
    }


def check_sessions(wanted: Iterable[object], found: Iterable[object], source: Path) -> list[str]:
    """The wanted sessions as `find_labels` spells them."""
    sessions, present = [spell(str(session)) for session in wanted], list(dict.fromkeys(map(str, found)))
    if sessions and not set(sessions) & set(present):
        raise InputError(
            f"{source} has no session {', '.join(sessions)}. It has {', '.join(present) or 'no sessions'}: change "
            "data.sessions, or leave it out with data.subjects."
        )
    return sessions or present


def spell(text: str) -> str:
    """One spelling for a whole number, since programs write 7, 007 and 7.0 for the same id."""
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(text)) else text


def _spell(text: str, path: Path) -> str:
    if _EXPONENT.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        if int(number.as_tuple().exponent) > 0 and number >= 10**11:  # where spreadsheets begin to round
            raise InputError(f"{path}: the id {text} has lost digits. Format that column as text, and save it again.")
        return str(int(number))
    return spell(text)


def _names(label: str, settings: Settings) -> tuple[str, ...]:
    return (_plain(chosen),) if (chosen := getattr(settings, label, None)) else _USUAL[label]


def _plain(name: str) -> str:
    return re.sub(r"[ _.-]", "", name.casefold())
