"""The Natural Scenes Dataset (Allen et al. 2022), as it is downloaded. A stimulus id is a 73KID, counted from 1."""

import dataclasses
import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int, UInt8
from scipy import io

from platojax.data import arrays, files, images, lazy, masks, tables, trials
from platojax.data.series import Series, side_of
from platojax.data.settings import Settings
from platojax.data.subject import Subject
from platojax.errors import InputError

_VOLUMES, _SURFACES = ("func1mm", "func1pt8mm"), ("nativesurface", "fsaverage")
_SESSION_FILE = re.compile(r"(?:[lr]h\.)?betas_session([0-9]+)\.(nii\.gz|nii|hdf5|mgh|mgz)")
_RUN_OF_TRIAL = np.repeat(np.arange(1, 13), [63, 62] * 6)
_STORED_PER_PERCENT = 300


def find_subjects(root: Path, settings: Settings) -> list[tuple[str, Path]]:
    return [(path.name, path) for path in sorted(root.glob("nsddata_betas/ppdata/subj[0-9][0-9]"))]


def read_subject(folder: Path, settings: Settings) -> Subject:
    root = folder.parents[2]
    space, found = _find_betas(folder, settings)
    sessions = trials.check_sessions(settings.sessions, found, folder / space)
    sides: dict[str, list[Series]] = defaultdict(list)
    for session in (numbers := [number for number in found if str(number) in sessions]):
        for side in ("",) if space in _VOLUMES else ("CortexLeft", "CortexRight"):
            if side not in found[session]:
                other = next(iter(found[session].values()))
                raise InputError(f"{other} lacks its other hemisphere. Download it, or choose with data.sessions.")
            sides[side].append(_open_betas(found[session][side]))
    regions = [mask for region in settings.regions for mask in _read_region(root, folder.name, space, region, settings)]
    grid, layout = masks.join(sides, regions)
    labels = _label_trials(root, folder.name, dict(zip(numbers, grid, strict=True)))
    responses = lazy.LazyResponses([[_in_percent(piece) for piece in stretch] for stretch in grid], settings.scratch)
    within = " and ".join(settings.regions) or "the whole brain"
    note = f"Read {len(numbers)} of the {len(found)} downloaded sessions in {space}, within {within}."
    return Subject(responses=responses, **labels, source=str(folder), layout=layout, notes=(note,))


def read_images(root: str | Path, stimulus: Int[np.ndarray, " images"]) -> Iterator[UInt8[np.ndarray, "425 425 3"]]:
    """The images with these ids, one at a time."""
    stored = arrays.open_array(Path(root, "nsddata_stimuli/stimuli/nsd/nsd_stimuli.hdf5").expanduser(), "imgBrick")
    ids = _checked_ids(stimulus, range(1, stored.shape[0] + 1), stored.path)
    with stored.opened() as brick:
        yield from (brick[each - 1] for each in ids)


def read_coco_ids(root: str | Path, stimulus: Int[np.ndarray, " images"]) -> pd.DataFrame:
    """`coco_id` and `coco_split` for these ids, which are the index."""
    path = Path(root, "nsddata/experiments/nsd/nsd_stim_info_merged.csv").expanduser()
    table = _read_columns(path, {"nsdId": int, "cocoId": int, "cocoSplit": str})
    table = table.set_index(table.pop("nsdId").rename("stimulus") + 1).set_axis(["coco_id", "coco_split"], axis=1)
    return table.loc[_checked_ids(stimulus, table.index, path)]


def read_captions(root: str | Path, annotations: str | Path, stimulus: Int[np.ndarray, " images"]) -> list[list[str]]:
    """Each image's captions, from the folder that holds COCO's captions_train2017.json and captions_val2017.json."""
    coco, captions = read_coco_ids(root, stimulus), defaultdict(list)
    for split in coco.coco_split.unique():
        with files.reading(path := Path(annotations, f"captions_{split}.json").expanduser(), KeyError):
            for annotation in json.loads(path.read_bytes())["annotations"]:
                captions[annotation["image_id"]].append(annotation["caption"].strip())
    for absent in coco.coco_id[~coco.coco_id.isin(captions.keys())][:1]:
        raise InputError(f"{annotations} has no caption for COCO image {absent}. Use COCO's 2017 annotations.")
    return [captions[each] for each in coco.coco_id]


def _checked_ids(stimulus: np.ndarray, known: Sequence[int] | pd.Index, path: Path) -> list[int]:
    ids = np.asarray(stimulus).tolist()
    for absent in (each for each in ids if each not in known):
        raise InputError(f"{path} has no image {absent!r}. Give NSD's 73KID, an integer that counts from 1.")
    return ids


