"""platojax apply: bring new trials, or a new subject, into a fitted space.

    platojax apply model=results data.path=second-visit out=applied
    platojax apply model=results data.path=my-study data.subjects=[sub-09] out=with-sub-09

A subject whose name the model knows goes through their saved encoder, and all their runs count as new. Any other name
is a new subject, who is encoded and aligned with no shared stimuli; nobody else's coordinates change.

OUT has the layout of `fit`, so it can be the next model=. The data and cache settings are those of `fit`.
Exit status: 0 aligned or uncertain, 2 bad input, 3 one of the given subjects failed to align.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
from omegaconf import MISSING

from platojax import pipeline, store
from platojax.alignment.space import VERDICTS
from platojax.cli import results
from platojax.cli.cohort import CohortOptions, cohort_folder, read
from platojax.cli.launch import launch, say
from platojax.errors import InputError
from platojax.model import Model


@dataclass(frozen=True, kw_only=True)
class ApplyConfig(CohortOptions):
    model: str = MISSING
    seed: int = 0


def run(config: ApplyConfig) -> int:
    if not config.data.path:
        raise InputError("data.path= is required. --help shows examples.")
    saved = store.find(config.model)
    if not isinstance(model := store.load(saved), Model):
        raise InputError(f"{config.model} holds no whole model. Give the out= folder of `platojax fit`.")
    if saved.name == "model" and (saved.parent / "shared").is_dir():
        shared = results.read_shared(saved.parent)
        model = replace(model, shared={name: shared[name] for name in model.names if name in shared})
    cohort = read(config.data)
    digest = hashlib.sha256(Path(saved, store.INDEX).read_bytes()).hexdigest()
    with cohort_folder(config, cohort, results.NAMES, digest) as folder:
        model = pipeline.apply(jax.random.key(config.seed), model, cohort, cache=config.cache.dir, progress=say)
        results.write_model(folder, config, model, cohort)
    verdicts = [model.space.subjects[name].verdict for name in cohort]
    return results.conclude(config, model, min(verdicts, key=VERDICTS.index))


def main(arguments: Sequence[str]) -> int:
    return launch("apply", ApplyConfig, run, arguments)
