"""Figure S3: how much the pairwise maps depend on the seed, and what choosing seeds by their test score gains."""

from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.brains.pairs import PairSettings, galleries, oracle, pairwise_runs, score_pairs
from experiments.brains.study import open_study
from experiments.brains.tables import compare, heat_map, rank_axis, stack
from experiments.results import Result, panels
from platojax.alignment.paper import combine_seeds
from platojax.linalg import polar

Settings = PairSettings
NOTE = "The oracle chooses by the test scores themselves, so it cannot be used without shared stimuli."


def run(settings: Settings) -> Result:
    study = open_study(settings, gallery=True)
    embeddings = study.averaged(study.encode())
    gallery, candidates = galleries(embeddings), pairwise_runs(study, embeddings, settings.align.paper)
    each = pd.concat(score_pairs(gallery, maps).assign(seed=seed) for seed, maps in enumerate(candidates))
    combined = {
        "mean of seeds": score_pairs(gallery, polar(candidates.mean(axis=0))),
        "consensus of seeds and directions": score_pairs(gallery, combine_seeds(candidates)),
        "oracle: best seed": score_pairs(gallery, oracle(candidates, gallery)),
    }
    figure, (histogram, *axes) = panels(1 + len(combined), 2)
    histogram.hist(each.mean_rank, np.geomspace(1, each.candidates.max(), 40).tolist())
    histogram.set(xlabel="mean rank", ylabel="runs", title="every candidate")
    rank_axis(histogram)
    for panel, (method, table) in zip(axes, combined.items(), strict=True):
        heat_map(panel, table, "mean_rank", method)
    return replace(compare(stack({"every candidate": each} | combined), "seeds", study, NOTE), figure=figure)
