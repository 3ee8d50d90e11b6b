"""Table S1: the encoder on different regions, and on the surface."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from experiments.brains.study import Study, StudySettings, open_study
from experiments.brains.tables import compare, stack
from experiments.results import Result
from platojax.data import Subject
from platojax.errors import InputError

NSD = {
    "V1": {"space": "func1mm", "regions": ("HCP_MMP1:1",)},
    "V1-V4": {"space": "func1mm", "regions": ("HCP_MMP1:1+4+5+6",)},
    "Kastner2015": {"space": "func1mm", "regions": ("Kastner2015",)},
    "nsdgeneral": {"space": "func1mm", "regions": ("nsdgeneral",)},
    "streams": {"space": "func1mm", "regions": ("streams",)},
    "nsdgeneral on the surface": {"space": "nativesurface", "regions": ("nsdgeneral",)},
}


@dataclass(frozen=True)
class Settings(StudySettings):
    """Each of `regions` is a set of changes to `data`, as in `+regions.early.labels=[1,2]`.

    With none, NSD gets the paper's six, and any other cohort is cut to these `shares` of its voxels.
    """

    regions: dict[str, Any] = field(default_factory=dict)
    shares: tuple[float, ...] = (0.25, 0.5, 1.0)


def _studies(settings: Settings) -> dict[str, Study]:
    if regions := settings.regions or (NSD if settings.data.format == "nsd" else None):
        try:
            sources = {name: replace(settings.data, **changes) for name, changes in regions.items()}
        except TypeError as error:
            raise InputError(f"A region is a set of data settings, as in +regions.V1.labels=[1]: {error}.") from None
        return {name: open_study(replace(settings, data=data), trials=True) for name, data in sources.items()}
    if not settings.shares or not all(0 < share <= 1 for share in settings.shares):
        raise InputError(f"shares={list(settings.shares)} must be shares of the voxels: above 0 and at most 1.")
    study = open_study(settings, trials=True)

    def cut(subject: Subject, share: float) -> Subject:
        assert subject.responses is not None
        return replace(subject, responses=subject.responses[:, : math.ceil(share * subject.shape[1])], layout=None)

    return {
        f"first {share:.0%} of voxels": replace(study, cohort={name: cut(z, share) for name, z in study.cohort.items()})
        for share in settings.shares
    }


def run(settings: Settings) -> Result:
    studies = _studies(settings)
    found = {
        name: study.within(study.encode()).assign(voxels=[subject.shape[1] for subject in study.cohort.values()])
        for name, study in studies.items()
    }
    paper = studies.get("nsdgeneral") if not settings.regions else None
    return compare(stack(found), "regions", paper or next(iter(studies.values())))
