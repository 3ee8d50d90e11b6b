import json
import subprocess
import sys

import jax
import numpy as np
import pytest

import platojax as pj
from platojax import store

IN_A_NEW_PROCESS = """
import numpy as np, platojax as pj
model = pj.load("saved/model")
np.save("shared.npy", pj.to_shared(model.space, "sub-02", np.load("rows.npy")))
"""


def test_a_model_comes_back_the_same_but_for_participants_rows(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pj.save(tiny_model, "saved/model")
    loaded, expected = pj.load("saved"), tiny_model.replace(embeddings={}, shared={})
    assert jax.tree.structure(loaded) == jax.tree.structure(expected)
    for got, want in zip(jax.tree.leaves(loaded), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)

    np.save("rows.npy", tiny_model.embeddings["sub-02"].rows)
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS], check=True)
    np.testing.assert_array_equal(np.load("shared.npy").astype(np.float32), tiny_model.shared["sub-02"].rows)


def test_a_loaded_space_draws_the_same_rows_from_its_template(tiny_model, tmp_path):
    pj.save(tiny_model.space, tmp_path)
    loaded, saved = (space.template.draw(np.random.default_rng(0)) for space in (pj.load(tmp_path), tiny_model.space))
    np.testing.assert_array_equal(loaded, saved, strict=True)


def test_odd_arrays_and_names_survive(tmp_path):
    tree = {
        "type": np.array(["=a", "é/."] * 99),
        "a/b.c": np.zeros((0, 3)),
        "": (np.float32("nan"), np.arange(500) > 3),
    }
    pj.save(tree, tmp_path / "odd")
    np.testing.assert_equal(pj.load(tmp_path / "odd"), tree)


def test_nothing_is_overwritten_unasked(tmp_path):
    pj.save({"n": 1}, tmp_path / "saved")
    with pytest.raises(pj.InputError, match="overwrite=True"):
        pj.save({"n": 2}, tmp_path / "saved")
    pj.save({"n": 3}, tmp_path / "saved", overwrite=True)
    with pytest.raises(pj.InputError, match="something other"):
        pj.save({"n": 4}, tmp_path, overwrite=True)
    assert pj.load(tmp_path / "saved") == {"n": 3}


def test_a_failed_write_leaves_the_earlier_result(tmp_path):
    resource = pytest.importorskip("resource")
    pj.save({"n": 1}, tmp_path / "saved")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match="Could not write"):
            pj.save({"n": np.random.default_rng(0).random(10**6)}, tmp_path / "saved", overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert pj.load(tmp_path / "saved") == {"n": 1}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: text.replace('"crc32": ', '"crc32": 1'), "damaged"),
        (lambda text: text.replace('"dict"', '"os.system"'), "damaged"),
        (lambda text: json.dumps({"format": store.FORMAT + 1}), "Upgrade"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, edit, message):
    pj.save({"rows": np.ones(500)}, tmp_path)
    (tmp_path / store.INDEX).write_text(edit((tmp_path / store.INDEX).read_text()))
    with pytest.raises(pj.InputError, match=message):
        pj.load(tmp_path)
