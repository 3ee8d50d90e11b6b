import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import platojax as pj
from platojax.cli import main

ENCODER = ["encoder.dims=16", "encoder.network.steps=0"]
FORMULA = "=SUM(1) <b>"


def write(folder, cohort):
    folder.mkdir()
    for name, subject in cohort.items():
        arrays = {key: value for key, value in vars(subject).items() if isinstance(value, np.ndarray)}
        np.savez(folder / f"{name}.npz", **arrays)
    return folder


def summary(out):
    return json.loads((out / "summary.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_cohort):
    return write(tmp_path_factory.mktemp("cli") / "Müller (2), v=1", tiny_cohort)


@pytest.fixture(scope="module")
def out(study):
    assert main(["fit", f"data.path={study}", f"out={study.parent / 'out'}", *ENCODER]) == 0
    return study.parent / "out"


@pytest.fixture
def no_report(monkeypatch):
    """Drawing is most of a tiny job's time."""
    monkeypatch.setattr(pj.report, "write_fit_report", lambda model, path, config: path.touch())


def test_fit_writes_what_python_returns(out, tiny_model):
    record = summary(out)
    assert record["verdict"] == record["subjects"]["sub-02"]["verdict"] == "aligned"
    assert record["scores"]["across"]["mean_rank"] == tiny_model.scores.across.mean_rank
    assert record["config"]["encoder"]["dims"] == 16
    assert {"encode", "align", "score"} <= record["seconds"].keys()
    table = pd.read_csv(out / "scores.csv").set_index(["kind", "query", "gallery", "metric"])
    pair = tiny_model.scores.across.pairs["mean_rank"].value[0, 2]
    assert table.loc[("across", "sub-01", "sub-03", "mean_rank"), "value"] == pytest.approx(pair)
    np.testing.assert_allclose(
        np.load(out / "maps/sub-01_reliability.npy"), tiny_model.encoders["sub-01"].reliability, atol=1e-6
    )
    assert pj.load(out / "model").names == tiny_model.names
    assert "aligned" in (out / "report.html").read_text().lower()


def test_plain_cosine_on_the_scored_rows_gives_the_scores(out, shared):
    files = [np.load(path) for path in sorted((out / "shared").glob("*.npz"))]
    expected = runpy.run_path(shared / "bench/score.py")["cross_subject"]([f["embedding"][f["scored"]] for f in files])
    assert expected == {name: round(summary(out)["scores"]["across"][name], 3) for name in expected}


@pytest.mark.usefixtures("no_report")
def test_encode_then_fit_is_fit(study, out, tmp_path):
    assert main(["encode", f"data.path={study}", f"out={tmp_path / 'z'}", f"cache.dir={out / 'cache'}", *ENCODER]) == 0
    assert main(["fit", f"data.path={tmp_path / 'z'}", f"out={tmp_path / 'fit'}", f"cache.dir={out / 'cache'}"]) == 0
    assert summary(tmp_path / "fit")["scores"] == summary(out)["scores"]


def test_apply_adds_a_subject_and_keeps_the_others(out, tiny_newcomer, tmp_path):
    folder = write(tmp_path / "new", {FORMULA: tiny_newcomer})
    assert main(["apply", f"model={out}", f"data.path={folder}", f"out={tmp_path / 'applied'}"]) == 0
    assert summary(tmp_path / "applied")["scores"]["across"]["r_at_1"] > 0.75
    np.testing.assert_equal(*(dict(np.load(each / "shared/sub-01.npz")) for each in (out, tmp_path / "applied")))
    assert f"'{FORMULA}" in set(pd.read_csv(tmp_path / "applied/scores.csv")["query"])


def test_apply_takes_new_trials_through_the_model_alone(study, out, tmp_path):
    shutil.copytree(out / "model", tmp_path / "copy")
    assert main(["apply", f"model={tmp_path / 'copy'}", f"data.path={study}", f"out={tmp_path / 'applied'}"]) == 0
    again, first = (summary(each)["scores"]["across"]["r_at_1"] for each in (tmp_path / "applied", out))
    assert again == pytest.approx(first, abs=0.03)


def test_other_results_are_kept(study, out, capsys):
    before = contents(out), contents(study)
    assert main(["fit", f"data.path={study}", f"out={out}", "seed=1", *ENCODER]) == 2
    assert "overwrite=true" in capsys.readouterr().err
    assert main(["encode", f"data.path={study}", f"out={study}", "overwrite=true"]) == 2
    assert (contents(out), contents(study)) == before


@pytest.mark.usefixtures("no_report")
def test_a_failed_job_writes_everything_and_its_sweep_goes_on(tiny_simulation, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    good = pj.simulate_embeddings(tiny_simulation)
    rng = np.random.default_rng(0)
    write(Path("good"), good)
    write(Path("noise"), {name: replace(each, embedding=rng.normal(size=each.shape)) for name, each in good.items()})
    assert main(["fit", "-m", "data.path=noise,good", "out=sweep"]) == 3
    assert all(Path("sweep/0", name).exists() for name in ("shared/sub-01.npz", "model", "scores.csv", "report.html"))
    assert main(["gather", "sweep"]) == 0
    table = pd.read_csv("sweep/sweep.csv")
    assert table[["data.path", "verdict"]].to_numpy().tolist() == [["noise", "failed"], ["good", "aligned"]]
    assert table["scores.across.r_at_1"][0] < 0.1 < 0.8 < table["scores.across.r_at_1"][1]


def test_inspect_shows_the_design_and_writes_nothing(study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["inspect", f"data.path={study}"]) == 0
    assert ["sub-02", "3180", "200", "1060", "3", "60", "53"] in map(str.split, capsys.readouterr().out.splitlines())
    assert main(["inspect", f"data.path={study}", "encoder.dims=201"]) == 2
    assert not list(tmp_path.iterdir())


def test_the_paper_preset_is_the_published_recipe(capsys):
    assert main(["fit", "encoder=paper", "encoder.dims=7", "align=paper", "--cfg", "job"]) == 0
    shown = capsys.readouterr().out
    assert all(line in shown for line in ("mcca: per_view", "hidden: 768", "dims: 7", "method: paper"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fti", "Did you mean fit?"),
        ("fit sed=1", "Did you mean seed?"),
        ("fit path=x", "Did you mean data.path?"),
        ("fit align=jiont", "Did you mean joint?"),
        ("fit data.path=stdy", "study?"),
        ("fit data.path=", "data.path=DIR"),
        ("fit data=nsd", "data.path=DIR"),
        ("fit seed=0,1", "Add -m"),
        ("fit seed=x", "Integer"),
        ("fit --out x", "write out="),
        ("fit study", "NAME=VALUE"),
        ("fit encoder.dims=0", "encoder.dims is 0"),
        ("fit align=paired", "there are none"),
        ("apply data.path=study", "model= is required"),
        ("apply model=study data.path=study", "no saved model"),
        ("crm x=x.csv y=y.csv confound=z.csv", "confound.z="),
        ("gather study", "no finished jobs"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    assert main(arguments.split()) == 2
    (line,) = (line for line in capsys.readouterr().err.splitlines() if not line.startswith("["))
    assert message in line
    assert not contents(tmp_path)
