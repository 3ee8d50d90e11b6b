"""Table 3 and Figures 2 and 3: how well one subject's response to a stimulus finds another subject's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations, product

import jax.numpy as jnp
import numpy as np
import pandas as pd

from experiments.baselines.linear import Rows
from experiments.baselines.transport import coupling
from experiments.brains.features import Features, guided, load_features
from experiments.brains.pairs import PairSettings, galleries, oracle, pairwise_runs, score_pairs, unpaired_rows
from experiments.brains.study import open_study, score
from experiments.brains.tables import compare, heat_map, stack
from experiments.results import Result, panels
from platojax import alignment, metrics
from platojax.alignment.paper import combine_seeds
from platojax.alignment.synchronize import between, symmetrise, synchronize
from platojax.pipeline.scoring import into_shared, paired_ceiling

NOTE = (
    "Oracle rows choose each pair's seed by its test rank, as the paper does. Its text has 2.47 and 0.79 for Table 3's "
    "2.56 and 0.78, and 1.97 for Figure 3's 2.00. RSA does not depend on the rotation."
)
MAPPED = ("pairwise", "synchronized", "oracle: pairwise", "oracle: synchronized", "platojax", "paired ceiling")


@dataclass(frozen=True)
class Settings(PairSettings):
    features: Features = field(default_factory=Features)
    epsilon: float = 0.05  # of Gromov-Wasserstein


def transported(gallery: Mapping[str, Rows], epsilon: float) -> pd.DataFrame:
    """Targets ranked by the mass that the coupling sends them."""
    rows = []
    for a, b in combinations(gallery, 2):
        plan, same = np.asarray(coupling(gallery[a], gallery[b], epsilon), float), score(gallery[a], gallery[b])
        for source, target, mass in ((a, b, plan), (b, a, plan.T)):
            rows.append(
                {"source": source, "target": target} | same | metrics.retrieval(mass, np.eye(len(mass)))._asdict()
            )
    return pd.DataFrame(rows)


def run(settings: Settings) -> Result:
    study = open_study(settings, gallery=True)
    models, encoded, found = load_features(study, settings.features), study.encode(), {}
    embeddings = study.averaged(encoded)
    gallery, inputs = galleries(embeddings), study.principal_components() if study.has_trials else encoded
    plain = {"PCA: ": galleries(study.averaged(inputs))} if study.has_trials else {}
    for prefix, rows in (plain | {"": gallery}).items():
        found[f"{prefix}no alignment"] = score_pairs(rows)
        found[f"{prefix}Gromov-Wasserstein"] = transported(rows, settings.epsilon)
    for name, model in models.items():
        found[f"ridge to {name}"] = score_pairs(galleries(study.averaged(guided(study, inputs, model))))

    candidates, every = pairwise_runs(study, embeddings, settings.align.paper), np.ones((len(gallery),) * 2, bool)
    combined, best = combine_seeds(candidates), oracle(candidates, gallery)
    found["pairwise"] = score_pairs(gallery, combined)
    found["synchronized"] = score_pairs(
        gallery, between(synchronize(combined, every, settings.align.paper.sweeps).maps)
    )
    found["oracle: pairwise"] = score_pairs(gallery, best)
    found["oracle: synchronized"] = score_pairs(
        gallery, between(synchronize(symmetrise(jnp.asarray(best)), every, 0).maps)
    )

    space = alignment.align(
        study.key, unpaired_rows(study, embeddings), settings=settings.align, progress=study.stages.progress
    )
    shared = {
        name: np.asarray(alignment.to_shared(space, name, rows, allow_failed=True)) for name, rows in gallery.items()
    }
    found["platojax"] = score_pairs(shared)
    if ceiling := paired_ceiling(study.key, into_shared(space, embeddings), study.split):
        scores = {
            name: [each.value[pair] for pair in permutations(range(len(gallery)), 2)]
            for name, each in ceiling.pairs.items()
            if name != "rsa"  # each fold has a rotation of its own, which would blur the geometry
        }
        found["paired ceiling"] = found["platojax"].assign(**scores)

    drawn = list(product(metrics.METRICS[:2], [method for method in MAPPED if method in found]))
    figure, axes = panels(len(drawn) + 1, len(drawn) // 2, (3.6, 3))
    for panel, (metric, method) in zip(axes, [*drawn, ("rsa", "no alignment")], strict=True):
        heat_map(panel, found[method], metric, method)
    result = compare(stack(found), "across", study, f"{NOTE}\nThe verdict of platojax's fit is {space.verdict}.")
    return replace(result, figure=figure)
