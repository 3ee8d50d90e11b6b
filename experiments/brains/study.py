"""A cohort, its split and its encodings: where every experiment on brains starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations

import jax
import numpy as np
import pandas as pd

from experiments.baselines.linear import Rows
from platojax import encoder, metrics
from platojax.cli.cohort import Cache, Source, read
from platojax.cli.launch import say
from platojax.data import Subject
from platojax.data.split import Split, SplitSettings
from platojax.errors import InputError
from platojax.model import Embedding
from platojax.pipeline import encode_cohort, plan
from platojax.pipeline.encoding import average_repeats
from platojax.pipeline.scoring import repeat_trials
from platojax.pipeline.stages import Stages

type Cohort = dict[str, Subject]


@dataclass(frozen=True)
class StudySettings:
    """As for `platojax fit`. Give several experiments one `cache.dir`, and they share encodings and alignments."""

    data: Source = field(default_factory=Source)
    split: SplitSettings = field(default_factory=SplitSettings)
    encoder: encoder.Settings = field(default_factory=encoder.Settings)
    cache: Cache = field(default_factory=Cache)
    seed: int = 0


@dataclass(frozen=True)
class Study:
    settings: StudySettings
    cohort: Cohort
    split: Split
    stages: Stages

    @property
    def key(self) -> jax.Array:
        return jax.random.key(self.settings.seed)

    @property
    def origin(self) -> str:
        return f"Data: {self.settings.data.path or 'simulated'}."

    @property
    def has_trials(self) -> bool:
        return all(subject.responses is not None for subject in self.cohort.values())

    def training(self, subject: Subject) -> np.ndarray:
        return ~np.isin(subject.stimulus, self.split.held_out)

    def encode(self, settings: encoder.Settings | None = None) -> Cohort:
        return encode_cohort(self.cohort, self.split.held_out, settings or self.settings.encoder, self.stages)[1]

    def principal_components(self) -> Cohort:
        """The cleaned responses' scores on all of the encoder's components: the input of the baselines."""
        plain = replace(linear(self.settings.encoder), reliability="none", mcca="none")
        return self.encode(replace(plain, dims=self.components))

    @property
    def components(self) -> int:
        """The encoder's, or the paper's 768 if the smallest subject has that rank to spare."""
        rank = min(min(each.shape[1], int(self.training(each).sum()) // 2) for each in self.cohort.values())
        return self.settings.encoder.components or min(encoder.settings.COMPONENTS, rank)

    def averaged(self, encoded: Cohort) -> dict[str, Embedding]:
        """One row a stimulus, centred on the training stimuli."""
        means = {name: average_repeats(subject, self.split) for name, subject in encoded.items()}
        return {name: replace(z, rows=z.rows - z.rows[~z.held_out].mean(axis=0)) for name, z in means.items()}

    def showings(self, subject: Subject) -> np.ndarray:
        """The trials that are scored within a subject, as showings x stimuli."""
        trials = repeat_trials(subject.stimulus, self.split.gallery if len(self.split.gallery) else self.split.held_out)
        if trials is None:
            raise InputError(f"{subject.source}: scores within a subject need held-out stimuli that were repeated.")
        return trials

    def within(self, encoded: Cohort) -> pd.DataFrame:
        return score_showings({name: rows_of(each)[self.showings(each)] for name, each in encoded.items()})


def open_study(settings: StudySettings, *, trials: bool = False, gallery: bool = False) -> Study:
    """Read and check the cohort. An experiment may need `trials`, or a `gallery` that two or more subjects saw."""
    planned = plan(read(settings.data), settings.split, settings.encoder)
    study = Study(settings, planned.cohort, planned.split, Stages(settings.cache.dir, say))
    if trials and not study.has_trials:
        raise InputError(f"{settings.data.path} holds embeddings, but this experiment needs responses to encode.")
    if gallery and (len(study.cohort) < 2 or not len(study.split.gallery)):
        raise InputError(f"{settings.data.path}: this experiment needs held-out stimuli common to several subjects.")
    return study


def linear(settings: encoder.Settings) -> encoder.Settings:
    return replace(settings, network=replace(settings.network, steps=0))


def rows_of(subject: Subject) -> Rows:
    assert subject.embedding is not None
    return subject.embedding


def score(query: Rows, gallery: Rows) -> dict[str, float]:
    found = metrics.retrieval(query, gallery)._asdict() | {"rsa": metrics.rsa(query, gallery)}
    return {"candidates": len(gallery)} | {name: float(value) for name, value in found.items()}


def score_showings(showings: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each subject: the mean over ordered pairs of its showings."""
    rows = [{"subject": name} | score(*pair) for name, views in showings.items() for pair in permutations(views, 2)]
    return pd.DataFrame(rows).groupby(["subject", "candidates"], sort=False, as_index=False).mean()
