"""The encoder's stages in order."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from platojax.encoder import pca, projection
from platojax.encoder.blocked import spare_blocked_means
from platojax.encoder.blocks import BLOCK_VALUES, Responses, as_responses, bucket, pad
from platojax.encoder.design import Design, read_design
from platojax.encoder.model import Encoder, centre_new_runs, finish
from platojax.encoder.reliability import survey, voxel_weights
from platojax.encoder.residual import fit_network
from platojax.encoder.settings import COMPONENTS, DIMS, Settings
from platojax.encoder.validation import Validation, choose_dims, choose_offset, set_aside
from platojax.errors import InputError
from platojax.linalg import full_precision
from platojax.progress import Progress, silent

DEFAULT = Settings()


def _sizes(rank: int, design: Design, settings: Settings) -> tuple[int, int]:
    """The components and dimensions that the data allow."""
    components = settings.components or min(max(COMPONENTS, settings.dims or 0), rank)
    if components > rank:
        raise InputError(f"encoder.components is {components}, but the training data have rank {rank}. Lower it.")
    most = components if settings.mcca == "none" else min(components, max(len(design.repeated()) - 1, 1))
    dims = settings.dims or min(DIMS, most)
    if dims > most:
        raise InputError(
            f"encoder.dims is {dims}, but {components} components of {len(design.repeated())} repeated stimuli have "
            f"rank {most}. Lower it, or leave it unset."
        )
    return components, dims


def _largest_rank(voxels: int, design: Design) -> int:
    return max(1, min(voxels, len(design.stimulus) - int(np.count_nonzero(design.groups()[2]))))


def check(
    shape: tuple[int, ...],
    stimulus: ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    train: ArrayLike | None = None,
    settings: Settings = DEFAULT,
) -> tuple[str, ...]:
    """Raise for all that a fit would refuse and that shows without reading a voxel. Returns notes on the design."""
    design = read_design(shape, stimulus, run, session, train, settings)
    _sizes(_largest_rank(shape[1], design), design, settings)
    return design.notes


def estimate(shape: tuple[int, ...], settings: Settings = DEFAULT) -> tuple[float, int]:
    """Rough seconds and peak bytes of a fit on two cores, beyond what holds the responses."""
    trials, voxels = shape
    (width, passes), network = pca.plan(shape, settings), settings.network
    products = passes * trials * width * (4 * voxels + 8 * width)
    steps = 12 * network.steps * network.views * network.batch * network.hidden * DIMS
    seconds = 6 + products / 2.5e11 + steps / 1e11 + 6e-9 * trials * voxels
    blocks = 4 * min(BLOCK_VALUES, bucket(trials) * bucket(voxels))
    return seconds, 500_000_000 + 4 * (blocks + 6 * bucket(trials) * width + voxels * (width + 4 * DIMS))


def _learn(
    random: np.random.Generator,
    found: pca.Components,
    components: int,
    dims: int,
    design: Design,
    stimuli: np.ndarray,
    validation: Validation | None,
    settings: Settings,
    progress: Progress,
) -> tuple[np.ndarray, dict[str, np.ndarray], int]:
    """The projection of the principal components, the network's weights, and the step that they come from."""
    progress("MCCA")
    squares = np.asarray(found.squares)
    variance = squares[:components] / len(design.stimulus)
    if settings.mcca == "pooled":
        tried = projection.SHRINKAGES if settings.shrinkage is None else (settings.shrinkage,)
        linear, shrinkage = projection.pooled(found.scores, variance, design.repeats(stimuli), dims, tried, validation)
    elif settings.mcca == "per_view":
        table = projection.deal_views(random, design, stimuli if validation else np.unique(design.stimulus))
        linear = projection.per_view(found.scores, found.squares, table, components, dims, settings)
    else:
        linear = np.eye(len(squares), dims, dtype=np.float32) / np.sqrt(squares[:dims].mean())
    z = np.asarray(found.scores @ linear)
    width = choose_dims(z, validation) if validation and settings.dims is None else dims

    network: dict[str, np.ndarray] = {}
    steps = 0
    # With too few stimuli to validate on, a network that is to be stopped by validation is left out.
    if settings.network.steps and (validation or not settings.validation):
        progress("residual network")
        network, steps = fit_network(random, z[:, :width], design, stimuli, validation, settings.network)
    if validation and not network and settings.mcca == "pooled":
        # Nothing depends on these coordinates, so the validation stimuli can now teach too.
        linear, _ = projection.pooled(found.scores, variance, design.repeats(design.repeated()), dims, (shrinkage,))
    return linear[:, :width], network, steps


