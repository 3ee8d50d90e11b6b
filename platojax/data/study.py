"""One folder a subject, with responses in any format, trial tables, and perhaps a mask."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from glob import glob
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from platojax.data import arrays, files, images, masks, tables, trials
from platojax.data.lazy import LazyResponses
from platojax.data.series import Series, Stored, side_of
from platojax.data.settings import Settings
from platojax.data.subject import Subject
from platojax.errors import InputError, check_limit

_ENTITY = re.compile(r"(?i)(?<![a-z])(?:(ses|task|run)-([a-z0-9]+)|(ses|run)(?:sion)?_?([0-9]+))")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_VALUES = images.SUFFIXES + arrays.SUFFIXES


def find_subjects(root: Path, settings: Settings) -> list[tuple[str, Path]]:
    folders = [path for path in files.visible(root) if path.is_dir()]
    folders = [path for path in folders if path.name.lower().startswith("sub")] or folders
    return [(path.name, path) for path in folders]


def read_subject(folder: Path, settings: Settings) -> Subject:
    response_files, table_files, mask_files = _find_files(folder, settings)
    read = [trials.read_trials(path, settings) for path in table_files]
    sides = _open_responses(response_files, read, table_files, settings)
    stretches = next(iter(sides.values()))
    labels = _label_trials(stretches, read, table_files, folder)

    notes = []
    if mask_files and not settings.mask and _is_extracted(stretches[0], mask_files):
        notes.append(f"{mask_files[0].name} is not used, since the responses are already a matrix.")
        mask_files = []
    elif not mask_files and stretches[0].affine is not None:
        notes.append("There is no mask, so every voxel is used. Set data.mask to choose a region.")
    if settings.labels and not mask_files:
        raise InputError(f"data.labels needs a mask, and {folder} has none. Name it with data.mask.")
    region = masks.read_region(mask_files, settings.labels) if mask_files else []
    grid, layout = masks.join(sides, region)
    if not settings.labels and any((mask.values[mask.inside] % 1).any() for mask in region):
        notes.append("The mask holds fractions, and every voxel above 0 is used. Threshold it if it is a map.")
    if len(sides) == 1 and stretches[0].side and not settings.responses:
        notes.append(f"There are responses for {stretches[0].side} only.")

    keep = labels.stimulus.notna().to_numpy()
    if not keep.all():
        notes.append(f"{(~keep).sum():,} trials with no stimulus are left out.")
    if settings.sessions:
        sessions = trials.check_sessions(settings.sessions, labels.get("session", pd.Series()).dropna(), folder)
        keep = keep & labels.session.isin(sessions).to_numpy()
    if not keep.any():
        raise InputError(f"No trial in {_listed(table_files)} has a stimulus. Choose its column with data.stimulus.")
    if "run" not in labels:
        notes.append("There are no runs, so run effects stay in. Add a run column, or name it with data.run.")
    elif _runs_are_scattered(labels[keep]):
        notes.append(
            "The rows of a run are not together in the trial table. If it has been sorted, its labels no longer match "
            "the responses: put it back in their order."
        )
    used = {"Responses": response_files, "trials": table_files, "mask": mask_files}
    notes.append("; ".join(f"{role}: {_span(paths)}" for role, paths in used.items() if paths) + ".")
    kept = np.split(keep, np.cumsum([series.trials for series in stretches])[:-1])
    rows = np.concatenate([each for each in kept if each.any()])
    grid = [stretch for stretch, each in zip(grid, kept, strict=True) if each.any()]
    responses = LazyResponses(grid, settings.scratch, None if rows.all() else np.flatnonzero(rows))
    columns: dict = trials.as_arrays(labels[keep])
    return Subject(responses=responses, **columns, source=str(folder), layout=layout, notes=tuple(notes))


def _find_files(folder: Path, settings: Settings) -> tuple[list[Path], list[Path], list[Path]]:
    """The responses, the trial tables and the masks."""
    mask_files = _matching(folder, settings.mask, "mask", _VALUES)
    if not settings.mask:
        common = [path for path in files.visible(folder.parent) if files.suffix(path) in _VALUES]
        mask_files = _named(mask_files, "mask") or _named(common, "mask")
        if len({side_of(path) for path in mask_files}) < len(mask_files):
            raise InputError(f"{folder} has several masks: {_listed(mask_files)}. Choose with data.mask=PATTERN.")
    table_files = _matching(folder, settings.trials, "trials", tables.SUFFIXES)
    if not settings.trials:
        table_files = _named(table_files, "trials") or _named(table_files, "events") or table_files
    response_files = [
        path for path in _matching(folder, settings.responses, "responses", _VALUES) if path not in mask_files
    ]
    if not settings.responses:
        final = _named(response_files, "typed_fithrf_glmdenoise_rr")
        readable = [path for path in final if files.suffix(path) != ".npy"]
        others = [path for path in response_files if "mask" not in path.name.lower()]
        response_files = readable or _named(others, "beta") or final or others
    if not table_files and (sheets := _matching(folder, None, "trials", _SPREADSHEETS)):
        raise InputError(f"{sheets[0]} is a spreadsheet, which is not read. Save the trial table as CSV (UTF-8).")
    for found, what, endings in (response_files, "responses", _VALUES), (table_files, "trial table", tables.SUFFIXES):
        if not found:
            raise InputError(
                f"{folder} has no {what} ({', '.join(endings)}). If it is not a subject, choose with data.subjects."
            )
    if len({files.suffix(path) for path in response_files}) > 1:
        raise InputError(f"{folder} mixes formats: {_listed(response_files)}. Choose with data.responses=PATTERN.")
    return response_files, table_files, mask_files


def _matching(folder: Path, pattern: str | None, setting: str, suffixes: tuple[str, ...]) -> list[Path]:
    wildcards = str(Path(pattern or "**/*").expanduser())
    found = [folder / name for name in glob(wildcards, root_dir=folder, recursive=True)]  # noqa: PTH207
    found = [path for path in found if files.suffix(path) in suffixes and not path.name.startswith("~$")]
    if pattern and not found:
        raise InputError(f"data.{setting}={pattern} matches no {', '.join(suffixes)} file in {folder}. Check it.")
    return sorted(found, key=files.natural_order)


def _named(paths: list[Path], word: str) -> list[Path]:
    return [path for path in paths if word in path.name.lower()]


def _listed(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths[:4]) + (f" and {len(paths) - 4} more" if len(paths) > 4 else "")


def _span(paths: Sequence[Path]) -> str:
    return _listed(paths) if len(paths) < 3 else f"{paths[0].name} to {paths[-1].name} ({len(paths):,} files)"


def _runs_are_scattered(labels: pd.DataFrame) -> bool:
    runs = labels.filter(["session", "run"])
    return bool(runs[(runs != runs.shift()).any(axis=1)].duplicated().any())


def _is_extracted(data: Series, mask_files: list[Path]) -> bool:
    """Whether a volume mask lies beside a matrix. The order of its columns is unknown: NumPy's and MATLAB's differ."""
    flat = sum(length > 1 for length in data.grid) <= 1 and files.suffix(data.path) in arrays.SUFFIXES
    return flat and files.suffix(mask_files[0]) == ".nii" and images.open_image(mask_files[0]).affine is not None


def _open_responses(
    paths: list[Path], read: list[pd.DataFrame], table_files: list[Path], settings: Settings
) -> dict[str, list[Series]]:
    """Each hemisphere's files, in order."""
    if files.suffix(paths[0]) in images.SUFFIXES:
        opened = [images.open_image(path) for path in paths]
    else:
        stored = [arrays.open_array(path, settings.variable) for path in paths]
        last = _trials_are_last(stored, read, table_files, settings)
        opened = [each.series(last) for each in stored]
    sides = defaultdict(list)
    for series in sorted(opened, key=lambda each: each.side):
        check_limit("trials", series.trials, series.path, "Use some of the sessions.")
        sides[series.side].append(series)
    # A copy would pass for perfect repeats. Its name puts it beside the original.
    for first, second in (pair for side in sides.values() for pair in pairwise(side)):
        if first.trials > 1 and filecmp.cmp(first.path, second.path, shallow=False):
            raise InputError(f"{first.path} and {second.path.name} are copies of one file. Remove one, and its table.")
    contents = {tuple((_entities(each.path.name), each.trials) for each in side) for side in sides.values()}
    if len(contents) > 1 or ("" in sides and len(sides) > 1):
        raise InputError(
            f"The hemispheres in {paths[0].parent} do not hold the same trials: "
            f"{' against '.join(_listed([each.path for each in side]) for side in sides.values())}. "
            "Give both for every run, or choose with data.responses=PATTERN."
        )
    return sides


