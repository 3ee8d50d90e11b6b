"""Simulated cohorts with a known answer: every subject records the same stimulus features through its own voxels.

The features fall in clusters of unequal size, each stretched in its own directions. That shape is what an unpaired
fit recognises; a Gaussian cloud has too many symmetries.
"""

from dataclasses import dataclass, fields

import numpy as np
from jaxtyping import Float, Int

from platojax.data.subject import Subject
from platojax.errors import InputError

_CLUSTERS, _CLUSTER_AXES, _NOISE_MODES = 24, 3, 10
_TRIALS_PER_RUN, _RUNS_PER_SESSION = 60, 10
_MOST_VALUES = 2**31


@dataclass(frozen=True)
class Simulation:
    """The defaults are the demo. Simulations share their stimuli only if they have the same number of them in all.

    Attributes:
        stimuli: training stimuli that each subject sees and nobody else does.
        common: training stimuli that everyone sees.
        held_out: test stimuli, which everyone sees.
        features: the dimensions of the stimulus code.
        noise: scales the noise of a trial. At 1 it is about as strong as the signal in a voxel.
    """

    subjects: int = 4
    stimuli: int = 2000
    common: int = 0
    held_out: int = 300
    repeats: int = 3
    voxels: int = 400
    features: int = 32
    noise: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            least = int(name in ("subjects", "repeats", "voxels", "features"))
            if not getattr(self, name) >= least:
                raise InputError(f"The simulation's {name} must be {least} or more; it is {getattr(self, name)}.")
        trials = (self.stimuli + self.common + self.held_out) * self.repeats
        if not 0 < (values := self.subjects * trials * max(self.voxels, self.features)) <= _MOST_VALUES:
            raise InputError(f"A simulation holds 1 to {_MOST_VALUES:,} values in memory; this one has {values:,}.")


def stimulus_features(simulation: Simulation) -> Float[np.ndarray, "stimuli features"]:
    """The true code, with mean square length one. Row i is the stimulus with id i."""
    shape, draws = (np.random.default_rng([simulation.seed, part]) for part in (0, 1))
    count = simulation.held_out + simulation.common + simulation.subjects * simulation.stimuli
    sizes = shape.dirichlet(np.full(_CLUSTERS, 3.0))
    centres = shape.normal(size=(_CLUSTERS, simulation.features))
    axes = 0.45 * shape.normal(size=(_CLUSTER_AXES, _CLUSTERS, simulation.features))
    cluster = draws.choice(_CLUSTERS, count, p=sizes)
    code = centres[cluster] + 0.55 * draws.normal(size=(count, simulation.features))
    for axis in axes:
        code += draws.normal(size=(count, 1)) * axis[cluster]
    code *= np.arange(1, simulation.features + 1) ** -0.4
    return code / np.sqrt(np.mean(np.sum(code**2, axis=1)))


def simulate_cohort(simulation: Simulation = Simulation()) -> dict[str, Subject]:
    """Trials in random order, with voxels of uneven quality, noise shared between voxels, and an offset in each run."""
    features, cohort = stimulus_features(simulation).astype(np.float32), {}
    for name, rng, stimulus in _designs(simulation):
        trials, voxels = len(stimulus), simulation.voxels
        run = np.arange(trials) // _TRIALS_PER_RUN
        tuning = rng.normal(size=(simulation.features, voxels)) * rng.uniform(0.2, 1.6, voxels)
        modes = 0.1 * rng.standard_normal((_NOISE_MODES, voxels), np.float32)
        responses = rng.standard_normal((trials, voxels), np.float32)
        responses += rng.standard_normal((trials, _NOISE_MODES), np.float32) @ modes
        responses *= simulation.noise * rng.uniform(0.7, 1.3, voxels)
        responses += features[stimulus] @ tuning.astype(np.float32)
        responses += rng.normal(2, 0.5, (run[-1] + 1, voxels)).astype(np.float32)[run]
        session, run = np.divmod(run, _RUNS_PER_SESSION)
        held_out = stimulus < simulation.held_out
        cohort[name] = Subject(responses=responses, stimulus=stimulus, run=run, session=session, held_out=held_out)
    return cohort


def simulate_embeddings(simulation: Simulation = Simulation()) -> dict[str, Subject]:
    """What an ideal encoder would give: each trial's features, with noise, under one random rotation a subject."""
    features, cohort = stimulus_features(simulation), {}
    for name, rng, stimulus in _designs(simulation):
        rotation, _ = np.linalg.qr(rng.normal(size=(simulation.features, simulation.features)))
        noise = rng.normal(size=(len(stimulus), simulation.features)) * simulation.noise / np.sqrt(simulation.voxels)
        embedding = ((features[stimulus] + noise) @ rotation).astype(np.float32)
        cohort[name] = Subject(embedding=embedding, stimulus=stimulus, held_out=stimulus < simulation.held_out)
    return cohort


def _designs(simulation: Simulation) -> list[tuple[str, np.random.Generator, Int[np.ndarray, " trials"]]]:
    """Each subject's name, generator and stimulus in every trial."""
    shared, designs = simulation.held_out + simulation.common, []
    for index in range(simulation.subjects):
        rng = np.random.default_rng([simulation.seed, 2, index])
        ids = np.r_[:shared, shared + index * simulation.stimuli + np.arange(simulation.stimuli)]
        designs.append((f"sub-{index + 1:02d}", rng, rng.permutation(ids.repeat(simulation.repeats))))
    return designs