@jax.jit
def _regress(basis: Array, z: Array, train: Array) -> tuple[Array, Array]:
    """What turns X'Q into the regression of X on the embedding, within the span of Q; and the embedding's mean."""

    def solve(gram: Array, right: Array) -> Array:
        ridge = 1e-4 * jnp.diag(gram) + 1e-7 * jnp.diag(gram).max()
        return jax.scipy.linalg.solve(gram + jnp.diag(ridge), right, assume_a="pos")

    mean = train @ z / train.sum()
    centred = train[:, None] * (z - mean)
    return solve(basis.T @ basis, solve(centred.T @ centred, centred.T @ basis).T), mean


@full_precision
def fit_and_encode(
    key: PRNGKeyArray,
    responses: Responses | ArrayLike,
    stimulus: ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    train: ArrayLike | None = None,
    settings: Settings = DEFAULT,
    progress: Progress = silent,
) -> tuple[Encoder, Float[np.ndarray, "trials dims"]]:
    """Fit as `fit_encoder` does, and embed every trial with no further pass over the voxels."""
    rows = as_responses(responses)
    design = read_design(rows.shape, stimulus, run, session, train, settings)
    _sizes(_largest_rank(rows.shape[1], design), design, settings)
    if settings.remove_runs == "auto":
        design = spare_blocked_means(rows, design)
    notes, runs = list(design.notes), design.runs(settings.run_ridge)
    random = np.random.default_rng([*np.asarray(jax.random.key_data(key)), settings.seed])
    stimuli, validation = set_aside(random, design, settings.validation)
    repeats = design.repeats(stimuli)

    progress("voxel reliability")
    voxels, reliability = survey(rows, runs, repeats, settings)
    gain = np.asarray(voxels.gain)
    if not gain.any():
        raise InputError(f"All {len(gain)} voxels are constant or NaN within the training runs. Check the mask.")
    if not gain.all():
        notes.append(f"Left out {np.sum(gain == 0)} of {len(gain)} voxels that are constant or all NaN.")
    weights = voxel_weights(voxels, reliability, float(repeats.weight @ repeats.partners**2), settings)
    found = pca.principal_components(random, rows, voxels, weights, runs, settings, progress)
    squares = np.asarray(found.squares)
    rank = min(int(np.sum(squares > pca.FLOOR * squares[0])), _largest_rank(len(gain), design))
    components, dims = _sizes(rank, design, settings)
    if settings.components is None and components < COMPONENTS:
        notes.append(f"Shrunk from the usual {COMPONENTS} to {components} principal components, the data's rank.")

    linear, network, steps = _learn(random, found, components, dims, design, stimuli, validation, settings, progress)
    if settings.dims is None and linear.shape[1] < DIMS:
        reason = "the data allow no more" if linear.shape[1] == dims else "no more repeat in the validation stimuli"
        notes.append(f"Shrunk from the usual {DIMS} to {linear.shape[1]} dimensions: {reason}.")
    index, names, count, shortest = design.groups()
    embedding = finish(network, centre_new_runs(np.asarray(found.scores @ linear)[: len(index)], index, count == 0))
    offset = choose_offset(embedding, validation) if validation else np.zeros(linear.shape[1], np.float32)
    embedding += offset
    coefficients, mean = jax.device_get(_regress(found.basis, pad(embedding, len(runs.train)), runs.train))
    patterns = (found.loadings @ coefficients).T / np.where(gain > 0, gain, np.inf)
    encoder = Encoder(
        voxels=voxels,
        projection=weights[:, None] ** 2 * (found.loadings @ (np.asarray(found.rotation) @ linear)),
        effects=np.asarray(found.effects)[np.flatnonzero(count)] @ linear,
        network=network,
        offset=offset,
        reliability=reliability,
        patterns=patterns,
        baseline=np.asarray(voxels.origin) + voxels.mean - mean @ patterns,
        levels=tuple(design.levels),
        runs=tuple(name for name, trials in zip(names, count, strict=True) if trials),
        shortest_run=shortest,
        components=components,
        steps=steps,
        notes=tuple(notes),
    )
    return encoder, embedding


def fit_encoder(
    key: PRNGKeyArray,
    responses: Responses | ArrayLike,
    stimulus: ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    train: ArrayLike | None = None,
    settings: Settings = DEFAULT,
    progress: Progress = silent,
) -> Encoder:
    """Learn what repeats of a stimulus have in common, from one subject's trials x voxels.

    `stimulus`, `run` and `session` hold one label a trial; a run is a (session, run) pair. Only the trials marked in
    `train`, by default all, affect the result. `responses` may be anything that reads `[:, a:b]` on demand.
    """
    return fit_and_encode(
        key, responses, stimulus, run=run, session=session, train=train, settings=settings, progress=progress
    )[0]
