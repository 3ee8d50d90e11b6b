"""Table S2: the encoder with and without reliability weights, MCCA and the network."""

from dataclasses import replace
from itertools import compress, product

from experiments.brains.study import StudySettings, linear, open_study
from experiments.brains.tables import compare, stack
from experiments.results import Result

Settings = StudySettings
NOTE = "Table S2 gives PCA the same mean rank with MCCA as without it (77.31), but Table 2 has 19.23 with it."


def run(settings: Settings) -> Result:
    study, full, found = open_study(settings, trials=True), settings.encoder, {}
    for network, mcca, reliability in product((False, True), repeat=3):
        name = " + ".join(compress(("reliability", "PCA", "MCCA", "network"), (reliability, True, mcca, network)))
        chosen = full if network else linear(full)
        chosen = chosen if mcca else replace(chosen, mcca="none")
        chosen = chosen if reliability else replace(chosen, reliability="none")
        found[name] = study.within(study.encode(chosen))
    return compare(stack(found), "stages", study, NOTE)
