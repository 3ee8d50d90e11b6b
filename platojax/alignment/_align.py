"""From embeddings to a shared space with a verdict, whichever method finds the rotations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from platojax.alignment import evidence, joint, paper, verdict
from platojax.alignment.checks import LEAST_ROWS, Pairs, check, pair_table, shape_of, standardise
from platojax.alignment.clouds import gather, principal_axes
from platojax.alignment.copies import match_copies
from platojax.alignment.paired import procrustes
from platojax.alignment.settings import Settings
from platojax.alignment.space import VERDICTS, Evidence, SharedSpace
from platojax.alignment.template import summarise
from platojax.errors import InputError
from platojax.linalg import unit
from platojax.progress import Progress, silent
from platojax.resample import generator

type Found = tuple[list[Float[np.ndarray, "_ shared"]], list[Evidence]]


def align(
    key: PRNGKeyArray,
    embeddings: Mapping[str, Float[ArrayLike, "_ _"]],
    *,
    pairs: Pairs | None = None,
    settings: Settings = Settings(),
    progress: Progress = silent,
) -> SharedSpace:
    """Put subjects in one space by one orthogonal map each, and say whether that worked.

    Args:
        key: The same key gives the same space.
        embeddings: For each subject, stimuli x dimensions. Rows need not correspond, and widths may differ.
        pairs: Any known common stimuli: for each subject, the row of each one, or -1 where it was not seen.

    Returns:
        A space whose axes are the principal axes of its first aligned subject, so that seeds agree. A failure is
        returned too, with its verdict, and raises only when something is mapped through it.
    """
    names, shapes = tuple(embeddings), {name: shape_of(name, z) for name, z in embeddings.items()}
    method, table = check(shapes, pairs=pairs, settings=settings), pair_table(shapes, pairs)
    rows, means = zip(*(standardise(name, z) for name, z in embeddings.items()), strict=True)
    fitting, summarising = jax.random.split(key)
    maps, judged = _fit(fitting, rows, table, method, settings, progress)

    best = max(range(len(names)), key=lambda subject: VERDICTS.index(judged[subject].verdict))
    dims = maps[best].shape[1]
    axes = principal_axes(rows[best] @ maps[best], dims)[1]
    maps = [(each @ axes).astype(np.float32) for each in maps]
    usable = [subject for subject, each in enumerate(judged) if each.verdict != "failed"] or [best]
    template = summarise(summarising, [rows[subject] @ maps[subject] for subject in usable], settings.dims)
    notes = tuple(
        f"{name} was cut from {width} dimensions to its leading {dims}; align.dims sets that."
        for name, (_, width) in shapes.items()
        if width > dims
    )

    def by_name[T](values: Sequence[T]) -> dict[str, T]:
        return dict(zip(names, values, strict=True))

    return SharedSpace(by_name(maps), by_name(means), by_name(judged), template, names, method, notes)


def add_subject(
    key: PRNGKeyArray,
    space: SharedSpace,
    name: str,
    z: Float[ArrayLike, "rows dims"],
    *,
    settings: Settings = Settings(),
    progress: Progress = silent,
) -> SharedSpace:
    """Align a newcomer with the space's template, from geometry alone. The others stay exactly as they are."""
    if name in space.subjects:
        raise InputError(f"The space already has a subject {name!r}. Give the newcomer another name.")
    if space.template.mass.sum() < 2 * LEAST_ROWS:
        raise InputError("The space was fitted to too few stimuli to take a newcomer. Fit all subjects together.")
    drawing, fitting = jax.random.split(key)
    typical = space.template.draw(generator(drawing))
    settings = replace(settings, method="joint", dims=min(settings.dims, typical.shape[1]))
    check({name: shape_of(name, z), "the template": typical.shape}, settings=settings)
    rows, mean = standardise(name, z)
    (own, back), (judged, _) = _fit(fitting, [rows, typical], np.empty((2, 0), int), "joint", settings, progress)
    if judged.verdict == "aligned" and all(each.verdict != "aligned" for each in space.subjects.values()):
        judged = replace(judged, verdict="uncertain", advice="It matches a space in which nobody else is aligned.")
    return replace(
        space,
        names=(*space.names, name),
        maps=space.maps | {name: (own @ back.T).astype(np.float32)},
        means=space.means | {name: mean},
        subjects=space.subjects | {name: judged},
    )


