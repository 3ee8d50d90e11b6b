"""One subject's rows, with their labels."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped

from platojax.data.layout import Layout
from platojax.data.lazy import LazyResponses, spans
from platojax.errors import InputError, check_limit

LABELS = ("stimulus", "run", "session", "held_out")
_YES, _NO = ("1", "true", "yes", "test"), ("0", "false", "no", "train")


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    """Either `responses` (trials x voxels) or an `embedding` (rows x dims, which skips the encoder).

    The labels have one value a row. A `stimulus` id, integer or text, means the same stimulus in every subject, and a
    run is a (`session`, `run`) pair. `source` names the data in messages, `layout` says where the voxels lie, and
    `notes` say what the reader left out.
    """

    stimulus: Shaped[np.ndarray, " rows"]
    responses: Shaped[np.ndarray, "rows voxels"] | LazyResponses | None = None
    embedding: Float[np.ndarray, "rows dims"] | None = None
    run: Shaped[np.ndarray, " rows"] | None = None
    session: Shaped[np.ndarray, " rows"] | None = None
    held_out: Bool[np.ndarray, " rows"] | None = None
    source: str = ""
    layout: Layout | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        source = self.source or "A subject"
        if (self.responses is None) == (self.embedding is None):
            raise InputError(f"{source} needs `responses` (trials x voxels) or `embedding` (rows x dims), not both.")
        object.__setattr__(self, self._kind, _checked_matrix(getattr(self, self._kind), self._kind, source))
        for name in LABELS:
            if name == "stimulus" or getattr(self, name) is not None:
                labels = _checked_labels(getattr(self, name), name, self.shape, source)
                object.__setattr__(self, name, _flags(labels, source) if name == "held_out" else labels)

    def __repr__(self) -> str:
        rows, columns = ("rows", "dims") if self.responses is None else ("trials", "voxels")
        stimuli = len(np.unique(self.stimulus))
        return f"Subject({self.shape[0]:,} {rows} x {self.shape[1]:,} {columns}, {stimuli:,} stimuli)"

    @property
    def _kind(self) -> str:
        return "embedding" if self.responses is None else "responses"

    @property
    def shape(self) -> tuple[int, int]:
        return getattr(self, self._kind).shape

    @property
    def scratch_bytes(self) -> int:
        """The scratch disk that reading this subject takes."""
        return self.responses.scratch_bytes if isinstance(self.responses, LazyResponses) else 0

    def release(self) -> None:
        """Gives back any scratch disk. The subject can still be read afterwards."""
        if isinstance(self.responses, LazyResponses):
            self.responses.release()

    def fingerprint(self) -> str:
        """A digest that changes whenever the values or labels do."""
        digest = hashlib.sha256()
        for name in (self._kind, *LABELS):
            values = getattr(self, name)
            if isinstance(values, LazyResponses):
                digest.update(values.fingerprint().encode())
            elif values is not None:
                digest.update(f"{name} {values.dtype.str} {values.shape}".encode())
                for start, stop in spans(len(values), values[:1].nbytes):
                    digest.update(values[start:stop].tobytes())
        return digest.hexdigest()


def check_matrix(shape: tuple[int, ...], dtype: np.dtype, kind: str, source: object) -> None:
    if len(shape) != 2 or 0 in shape or dtype.kind not in "biuf":
        raise InputError(f"{source}: `{kind}` is {dtype} of shape {shape}. Give a real matrix with one row a trial.")
    check_limit("trials", shape[0], source, "Use some of the sessions.")
    check_limit("voxels", shape[1], source, "Use a mask.")


def _checked_matrix(values: Any, kind: str, source: str) -> np.ndarray | LazyResponses:
    values = values if isinstance(values, LazyResponses) and kind == "responses" else np.asarray(values)
    check_matrix(values.shape, values.dtype, kind, source)
    if kind == "responses":  # the encoder checks the values as it reads them
        return values
    embedding = np.asarray(values, np.result_type(values.dtype, np.float32))
    embedding = np.where(np.isnan(embedding).all(axis=0), 0, embedding)
    for row, column in np.argwhere(~np.isfinite(embedding))[:1]:
        raise InputError(
            f"{source}: `embedding` is {embedding[row, column]} at row {row}, column {column} (counting from 0). "
            "Correct the value, or drop that row."
        )
    return embedding


def _checked_labels(values: Any, name: str, shape: tuple[int, int], source: str) -> np.ndarray:
    """Integers or text, however they were stored: MATLAB and spreadsheets keep whole numbers as floats."""
    labels: Any = np.asarray(values)
    labels = labels.ravel() if sum(length > 1 for length in labels.shape) <= 1 else labels
    if labels.shape != shape[:1]:
        count = f"{len(labels):,} values" if labels.ndim == 1 else f"shape {labels.shape}"
        cure = "The matrix looks transposed: save it" if labels.shape == shape[1:] else "Give one value a row,"
        raise InputError(f"{source}: `{name}` has {count} for {shape[0]:,} rows. {cure} with one row a trial.")
    if labels.dtype.kind in "OT":
        labels = np.array(["" if label is None or label != label else label for label in labels.tolist()])
    if labels.dtype.kind == "S":
        labels = np.strings.decode(labels, errors="backslashreplace")
    if labels.dtype.kind in "biu":
        return labels.astype(str) if int(labels.max()) >= 2**63 else labels.astype(np.int64)
    if labels.dtype.kind == "U":
        labels = np.strings.strip(labels)
        bad = labels == ""
    elif labels.dtype.kind == "f":
        bad = ~np.isfinite(labels) | (labels != np.round(labels)) | (np.abs(labels) > 2.0**53)
    else:
        bad = np.ones(len(labels), bool)
    if bad.any():
        raise InputError(
            f"{source}: `{name}` is {str(labels[bad][0])!r} at row {bad.argmax()} (counting from 0). "
            "Give every row an integer or a name."
        )
    return labels if labels.dtype.kind == "U" else labels.astype(np.int64)


def _flags(labels: np.ndarray, source: str) -> np.ndarray:
    words = np.strings.lower(labels.astype(str))
    for word in words[~np.isin(words, _YES + _NO)][:1]:
        raise InputError(f"{source}: `held_out` holds {str(word)!r}. Mark each row true or false, or 1 or 0.")
    return np.isin(words, _YES)
