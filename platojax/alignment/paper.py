"""The alignment of Marcos-Manchón, Jha and Fuentemilla (arXiv 2605.20496): pair by pair, then synchronized."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from platojax.alignment.anchors import first_rotation, spread_centres
from platojax.alignment.icp import BLOCK, present, refine
from platojax.alignment.kmeans import kmeans
from platojax.alignment.synchronize import consensus, synchronize
from platojax.devices import map_jobs
from platojax.errors import InputError
from platojax.linalg import unit
from platojax.progress import Progress, silent

_SECONDS_PER_PRODUCT = 1.3e-11  # one multiply-add of a neighbour search, on a 2-core AMD EPYC


@dataclass(frozen=True)
class PaperSettings:
    """The published settings. Time grows with seeds x iterations x ordered pairs of subjects."""

    seeds: int = 10
    iterations: int = 1000
    partners: int | None = None
    """Pair each subject with only the next so many, in a ring. None fits every pair."""
    rounds: int = 50
    clusters: int = 20
    kmeans_steps: int = 20
    restarts: int = 30
    """Random starts of each quadratic assignment."""
    anchor_neighbours: int = 32
    sample: int = 4000
    neighbours: int = 20
    csls: int = 10
    step: float = 0.5
    last_step: float = 0.1
    slow_from: int = 1500
    slow_until: int = 2500
    exact: bool = False
    """Take none of the shortcuts in the search for neighbours (see `icp`)."""
    sweeps: int = 15
    """Sweeps that discount wrong maps after spectral synchronization. The paper has none."""


@flax.struct.dataclass
class PaperFit:
    """`rows @ maps[s]` is in the shared space, and `rows @ pairwise[s, t]` in subject t's."""

    maps: Float[Array, "subjects dims dims"]
    pairwise: Float[Array, "subjects subjects dims dims"]
    """Each pair's seeds and two directions combined, before synchronization."""
    candidates: Float[np.ndarray, "seeds subjects subjects dims dims"]
    """Every run. Pairs that were not `fitted` hold the identity, here and in `pairwise`."""
    fitted: Bool[np.ndarray, "subjects subjects"]
    agreement: Float[Array, "subjects subjects"]
    """Between `pairwise` and the synchronized maps: 1 if equal, 0 if unrelated."""

    def __str__(self) -> str:
        means = np.sum(self.agreement, axis=1) / self.fitted.sum(axis=1)
        return "\n".join(["subject  agreement", *(f"{index:7}  {mean:9.3f}" for index, mean in enumerate(means))])


def check(rows: Sequence[int], settings: PaperSettings) -> None:
    """Refuse settings, or subjects with these numbers of rows, that the method cannot use."""
    for name, value in asdict(settings).items():
        least = 0 if name in ("iterations", "sweeps", "slow_from", "exact") else 1
        if name in ("step", "last_step"):
            if not 0 < value <= 1:
                raise InputError(f"align.paper.{name} is {value}. Give a number above 0 and at most 1.")
        elif value is not None and value < least:
            raise InputError(f"align.paper.{name} is {value}. Give {least} or more.")
    if settings.slow_until <= settings.slow_from:
        raise InputError("align.paper.slow_until must be later than align.paper.slow_from.")
    if settings.csls > min(settings.sample, settings.rounds * settings.clusters):
        raise InputError("align.paper.csls exceeds the sample, or the anchors (rounds x clusters). Lower it.")
    if len(rows) < 2:
        raise InputError(f"Alignment needs two or more subjects, and got {len(rows)}.")
    needed = max(settings.clusters, settings.anchor_neighbours, settings.neighbours, settings.csls)
    if min(rows) <= needed:
        raise InputError(
            f"align=paper needs more than {needed} training stimuli a subject for its clusters and neighbours, and "
            f"one subject has {min(rows)}. With so few, use align=paired on stimuli that the subjects share."
        )


def _pairs(subjects: int, partners: int | None) -> Bool[np.ndarray, "subjects subjects"]:
    ahead = np.subtract.outer(range(subjects), range(subjects)) % subjects
    return (ahead > 0) & (np.minimum(ahead, ahead.T) <= (partners or subjects))


def estimate(subjects: int, rows: int, dims: int, settings: PaperSettings) -> float:
    """Seconds for a fit on two CPU cores, where `rows` is the largest subject's."""
    runs = settings.seeds * int(_pairs(subjects, settings.partners).sum())
    searches = runs * 2 * rows * (rows + settings.iterations * min(rows, settings.sample))
    clustering = settings.seeds * subjects * settings.rounds * settings.kmeans_steps * 2 * rows * settings.clusters
    # Picking the best of each row's products costs about as much as 64 more dimensions would.
    return 5 + 0.3 * runs + _SECONDS_PER_PRODUCT * (searches + 2 * clustering) * (dims + 64) / 1.5


def _duration(seconds: float) -> str:
    size, name = (3600, "hours") if seconds > 7200 else (60, "minutes") if seconds > 120 else (1, "seconds")
    return f"{seconds / size:.0f} {name}"


