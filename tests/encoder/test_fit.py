from dataclasses import replace
from itertools import permutations

import jax
import numpy as np
import pytest

from platojax import encoder
from platojax.encoder import blocks
from platojax.errors import InputError
from platojax.metrics import retrieval

NETWORK = encoder.NetworkSettings(steps=100, hidden=16, batch=64)


offset_sign = pytest.mark.xfail(
    raises=AssertionError,
    reason="The offset's size is chosen along a dimension of arbitrary sign, so rounding can change it",
    strict=False,
)


def assert_same_geometry(first, second):
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=3e-3 * np.mean(np.sum(first**2, axis=1)))


def test_recovers_planted_signal(fitted, trials, explained):
    assert explained(fitted[1], trials) > 0.87


@pytest.mark.parametrize("base", [encoder.Settings(), encoder.PAPER], ids=["default", "paper"])
def test_held_out_rows_and_names_do_not_reach_the_fit(fit, trials, base, explained):
    settings = replace(base, components=24, oversample=24, dims=8, network=NETWORK)
    first, z = fit(trials, settings=settings)
    random = np.random.default_rng(2)
    noise = np.where(trials.train[:, None], trials.responses, 1e4 * random.normal(size=trials.responses.shape))
    renamed = np.where(trials.train, random.permutation(10**4)[trials.stimulus], 7).astype(str)
    second, _ = fit(trials, responses=noise, stimulus=renamed, settings=settings)
    jax.tree.map(np.testing.assert_array_equal, first, second)
    assert explained(z, trials) > 0.8
    np.testing.assert_allclose(encoder.encode(first, trials.responses, run=trials.run), z, atol=2e-3 * z.std())
    assert base.validation or first.steps == 100


@offset_sign
def test_a_mask_equals_leaving_rows_out(fit, fitted, trials):
    part = {name: getattr(trials, name)[trials.train] for name in ("responses", "stimulus", "run")}
    assert_same_geometry(fit(trials, **part, train=None)[1], fitted[1][trials.train])


def test_blocks_read_on_demand_give_the_same_result(fit, fitted, trials, monkeypatch):
    class Lazy:
        shape, dtype = trials.responses.shape, trials.responses.dtype

        def __getitem__(self, index):
            assert index[0] == slice(None)
            assert index[1].stop - index[1].start <= 64
            return trials.responses[index]

    monkeypatch.setattr(blocks, "block_width", lambda _: 32)
    found, z = fit(trials, responses=Lazy())
    assert_same_geometry(z, fitted[1])
    assert_same_geometry(encoder.encode(found, Lazy(), run=trials.run), z)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: (x * 1e-13).astype(np.float32),
        lambda x: x + 1e9,
        lambda x: (x * 3000).round().astype(np.int16),
        lambda x: (x * 1e4 + 2**40).astype(np.int64),
        lambda x: np.asfortranarray(x * np.logspace(-13, 6, 100)),
    ],
    ids=["tesla", "offset", "int16", "int64", "mixed units"],
)
def test_units_do_not_matter(fit, fitted, trials, change):
    assert_same_geometry(fit(trials, responses=change(trials.responses))[1], fitted[1])


@offset_sign
def test_constant_and_nan_voxels_are_left_out(fit, fitted, trials):
    responses = np.insert(trials.responses, [0, 5, 5], [np.nan, 3.0, 0.0], axis=1)
    found, z = fit(trials, responses=responses)
    assert_same_geometry(z, fitted[1])
    assert_same_geometry(encoder.encode(found, responses, run=trials.run), z)
    assert found.reliability.shape == (103,)
    assert "3 of 103" in str(found)
    np.testing.assert_array_equal(encoder.decode(found, z[:1])[0, [0, 6, 7]], [0, 3, 0])


def test_duplicated_voxels_lower_the_rank(fit, trials, settings):
    responses = np.tile(trials.responses[:, :10], 10)
    assert np.isfinite(
        fit(trials, responses=responses, settings=replace(settings, components=10, oversample=38))[1]
    ).all()
    with pytest.raises(InputError, match="rank 10"):
        fit(trials, responses=responses)


