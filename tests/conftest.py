import os
from dataclasses import replace
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import platojax as pj

# In the environment as well, for the processes that tests start.
for name, value in {
    "jax_compilation_cache_dir": str(Path(__file__).parents[1] / ".jax_cache"),
    "jax_persistent_cache_min_compile_time_secs": 0.0,
}.items():
    jax.config.update(name, value)
    os.environ[name.upper()] = str(value)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the shared folder beside the checkout")
    return folder


@pytest.fixture(scope="session")
def tiny_simulation():
    """Tests of the whole job keep to this shape, so that they share one compilation."""
    return pj.Simulation(subjects=3, stimuli=1000, held_out=60, voxels=200, features=16, seed=3)


@pytest.fixture(scope="session")
def tiny_encoder():
    return pj.encoder.Settings(dims=16, network=pj.encoder.NetworkSettings(steps=0))


@pytest.fixture(scope="session")
def tiny_cohort(tiny_simulation):
    return pj.simulate_cohort(tiny_simulation)


@pytest.fixture(scope="session")
def tiny_newcomer(tiny_simulation):
    """As many stimuli in all as the tiny cohort's, so that an id means the same stimulus."""
    return pj.simulate_cohort(replace(tiny_simulation, subjects=4, stimuli=750))["sub-04"]


@pytest.fixture(scope="session")
def tiny_model(tiny_cohort, tiny_encoder):
    return pj.fit(jax.random.key(0), tiny_cohort, encoder=tiny_encoder)