def _trials_are_last(
    stored: list[Stored], read: list[pd.DataFrame], table_files: list[Path], settings: Settings
) -> bool:
    first = stored[0]
    if len(first.shape) < 2:
        raise InputError(f"{first.path} has shape {first.shape}. Give a matrix of trials x voxels.")
    if settings.trial_axis or first.name in arrays.GLMSINGLE:
        return settings.trial_axis != "first"
    counts = (sum(map(len, read)), sum(table.stimulus.count() for table in read))
    one_side = [each for each in stored if side_of(each.path) == side_of(first.path)]
    fits = [sum(each.shape[axis] for each in one_side) in counts for axis in (0, -1)]
    described = f"{_listed([each.path for each in one_side])} in {first.path.parent}, of shape {first.shape}"
    if all(fits):
        raise InputError(
            f"The {counts[0]:,} trials fit either axis of {described}. Say which it is: data.trial_axis=first or last."
        )
    if not any(fits):
        raise InputError(
            f"The {counts[0]:,} rows of {_listed(table_files)} fit no axis of {described}. Give one row a trial, or "
            "choose files with data.responses and data.trials."
        )
    return fits[1]


def _entities(name: str) -> tuple[tuple[str, str], ...]:
    """The session, task and run in a file's path."""
    return tuple(((a or c).lower(), trials.spell((b or d).lower())) for a, b, c, d in _ENTITY.findall(name))


