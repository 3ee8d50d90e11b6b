"""Input that no aligner can use is refused here, before any long computation."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import ArrayLike, Float, Int
from scipy.sparse.csgraph import connected_components

from platojax.alignment import paper
from platojax.alignment.settings import Settings
from platojax.errors import InputError

LEAST_ROWS = 50
MOST_SUBJECTS, MOST_ROWS, MOST_DIMS = 512, 2_000_000, 4096
_RANGES = {"effort": (0.01, 1000), "starts": (1, 10_000), "restarts": (2, 100), "dims": (2, MOST_DIMS)}
type Pairs = Mapping[str, Int[ArrayLike, " pairs"]]


def check(shapes: Mapping[str, tuple[int, int]], *, pairs: Pairs | None = None, settings: Settings = Settings()) -> str:
    """Raise if subjects of these shapes (rows, dims) cannot be aligned; else name the method that will run."""
    _check_settings(settings)
    if not 2 <= len(shapes) <= MOST_SUBJECTS:
        raise InputError(f"Alignment takes 2 to {MOST_SUBJECTS} subjects, and got {len(shapes)}.")
    for name, (rows, dims) in shapes.items():
        if rows > MOST_ROWS or dims > MOST_DIMS:
            raise InputError(
                f"{name} is {rows:,} x {dims:,}, past the limit of {MOST_ROWS:,} rows x {MOST_DIMS:,} dimensions. "
                "Give embeddings, as from fit_encoder, rather than voxels."
            )
    counts = np.array([rows for rows, _ in shapes.values()])
    seen = pair_table(shapes, pairs) >= 0
    if seen.any() and settings.method in ("joint", "paper"):
        raise InputError(f"The {settings.method} method uses no pairs. Leave them out, or choose auto or paired.")
    linked = connected_components(seen.astype(int) @ seen.T.astype(int) >= 2)[1]
    plenty = seen.sum(axis=1) >= np.minimum(0.75 * counts, 2000)
    method = settings.method
    if method == "auto":
        method = "paired" if not linked.any() and (plenty.all() or counts.min() < LEAST_ROWS) else "joint"
    if method == "paired" and linked.any():
        apart = ", ".join(name for name, group in zip(shapes, linked, strict=True) if group)
        raise InputError(
            f"No chain of common training stimuli links {apart} to {next(iter(shapes))}, so they cannot be paired. "
            "Check the stimulus ids, or use align=auto."
        )
    if method != "paired" and counts.min() < LEAST_ROWS:
        raise InputError(
            f"{list(shapes)[counts.argmin()]} has {counts.min()} training stimuli of its own: too few to show the "
            f"shape of a cloud, which is all that align={method} goes by. It needs at least {LEAST_ROWS}, and works "
            "from about 1,000. If the subjects saw the same stimuli, use align=paired."
        )
    if method == "paper":
        paper.check(counts.tolist(), settings.paper)
    return method


def pair_table(shapes: Mapping[str, tuple[int, int]], pairs: Pairs | None) -> Int[np.ndarray, "subjects pairs"]:
    """The row of each common stimulus in each subject, or -1. Stimuli that only one subject saw are dropped."""
    given = {name: np.asarray(rows) for name, rows in (pairs or {}).items() if np.size(rows)}
    table = np.full((len(shapes), max(map(np.size, given.values()), default=0)), -1)
    for name, rows in given.items():
        if name not in shapes:
            raise InputError(f"pairs names {name!r}, which is not a subject. Use {', '.join(shapes)}.")
        if (
            rows.shape != table.shape[1:]
            or rows.dtype.kind not in "iu"
            or not -1 <= rows.min() <= rows.max() < shapes[name][0]
        ):
            raise InputError(
                f"pairs[{name!r}] must be row numbers below {shapes[name][0]}, one for each common stimulus and as "
                f"many for every subject, with -1 where it saw none. Got {rows.dtype} of shape {rows.shape}."
            )
        table[list(shapes).index(name)] = rows
    return table[:, np.sum(table >= 0, axis=0) >= 2]


def shape_of(name: str, z: ArrayLike) -> tuple[int, int]:
    if len(shape := np.shape(z)) != 2 or 0 in shape:
        raise InputError(f"{name} has shape {shape}. Give a matrix of stimuli x dimensions.")
    return shape[0], shape[1]


def standardise(name: str, z: ArrayLike) -> tuple[Float[np.ndarray, "rows dims"], Float[np.ndarray, " dims"]]:
    """Centred rows of mean square length one, and the mean. A column that is missing altogether counts as zero."""
    rows = np.array(z, np.float64)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise InputError(f"{name} has {rows[row, column]} at row {row}, column {column}. Mend it or drop that row.")
    if np.all(rows == rows[0]):
        raise InputError(f"{name} has no variance: all its rows are the same. Check the file, or leave it out.")
    rows -= (mean := rows.mean(axis=0))
    rows /= np.linalg.norm(rows) / np.sqrt(len(rows))
    return rows.astype(np.float32), mean


def _check_settings(settings: Settings) -> None:
    if settings.method not in ("auto", "joint", "paper", "paired"):
        raise InputError(f"There is no alignment method {settings.method!r}. Use auto, joint, paper or paired.")
    for name, (least, most) in _RANGES.items():
        if not least <= (value := getattr(settings, name)) <= most:
            raise InputError(f"align.{name}={value} cannot be used. Give a value from {least:,} to {most:,}.")