def cluster(key: PRNGKeyArray, rows: Float[Array, "rows dims"], settings: PaperSettings) -> Array:
    """`rounds` independent sets of k-means centres, of unit rows padded with zeros."""
    weights = present(rows).astype(rows.dtype)

    def one_round(key: PRNGKeyArray) -> Array:
        start = spread_centres(key, rows, settings.clusters)
        return kmeans(key, rows, weights, settings.clusters, settings.kmeans_steps, start)[0]

    return jax.lax.map(one_round, jax.random.split(key, settings.rounds), batch_size=10)


def fit_pair(
    key: PRNGKeyArray,
    source: Float[Array, "sources dims"],
    target: Float[Array, "targets dims"],
    source_centres: Float[Array, "rounds clusters dims"],
    target_centres: Float[Array, "rounds clusters dims"],
    settings: PaperSettings,
) -> Float[Array, "dims dims"]:
    """One run from source to target, given unit rows padded with zeros and their centres from `cluster`."""
    start, search = jax.random.split(key)
    rotation = first_rotation(
        start, source, target, source_centres, target_centres,
        settings.restarts, settings.anchor_neighbours, settings.csls,
    )  # fmt: skip
    schedule = np.interp(
        np.arange(settings.iterations), [settings.slow_from, settings.slow_until], [settings.step, settings.last_step]
    )
    steps = jnp.asarray(schedule, source.dtype)
    return refine(
        search, source, target, rotation, steps, settings.sample, settings.neighbours, settings.csls, settings.exact
    )


def _cluster_job(job: tuple[Array, Array], clouds: Array, settings: PaperSettings) -> Array:
    key, subject = job
    return cluster(key, clouds[subject], settings)


def _pair_job(job: tuple[Array, ...], common: tuple[Array, Array], settings: PaperSettings) -> Array:
    (key, seed, source, target), (clouds, centres) = job, common
    return fit_pair(key, clouds[source], clouds[target], centres[seed, source], centres[seed, target], settings)


def fit_candidates(
    key: PRNGKeyArray,
    clouds: Sequence[Float[ArrayLike, "_ dims"]],
    pairs: Bool[np.ndarray, "subjects subjects"],
    settings: PaperSettings,
    progress: Progress = silent,
) -> Float[np.ndarray, "seeds subjects subjects dims dims"]:
    """One run for each seed and each chosen ordered pair, on all devices. The other pairs hold the identity."""
    subjects, (rows, dims) = len(clouds), max(np.shape(cloud) for cloud in clouds)
    stack = unit(np.stack([np.pad(np.asarray(z, np.float32), ((0, rows - np.shape(z)[0]), (0, 0))) for z in clouds]))
    clustering, matching = jax.random.split(key)

    owners = np.tile(np.arange(subjects), settings.seeds)
    job_bytes = 4 * rows * (dims + 40 * settings.clusters)
    centres = map_jobs(_cluster_job, (jax.random.split(clustering, len(owners)), owners), stack, settings, job_bytes)
    centres = jnp.asarray(centres.reshape(settings.seeds, subjects, *centres.shape[1:]))

    runs, began = np.nonzero(np.broadcast_to(pairs, (settings.seeds, subjects, subjects))), time.monotonic()

    def report(done: int, total: int) -> None:
        left = (time.monotonic() - began) * (total - done) / done
        progress(f"pairwise run {done} of {total}, {_duration(left)} left")

    assignments = settings.rounds * settings.restarts * settings.clusters**2
    job_bytes = 4 * (rows * (2 * BLOCK + 12 * dims) + 6 * assignments)
    jobs = (jax.random.split(matching, len(runs[0])), *runs)
    candidates = np.tile(np.eye(dims, dtype=np.float32), (settings.seeds, subjects, subjects, 1, 1))
    candidates[runs] = map_jobs(_pair_job, jobs, (stack, centres), settings, job_bytes, report)
    return candidates


@jax.jit
def combine_seeds(candidates: Float[ArrayLike, "seeds subjects subjects dims dims"]) -> Array:
    """The consensus of each pair's runs in both directions. With one seed, this is the paper's symmetrisation."""
    both = jnp.concatenate([candidates, jnp.transpose(candidates, (0, 2, 1, 4, 3))])
    return jax.lax.map(jax.vmap(consensus), both.transpose(1, 2, 0, 3, 4))


def fit_paper(
    key: PRNGKeyArray,
    clouds: Sequence[Float[ArrayLike, "_ dims"]],
    settings: PaperSettings = PaperSettings(),
    progress: Progress = silent,
) -> PaperFit:
    """Align centred clouds of one width. Seeds are combined by their agreement, never by a score on known pairs."""
    check([np.shape(cloud)[0] for cloud in clouds], settings)
    pairs = _pairs(len(clouds), settings.partners)
    rows, dims = max(np.shape(cloud) for cloud in clouds)
    seconds = estimate(len(clouds), rows, dims, settings)
    progress(
        f"{settings.seeds * pairs.sum()} pairwise runs of {settings.iterations} iterations: about {_duration(seconds)} "
        "on two CPU cores (align.paper.seeds and align.paper.iterations shorten it)"
    )
    candidates = fit_candidates(key, clouds, pairs, settings, progress)
    pairwise = combine_seeds(candidates)
    found = synchronize(pairwise, pairs, settings.sweeps)
    return PaperFit(found.maps, pairwise, candidates, pairs, found.agreement)
