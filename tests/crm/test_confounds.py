import numpy as np
import pytest

from platojax import crm
from platojax.errors import InputError

rng = np.random.default_rng(0)
X, Y, Z = (rng.normal(size=(24, width)) + 5 for width in (4, 3, 2))
TRIAL = np.arange(24)


def cov(a, b):
    return np.cov(a.T, b.T, bias=True)[: a.shape[1], a.shape[1] :]


def passed(table):
    spectrum = np.fft.rfft(table, axis=0)
    return np.fft.irfft(spectrum * (np.arange(13) >= 9)[:, None], axis=0)


def paired(keep):
    first, second = np.nonzero(keep)
    return cov(X[first], Y[second])


SAME_BLOCK = TRIAL[:, None] // 5 == TRIAL // 5


@pytest.mark.parametrize(
    ("confound", "expected"),
    [
        (crm.Control(X[:9] ** 2, Y[:9]), cov(X[:9] ** 2, Y[:9])),
        (crm.Lag(2), cov(X[2:], Y[:-2])),
        (crm.Lag(-1), cov(X[:-1], Y[1:])),
        (crm.Regressors(Z), cov(X, Z) @ np.linalg.solve(cov(Z, Z), cov(Z, Y))),
        (crm.Band(17, 24, rate=48), cov(passed(X), passed(Y))),
        (crm.Mask([1, 0, 2, 0], [0, 1, 3]), cov(X * [1, 0, 2, 0], Y * [0, 1, 3])),
        (crm.Shuffle(TRIAL // 5), paired(SAME_BLOCK & (TRIAL[:, None] != TRIAL))),
        (crm.Pairs(TRIAL // 5, np.where(TRIAL % 2, "a", "b")), paired(SAME_BLOCK & (TRIAL[:, None] % 2 != TRIAL % 2))),
    ],
    ids=str,
)
def test_each_builder_gives_its_definition(confound, expected):
    np.testing.assert_allclose(confound.covariance(X, Y), expected, atol=1e-12)


def test_pair_counts_are_the_papers():
    assert len(crm.Pairs(TRIAL // 6).indices()[0]) == 120
    assert len(crm.Pairs(TRIAL // 12, TRIAL // 6).indices()[0]) == 2 * 72


@pytest.mark.parametrize(
    ("confound", "cause"),
    [
        (crm.Control(Y, X), "columns of x and y"),
        (crm.Lag(0), "not 0"),
        (crm.Regressors(Z[:5]), "5 rows"),
        (crm.Band(50, 70, rate=100), "half the rate"),
        (crm.Band(0.101, 0.102), "cannot resolve"),
        (crm.Mask([1], [1]), "one value for each column"),
        (crm.Shuffle(TRIAL), "No two trials"),
    ],
)
def test_bad_confounds_name_the_cause(confound, cause):
    with pytest.raises(InputError, match=cause):
        confound.covariance(X, Y)