def _label_trials(stretches: list[Series], read: list[pd.DataFrame], paths: list[Path], folder: Path) -> pd.DataFrame:
    """One row for each trial in the files, which are in order of their names."""

    def entities(path: Path) -> dict[str, str]:
        return dict(_entities(str(path.relative_to(folder, walk_up=True))))

    for path, table in zip(paths, read, strict=True):
        if list(table) != list(read[0]):
            raise InputError(
                f"{path} has {', '.join(table)}, but {paths[0].name} has {', '.join(read[0])}. Make them alike."
            )
    if 1 < len(paths) == len(stretches):
        for series, path in zip(stretches, paths, strict=True):
            ours, theirs = entities(series.path), entities(path)
            if any(theirs.get(key, value) != value for key, value in ours.items()):
                raise InputError(f"{series.path} would be labelled by {path.name}. Give each run its own trial table.")
        parts = [_one_row_a_trial([s], [t], [p]) for s, t, p in zip(stretches, read, paths, strict=True)]
        labels = pd.concat([part.assign(table=place) for place, part in enumerate(parts)], ignore_index=True)
    else:
        response_files = [series.path for series in stretches]
        if all("run" in entities(path) for path in (*response_files, *paths)):
            _check_every_run_has_both(response_files, paths, entities)
        labels = _one_row_a_trial(stretches, read, paths)

    # Runs and sessions that the tables do not give come from how the trials are divided among files.
    source, divided = labels.pop("table").to_numpy(), paths
    if len(stretches) > len(paths) and all(series.trials > 1 for series in stretches):
        source = np.repeat(np.arange(len(stretches)), [series.trials for series in stretches])
        divided = [series.path for series in stretches]
    sessions = [entities(path).get("ses") for path in divided]
    if "session" not in labels and all(sessions):
        labels["session"] = np.array(sessions)[source]
    if len(divided) > 1 and "run" not in labels:
        labels["run"] = source + 1
    elif len(divided) > 1:
        if divided is not paths:
            _check_run_order(labels, source, divided, paths[0])
        if "session" not in labels and pd.Series(source).groupby(labels.run).nunique().max() > 1:
            labels["session"] = (source + 1).astype(str)  # the run numbers start again in each file
    return labels


def _check_every_run_has_both(
    response_files: list[Path], table_files: list[Path], entities: Callable[[Path], dict[str, str]]
) -> None:
    """Files that are named by run must pair up, on the parts of the name that all of them have."""
    named = {path: entities(path) for path in (*response_files, *table_files)}
    keys = sorted(set.intersection(*map(set, named.values())))
    run = {path: tuple(found[key] for key in keys) for path, found in named.items()}
    for own, others, lack in (response_files, table_files, "trial table"), (table_files, response_files, "responses"):
        present = {run[path] for path in others}
        for path in (path for path in own if run[path] not in present):
            raise InputError(f"{path} has no {lack} for its run. Add the missing file, or move this one away.")


def _one_row_a_trial(stretches: list[Series], read: list[pd.DataFrame], paths: list[Path]) -> pd.DataFrame:
    """BIDS tables also list events that showed nothing, which may or may not have a response."""
    labels = pd.concat([table.assign(table=place) for place, table in enumerate(read)], ignore_index=True)
    count, shown = sum(series.trials for series in stretches), labels[labels.stimulus.notna()]
    if count not in (len(labels), len(shown)):
        raise InputError(
            f"{stretches[0].path.parent}: {len(labels):,} rows in {_listed(paths)}, but {count:,} trials in "
            f"{_listed([series.path for series in stretches])}. Give one response and one row a trial (betas, not a "
            "time series), or choose files with data.responses and data.trials."
        )
    return labels if count == len(labels) else shown.reset_index(drop=True)


def _check_run_order(labels: pd.DataFrame, source: np.ndarray, divided: list[Path], table: Path) -> None:
    """One table for several files must list their runs in the files' order, or every label would be wrong."""
    known = labels.dropna()
    runs = [files.natural_order(run) for run in known.get("session", "") + "/" + known.run]
    owner = source[known.index]
    starts = np.flatnonzero(np.diff(owner)) + 1
    for previous, start in zip(np.r_[0, starts][:-1], starts, strict=True):
        if runs[start] == runs[start - 1] or runs[start] < runs[previous]:
            raise InputError(
                f"{table} has run {known.run.iloc[start - 1]} and then run {known.run.iloc[start]} where "
                f"{divided[owner[start]].name} begins. List the trials in the order of the files' names."
            )
