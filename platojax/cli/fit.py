"""platojax fit: put a cohort in one space. The subjects need not have seen the same stimuli.

    platojax fit                                          a simulated demo
    platojax fit data.path=my-study out=results           one NAME.npz a subject
    platojax fit data=nsd data.path=/data/nsd out=results
    platojax fit data.path=my-study out=results align=paper encoder=paper
    platojax fit -m seed=0,1,2 data.path=my-study out=sweep launcher=joblib

    data=folder|study|embeddings|nsd    how data.path is laid out
    align=auto|joint|paper|paired       auto uses shared training stimuli as pairs, if there are any
    encoder=default|paper
    seed=0                              drives the alignment only; split.seed and encoder.seed are separate
    cache.dir=OUT/cache                 finished stages, so that a stopped job continues; null keeps none
    overwrite=false                     whether to replace other results in out
    device=auto|cpu|gpu

OUT gets report.html, summary.json, scores.csv, shared/NAME.npz, maps/ and model/.
Exit status: 0 aligned or uncertain, 2 bad input, 3 failed (with everything written). --cfg job lists every setting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jax

from platojax import alignment, pipeline
from platojax.cli import results
from platojax.cli.cohort import cohort_folder, read
from platojax.cli.encode import EncodeConfig
from platojax.cli.launch import launch, say


@dataclass(frozen=True, kw_only=True)
class FitConfig(EncodeConfig):
    seed: int = 0
    align: alignment.Settings = field(default_factory=alignment.Settings)


def run(config: FitConfig) -> int:
    cohort = read(config.data)
    with cohort_folder(config, cohort, results.NAMES) as folder:
        model = pipeline.fit(
            jax.random.key(config.seed),
            cohort,
            split=config.split,
            encoder=config.encoder,
            align=config.align,
            cache=config.cache.dir,
            progress=say,
        )
        results.write_model(folder, config, model, cohort)
    return results.conclude(config, model, model.verdict)


def main(arguments: Sequence[str]) -> int:
    return launch("fit", FitConfig, run, arguments)
