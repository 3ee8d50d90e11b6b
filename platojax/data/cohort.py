"""All the subjects under one path."""

import dataclasses
import difflib
import fnmatch
import importlib
import re
from collections import Counter
from pathlib import Path

import numpy as np

from platojax.data import files
from platojax.data.lazy import LazyResponses
from platojax.data.settings import Settings
from platojax.data.subject import Subject
from platojax.errors import InputError, check_limit

_LAYOUTS = {
    "folder": "one NAME.npz a subject",
    "study": "one folder a subject",
    "embeddings": "one NAME.npy, NAME.csv or NAME.tsv a subject",
    "nsd": "the folder above nsddata and nsddata_betas",
}
# Settings that would silently select nothing in any other format.
_SELECTING = {"sessions": ("study", "nsd"), "labels": ("study", "nsd"), "mask": ("study",)}


def load_cohort(path: str | Path, settings: Settings = Settings()) -> dict[str, Subject]:
    """Subjects by name. Headers, labels and masks are read and checked now; responses stay on disk until used."""
    if settings.format not in _LAYOUTS:
        raise InputError(f"There is no data format {settings.format!r}. Use one of {', '.join(_LAYOUTS)}.")
    for name, formats in _SELECTING.items():
        if getattr(settings, name) and settings.format not in formats:
            raise InputError(f"data.{name} is for data={' or '.join(formats)}, not data={settings.format}. Drop it.")
    root = Path(path).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"{path} is not a folder. {_suggest_folder(root)}")
    # Imported here, since most readers need a library that `import platojax` should not load.
    reader = importlib.import_module(f"platojax.data.{settings.format}")
    if not (found := reader.find_subjects(root, settings)):
        advice = _suggest_format(root, settings.format)
        raise InputError(f"Found no subjects in {path} as data={settings.format}. {advice}")
    found = _choose(found, settings.subjects, root)
    check_limit("subjects", len(found), path, "Choose some with data.subjects.")
    cohort = {name: reader.read_subject(place, settings) for name, place in found}
    for subject in cohort.values():
        if isinstance(subject.responses, LazyResponses):
            subject.responses.check_scratch()
    if settings.sessions:
        _check_sessions_exist(cohort, settings.sessions, root)
    return _note_strangers(with_comparable_ids(cohort))


def with_comparable_ids(cohort: dict[str, Subject]) -> dict[str, Subject]:
    """If some subjects' ids are text, all become text, so that 7 and "7" are one stimulus."""
    if len({subject.stimulus.dtype.kind for subject in cohort.values()}) < 2:
        return cohort
    return {name: dataclasses.replace(each, stimulus=each.stimulus.astype(str)) for name, each in cohort.items()}


def _check_sessions_exist(cohort: dict[str, Subject], wanted: tuple[str, ...], root: Path) -> None:
    """A subject may lack a session, but one that all lack is a slip."""
    from platojax.data.trials import spell  # it loads pandas

    found = {str(session) for each in cohort.values() for session in np.unique(np.asarray(each.session))}
    if absent := [str(session) for session in wanted if spell(str(session)) not in found]:
        raise InputError(f"No chosen subject in {root} has session {', '.join(absent)}. Change data.sessions.")


def _note_strangers(cohort: dict[str, Subject]) -> dict[str, Subject]:
    """A subject who shares no id, among others who do, usually has the ids spelt another way."""
    stimuli = {name: np.unique(subject.stimulus) for name, subject in cohort.items()}
    ids, viewers = np.unique_counts(np.concatenate(list(stimuli.values())))
    common, noted = ids[viewers > 1], dict(cohort)
    for name, own in stimuli.items():
        if len(common) and not np.isin(own, common).any():
            note = (
                f"No stimulus id is shared with another subject, though the others share {len(common):,}. Check the "
                f"spelling: ids look like '{own[0]}' here, and like '{common[0]}' there."
            )
            noted[name] = dataclasses.replace(cohort[name], notes=(*cohort[name].notes, note))
    return noted


def _choose(found: list[tuple[str, Path]], wanted: tuple[str, ...], root: Path) -> list[tuple[str, Path]]:
    names = [name for name, _ in found]
    chosen = set() if wanted else set(names)
    for pattern in map(str, wanted):
        matches = [pattern] if pattern in names else fnmatch.filter(names, pattern)
        if not matches and pattern.isdecimal():
            matches = [name for name in names if re.fullmatch(rf"\D*0*{int(pattern)}", name)]
        if not matches:
            closest = ", ".join(sorted(difflib.get_close_matches(pattern, names, n=8, cutoff=0), key=names.index))
            raise InputError(f"{root} has no subject {pattern!r}. Use one that it has, such as {closest}.")
        chosen.update(matches)
    for name, count in Counter(name.casefold() for name in names if name in chosen).most_common(1):
        if count > 1:
            raise InputError(f"{root} has {count} subjects named {name!r}, letter case aside. Rename or move one.")
    return [(name, place) for name, place in found if name in chosen]


def _suggest_format(root: Path, tried: str) -> str:
    entries = files.visible(root)
    signs = {
        "nsd": (root / "nsddata_betas").is_dir(),
        "folder": any(files.suffix(path) == ".npz" for path in entries),
        "study": any(path.is_dir() and path.name.lower().startswith("sub") for path in entries),
        "embeddings": any(files.suffix(path) == ".npy" for path in entries),
    }
    for name in (name for name, seen in signs.items() if seen and name != tried):
        return f"It looks like data={name}, which reads {_LAYOUTS[name]}."
    others = "; ".join(f"data={name} reads {layout}" for name, layout in _LAYOUTS.items())
    return f"Check the path and layout: {others}."


def _suggest_folder(root: Path) -> str:
    if root.is_file():
        return f"Give the folder that holds the subjects, such as {root.parent}."
    siblings = [path.name for path in files.visible(root.parent) if path.is_dir()] if root.parent.is_dir() else []
    closest = difflib.get_close_matches(root.name, siblings, n=1)
    return f"Did you mean {root.parent / closest[0]}?" if closest else "Check the path."
