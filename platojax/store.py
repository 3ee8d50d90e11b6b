"""Save and load results, with no pickle.

A saved result is a folder. `model.json` holds the format version and the result's tree, with small arrays in place;
the others are an Orbax checkpoint in `arrays/`, each named by a number and guarded by a checksum. A node of the tree is
a plain JSON value, or an object whose "type" is "dict", "tuple", "array" or one of `TYPES`.

The names in `TYPES` and their fields are the format. A new field needs a default; any other change needs a new
`FORMAT`, and code in `load` for the old one.
"""

import dataclasses
import json
import tempfile
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp

from platojax import alignment, metrics
from platojax.data.split import Split
from platojax.encoder import Encoder
from platojax.encoder.clean import Voxels
from platojax.errors import InputError
from platojax.model import Evaluation, Model

FORMAT = 1
INDEX, ARRAYS = "model.json", "arrays"
TYPES: dict[str, type] = {
    "Model": Model,
    "Split": Split,
    "Evaluation": Evaluation,
    "Scores": metrics.Scores,
    "Estimate": metrics.Estimate,
    "Encoder": Encoder,
    "Voxels": Voxels,
    "SharedSpace": alignment.SharedSpace,
    "Evidence": alignment.Evidence,
    "Template": alignment.Template,
}
_NAMES = {kind: name for name, kind in TYPES.items()}
_MOST_IN_PLACE = 100


def save(result: Any, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a `Model`, `Encoder` or `SharedSpace`, or a dict of them, to a folder, whole or not at all.

    `overwrite` replaces a result saved there earlier, and never anything else.
    """
    folder = Path(path).expanduser().resolve()
    if folder.is_file() or (present := {entry.name for entry in folder.glob("*")}) - {INDEX, ARRAYS}:
        raise InputError(f"{path} holds something other than a saved result. Choose a new or empty folder.")
    if present and not (overwrite and INDEX in present):
        raise InputError(f"{path} already holds a result. Choose another folder, or pass overwrite=True.")
    arrays: dict[str, np.ndarray] = {}
    index = {"format": FORMAT, "platojax": version("platojax"), "result": _describe(result, arrays)}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        (new := Path(scratch, "new")).mkdir()
        (new / INDEX).write_text(json.dumps(index), encoding="utf-8")
        try:
            if arrays:
                ocp.PyTreeCheckpointer().save(new / ARRAYS, arrays)
        except ValueError as error:  # how Orbax reports a full disk
            raise OSError(f"Could not write {path}: {str(error).partition(' [')[0]}") from error
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)


def find(path: str | Path) -> Path:
    """The folder of a saved result, which is `path` or, for a command's OUT, the model/ in it."""
    for folder in (Path(path).expanduser(), Path(path, "model").expanduser()):
        if (folder / INDEX).is_file():
            return folder.resolve()
    raise InputError(f"{path} holds no saved model. Give the out= folder of `platojax fit`, or the model/ in it.")


def load(path: str | Path) -> Any:
    """Read what `save` wrote, or the model in a command's OUT."""
    folder = find(path)
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        if index["format"] <= FORMAT:
            arrays = ocp.PyTreeCheckpointer().restore(folder / ARRAYS) if (folder / ARRAYS).exists() else {}
            return _rebuild(index["result"], arrays)
    except Exception as error:  # Orbax raises plain Exception for a file that it cannot read.
        raise InputError(f"{path} is damaged or incomplete. Copy it again, or fit again.") from error
    raise InputError(f"{path} has format {index['format']}, and this release reads up to {FORMAT}. Upgrade platojax.")


def _describe(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case np.ndarray() | np.generic() | jax.Array():
            array = np.asarray(value)
            node = {
                "type": "array",
                "dtype": array.dtype.str,
                "shape": array.shape,
                "jax": isinstance(value, jax.Array),
            }
            if array.size <= _MOST_IN_PLACE or array.dtype.kind == "U":
                return node | {"values": array.tolist()}
            arrays[name := str(len(arrays))] = array
            return node | {"name": name, "crc32": zlib.crc32(array.tobytes())}
        case None | bool() | int() | float() | str():
            return value
        case tuple() | list():
            return {"type": "tuple", "items": [_describe(item, arrays) for item in value]}
        case Mapping() if all(isinstance(key, str) for key in value):
            return {"type": "dict", "items": {key: _describe(item, arrays) for key, item in value.items()}}
        case Model():
            value = dataclasses.replace(value, embeddings={}, shared={})
    if type(value) not in _NAMES:
        raise InputError(f"A {type(value).__name__} cannot be saved. Give a Model, an Encoder or a SharedSpace.")
    fields = {field.name: _describe(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
    return {"type": _NAMES[type(value)], "items": fields}


def _rebuild(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match node:
        case {"type": "array"}:
            array = np.asarray(node["values"] if "values" in node else arrays[node["name"]], node["dtype"])
            if "crc32" in node and zlib.crc32(array.tobytes()) != node["crc32"]:
                raise ValueError(f"Array {node['name']} fails its checksum.")
            return (jnp.asarray(array) if node["jax"] else array).reshape(node["shape"])
        case {"type": "tuple", "items": items}:
            return tuple(_rebuild(item, arrays) for item in items)
        case {"type": kind, "items": items}:
            fields = {key: _rebuild(item, arrays) for key, item in items.items()}
            return fields if kind == "dict" else TYPES[kind](**fields)
    return node
