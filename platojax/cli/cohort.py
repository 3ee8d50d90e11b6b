"""The settings that commands on a cohort share, and the cohort that they name."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra.core.config_store import ConfigStore

from platojax import data, encoder
from platojax.cli.launch import Options, say, schema
from platojax.cli.output import results_folder
from platojax.data.simulate import Simulation, simulate_cohort
from platojax.errors import InputError

ConfigStore.instance().store("paper", schema(encoder.PAPER), group="encoder")


@dataclass(frozen=True)
class Source(data.Settings):
    """The files under `path`, or with no path the cohort that `simulate` describes."""

    path: str | None = None
    simulate: Simulation = field(default_factory=Simulation)


@dataclass(frozen=True)
class Cache:
    """Where finished stages are kept. A sweep's jobs share it; None keeps nothing."""

    dir: str | None = "${out}/cache"


@dataclass(frozen=True, kw_only=True)
class CohortOptions(Options):
    data: Source = field(default_factory=Source)
    cache: Cache = field(default_factory=Cache)


def read(source: Source) -> dict[str, data.Subject]:
    if source.path and source.simulate != Simulation():
        raise InputError("Give data.path or data.simulate settings, not both.")
    if source.path:
        return data.load_cohort(source.path, source)
    if replace(source, simulate=Simulation()) != Source():
        raise InputError("Give the folder that holds the subjects, as data.path=DIR.")
    say(f"No data.path, so this is a demo on {source.simulate.subjects} simulated subjects.")
    return simulate_cohort(source.simulate)


def cohort_folder(
    config: CohortOptions, cohort: Mapping[str, data.Subject], names: Iterable[str], *more_inputs: object
) -> AbstractContextManager[Path]:
    """`results_folder` for results that come from this cohort."""
    if config.data.path and Path(config.data.path).expanduser().resolve() == Path(config.out).resolve():
        raise InputError(f"out={config.out} is where the data lie. Choose another folder.")
    fingerprints = {name: subject.fingerprint() for name, subject in cohort.items()}
    return results_folder(config, (fingerprints, *more_inputs), names)
