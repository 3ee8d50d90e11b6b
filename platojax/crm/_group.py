"""From participants to a group."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import PRNGKeyArray

from platojax.crm._lagged import Curve, Lagged
from platojax.crm._testing import check_key, judge, pooled
from platojax.crm.settings import LaggedSettings
from platojax.errors import InputError
from platojax.resample import corrected_p, generator, sign_flips


def group_test(key: PRNGKeyArray, participants: Sequence[Lagged], draws: int = LaggedSettings.draws) -> Lagged:
    """Mean curves, with the larger of two one-sided p-values, each corrected across lags.

    Flipping participants' signs asks whether the effect would recur in other people. That alone is not enough: people
    who had the same events share their chance correlations. So all are also shifted together against the events.
    """
    check_key(key)
    count, rng = len(participants), generator(key)
    if count < 2 or any(not np.array_equal(one.lags, participants[0].lags) for one in participants):
        raise InputError(f"A group test needs two or more results of crm.lagged with the same lags; it got {count}.")
    signs = np.vstack([np.ones(count), sign_flips(rng, count, LaggedSettings(draws=draws).draws)])

    def mean(curves: list[Curve]) -> Curve:
        evidence = [curve.evidence for curve in curves if curve.evidence]
        if len(evidence) < count or len({len(one.moves) for one in evidence}) > 1:
            raise InputError("A group test needs single participants' results, all with the same number of folds.")
        scores = np.array([curve.correlation for curve in curves])
        means = signs @ scores / count
        errors = np.sqrt(np.maximum(np.mean(scores**2, axis=0) - means**2, 1e-24) / (count - 1))
        t = means / errors
        p_value = np.maximum(corrected_p(t[0], t[1:]), judge(rng, pooled(evidence), draws).p_value)
        confounded = np.mean([curve.confound_correlation for curve in curves], axis=0)
        return Curve(means[0], confounded, p_value, standard_error=errors[0])

    partials = [one.partial for one in participants if one.partial is not None]
    return Lagged(
        participants[0].lags,
        mean([one.crm for one in participants]),
        mean([one.cca for one in participants]),
        mean(partials) if len(partials) == count else None,
        tuple(dict.fromkeys(note for one in participants for note in one.notes)),
        count,
    )