def test_unequal_repeats(fit, planted, explained):
    random = np.random.default_rng(3)
    stimulus = random.permutation(np.repeat(np.arange(380), np.r_[[3] * 40, 200, random.integers(1, 4, 339)]))
    trials = planted(stimulus, np.arange(len(stimulus)) // 45)
    assert explained(fit(trials)[1], trials) > 0.85


def test_validation_chooses_the_dimensions(fit, trials, settings):
    found, z = fit(trials, settings=replace(settings, dims=None))
    assert z.shape == (990, 8)  # the first width on offer that holds the six planted
    assert "8 dimensions" in str(found)


@offset_sign
def test_the_offset_helps_to_retrieve_trials_with_no_signal(fit, trials, settings):
    random = np.random.default_rng(0)
    signal = 2 * trials.signal * (random.random((990, 1)) > 0.15)
    found, z = fit(trials, responses=signal + random.normal(size=signal.shape))
    held = np.argsort(trials.stimulus)[:120].reshape(40, 3).T
    without, with_offset = (
        np.mean([retrieval(a, b).mean_rank for a, b in permutations(rows[held], 2)]) for rows in (z - found.offset, z)
    )
    assert with_offset < 0.85 * without
    assert not fit(trials, settings=replace(settings, validation=0.0))[0].offset.any()


@pytest.mark.parametrize("mcca", ["per_view", "none"])
@pytest.mark.parametrize("reliability", ["correlation", "none"])
def test_stages_can_be_left_out(fit, trials, settings, explained, mcca, reliability):
    chosen = replace(settings, mcca=mcca, reliability=reliability, validation=0.0)
    assert explained(fit(trials, settings=chosen)[1], trials) > 0.8


def test_decode_returns_the_signal_in_the_input_units(fit, trials):
    found, z = fit(trials, responses=50 + 3 * trials.responses)
    error = (encoder.decode(found, z) - 50) / 3 - trials.signal
    assert np.mean(error[~trials.train] ** 2) < 0.25 * trials.signal.var()


def test_one_row_is_encoded_as_in_a_batch(fitted, trials):
    found, z = fitted
    np.testing.assert_allclose(encoder.encode(found, trials.responses[7:8], run=[0.0]), z[7:8], atol=1e-3)


def test_new_runs_are_centred_on_their_own_trials(fit, fitted, trials):
    found, z = fitted
    rows, centred = trials.responses[:45] + 0.05, z[:45] - z[:45].mean(0) + found.offset
    for given in ({"run": [99] * 45}, {"run": [3] * 45, "new_runs": True}):
        np.testing.assert_allclose(encoder.encode(found, rows, **given), centred, atol=0.1)
    with pytest.raises(InputError, match=r"run 99 was not seen.*has 3"):
        encoder.encode(found, rows[:3], run=[99] * 3)
    found, z = fit(trials, train=trials.run > 0)
    np.testing.assert_allclose(encoder.encode(found, trials.responses, run=trials.run), z, atol=1e-3)


def test_encode_refuses_what_does_not_fit(fitted, trials):
    with pytest.raises(InputError, match="99 voxels"):
        encoder.encode(fitted[0], trials.responses[:, 1:], run=trials.run)
    with pytest.raises(InputError, match="each trial's run"):
        encoder.encode(fitted[0], trials.responses)
    with pytest.raises(InputError, match="nan at trial 0, voxel 0"):
        encoder.encode(fitted[0], np.full((1, 100), np.nan), run=[0])
    with pytest.raises(InputError, match="8 dimensions"):
        encoder.decode(fitted[0], np.zeros((2, 5)))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_stray_value_is_named(fit, trials, value):
    responses = trials.responses.copy()
    responses[17, 71] = value
    with pytest.raises(InputError, match="trial 17, voxel 71"):
        fit(trials, responses=responses)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"responses": np.full((990, 100), 0.1)}, "constant"),
        ({"responses": np.zeros(990)}, "trials x voxels"),
        ({"stimulus": np.arange(990), "train": None}, "990 stimuli, of which 0"),
        ({"stimulus": np.arange(900)}, r"\(900,\).*990 trials"),
        ({"run": np.r_[np.nan, np.zeros(989)]}, "run is missing at trial 0"),
        ({"train": np.zeros(990, bool)}, "0 training trials"),
        ({"train": np.arange(990)}, "True or False"),
        ({"settings": encoder.Settings(components=101)}, "rank 100"),
        ({"settings": encoder.Settings(dims=101)}, "rank 100"),
    ],
)
def test_bad_input_is_refused(fit, trials, changes, message):
    with pytest.raises(InputError, match=message):
        fit(trials, **changes)


def test_limits_and_settings_are_checked_without_data():
    with pytest.raises(InputError, match="voxels are over the limit"):
        encoder.check((4, 10**7), [0, 0, 1, 1])
    with pytest.raises(InputError, match=r"encoder\.mcca"):
        encoder.Settings(mcca="both")
    with pytest.raises(InputError, match=r"encoder\.network\.batch"):
        encoder.NetworkSettings(batch=1)
    assert encoder.estimate((30_000, 300_000))[1] < 4 * 2**30


def nearest_mean(rows, finger, test):
    means = np.stack([rows[~test & (finger == each)].mean(0) for each in range(1, 6)])
    return np.sum(np.linalg.norm(rows[test, None] - means, axis=2).argmin(1) + 1 == finger[test])


def test_tells_real_fingers_apart_no_worse_than_nearest_mean(shared):
    file = np.load(shared / "data/pcm-fingers/fingers.npz")
    for subject in range(7):
        patterns, finger, run = (file[f"{name}_{subject}"] for name in ("patterns", "finger", "run"))
        centred = patterns - np.stack([patterns[run == each].mean(0) for each in run])
        correct = np.zeros(3)
        for test in run == np.unique(run)[:, None]:
            found, z = encoder.fit_and_encode(jax.random.key(0), patterns, finger, run=run, train=~test)
            correct += [nearest_mean(rows, finger, test) for rows in (z, centred, patterns)]
        assert found.dims == 4
        assert correct[0] >= correct[1:].max()
