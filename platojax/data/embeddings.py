"""A folder with one embedding a subject: NAME.npy, a table, or NAME.npy with a table of its labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from platojax.data import files, matrices, npy, tables, trials
from platojax.data.settings import Settings
from platojax.data.subject import Subject, check_matrix
from platojax.errors import InputError


def find_subjects(root: Path, settings: Settings) -> list[tuple[str, Path]]:
    found = files.visible(root)
    arrays = {path.stem: path for path in found if path.suffix.lower() == ".npy"}
    return [
        (path.stem, path)
        for path in found
        if arrays.get(path.stem) == path or (path.suffix.lower() in tables.SUFFIXES and path.stem not in arrays)
    ]


def read_subject(path: Path, settings: Settings) -> Subject:
    embedding, labels = (_read_array if path.suffix.lower() == ".npy" else _read_table)(path, settings)
    notes: tuple[str, ...] = ()
    if "stimulus" not in labels:
        labels["stimulus"] = [f"{path.stem}/{row}" for row in range(len(labels))]
        notes = ("There are no stimulus ids, so each row is taken as a stimulus that no other subject saw.",)
    for line in labels.index[labels.stimulus.isna()][:1]:
        raise InputError(f"{path.with_suffix('')}, line {line}: the stimulus is missing. Give every row one.")
    return Subject(embedding=embedding, **trials.as_arrays(labels), source=str(path), notes=notes)  # type: ignore[arg-type]


def _read_array(path: Path, settings: Settings) -> tuple[np.ndarray, pd.DataFrame]:
    array = npy.open_array(path)
    check_matrix(array.shape, array.dtype, "embedding", path)
    beside = [each for each in files.visible(path.parent) if each.stem == path.stem]
    if not (found := [each for each in beside if each.suffix.lower() in tables.SUFFIXES]):
        return array.read(), pd.DataFrame(index=range(array.shape[0]))
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1].name} could label {path.name}. Move one.")
    return array.read(), trials.read_trials(found[0], settings)


def _read_table(path: Path, settings: Settings) -> tuple[np.ndarray, pd.DataFrame]:
    table = tables.read_table(path, as_text=lambda name: trials.is_label(name, settings)).rename_axis("line")
    labels = trials.find_labels(table, path, settings)
    numbers = table.loc[:, [not trials.is_label(name, settings) for name in table.columns]]
    cure = "remove the column; if it names the stimuli, call it stimulus or set data.stimulus"
    if len(numbers.columns) and numbers.columns[0] in ("", "Unnamed: 0"):
        # pandas and R write row numbers there, unless the rows have names.
        first = numbers.iloc[:, 0].tolist()
        if "stimulus" in labels or any(first == list(range(start, start + len(first))) for start in (0, 1)):
            numbers = numbers.iloc[:, 1:]
    embedding = matrices.as_matrix(numbers, path, cure).values
    whole = (embedding == embedding.round()).all(axis=0) & (embedding != embedding[0]).any(axis=0)
    if whole.any() and whole.mean() <= 0.5:
        raise InputError(
            f"{path}: column {numbers.columns[whole.argmax()]!r} holds whole numbers, so it looks like a label and not "
            f"a dimension. Save the embedding as .npy if it is one, or {cure}."
        )
    return embedding, labels
