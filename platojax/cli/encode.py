"""platojax encode: turn each subject's trials into embeddings, and stop there.

    platojax encode data.path=my-study out=encoded
    platojax encode data=nsd data.path=/data/nsd data.subjects=[1,2] out=encoded encoder=paper
    platojax fit data.path=encoded out=results

OUT gets NAME.npz (an embedding for every trial, with its labels), scores.csv, summary.json, maps/, and the encoders
in model/. The data, split, encoder and cache settings are those of `fit`; --cfg job lists them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from platojax import store
from platojax.cli import results
from platojax.cli.cohort import CohortOptions, cohort_folder, read
from platojax.cli.launch import launch, say
from platojax.cli.output import write_summary
from platojax.data.split import SplitSettings
from platojax.data.subject import LABELS
from platojax.encoder import Settings as EncoderSettings
from platojax.pipeline import encode_cohort, plan
from platojax.pipeline.notes import design_notes, subject_notes
from platojax.pipeline.scoring import evaluate
from platojax.pipeline.stages import Stages


@dataclass(frozen=True, kw_only=True)
class EncodeConfig(CohortOptions):
    split: SplitSettings = field(default_factory=SplitSettings)
    encoder: EncoderSettings = field(default_factory=EncoderSettings)


def run(config: EncodeConfig) -> None:
    planned = plan(read(config.data), config.split, config.encoder)
    cohort, stages = planned.cohort, Stages(config.cache.dir, say)
    with cohort_folder(config, cohort, ["model", "maps", "scores.csv", *(f"{name}.npz" for name in cohort)]) as folder:
        for note in design_notes(planned):
            say(note)
        encoders, encoded = encode_cohort(cohort, planned.split.held_out, config.encoder, stages)
        with stages.timed("score"):
            scores = evaluate(jax.random.key(config.split.seed), encoded, {}, planned.split)
        for name, subject in encoded.items():
            arrays: dict[str, Any] = {key: getattr(subject, key) for key in ("embedding", *LABELS)}
            np.savez(folder / f"{name}.npz", **{key: values for key, values in arrays.items() if values is not None})
        for name, encoder in encoders.items():
            results.write_maps(folder, name, cohort[name], encoder, np.eye(encoder.dims))
        store.save(encoders, folder / "model")
        results.write_scores(folder, scores)
        notes = subject_notes(encoded, encoders, scores)
        summary = {"scores": results.summarise_scores(scores), "notes": notes, "seconds": stages.seconds}
        write_summary(folder, config, summary)
    print("", *notes, scores, f"The embeddings are in {config.out}.", sep="\n")


def main(arguments: Sequence[str]) -> int:
    return launch("encode", EncodeConfig, run, arguments)
