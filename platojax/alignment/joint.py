"""All subjects at once, from geometry: two fits to disjoint halves of the rows as evidence, then one to all rows."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from platojax.alignment import evidence, search
from platojax.alignment.climb import Stage, climb
from platojax.alignment.clouds import Clouds
from platojax.alignment.evidence import Maps
from platojax.alignment.settings import Settings
from platojax.devices import jit_long_loop
from platojax.linalg import polar
from platojax.progress import Progress

COARSE = (Stage(20.0, 8), Stage(30.0, 8), Stage(42.0, 6))
HALF = (*COARSE, Stage(64.0, 6, 0.6, 0.5))
FINE = (Stage(64.0, 8), Stage(96.0, 6), Stage(160.0, 10, 0.55))
FINEST = (Stage(400.0, 18, 1.0), Stage(400.0, 12, 0.65, 0.22, 16384))
"""Only where the halves agree to `CLEAN`. Otherwise the weakest dimensions hold too much noise to match rows by.

The mixture can hold one direction of a subject reversed, and neighbours alone turn it back.
"""
SPARSE = tuple(Stage(breadth, 12, 0.95, 0.7, 8192) for breadth in (48.0, 72.0, 110.0))
"""In place of `FINE` where rows are few. They fill no mixture, and need a wider kernel."""
FEW_ROWS, SETTLED, CLEAN = 2000, 0.4, 0.72


class Halves(NamedTuple):
    """Independent fits to disjoint rows. Only `trusted` subjects were part of the others' pictures."""

    maps: tuple[Maps, Maps]
    trusted: Bool[np.ndarray, " subjects"]
    agreement: Float[np.ndarray, " subjects"]
    fit: Float[np.ndarray, " subjects"]


def explore(key: PRNGKeyArray, clouds: Clouds, settings: Settings, progress: Progress) -> tuple[Maps, Halves]:
    """Rough maps, and the evidence for them."""
    halving, restarting, checking = jax.random.split(key, 3)
    halves = _fit_halves(halving, clouds, np.ones(len(clouds.counts), bool), settings, progress)
    if not (trusted := halves.trusted).all():
        halves = _fit_halves(halving, clouds, trusted, settings, progress)
    if np.min((np.maximum(halves.agreement, 0) * halves.fit)[trusted]) >= SETTLED:
        return _average(halves.maps, clouds, trusted), halves

    # Half the rows can be too few to find a rotation that all of them pin down.
    fits = []
    for index, each in enumerate(jax.random.split(restarting, settings.restarts), 1):
        progress(f"searching all rows, {index} of {settings.restarts}")
        fits.append(_from_nothing(each, clouds, trusted, COARSE, settings))
    one, other = (
        _ascend(each, clouds.half(which), _average(fits[which::2], clouds, trusted), trusted, HALF[1:], settings)
        for which, each in enumerate(jax.random.split(checking))
    )
    return _average(fits, clouds, trusted), _weigh(checking, clouds, one, other, trusted)


def refine(key: PRNGKeyArray, clouds: Clouds, maps: Maps, halves: Halves, settings: Settings) -> Maps:
    if np.median(clouds.counts) < FEW_ROWS:
        return _ascend(key, clouds, maps, halves.trusted, SPARSE, settings)
    fine, finest = jax.random.split(key)
    maps = _ascend(fine, clouds, maps, halves.trusted, FINE, settings)
    if np.median(halves.agreement[halves.trusted]) < CLEAN:
        return maps
    return _ascend(finest, clouds.whiter(0.09), maps, halves.trusted, FINEST, settings)


def _average(fits: Sequence[Maps], clouds: Clouds, trusted: np.ndarray) -> Maps:
    """Fits end in different local optima, whose errors cancel. A subject's map counts as far as others support it."""
    support = np.array(
        [[evidence.agreement(one, other, trusted, clouds.variance) for other in fits] for one in fits], np.float32
    )
    weights = (np.maximum(support, 0) ** 2 * (1 - np.eye(len(fits), dtype=np.float32))[..., None]).sum(axis=1) + 1e-3
    total, emphasis = fits[int(weights.sum(axis=1).argmax())], clouds.variance[..., None] * trusted[:, None, None]
    for _ in range(2):
        turned = [each @ np.asarray(polar(np.sum(each.mT @ (emphasis * total), axis=0))) for each in fits]
        total = np.einsum("fs,fsij->sij", weights / weights.sum(axis=0), turned)
    return np.asarray(polar(total))


def _from_nothing(
    key: PRNGKeyArray, clouds: Clouds, trusted: np.ndarray, stages: Sequence[Stage], settings: Settings
) -> Maps:
    searching, climbing = jax.random.split(key)
    start = search.place(searching, clouds, trusted, settings.starts)
    return _ascend(climbing, clouds, start, trusted, stages, settings)


def _ascend(
    key: PRNGKeyArray, clouds: Clouds, maps: Maps, trusted: np.ndarray, stages: Sequence[Stage], settings: Settings
) -> Maps:
    for each, stage in zip(jax.random.split(key, len(stages)), stages, strict=True):
        stage = stage._replace(passes=max(round(stage.passes * settings.effort), 1))
        maps = jit_long_loop(climb)(each, clouds, maps, trusted.astype(np.float32), stage)
    return np.asarray(polar(maps))


def _fit_halves(
    key: PRNGKeyArray, clouds: Clouds, trusted: np.ndarray, settings: Settings, progress: Progress
) -> Halves:
    maps = []
    for which in range(2):
        progress(f"fitting half {which + 1} of the rows")
        maps.append(_from_nothing(jax.random.fold_in(key, which), clouds.half(which), trusted, HALF, settings))
    return _weigh(key, clouds, maps[0], maps[1], trusted)


def _weigh(key: PRNGKeyArray, clouds: Clouds, one: Maps, other: Maps, trusted: np.ndarray) -> Halves:
    """Measure the two fits. If all subjects were trusted, set aside those that fit far worse than the rest."""
    profiles = (
        evidence.profiles(key, clouds.half(which), clouds.half(1 - which), maps, trusted)
        for which, maps in enumerate((one, other))
    )
    alike = np.mean([each @ each.T for each in profiles], axis=0)

    def measure(trusted: np.ndarray) -> Halves:
        fit = np.sum(evidence.partners(trusted) * alike, axis=1)
        return Halves((one, other), trusted, evidence.agreement(one, other, trusted, clouds.variance), fit)

    halves = measure(trusted)
    while trusted.all() and halves.trusted.sum() > 2:
        worst = np.argmin(np.where(halves.trusted, halves.fit, np.inf))
        rest = measure(halves.trusted & (np.arange(len(trusted)) != worst))
        typical = np.median(rest.fit[rest.trusted])
        if rest.fit[worst] > 0.5 * typical or typical < 0.25:
            break
        halves = rest
    return halves
