import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np
import pytest

import platojax as pj
from platojax.pipeline.stages import Stages

KILLED_WHILE_SAVING = """
import pathlib, signal, sys, numpy as np
from platojax.pipeline.stages import Stages
stages = Stages(sys.argv[1])
stages.once("stage", "first", lambda: 1, lambda _: np.arange(500))
pathlib.Path.rename = lambda *_: signal.raise_signal(signal.SIGKILL)
stages.once("stage", "second", lambda: 2, lambda _: np.zeros(500))
"""


def reused(said):
    return [line.partition(":")[0] for line in said if "reusing" in line]


def test_an_interrupted_fit_continues_to_the_same_result(tiny_cohort, tiny_encoder, tiny_model, tmp_path):
    def fit(progress):
        return pj.fit(jax.random.key(0), tiny_cohort, encoder=tiny_encoder, cache=tmp_path, progress=progress)

    def interrupt(message):
        if message.startswith("sub-03"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(interrupt)
    for expected in (["sub-01", "sub-02"], ["sub-01", "sub-02", "sub-03", "alignment"]):
        model = fit((said := []).append)
        assert reused(said) == expected
        np.testing.assert_equal(jax.tree.leaves(model), jax.tree.leaves(tiny_model))


def test_a_process_killed_while_saving_leaves_no_lock_and_no_half_stage(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path]).returncode == -signal.SIGKILL
    assert list(tmp_path.glob(".stage-*"))
    found = [Stages(tmp_path).once("stage", "", lambda n=n: n, lambda _: np.ones(500)) for n in (1, 2)]
    np.testing.assert_equal(found, [np.arange(500), np.ones(500)])
    assert not list(tmp_path.glob(".stage-*"))


def test_a_sweep_over_alignments_encodes_each_subject_once(tiny_cohort, tiny_encoder, tmp_path):
    def job(seed):
        pj.fit(jax.random.key(seed), tiny_cohort, encoder=tiny_encoder, cache=tmp_path, progress=said.append)

    said = []
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(job, range(2)))
    assert sorted(reused(said)) == ["sub-01", "sub-02", "sub-03"]


def test_other_data_split_or_settings_reuse_nothing(tiny_cohort, tiny_encoder, tmp_path):
    subject, held_out = tiny_cohort["sub-01"], np.arange(60)
    edited = subject.responses.copy()
    edited[-1, -1] += 1
    stages = Stages(tmp_path, (said := []).append)
    for name, each, ids, settings in (
        ("first", subject, held_out, tiny_encoder),
        ("data", replace(subject, responses=edited), held_out, tiny_encoder),
        ("split", subject, held_out[1:], tiny_encoder),
        ("settings", subject, held_out, replace(tiny_encoder, seed=1)),
        ("same", subject, held_out, tiny_encoder),
    ):
        pj.pipeline.encode_cohort({name: each}, ids, settings, stages)
    assert reused(said) == ["same"]


def test_parallel_jobs_compute_a_stage_once_and_a_truncated_one_again(tmp_path):
    values, calls = np.random.default_rng(0).normal(size=5000), []

    def compute(progress):
        calls.append(time.sleep(0.1))
        return values

    def job(_):
        return Stages(tmp_path).once("stage", "label", lambda: 1, compute)

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(list(pool.map(job, range(3))), [values] * 3)
    assert len(calls) == 1
    largest = max((path for path in tmp_path.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:1000])
    np.testing.assert_array_equal(job(0), values)
    assert len(calls) == 2
