from types import SimpleNamespace

import jax
import numpy as np
import pytest

from platojax import encoder

SETTINGS = encoder.Settings(components=24, oversample=24, dims=8, network=encoder.NetworkSettings(steps=0))


def make_trials(stimulus, run, code=None, voxels=100, offsets=1.0, seed=0):
    """Six planted dimensions, run offsets and noise. The first 40 stimuli are held out."""
    random = np.random.default_rng(seed)
    code = random.normal(size=(stimulus.max() + 1, 6)) if code is None else code
    signal = code[stimulus] @ (random.normal(size=(code.shape[1], voxels)) / 3)
    noise = offsets * random.normal(size=(run.max() + 1, voxels))[run] + random.normal(size=signal.shape)
    return SimpleNamespace(responses=signal + noise, stimulus=stimulus, run=run, train=stimulus >= 40, signal=signal)


@pytest.fixture(scope="session")
def planted():
    return make_trials


@pytest.fixture(scope="session")
def trials():
    stimulus = np.random.default_rng(1).permutation(np.repeat(np.arange(330), 3))
    return make_trials(stimulus, np.arange(990) // 45)


@pytest.fixture(scope="session")
def settings():
    return SETTINGS


@pytest.fixture(scope="session")
def fit():
    """Fit on some trials, with any argument replaced. Shapes recur so that the tests share compiled code."""

    def run(trials, **changes):
        given = {name: getattr(trials, name) for name in ("responses", "stimulus", "run", "train")}
        return encoder.fit_and_encode(jax.random.key(0), **{**given, "settings": SETTINGS, **changes})

    return run


@pytest.fixture(scope="session")
def fitted(fit, trials):
    return fit(trials)


@pytest.fixture(scope="session")
def explained():
    """The share of the planted signal that a linear readout of the embedding recovers in held-out trials."""

    def share(z, trials):
        signal, held = trials.signal - trials.signal.mean(0), ~trials.train
        readout = np.linalg.lstsq(z[trials.train], signal[trials.train])[0]
        return 1 - np.sum((signal[held] - z[held] @ readout) ** 2) / np.sum(signal[held] ** 2)

    return share
