"""Tables 1, 2, S3 and S4: how well one showing of a stimulus finds another, for each subject and method."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from experiments.baselines.linear import cleaned
from experiments.baselines.multiview import Networks, deep_cca, split_autoencoder
from experiments.brains.features import Features, guided, load_features
from experiments.brains.study import StudySettings, linear, open_study, rows_of, score_showings
from experiments.brains.tables import compare, stack
from experiments.results import Result
from platojax.data import Subject

NOTE = "The paper gives PCA + MCCA a mean rank of 19.23 in Table 2 but 77.31 in Table S2, and PCA 78.1 but 77.31."


@dataclass(frozen=True)
class Settings(StudySettings):
    features: Features = field(default_factory=Features)
    networks: Networks = field(default_factory=Networks)


def repeat_pairs(subject: Subject, train: np.ndarray) -> np.ndarray:
    """Every ordered pair of training trials that show one stimulus."""
    trials = pd.DataFrame({"stimulus": subject.stimulus}).reset_index()[train]
    return trials.merge(trials, on="stimulus").query("index_x != index_y")[["index_x", "index_y"]].to_numpy()


def run(settings: Settings) -> Result:
    study = open_study(settings, trials=True)
    models, responses = load_features(study, settings.features), {}
    for name, subject in study.cohort.items():
        trials = study.showings(subject)
        rows = cleaned(subject, study.training(subject), trials.ravel(), settings.encoder)
        responses[name] = score_showings({name: rows.reshape(*trials.shape, -1)})
    full, components = study.encode(), study.principal_components()
    dims = {name: subject.shape[1] for name, subject in full.items()}

    found = {"responses": pd.concat(responses.values())}
    found["PCA"] = study.within({n: replace(z, embedding=rows_of(z)[:, : dims[n]]) for n, z in components.items()})
    for method, fit in (("PCA + SplitAE", split_autoencoder), ("PCA + DeepCCA", deep_cca)):
        study.stages.progress(method)
        learned = {
            name: replace(
                z,
                embedding=fit(study.key, rows_of(z), repeat_pairs(z, study.training(z)), dims[name], settings.networks),
            )
            for name, z in components.items()
        }
        found[method] = study.within(learned)
    found["PCA + MCCA"] = study.within(study.encode(replace(linear(settings.encoder), reliability="none")))
    found |= {f"ridge to {name}": study.within(guided(study, components, model)) for name, model in models.items()}
    found["linear encoder"] = study.within(study.encode(linear(settings.encoder)))
    found["full encoder"] = study.within(full)
    return compare(stack(found), "within", study, NOTE)
