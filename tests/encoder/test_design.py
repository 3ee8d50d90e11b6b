import numpy as np

from platojax import encoder


def test_blocked_design_keeps_its_signal(fit, planted, explained):
    stimulus = 34 + np.tile(np.arange(33), 3).repeat(10)  # each run shows one stimulus ten times
    trials = planted(stimulus, np.arange(990) // 10, offsets=0.3)
    assert "Kept the run means" in " ".join(encoder.check((990, 100), stimulus, run=trials.run))
    found, z = fit(trials)
    assert found.levels == ()
    assert explained(z, trials) > 0.75


def test_blocked_categories_keep_their_signal(fit, planted, explained):
    random = np.random.default_rng(0)
    members = np.arange(330).reshape(30, 11).T  # 11 categories of 30 stimuli, a category to a run
    stimulus = np.concatenate([random.permuted(random.permutation(members), axis=1).ravel() for _ in range(3)])
    code = random.normal(size=(11, 6))[np.arange(330) % 11] + 0.7 * random.normal(size=(330, 6))
    trials = planted(stimulus, np.arange(990) // 30, code, offsets=0.3)
    found, z = fit(trials)
    assert "Kept the run means" in str(found)
    assert explained(z, trials) > 0.85


def test_slow_drift_is_not_taken_for_blocking(fit, planted, explained):
    random = np.random.default_rng(0)
    stimulus = np.argsort(np.argsort(np.arange(990) + 60 * random.normal(size=990))) // 3  # repeats lie close
    stimulus = random.permutation(330)[stimulus]
    trials = planted(stimulus, np.arange(990) // 30)
    found, z = fit(trials, responses=trials.responses + random.normal(size=(33, 100)).cumsum(0)[trials.run])
    assert found.levels == ("run",)
    assert explained(z, trials) > 0.8


def test_sessions_are_removed_when_runs_are_blocked():
    stimulus, run = np.tile(np.arange(8), 3).repeat(5), np.tile(np.arange(8), 3).repeat(5)
    responses = np.random.default_rng(0).normal(size=(120, 50)) + 20 * np.arange(3).repeat(40)[:, None]
    notes = encoder.check(responses.shape, stimulus, run=run, session=np.arange(3).repeat(40))
    assert "Kept the run means" in " ".join(notes)
    assert "session means" not in " ".join(notes)


def test_repeats_inside_a_run_do_not_inflate_reliability(fit, planted):
    random = np.random.default_rng(0)
    stimulus = np.r_[random.permutation(250), random.permutation(250)].repeat(2)  # shown twice in a row, twice
    trials = planted(stimulus, np.arange(1000) // 50, np.zeros((250, 1)))
    found, _ = fit(trials, responses=trials.responses + 2 * random.normal(size=(500, 100)).repeat(2, axis=0))
    assert abs(found.reliability.mean()) < 0.03  # all pairs would give 0.27


def test_repeats_only_inside_runs_are_used_with_a_note():
    notes = encoder.check((400, 50), np.arange(200).repeat(2), run=np.arange(400) // 40)
    assert "inflates reliability" in " ".join(notes)
