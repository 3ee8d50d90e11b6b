"""The encoder's stages in order."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from platojax.encoder import pca, projection
from platojax.encoder.blocked import spare_blocked_means
from platojax.encoder.blocks import BLOCK_VALUES, Responses, as_responses, bucket
from platojax.encoder.design import MOST_VALIDATION, Design, read_design
from platojax.encoder.model import Encoder, centre_new_runs, finish
from platojax.encoder.reliability import survey, voxel_weights
from platojax.encoder.residual import draw, fit_network, list_showings
from platojax.encoder.settings import COMPONENTS, DIMS, Settings
from platojax.errors import InputError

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


def _largest_rank(voxels: int, design: Design, settings: Settings) -> int:
    return max(1, min(voxels, len(design.stimulus) - np.count_nonzero(design.groups()[2])))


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
    _sizes(_largest_rank(shape[1], design, settings), design, settings)
    return design.notes


def estimate(shape: tuple[int, ...], settings: Settings = DEFAULT) -> tuple[float, int]:
    """Rough seconds and peak bytes of a fit on two cores, beyond what holds the responses."""
    trials, voxels = shape
    width, network = pca.plan(shape, settings), settings.network
    products = settings.passes * trials * width * (4 * voxels + 8 * width)
    steps = 12 * network.steps * network.views * network.batch * network.hidden * DIMS
    seconds = 6 + products / 2.5e11 + steps / 1e11 + 6e-9 * trials * voxels
    blocks = 4 * min(BLOCK_VALUES, bucket(trials) * bucket(voxels))
    return seconds, 500_000_000 + 4 * (blocks + 6 * bucket(trials) * width + voxels * (width + 4 * DIMS))


@jax.jit
def _regress(basis: Array, z: Array, fitted: Array) -> tuple[Array, Array]:
    """Coefficients of the basis on the embedding, and the embedding's mean."""
    mean = fitted @ z / fitted.sum()
    centred = fitted[:, None] * (z - mean)
    return basis.T @ centred @ jnp.linalg.pinv(centred.T @ centred, hermitian=True, rtol=1e-6), mean


@jax.default_matmul_precision("highest")
def fit_and_encode(
    key: PRNGKeyArray,
    responses: Responses | ArrayLike,
    stimulus: ArrayLike,
    *,
    run: ArrayLike | None = None,
    session: ArrayLike | None = None,
    train: ArrayLike | None = None,
    settings: Settings = DEFAULT,
    progress: Callable[[str], None] = lambda _: None,
) -> tuple[Encoder, Float[np.ndarray, "trials dims"]]:
    """Fit as `fit_encoder` does, and embed every trial with no further pass over the voxels."""
    rows = as_responses(responses)
    design = read_design(rows.shape, stimulus, run, session, train, settings)
    _sizes(_largest_rank(rows.shape[1], design, settings), design, settings)
    if settings.remove_runs == "auto":
        design = spare_blocked_means(rows, design)
    notes, runs = list(design.notes), design.runs(settings.run_ridge)
    split_key, pca_key, draw_key, network_key = jax.random.split(jax.random.fold_in(key, settings.seed), 4)
    random = np.random.default_rng(np.asarray(jax.random.key_data(split_key)))
    aside, stimuli = np.split(random.permutation(design.repeated()), [design.validation_size(settings.validation)])
    repeats, fitted = design.repeats(stimuli), design.rows(~np.isin(design.stimulus, aside))

    progress("voxel reliability")
    voxels, reliability = survey(rows, runs, repeats, settings)
    if not np.any(voxels.gain):
        raise InputError(f"All {rows.shape[1]} voxels are constant or NaN within the training runs. Check the mask.")
    if unused := np.count_nonzero(voxels.gain == 0):
        notes.append(f"Left out {unused} of {rows.shape[1]} voxels that are constant or all NaN.")
    weights = voxel_weights(voxels, reliability, float(repeats.weight @ repeats.partners**2), settings)
    found = pca.principal_components(pca_key, rows, voxels, weights, fitted, runs, settings, progress)
    squares = np.asarray(found.squares)
    rank = min(np.count_nonzero(squares > pca.FLOOR * squares[0]), _largest_rank(len(weights), design, settings))
    components, dims = _sizes(int(rank), design, settings)
    if settings.dims is None and dims < DIMS:
        notes.append(f"Shrunk to {components} components and {dims} dimensions, which is all that the data allow.")

    progress("MCCA")
    checks = None
    if len(aside):
        showings, size = (
            list_showings(design, np.resize(aside, MOST_VALIDATION)),
            min(bucket(len(aside)), MOST_VALIDATION),
        )
        checks = (
            jax.jit(jax.vmap(draw, (0, None, None, None)), static_argnums=(2, 3))(
                jax.random.split(draw_key, 4), showings._replace(stimuli=np.array(size)), size, 2
            ),
            np.arange(size) < len(aside),
        )
    if settings.mcca == "pooled":
        kept = np.arange(len(squares)) < components
        linear = projection.pooled(
            found.scores, squares, kept, repeats, 1.0 if settings.shrinkage is None else settings.shrinkage, dims
        )
    elif settings.mcca == "per_view":
        table = projection.deal_views(random, design, np.setdiff1d(design.stimulus, aside))
        linear = projection.per_view(found.scores, squares, table, components, dims, settings)
    else:
        linear = np.eye(len(squares), dims, dtype=np.float32) / np.sqrt(squares[:dims].mean())
    z = found.scores @ linear

    network: dict[str, Any] = {}
    steps = 0
    if settings.network.steps and (checks is not None or not settings.validation):
        progress("residual network")
        network, steps = fit_network(network_key, z, design, stimuli, checks, settings.network)
    index, names, count, shortest = design.groups()
    embedding = finish(network, centre_new_runs(np.asarray(z)[: len(index)], index, count == 0))

    from platojax.encoder.blocks import pad

    coefficients, mean = jax.device_get(_regress(found.basis, pad(embedding, len(fitted)), fitted))
    gain = np.asarray(voxels.gain)
    patterns = (found.loadings @ coefficients).T / np.where(gain > 0, gain, np.inf)
    encoder = Encoder(
        voxels=voxels,
        projection=weights[:, None] ** 2 * (found.loadings @ np.asarray(found.rotation @ linear)),
        effects=np.asarray(found.effects @ linear)[np.flatnonzero(count)],
        network=network,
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
    progress: Callable[[str], None] = lambda _: None,
) -> Encoder:
    """Learn what repeats of a stimulus have in common, from one subject's trials x voxels.

    `stimulus`, `run` and `session` hold one label a trial; a run is a (session, run) pair. Only the trials marked in
    `train`, by default all, affect the result. `responses` may be anything that reads `[:, a:b]` on demand.
    """
    return fit_and_encode(
        key, responses, stimulus, run=run, session=session, train=train, settings=settings, progress=progress
    )[0]
