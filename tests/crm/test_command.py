import json

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import io

from platojax import crm
from platojax.cli import crm as command
from platojax.cli import main
from platojax.report.crm import write_crm_report

rng = np.random.default_rng(0)
X, Y, S, T = (rng.normal(size=(300, width)) for width in (5, 3, 5, 3))
Y += X[:, :3] * [1.5, 0.8, 0]
NAMES = ["Fz", "=1+1", "<script>alert(1)</script>", r"$\oops$", "Müller"]
RUN = np.arange(300) // 50


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=NAMES).to_csv("x.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    pd.DataFrame({"run": [f"run {run}" for run in RUN], "half": np.arange(300) % 2}).to_csv("trials.tsv", sep="\t")
    np.save("y.npy", Y)
    np.savez("more.npz", s=S, t=T, short=Y[:299], flat=np.ones(300), gap=np.where(np.arange(300) == 6, np.nan, 1.0))
    io.savemat("study.mat", {"z": S[:, 0], "hertz": [40, 50, 60, 70, 80]})


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(command, "write_crm_report", lambda *_, **__: None)


def run(*options):
    return main(["crm", "x=x.csv", "y=y.npy", "out=out", *options])


def test_the_command_writes_what_the_library_finds(tmp_path):
    assert run("confound=lag", "confound.rows=2") == 0
    expected = crm.fit(jax.random.key(0), X, Y, crm.Lag(2))
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv"), pd.DataFrame(expected.scores()))
    weights = pd.read_csv("out/weights.csv").query("method == 'CRM' and view == 'x'")
    assert weights["column"].tolist() == ["Fz", "'=1+1", *NAMES[2:]]
    components = pd.read_csv("out/components.csv").query("method == 'CRM'")
    np.testing.assert_allclose(components["x"], (X - X.mean(axis=0)) @ weights["weight"], atol=1e-9)
    assert json.loads((tmp_path / "out/summary.json").read_text())["beyond_confound"] is True
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("beyond the confound") < page.index("<table>")
    assert "<script" not in page
    assert page.count("<img") == len(list(tmp_path.glob("out/figures/*.png"))) == 6


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("options", "confound", "groups"),
    [
        ("", None, None),
        ("confound=control confound.s=more.npz:s confound.t=more.npz:t", crm.Control(S, T), None),
        ("confound=regressors confound.z=study.mat:z groups=trials.tsv:RUN", crm.Regressors(S[:, 0]), RUN),
        ("confound=regressors confound.z=trials.tsv", crm.Regressors(np.c_[np.eye(6)[RUN], np.arange(300) % 2]), None),
        ("confound=lag confound.rows=[1,2]", [crm.Lag(1), crm.Lag(2)], None),
        ("confound=band confound.low=10 confound.high=20 confound.rate=100", crm.Band(0.1, 0.2), None),
        ("confound=shuffle confound.blocks=trials.tsv:run", crm.Shuffle(RUN), None),
        (
            "confound=pairs confound.same=trials.tsv:run confound.different=trials.tsv:half",
            crm.Pairs(RUN, np.arange(300) % 2),
            None,
        ),
    ],
)
def test_each_confound_is_the_librarys(options, confound, groups):
    assert run(*options.split()) == 0
    expected = crm.fit(jax.random.key(0), X, Y, confound, groups)
    assert pd.read_csv("out/scores.csv")["held-out r"][0] == pytest.approx(expected.correlation[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("confound.rows=1", "belongs to confound=lag"),
        ("confound=control confound.s=more.npz:s", "needs confound.t="),
        ("confound=mask confound.frequencies=study.mat:hertz", "5 and 3; it has 5 and 5"),
        ("y=more.npz:short", "299 rows, but 300"),
        ("y=more.npz:flat", "y is more.npz:flat"),
        ("y=more.npz:gap", "row 7"),
        ("y=nowhere.csv", "nowhere.csv"),
        ("crm.components=4", "rank 3"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(options, cause, capsys, tmp_path):
    assert run(*options.split()) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.usefixtures("no_report")
def test_other_results_are_kept():
    assert (run(), run()) == (0, 0)
    before = pd.read_csv("out/scores.csv")
    np.save("y.npy", Y[::-1])
    assert run() == 2
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv"), before)


def test_the_report_makes_no_untested_claim(tmp_path):
    write_crm_report(crm.fit(jax.random.key(0), X, Y, crm.Control(S, T)), "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "may still contribute" in page
    assert "beyond the confound" not in page
