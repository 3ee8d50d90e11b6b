"""Figure S2: a grid over the encoder's components, dimensions, hidden units and depth."""

from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from experiments.brains.study import Study, StudySettings, linear, open_study, rows_of
from experiments.results import Result, panels
from platojax.errors import InputError
from platojax.metrics import METRICS
from platojax.pipeline.stages import Stages

NOTE = (
    "As in Figure S2, each point is the best hidden size by test rank. The paper prints no values: it finds one layer "
    "best, with 768 or 1,024 components and 100 to 150 dimensions."
)


@dataclass(frozen=True)
class Settings(StudySettings):
    """The paper's grid. It gives only the range of `dims`."""

    components: tuple[int, ...] = (512, 768, 1024, 1280)
    dims: tuple[int, ...] = (64, 96, 128, 192, 256, 384)
    hidden: tuple[int, ...] = (128, 256, 512, 768, 1024)
    depth: tuple[int, ...] = (1, 2, 3)


def reduced(study: Study, components: int) -> Study:
    """The study with its leading principal components in place of voxels, so that a grid reads the voxels once."""
    full = study.settings.encoder
    scores = study.encode(replace(linear(full), mcca="none", components=components, dims=components))
    # Each score has a sum of squares near one. At that scale MCCA's fixed ridges, slight for voxels, would count.
    cohort = {
        name: replace(z, responses=rows_of(z) * z.shape[0], embedding=None, layout=None) for name, z in scores.items()
    }
    rest = replace(full, clip=0, remove_runs="never", standardize=False, reliability="none")
    return replace(study, settings=replace(study.settings, encoder=rest), cohort=cohort, stages=Stages())


def run(settings: Settings) -> Result:
    study, found = open_study(settings, trials=True), []
    grid = list(product(settings.components, settings.dims, settings.hidden, settings.depth))
    if not grid or max(settings.dims) > min(settings.components):
        raise InputError("Give one or more components, dims, hidden and depth, with no dims above any components.")
    if max(settings.components) > (voxels := min(subject.shape[1] for subject in study.cohort.values())):
        raise InputError(f"components={list(settings.components)} exceeds a subject's {voxels} voxels. Give fewer.")
    narrow = reduced(study, max(settings.components))
    for point, (components, dims, hidden, depth) in enumerate(grid, 1):
        study.stages.progress(f"point {point} of {len(grid)}")
        network = replace(settings.encoder.network, hidden=hidden, depth=depth)
        encoded = narrow.encode(replace(narrow.settings.encoder, components=components, dims=dims, network=network))
        found.append(study.within(encoded).assign(components=components, dims=dims, hidden=hidden, depth=depth))
    table, shown = pd.concat(found), ["depth", "components", "dims"]
    means = table.groupby([*shown, "hidden"], as_index=False)[list(METRICS)].mean()
    best = means.loc[means.groupby(shown).mean_rank.idxmin()]
    figure, axes = panels(best.depth.nunique())
    for panel, (depth, points) in zip(axes, best.groupby("depth"), strict=True):
        points.pivot(index="dims", columns="components", values="mean_rank").plot(ax=panel, marker="o")
        panel.set(title=f"depth {depth}", ylabel="mean rank")
        panel.sharey(axes[0])
    axes[0].autoscale(axis="y")
    return Result(table, figure, best, f"{study.origin} {NOTE}")
