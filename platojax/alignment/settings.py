"""What can be chosen about an alignment."""

from dataclasses import dataclass, field
from typing import Literal

from platojax.alignment.paper import PaperSettings


@dataclass(frozen=True)
class Settings:
    method: Literal["auto", "joint", "paper", "paired"] = "auto"
    """`auto` is `joint`, helped by any pairs, or `paired` where the pairs leave geometry nothing to add."""
    effort: float = 1.0
    """Multiplies the passes of the joint fit, and so its time."""
    starts: int = 128
    """The most random starts of one search for a subject's first rotation."""
    restarts: int = 4
    """Independent fits to average where the two halves of the rows disagree."""
    dims: int = 256
    """A joint fit cuts wider embeddings to this many principal axes."""
    paper: PaperSettings = field(default_factory=PaperSettings)
