import jax
import numpy as np
import pytest

import platojax as pj
from experiments.alignment.cohorts import Recipe, simulate


@pytest.fixture(scope="session")
def make():
    """Three subjects of 16 dimensions, as in the tests of the whole job, so that they share its compilation."""

    def make(**changes):
        recipe = {"subjects": 3, "rows": 1500, "dims": 16, "clusters": 15, "separation": 1.6, "noise": 0.35} | changes
        return simulate(np.random.default_rng(4), Recipe(**recipe))

    return make


@pytest.fixture(scope="session")
def cohort(make):
    return make()


@pytest.fixture(scope="session")
def space(cohort):
    return pj.align(jax.random.key(0), cohort.train)
