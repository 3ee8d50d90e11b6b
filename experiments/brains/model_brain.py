"""Table 4: supervised maps from a model's features to each subject's embeddings."""

from dataclasses import dataclass, field

import pandas as pd

from experiments.baselines.linear import ridge, semi_orthogonal
from experiments.brains.features import Features, load_features
from experiments.brains.study import StudySettings, open_study, score
from experiments.brains.tables import compare
from experiments.results import Result
from platojax.errors import InputError


@dataclass(frozen=True)
class Settings(StudySettings):
    features: Features = field(default_factory=Features)


def run(settings: Settings) -> Result:
    study = open_study(settings)
    if not (models := load_features(study, settings.features)):
        raise InputError("There is no model to map from. Give features.path, features.vision or features.language.")
    rows = []
    for subject, brain in study.averaged(study.encode()).items():
        train, test = ~brain.held_out, brain.scored if brain.scored.any() else brain.held_out
        for name, model in models.items():
            features = model.loc[brain.stimulus].to_numpy()
            for kind, fit in (("semi-orthogonal", semi_orthogonal), ("ridge", ridge)):
                predicted = fit(features[train], brain.rows[train])(features[test])
                rows.append({"method": f"{name}: {kind}", "subject": subject} | score(predicted, brain.rows[test]))
    return compare(pd.DataFrame(rows), "model_brain", study)
