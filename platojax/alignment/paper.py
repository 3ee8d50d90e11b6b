"""The alignment of Marcos-Manchón, Jha and Fuentemilla (arXiv 2605.20496): pair by pair, then synchronized."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperSettings:
    """The published settings. Time grows with seeds x iterations x ordered pairs of subjects."""

    seeds: int = 10
    iterations: int = 1000
