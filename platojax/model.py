"""What the whole job returns."""

from typing import Any

import numpy as np
from flax import struct
from jaxtyping import Bool, Float

from platojax.alignment import SharedSpace
from platojax.data.split import Ids, Split
from platojax.encoder import Encoder
from platojax.metrics import METRICS, Scores


@struct.dataclass
class Embedding:
    """One subject's stimuli in order of id, with repeats averaged. `rows[scored]` line up across subjects."""

    rows: Float[np.ndarray, "stimuli dims"]
    stimulus: Ids
    held_out: Bool[np.ndarray, " stimuli"]
    scored: Bool[np.ndarray, " stimuli"]


@struct.dataclass
class Evaluation:
    """Scores on held-out stimuli. Those that the design does not allow are None, or left out of `within`.

    Attributes:
        across: between subjects, in the shared space.
        ceiling: the same with maps fitted on known pairs, cross-validated over the held-out stimuli.
        within: between the repeats of each subject.
    """

    across: Scores | None
    ceiling: Scores | None
    within: dict[str, Scores]

    def within_mean(self) -> dict[str, float]:
        """Each metric, and the number of candidates, averaged over subjects."""
        names = (*METRICS, "candidates") if self.within else ()
        return {name: float(np.mean([getattr(each, name) for each in self.within.values()])) for name in names}

    def unmatched(self) -> list[str]:
        """The subjects who find held-out stimuli in most of the others no better than chance."""
        if not self.across:
            return []
        p = self.across.pairs["mean_rank"].p
        return [name for name, own in zip(self.across.names, p, strict=True) if np.sum(own > 0.05) > (len(p) - 1) / 2]

    def __repr__(self) -> str:
        parts = []
        if mean := self.within_mean():
            parts.append(
                f"Within subjects: mean rank {mean['mean_rank']:.2f} and R@1 {mean['r_at_1']:.3f} among "
                f"{mean['candidates']:.0f} candidates (chance {1 / mean['candidates']:.3f})"
            )
        if self.across:
            parts.append(f"Across subjects, on held-out stimuli:\n{self.across}")
        if ceiling := self.ceiling:
            parts.append(
                f"Ceiling, had held-out stimuli been used as pairs: mean rank {ceiling.mean_rank:.2f} and "
                f"R@1 {ceiling.r_at_1:.3f}"
            )
        return "\n".join(parts) or "No scores."


@struct.dataclass
class Model:
    """A fitted cohort.

    Attributes:
        encoders: of the subjects who were given as trials.
        embeddings, shared: each subject's stimuli in their own space and in the shared one. These are participants'
            data, so `save` leaves them out.
        seconds: spent in each stage.
        settings: as plain values, under "split", "encoder" and "align".
    """

    encoders: dict[str, Encoder]
    space: SharedSpace
    split: Split
    scores: Evaluation
    embeddings: dict[str, Embedding]
    shared: dict[str, Embedding]
    notes: tuple[str, ...] = struct.field(pytree_node=False)
    seconds: dict[str, float] = struct.field(pytree_node=False)
    settings: dict[str, Any] = struct.field(pytree_node=False)

    @property
    def names(self) -> tuple[str, ...]:
        return self.space.names

    @property
    def verdict(self) -> str:
        return self.space.verdict

    def __repr__(self) -> str:
        return "\n\n".join(
            filter(None, ["\n".join(self.notes + self.space.notes), repr(self.space), repr(self.scores)])
        )