def _find_betas(folder: Path, settings: Settings) -> tuple[str, dict[int, dict[str, Path]]]:
    """The space, and each session's file for each hemisphere. NIfTI is taken over HDF5, as it needs no extra."""
    for space in [settings.space] if settings.space else _VOLUMES + _SURFACES:
        found: dict[int, dict[str, Path]] = defaultdict(dict)
        for path in sorted((folder / space / settings.betas).glob("*")):
            if match := _SESSION_FILE.fullmatch(path.name):
                found[int(match[1])][side_of(path)] = path
        if found:
            return space, dict(sorted(found.items()))
    held = sorted({f"data.space={p.parts[-3]} data.betas={p.parts[-2]}" for p in folder.glob("*/*/*betas_session*")})
    raise InputError(
        f"{folder} has no betas in {settings.space or 'any space'}/{settings.betas}. "
        + (f"It has {'; '.join(held)}." if held else "Download them, or choose with data.subjects.")
    )


def _open_betas(path: Path) -> Series:
    if path.suffix == ".hdf5":
        return arrays.open_array(path, "betas", reverse=True).series(trials_last=True)
    return images.open_image(path)


def _in_percent(piece: lazy.Piece) -> lazy.Piece:
    """Percent signal change, with 0 where a session has no data: fsaverage alone marks that by NaN."""
    if piece.dtype.kind != "f":
        return dataclasses.replace(piece, slope=1 / _STORED_PER_PERCENT) if piece.slope == 1 else piece

    def bands() -> lazy.Bands:
        assert callable(piece.values)
        return ((row, column, np.where(np.isnan(band), 0, band)) for row, column, band in piece.values())

    return dataclasses.replace(piece, values=bands)


def _read_region(root: Path, subject: str, space: str, region: str, settings: Settings) -> list[masks.Mask]:
    if not (match := re.fullmatch(r"([^:]+)(?::([0-9]+(?:\+[0-9]+)*))?", region)):
        raise InputError(f"The region {region!r} is not understood. Write NAME, or NAME:1+2 for some of its labels.")
    if space in _VOLUMES:
        folder, patterns = root / "nsddata/ppdata" / subject / space / "roi", ["{}.nii.gz"]
    else:
        folder = root / "nsddata/freesurfer" / (space if space == "fsaverage" else subject) / "label"
        patterns = ["lh.{}.mgz", "rh.{}.mgz"]
    paths = [folder / pattern.format(match[1]) for pattern in patterns]
    for absent in (path for path in paths if not path.exists()):
        held = {re.sub(r"^[lr]h\.|\.(nii\.gz|mgz)$", "", path.name) for path in folder.glob(patterns[0].format("*"))}
        others = ", ".join(difflib.get_close_matches(match[1], sorted(held - {match[1]}), n=6, cutoff=0))
        raise InputError(
            f"There is no mask {absent}. Download it{others and f', or use data.regions such as {others}'}."
        )
    return masks.read_region(paths, [int(label) for label in match[2].split("+")] if match[2] else settings.labels)


def _read_columns(path: Path, kinds: dict[str, type]) -> pd.DataFrame:
    table = tables.read_table(path, as_text=lambda name: True)
    columns = {name: table.iloc[:, tables.find_column(table.columns, name, path)] for name in kinds}
    with files.reading(path):
        return pd.DataFrame(
            {name: c if kinds[name] is str else pd.to_numeric(c) for name, c in columns.items()}
        ).astype(kinds)


def _label_trials(root: Path, subject: str, sessions: dict[int, list[lazy.Piece]]) -> dict:
    """From the design, in which the shared images are held out. The behaviour table, if there is one, must agree."""
    design_file = root / "nsddata/experiments/nsd/nsd_expdesign.mat"
    with files.reading(design_file, io.matlab.MatReadError, KeyError, IndexError), design_file.open("rb") as file:
        design = io.loadmat(file, variable_names=["masterordering", "subjectim", "sharedix"])
        order = design["masterordering"].ravel().astype(np.int64) - 1
        planned = design["subjectim"][int(subject.removeprefix("subj")) - 1].astype(np.int64)[order]
        shared = design["sharedix"]
    behaviour = root / "nsddata/ppdata" / subject / "behav/responses.tsv"
    table = _read_columns(behaviour, {"SESSION": int, "RUN": int, "73KID": int}) if behaviour.exists() else None
    stimulus, run = [], []
    for session, pieces in sessions.items():
        count = pieces[0].shape[0]
        stimulus.append(planned[(session - 1) * count : session * count])
        run.append(_RUN_OF_TRIAL)
        if table is not None and len(rows := table[session == table.SESSION]):
            run[-1] = rows.RUN.to_numpy()
            if len(rows) == count and not np.array_equal(rows["73KID"], stimulus[-1]):
                raise InputError(f"{behaviour} and {design_file} disagree on session {session}. Download both again.")
        expected = len(run[-1]) if len(stimulus[-1]) == count else len(stimulus[-1])
        for piece in pieces:
            if piece.shape[0] != expected:
                raise InputError(
                    f"{piece.path} has {piece.shape[0]} trials, but the design has {expected} for session {session}. "
                    "Download it again, or leave it out with data.sessions."
                )
    ids, numbers = np.concatenate(stimulus), np.repeat(list(sessions), [len(each) for each in run])
    return {"stimulus": ids, "run": np.concatenate(run), "session": numbers, "held_out": np.isin(ids, shared)}
