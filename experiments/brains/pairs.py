"""The paper's pairwise runs on a study, and their scores on the held-out stimuli."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Float

from experiments.baselines.linear import Rows
from experiments.brains.study import Study, StudySettings, score
from platojax import alignment, metrics
from platojax.alignment.paper import PaperSettings, fit_paper
from platojax.errors import InputError
from platojax.model import Embedding
from platojax.pipeline.training import choose_training, training_rows
from platojax.resample import generator

type Candidates = Float[np.ndarray, "seeds subjects subjects dims dims"]


@dataclass(frozen=True)
class PairSettings(StudySettings):
    align: alignment.Settings = field(default_factory=alignment.Settings)


def _widened(rows: Mapping[str, Rows]) -> dict[str, Rows]:
    widest = max(each.shape[1] for each in rows.values())
    return {name: np.pad(each, ((0, 0), (0, widest - each.shape[1]))) for name, each in rows.items()}


def galleries(embeddings: Mapping[str, Embedding]) -> dict[str, Rows]:
    """The scored rows, with zeros added to the narrower ones."""
    return _widened({name: each.rows[each.scored] for name, each in embeddings.items()})


def unpaired_rows(study: Study, embeddings: Mapping[str, Embedding]) -> dict[str, Rows]:
    """Training rows in random order, with each stimulus in one subject only."""
    rng = generator(study.key)
    stimuli = choose_training(rng, {name: z.stimulus[~z.held_out] for name, z in embeddings.items()}, "paper").stimuli
    return _widened({name: rng.permutation(training_rows(z, stimuli[name])[0]) for name, z in embeddings.items()})


def pairwise_runs(study: Study, embeddings: Mapping[str, Embedding], settings: PaperSettings) -> Candidates:
    if settings.partners:
        raise InputError("This experiment scores every pair of subjects. Leave align.paper.partners unset.")
    clouds = list(unpaired_rows(study, embeddings).values())
    return study.stages.once(
        "pairs",
        "align=paper",
        lambda: (study.settings.seed, clouds, settings),
        lambda progress: fit_paper(study.key, clouds, settings, progress).candidates,
    )


def oracle(candidates: Candidates, gallery: Mapping[str, Rows]) -> Float[np.ndarray, "subjects subjects dims dims"]:
    """The paper's choice: for each pair, the seed with the best mean rank on the very stimuli that are then scored."""
    best = candidates[0].copy()
    for (s, source), (t, target) in permutations(enumerate(gallery.values()), 2):
        best[s, t] = min(candidates[:, s, t], key=lambda turn: metrics.retrieval(source @ turn, target).mean_rank)
    return best


def score_pairs(gallery: Mapping[str, Rows], maps: ArrayLike | None = None) -> pd.DataFrame:
    """A row for each ordered pair, after `maps[source, target]` if there are any."""
    return pd.DataFrame(
        {"source": a, "target": b}
        | score(gallery[a] if maps is None else gallery[a] @ np.asarray(maps)[s, t], gallery[b])
        for (s, a), (t, b) in permutations(enumerate(gallery), 2)
    )
