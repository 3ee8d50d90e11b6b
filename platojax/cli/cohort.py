"""The `data.*` settings, and the cohort that they name."""

from dataclasses import dataclass, field, replace

from platojax import data
from platojax.data.simulate import Simulation, simulate_cohort
from platojax.errors import InputError


@dataclass(frozen=True)
class Source(data.Settings):
    """The files under `path`, or with no path the cohort that `simulate` describes."""

    path: str | None = None
    simulate: Simulation = field(default_factory=Simulation)


def read(source: Source) -> dict[str, data.Subject]:
    if source.path and source.simulate != Simulation():
        raise InputError("Give data.path or data.simulate settings, not both.")
    if source.path:
        return data.load_cohort(source.path, source)
    if replace(source, simulate=Simulation()) != Source():
        raise InputError("Give the folder that holds the subjects, as data.path=DIR.")
    return simulate_cohort(source.simulate)
