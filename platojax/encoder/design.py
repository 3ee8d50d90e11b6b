"""What the labels alone say: who repeats whom, which runs can be centred, and what to validate on."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from platojax.encoder.blocks import bucket, pad
from platojax.encoder.clean import Runs
from platojax.encoder.reliability import Repeats
from platojax.encoder.settings import Settings
from platojax.errors import InputError, check_limit

SHORTEST_RUN = 8  # trials needed to centre a new run, unless the study's usual run is shorter
BLOCKED = 0.25  # share of the signal in the means beyond which they are kept


def labels(name: str, values: Any, trials: int) -> np.ndarray:
    """One label a trial, with whole numbers as integers so that 1.0 and 1 name the same thing."""
    array = np.asarray(values)
    if array.shape != (trials,):
        raise InputError(f"{name} has shape {array.shape}, but there are {trials} trials. Give one value a trial.")
    if array.dtype.kind in "fO" and (missing := (array != array) | np.equal(array, np.array(None))).any():
        raise InputError(f"{name} is missing at trial {missing.argmax()} (counting from 0). Label or drop that trial.")
    if array.dtype.kind == "f" and np.all(array % 1 == 0):
        return array.astype(np.int64)
    return array.astype(str) if array.dtype.kind in "OS" else array


def number(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows of the columns in order of first appearance, so that names have no effect."""
    code = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        combined = code * len(code) + np.unique(column, return_inverse=True)[1]
        _, first, code = np.unique(combined, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[code]


def group(given: dict[str, np.ndarray], trials: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each trial's group under the given labels, and a name for each group, such as "session 2, run 1"."""
    index = number(np.zeros(trials), *given.values())
    first = np.unique(index, return_index=True)[1]
    return index, tuple(", ".join(f"{level} {values[row]}" for level, values in given.items()) for row in first)


def require_long_enough(index: np.ndarray, names: tuple[str, ...], new: np.ndarray, shortest: int) -> None:
    """Refuse to centre a new run on a handful of its own trials, which would erase their signal."""
    count = np.bincount(index)
    if (short := new & (count < shortest)).any():
        raise InputError(
            f"{names[short.argmax()]} was not seen in training, so it must be centred on its own trials, but it has "
            f"{count[short.argmax()]} and that takes {shortest}. Pass the whole run, or fit with "
            "encoder.remove_runs=never."
        )


@dataclass(frozen=True)
class Design:
    """One subject's labels. `stimulus` and `cell` cover the training trials only; `levels` covers all."""

    train: np.ndarray
    stimulus: np.ndarray
    cell: np.ndarray
    levels: dict[str, np.ndarray]  # the labels whose effects are removed, coarsest first
    notes: tuple[str, ...]

    def keeping(self, level: str, share: float) -> Design:
        """The design with the means of `level`, and of any finer one, left in."""
        coarser = list(self.levels)[: list(self.levels).index(level)]
        note = (
            f"Kept the {level} means: stimuli are blocked by {level}, and {min(share, 1):.0%} of the signal is in them."
        )
        return replace(self, levels={name: self.levels[name] for name in coarser}, notes=(*self.notes, note))

    def nested(self) -> dict[str, np.ndarray]:
        """For each level, the group of each training trial."""
        columns = [values[self.train] for values in self.levels.values()]
        return {level: number(*columns[: depth + 1]) for depth, level in enumerate(self.levels)}

    def groups(self) -> tuple[np.ndarray, tuple[str, ...], np.ndarray, int]:
        """Each trial's run, the runs' names and training trials, and the fewest trials that centre a new run."""
        index, names = group(self.levels, len(self.train))
        count = np.bincount(index, self.train)
        return index, names, count, int(np.clip(np.median(count[count > 0]), 2, SHORTEST_RUN))

    def runs(self, ridge: float) -> Runs:
        index, _, count, shortest = self.groups()
        session = np.zeros(len(count), np.int32)
        if len(self.levels) == 2:
            session[index] = number(self.levels["session"])
        # The mean of a trial or two is mostly those trials: such a run takes its session's effect.
        share = (count > shortest / 2) / (np.maximum(count, 1) + ridge)
        rows, size = bucket(len(index)), max(bucket(len(count)), bucket(len(index)) // 32)
        by_run = (pad(values, size) for values in (session, count.astype(np.float32), share.astype(np.float32)))
        by_row = (pad(values, rows) for values in (self.train, index.astype(np.int32)))
        return Runs(*map(jnp.asarray, (*by_row, *by_run)))

    def repeated(self) -> np.ndarray:
        """The stimuli that have a pair of repeats."""
        return np.flatnonzero(cells_of(self.stimulus, self.cell) > 1)

    def rows(self, values: np.ndarray) -> np.ndarray:
        """Values of the training trials spread over all padded rows, with zero elsewhere."""
        spread = np.zeros(bucket(len(self.train)), values.dtype)
        spread[np.flatnonzero(self.train)] = values
        return spread

    def repeats(self, stimuli: np.ndarray) -> Repeats:
        """The pairs of the given stimuli, weighted so that each trial counts about the same."""
        shown = np.bincount(self.stimulus)
        partners = (shown[self.stimulus] - np.bincount(self.cell)[self.cell]) * np.isin(self.stimulus, stimuli)
        weight = (partners > 0) * (shown / np.maximum(np.bincount(self.stimulus, partners), 1))[self.stimulus]
        # Rows outside training share index 0, so the training trials' indices start at 1.
        indices = (
            self.rows((1 + index).astype(np.int32)) % bucket(len(self.train)) for index in (self.stimulus, self.cell)
        )
        return Repeats(*indices, *(self.rows(v.astype(np.float32)) for v in (partners, weight / (weight @ partners))))

    def draw(self, random: np.random.Generator, stimuli: np.ndarray, draws: int, views: int) -> np.ndarray:
        """Rows, draws x views x stimuli: random showings of each stimulus, from `views` different cells."""
        order = np.lexsort((self.cell, self.stimulus))
        edges = np.flatnonzero(np.diff(self.cell[order], prepend=-1, append=-1))
        cells = cells_of(self.stimulus, self.cell)
        first, count = (np.cumsum(cells) - cells)[stimuli], cells[stimuli]
        start, shift = random.integers(2**30, size=(2, draws, 1, len(stimuli)))
        view = np.arange(views)[:, None]
        cell = first + (start + np.where(view > 0, 1 + (shift + view) % (count - 1), 0)) % count
        return np.flatnonzero(self.train)[order[random.integers(edges[cell], edges[cell + 1])]]


def cells_of(stimulus: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """How many cells each stimulus has."""
    return np.bincount(stimulus[np.unique(cell, return_index=True)[1]])


def share_in_means(stimulus: np.ndarray, index: np.ndarray) -> float:
    """The share of the variance between stimuli that lies in the groups' means, were the stimuli unrelated."""
    cell = number(stimulus, index)
    chance = np.sum((np.bincount(stimulus) / len(stimulus)) ** 2)
    return float((np.mean(np.bincount(cell)[cell] / np.bincount(index)[index]) - chance) / (1 - chance))


def read_design(
    shape: tuple[int, ...],
    stimulus: ArrayLike,
    run: ArrayLike | None,
    session: ArrayLike | None,
    train: ArrayLike | None,
    settings: Settings,
) -> Design:
    """Check the labels against the data's shape, and settle all that needs no voxel."""
    trials, voxels = shape
    check_limit("trials", trials, "responses", "Check that rows are trials, or use some of the sessions.")
    check_limit("voxels", voxels, "responses", "Use a mask.")
    mask = np.ones(trials, bool) if train is None else labels("train", train, trials)
    if mask.dtype != bool:
        raise InputError(f"train must be True or False for each trial, but holds {mask.dtype}.")
    given = {"session": session, "run": run}
    levels = {name: labels(name, values, trials) for name, values in given.items() if values is not None}
    shown = number(labels("stimulus", stimulus, trials)[mask])
    count = np.bincount(shown)
    if (repeated := np.count_nonzero(count > 1)) < 2:
        raise InputError(
            f"The encoder learns from repeats and needs two repeated stimuli, but the {mask.sum()} training trials "
            f"show {len(count)} stimuli, of which {repeated} are repeated. Give repeats the same stimulus id, or "
            "supply embeddings."
        )

    cell, notes = np.arange(len(shown)), []
    if levels and settings.between_runs:
        in_run = number(shown, *(values[mask] for values in levels.values()))
        spanning, unit = np.count_nonzero(cells_of(shown, in_run) > 1), list(levels)[-1]
        if spanning < max(2, min(repeated / 5, 500)):
            notes.append(
                f"Only {spanning} of {repeated} repeated stimuli recur in another {unit}, so repeats inside a {unit} "
                "were used. Noise that they share inflates reliability."
            )
        elif inside := len(shown) - in_run.max() - 1:
            cell = in_run
            notes.append(f"{inside} trials repeat a stimulus inside a {unit}; only pairs from different {unit}s count.")

    design = Design(mask, shown, cell, {} if settings.remove_runs == "never" else levels, tuple(notes))
    if settings.remove_runs == "auto":
        for level, index in design.nested().items():
            if (share := share_in_means(shown, index)) > BLOCKED:
                design = design.keeping(level, share)
                break
    index, names, count, shortest = design.groups()
    require_long_enough(index, names, count == 0, shortest)
    return design
