"""A fitted encoder, and the ways through it: voxels to embeddings, and back."""

import flax.struct
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from platojax.encoder.blocks import Responses, as_responses, bucket, pad, pad_block, require_finite, stream
from platojax.encoder.clean import Voxels, standardize
from platojax.encoder.design import group, labels, require_long_enough
from platojax.encoder.residual import refine
from platojax.errors import InputError
from platojax.groups import group_sums
from platojax.linalg import full_precision


@flax.struct.dataclass
class Encoder:
    """One subject's map from voxels to embeddings. It holds no trial."""

    voxels: Voxels
    projection: Float[np.ndarray, "voxels dims"]  # from standard units
    effects: Float[np.ndarray, "runs dims"]  # of each run in `runs`, after the projection
    network: dict[str, np.ndarray]  # empty for a linear encoder
    offset: Float[np.ndarray, " dims"]  # added last
    reliability: Float[np.ndarray, " voxels"]  # correlation between repeats; 0 for a voxel left out
    patterns: Float[np.ndarray, "dims voxels"]  # the response that goes with a unit of each dimension
    baseline: Float[np.ndarray, " voxels"]  # the response that goes with an embedding of zero
    levels: tuple[str, ...] = flax.struct.field(pytree_node=False)  # labels whose effects are removed
    runs: tuple[str, ...] = flax.struct.field(pytree_node=False)
    shortest_run: int = flax.struct.field(pytree_node=False)
    components: int = flax.struct.field(pytree_node=False)
    steps: int = flax.struct.field(pytree_node=False)  # that the network was trained for
    notes: tuple[str, ...] = flax.struct.field(pytree_node=False)

    @property
    def dims(self) -> int:
        return self.projection.shape[1]

    def __repr__(self) -> str:
        used = np.asarray(self.voxels.gain) > 0
        facts = {
            "voxels used": f"{used.sum()} of {used.size}",
            "median reliability": f"{np.median(np.asarray(self.reliability)[used]):.3f}",
            "effects removed": ", ".join(self.levels) or "none",
            "components": self.components,
            "dimensions": self.dims,
            "network steps": self.steps,
        }
        return "\n".join(["Encoder", *(f"  {name:<20}{value}" for name, value in facts.items()), *self.notes])


def centre_new_runs(z: np.ndarray, index: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Take from each trial of a `new` run the mean of that run."""
    sums = group_sums(index[new[index]], z[new[index]].astype(float), len(new))
    return z - (sums / np.bincount(index)[:, None]).astype(z.dtype)[index]


def finish(network: dict[str, np.ndarray], z: np.ndarray) -> np.ndarray:
    return np.array(refine(network, pad(z, bucket(len(z)))))[: len(z)]


@jax.jit
def _project(total: Array, block: Array, voxels: Voxels, projection: Array) -> Array:
    return total + standardize(block, voxels) @ projection


@full_precision
def encode(
    encoder: Encoder,
    responses: Responses | ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    new_runs: bool = False,
) -> Float[np.ndarray, "trials dims"]:
    """Embed trials of the subject that the encoder was fitted on.

    A run seen in training loses the effect fitted then, so a trial's embedding does not depend on the others passed.
    Any other run, or every run with `new_runs=True`, is centred on its own trials.
    """
    rows = as_responses(responses)
    trials, voxels = rows.shape
    if voxels != len(encoder.projection):
        raise InputError(
            f"responses have {voxels} voxels, but the encoder has {len(encoder.projection)}. Use its mask."
        )
    given = {"session": session, "run": run}
    if missing := [level for level in encoder.levels if given[level] is None]:
        raise InputError(f"The encoder removes the effect of each {missing[0]}, so give each trial's {missing[0]}.")
    index, names = group({level: labels(level, given[level], trials) for level in encoder.levels}, trials)
    known = {} if new_runs and encoder.levels else {name: place for place, name in enumerate(encoder.runs)}
    place = np.array([known.get(name, -1) for name in names])
    require_long_enough(index, names, place < 0, encoder.shortest_run)
    units, projection = jax.device_get((encoder.voxels, encoder.projection))

    def origin(block: np.ndarray, columns: slice) -> np.ndarray:
        require_finite(block, columns, units.gain[columns] > 0)
        return units.origin[columns]

    total = np.zeros((bucket(trials), encoder.dims), np.float32)
    for columns, block in stream(rows, origin):
        part = pad_block((units, projection), columns, block.shape[1])
        total = _project(total, block, *part).block_until_ready()
    z = np.asarray(total)[:trials] - np.asarray(encoder.effects)[place[index]]
    return finish(encoder.network, centre_new_runs(z, index, place < 0)) + encoder.offset


def decode(encoder: Encoder, z: Float[ArrayLike, "*rows dims"]) -> Float[np.ndarray, "*rows voxels"]:
    """The responses that go with embeddings, in the input's units and free of run effects."""
    if np.shape(z)[-1:] != (encoder.dims,):
        raise InputError(
            f"The embeddings have shape {np.shape(z)}, but the encoder has {encoder.dims} dimensions. "
            "Translate them into this subject's space first."
        )
    return np.asarray(z, np.float32) @ np.asarray(encoder.patterns) + np.asarray(encoder.baseline)