def _fit(
    key: PRNGKeyArray,
    rows: Sequence[np.ndarray],
    pairs: Int[np.ndarray, "subjects pairs"],
    method: str,
    settings: Settings,
    progress: joint.Progress,
) -> Found:
    width = max(each.shape[1] for each in rows)
    if method == "joint" and not pairs.size and (copies := match_copies(rows)) is not None:
        return _from_pairs(rows, copies, width)
    if method == "paired":
        return _from_pairs(rows, pairs, width)
    shuffling, halving, fitting, testing = jax.random.split(key, 4)
    rng = generator(shuffling)
    clouds, axes = gather(rng, rows, rng.permutation(pairs, axis=1), min(width, settings.dims))
    maps, halves = joint.explore(halving, clouds, settings, progress)
    if method == "paper":
        shuffled = [rng.permutation(each @ own) for each, own in zip(rows, axes, strict=True)]
        maps = np.asarray(paper.fit_paper(fitting, shuffled, settings.paper, progress).maps)
    else:
        progress("refining on all rows")
        maps = joint.refine(fitting, clouds, maps, halves, settings)

    progress("weighing the evidence")
    variances = clouds.variance
    pooled = np.sum((maps.mT * variances[:, None] @ maps)[halves.trusted], axis=0)
    maps = maps @ np.linalg.eigh(pooled)[1][:, ::-1]
    # The halves vouch only for a final fit that agrees with them.
    final = [evidence.agreement(maps, half, halves.trusted, variances) for half in halves.maps]
    agreement = np.minimum(halves.agreement, np.max(final, axis=0))
    settled = np.sum(pairs >= 0, axis=1).min() >= 10
    symmetry = 0.0 if settled else evidence.symmetry(testing, clouds, maps, halves.trusted)
    dimensions = evidence.pinned(evidence.round_trips(*halves.maps, halves.trusted), maps)
    enough, symmetries = map(verdict.enough_agreement, variances), [symmetry] * len(rows)
    judged = map(verdict.judge, agreement, enough, halves.fit, dimensions, symmetries, halves.trusted, strict=True)
    return [own @ each for own, each in zip(axes, maps, strict=True)], list(judged)


def _from_pairs(rows: Sequence[np.ndarray], pairs: Int[np.ndarray, "subjects pairs"], dims: int) -> Found:
    variances, axes = zip(*(principal_axes(each, dims) for each in rows), strict=True)
    seen, everyone = pairs >= 0, np.ones(len(rows), bool)
    paired = np.stack([each[at] @ own for each, at, own in zip(rows, pairs, axes, strict=True)]).astype(np.float32)
    paired *= seen[..., None]
    even = np.arange(pairs.shape[1]) % 2 == 0
    maps, one, other = (np.asarray(procrustes(paired, seen & part)) for part in (even | ~even, even, ~even))
    fresh = unit(np.where(even[:, None], paired @ other, paired @ one))
    fit = np.sum(fresh * unit(fresh.sum(axis=0) - fresh), axis=(1, 2)) / seen.sum(axis=1)
    trips = evidence.round_trips(one, other, everyone)
    agreement = evidence.agreement(one, other, everyone, np.array(variances))
    judged = map(verdict.judge_paired, agreement, fit, evidence.pinned(trips, maps), seen.sum(axis=1), strict=True)
    return [own @ each for own, each in zip(axes, maps, strict=True)], list(judged)
