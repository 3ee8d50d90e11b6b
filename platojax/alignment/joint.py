"""All subjects at once, from geometry: two fits to disjoint halves of the rows as evidence, then one to all rows."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from platojax.alignment import evidence, search
from platojax.alignment.climb import Stage, climb
from platojax.alignment.clouds import Clouds
from platojax.alignment.evidence import Maps
from platojax.alignment.settings import Settings

type Progress = Callable[[str], None]

HALF = (Stage(24.0, 6), Stage(40.0, 6), Stage(56.0, 6), Stage(72.0, 6, 0.6))
COARSE = (Stage(24.0, 6), Stage(40.0, 6))
FINE = (Stage(64.0, 8), Stage(96.0, 6), Stage(160.0, 16, 0.6))


class Halves(NamedTuple):
    """Independent fits to disjoint rows. Only `trusted` subjects were part of the others' pictures."""

    maps: tuple[Maps, Maps]
    trusted: Bool[np.ndarray, " subjects"]
    agreement: Float[np.ndarray, " subjects"]
    fit: Float[np.ndarray, " subjects"]


def fit_halves(key: PRNGKeyArray, clouds: Clouds, settings: Settings, progress: Progress) -> Halves:
    """If some subjects stand apart from the rest, fit again with the rest alone shaping the space."""
    halves = _fit_halves(key, clouds, np.ones(len(clouds.counts), bool), settings, progress)
    return halves if halves.trusted.all() else _fit_halves(key, clouds, halves.trusted, settings, progress)


def fit_whole(key: PRNGKeyArray, clouds: Clouds, halves: Halves, settings: Settings, progress: Progress) -> Maps:
    """Go on from the halves' average where they agree, and search afresh where they do not."""
    searching, climbing = jax.random.split(key)
    (one, other), trusted = halves.maps, halves.trusted
    if halves.agreement[trusted].min() > 0.45:
        gauge = polar(np.sum(other[trusted].mT @ (clouds.colour[..., None] ** 2 * one)[trusted], axis=0))
        maps, stages = polar(one + other @ gauge), FINE
    else:
        progress("searching on all rows")
        maps, stages = search.place(searching, clouds, trusted, settings.starts), COARSE + FINE
    progress("refining on all rows")
    return ascend(climbing, clouds, maps, trusted, stages, settings.effort)


def polar(matrix):
    left, _, right = np.linalg.svd(matrix.astype(np.float64))
    return (left @ right).astype(np.float32)


def ascend(
    key: PRNGKeyArray, clouds: Clouds, maps: Maps, trusted: np.ndarray, stages: tuple[Stage, ...], effort: float
) -> Maps:
    # Stages are set for 128 dimensions. With fewer, the weak ones that are kept out at first do not exist.
    for index, stage in enumerate(stages):
        stage = stage._replace(passes=max(round(stage.passes * effort), 1))
        maps = climb(jax.random.fold_in(key, index), clouds, maps, trusted.astype(np.float32), stage)
    return polar(np.asarray(maps))


def variances(clouds: Clouds) -> Float[np.ndarray, "subjects dims"]:
    """Of the partly whitened rows."""
    return clouds.colour**4


def _fit_halves(
    key: PRNGKeyArray, clouds: Clouds, trusted: np.ndarray, settings: Settings, progress: Progress
) -> Halves:
    maps, profiles = [], []
    for which in range(2):
        progress(f"fitting half {which + 1} of the rows")
        searching, climbing, testing = jax.random.split(jax.random.fold_in(key, which), 3)
        half = clouds.half(which)
        start = search.place(searching, half, trusted, settings.starts)
        maps.append(ascend(climbing, half, start, trusted, HALF, settings.effort))
        unturned = np.eye(min(search.DIMS, start.shape[-1]), dtype=np.float32)
        profiles.append(
            evidence.crowding(testing, half, clouds.half(1 - which), maps[-1], trusted.astype(np.float32), unturned)
        )
    alike = np.mean([each @ each.T for each in jax.device_get(profiles)], axis=0)

    def measure(trusted: np.ndarray) -> Halves:
        agreement = evidence.agreement(evidence.round_trips(*maps, trusted), variances(clouds))
        return Halves((maps[0], maps[1]), trusted, agreement, np.sum(evidence.partners(trusted) * alike, axis=1))

    halves = measure(trusted)
    while trusted.all() and halves.trusted.sum() > 2:
        worst = np.argmin(np.where(halves.trusted, halves.fit, np.inf))
        rest = measure(halves.trusted & (np.arange(len(trusted)) != worst))
        if rest.fit[worst] > 0.5 * np.median(rest.fit[rest.trusted]) or np.median(rest.fit[rest.trusted]) < 0.25:
            break
        halves = rest
    return halves
