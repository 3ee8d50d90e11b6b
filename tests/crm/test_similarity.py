import numpy as np
import pytest

from experiments.crm.patterns import paper_similarity
from experiments.crm.simulations import nested_labels, nested_patterns
from platojax import crm
from platojax.errors import InputError

LABELS = nested_labels()
PAIRS = crm.Pairs(LABELS["context"]), crm.Pairs(LABELS["schema"], LABELS["context"])


def subjects(*sizes):
    rng = np.random.default_rng(0)
    return [nested_patterns(rng, *sizes) for _ in range(10)]


def test_noise_scores_high_by_the_papers_protocol_and_at_chance_by_ours():
    noise = subjects(0, 0, 0)
    paper = [crm.model_fit(paper_similarity(one, *PAIRS), LABELS["context"]) for one in noise[:3]]
    ours = [crm.similarity(one, *PAIRS, LABELS["run"]).score(LABELS["context"]) for one in noise]
    assert np.mean(paper) == pytest.approx(0.79, abs=0.05)
    assert abs(np.mean(ours)) < 0.06


@pytest.mark.parametrize(("context", "low", "high"), [(0, -0.1, 0.1), (0.4, 0.4, 1)])
def test_contexts_are_found_within_schemas_only_if_planted(context, low, high):
    found = [crm.similarity(one, *PAIRS, LABELS["run"]) for one in subjects(0.5, context, 0)]
    assert low < np.mean([one.score(LABELS["context"], within=LABELS["schema"]) for one in found]) < high


@pytest.mark.parametrize(("groups", "cause"), [(np.zeros(24), "two or more groups"), (np.arange(5), "24 rows")])
def test_bad_groups_name_the_cause(groups, cause):
    with pytest.raises(InputError, match=cause):
        crm.similarity(subjects(0, 0, 0)[0], *PAIRS, groups)
