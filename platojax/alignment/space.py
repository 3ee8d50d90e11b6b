"""A fitted shared space, and the ways through it."""

from typing import Literal

import numpy as np
from flax import struct
from jaxtyping import Array, Float

from platojax.alignment.template import Template
from platojax.errors import InputError

type Verdict = Literal["aligned", "uncertain", "failed"]
type Rows = Float[Array | np.ndarray, "*rows dims"]
VERDICTS: tuple[Verdict, ...] = ("failed", "uncertain", "aligned")


@struct.dataclass
class Evidence:
    """Whether one subject's rotation was recovered, judged with no labels."""

    verdict: Verdict = struct.field(pytree_node=False)
    agreement: float = struct.field(pytree_node=False)
    """Mean cosine between a row's two translations, by fits to disjoint halves of the rows: 1 if equal, 0 by chance."""
    fit: float = struct.field(pytree_node=False)
    """Correlation of its clusters and voids with the others', on unfitted rows. With `paired`, that of its pairs."""
    dimensions: int = struct.field(pytree_node=False)
    """How many leading shared dimensions the two halves agree on."""
    advice: str = struct.field(pytree_node=False, default="")
    symmetry: float = struct.field(pytree_node=False, default=0.0)
    """How well the cohort's cloud fits itself after a large turn. Near 1, geometry cannot choose between the two."""


@struct.dataclass
class SharedSpace:
    """`(z - means[name]) @ maps[name]` is in the shared space. Each map is orthogonal, or semi-orthogonal."""

    maps: dict[str, Float[np.ndarray, "_ shared"]]
    means: dict[str, Float[np.ndarray, " _"]]
    subjects: dict[str, Evidence]
    template: Template
    names: tuple[str, ...] = struct.field(pytree_node=False)
    method: str = struct.field(pytree_node=False)
    notes: tuple[str, ...] = struct.field(pytree_node=False, default=())

    @property
    def verdict(self) -> Verdict:
        """`aligned` if every subject is, and `failed` if any has."""
        return min((evidence.verdict for evidence in self.subjects.values()), key=VERDICTS.index)

    @property
    def advice(self) -> str:
        """What went wrong for whom, and what to try next."""
        whom: dict[str, list[str]] = {}
        for name in self.names:
            whom.setdefault(self.subjects[name].advice, []).append(name)
        everyone = list(self.names)
        return " ".join(
            advice if names == everyone else f"{', '.join(names)}: {advice}" for advice, names in whom.items() if advice
        )

    def __repr__(self) -> str:
        width = max(7, *map(len, self.names))
        lines = [
            f"{self.verdict}: {len(self.names)} subjects, {self.method} alignment",
            f"{'subject':{width}}  verdict    agreement    fit  dimensions",
        ]
        for name in self.names:
            each = self.subjects[name]
            lines.append(
                f"{name:{width}}  {each.verdict:9}  {each.agreement:9.2f}  {each.fit:5.2f}  {each.dimensions:10}"
            )
        return "\n".join([*lines, self.advice]).rstrip()


def to_shared(space: SharedSpace, name: str, z: Rows, *, allow_failed: bool = False) -> Rows:
    """One subject's embeddings in the shared space. A failed subject raises unless `allow_failed`."""
    _require(space, name, allow_failed)
    z = z if hasattr(z, "shape") else np.asarray(z)
    if z.shape[-1:] != space.means[name].shape:
        raise InputError(f"{name} has {len(space.means[name])} dimensions, but got shape {z.shape}. Give rows x dims.")
    return (z - space.means[name]) @ space.maps[name]


def translate(space: SharedSpace, source: str, target: str, z: Rows, *, allow_failed: bool = False) -> Rows:
    """The source's embeddings as the target's."""
    _require(space, target, allow_failed)
    return to_shared(space, source, z, allow_failed=allow_failed) @ space.maps[target].T + space.means[target]


def _require(space: SharedSpace, name: str, allow_failed: bool) -> None:
    if not isinstance(space, SharedSpace):
        raise InputError(f"Expected a shared space, but got a {type(space).__name__}. For a model, pass model.space.")
    if name not in space.subjects:
        raise InputError(f"The space has no subject {name!r}. Use one of {', '.join(space.names)}, or add_subject.")
    if space.subjects[name].verdict == "failed" and not allow_failed:
        raise InputError(
            f"The alignment of {name} failed. {space.subjects[name].advice} To use it anyway, pass allow_failed=True."
        )
