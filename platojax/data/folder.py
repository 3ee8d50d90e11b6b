"""A folder with one NAME.npz a subject."""

from pathlib import Path

from platojax.data import files, npy
from platojax.data.lazy import LazyResponses
from platojax.data.settings import Settings
from platojax.data.subject import LABELS, Subject, check_matrix
from platojax.errors import InputError


def find_subjects(root: Path, settings: Settings) -> list[tuple[str, Path]]:
    return [(path.stem, path) for path in files.visible(root) if path.suffix.lower() == ".npz"]


def read_subject(path: Path, settings: Settings) -> Subject:
    stored = npy.members(path)
    wanted = [name for name in stored if name.casefold() in ("responses", "embedding", *LABELS)]
    arrays = {name.casefold(): npy.open_array(path, name) for name in wanted}
    if len(arrays) < len(wanted) or "stimulus" not in arrays or ("responses" in arrays) == ("embedding" in arrays):
        raise InputError(
            f"{path} holds {', '.join(stored) or 'no arrays'}. A subject's file needs `stimulus`, and one of "
            "`responses` and `embedding`. If it is not a subject, move it, or choose with data.subjects."
        )
    kind = "responses" if "responses" in arrays else "embedding"
    matrix = arrays.pop(kind)
    check_matrix(matrix.shape, matrix.dtype, kind, path)
    values = LazyResponses([[matrix.piece()]], settings.scratch) if kind == "responses" else matrix.read()
    fields: dict = {kind: values} | {name: array.read() for name, array in arrays.items()}
    return Subject(**fields, source=str(path))
