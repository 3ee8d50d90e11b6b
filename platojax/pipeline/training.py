"""What the aligner is given: training rows with no ids, and pairs only if its method may have them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from platojax.data.split import Ids
from platojax.errors import InputError
from platojax.model import Embedding

UNPAIRED = ("joint", "paper")


@dataclass(frozen=True)
class Training:
    """Each subject's training stimuli, those of them that serve as pairs, and a sentence that says which."""

    stimuli: dict[str, Ids]
    common: Ids
    note: str

    def pairs(self, stimuli: Mapping[str, Ids]) -> dict[str, Int[np.ndarray, " pairs"]] | None:
        """The row of each common stimulus in subjects whose rows are `stimuli`, and -1 where they lack it."""
        if not len(self.common):
            return None
        pairs = {name: np.full(len(self.common), -1) for name in stimuli}
        for name, ids in stimuli.items():
            _, pair, row = np.intersect1d(self.common, ids, return_indices=True)
            pairs[name][pair] = row
        return pairs


def choose_training(rng: np.random.Generator, stimuli: Mapping[str, Ids], method: str) -> Training:
    """`stimuli` are each subject's distinct training ids. An unpaired method gets each in one subject only."""
    ids, viewers = np.unique_counts(np.concatenate(list(stimuli.values())))
    common = ids[viewers > 1]
    if not len(common):
        if method == "paired":
            raise InputError("align=paired needs training stimuli that subjects share, and there are none. Drop it.")
        return Training(dict(stimuli), common, "No training stimulus is shared, so the alignment uses no pairs.")
    shared = f"{len(common):,} training stimuli are shared"
    if method not in UNPAIRED:
        return Training(dict(stimuli), common, f"{shared}, and the alignment uses them as pairs.")
    saw = np.stack([np.isin(common, own) for own in stimuli.values()], axis=1)
    rows = np.array([len(own) for own in stimuli.values()]) - saw.sum(axis=0)
    owner = np.empty(len(common), int)
    for place in rng.permutation(len(common)):
        owner[place] = np.where(saw[place], rows, np.inf).argmin()
        rows[owner[place]] += 1
    dealt = {name: np.setdiff1d(own, common[owner != place]) for place, (name, own) in enumerate(stimuli.items())}
    return Training(dealt, common[:0], f"{shared}. align={method} uses no pairs, so each went to one subject only.")


def training_rows(embedding: Embedding, stimuli: Ids) -> tuple[Float[np.ndarray, "stimuli dims"], Ids]:
    """The rows of the given stimuli and their ids, sorted by value, so that neither ids nor file order can matter."""
    chosen = np.flatnonzero(np.isin(embedding.stimulus, stimuli))
    rows = np.ascontiguousarray(embedding.rows[chosen])
    order = np.argsort(rows.view([("", rows.dtype)] * rows.shape[1])[:, 0], stable=True)
    return rows[order], embedding.stimulus[chosen[order]]
