import subprocess
import sys
from pathlib import Path

import jax
import pandas as pd
import pytest

from platojax import InputError, cli, pipeline
from platojax.cli.launch import Options
from platojax.cli.output import results_folder, write_csv

LOADED = "import sys, platojax.cli; platojax.cli.main(['fit', '--help']); print(*sys.modules)"
LIBRARY = "import sys, platojax as pj; pj.fit, pj.load_cohort, pj.crm; print(*sys.modules)"


@pytest.mark.parametrize(("code", "absent"), [(LOADED, {"jax", "numpy"}), (LIBRARY, set())], ids=["help", "library"])
def test_imports_stay_light(code, absent):
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not set(modules.splitlines()[-1].split()) & (absent | {"hydra", "matplotlib", "nibabel", "h5py"})


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_shows_an_example(command, capsys):
    assert cli.main([command, "--help"]) == 0
    assert f"    platojax {command} " in capsys.readouterr().out


def test_ctrl_c_stops_cleanly(tmp_path, monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "fit", interrupt)
    assert cli.main(["fit", f"out={tmp_path / 'out'}", "data.simulate.stimuli=10"]) == 130
    assert "device: " in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_gpu_is_an_error(tmp_path, capsys):
    if jax.default_backend() == "gpu":
        pytest.skip("there is a GPU")
    assert cli.main(["fit", "device=gpu", f"out={tmp_path}"]) == 2
    assert "no GPU" in capsys.readouterr().err


@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_launchers_run_every_job_and_return_the_status(launcher, tmp_path):
    if "submitit" in launcher:
        pytest.importorskip("submitit")
    simulation = [f"data.simulate.{each}" for each in ("subjects=1", "stimuli=500", "held_out=60", "voxels=40")]
    settings = ["encoder.network.steps=0", "encoder.dims=41,8", f"out={tmp_path}", *simulation]
    assert cli.main(["encode", "-m", launcher, *settings]) == 2
    assert [path.parent.name for path in tmp_path.glob("*/sub-01.npz")] == ["1"]


def publish(out, inputs, files, overwrite=False):
    with results_folder(Options(out=str(out), overwrite=overwrite), inputs, ["parts"]) as folder:
        (folder / "parts").mkdir()
        for name in files:
            (folder / "parts" / name).write_text(str(inputs))


def test_results_replace_only_their_own_files(tmp_path):
    publish(tmp_path, 1, ["a", "b"])
    (tmp_path / "parts/mine").write_text("notes")
    publish(tmp_path, 1, ["a", "b"])
    with pytest.raises(InputError, match="other results"):
        publish(tmp_path, 2, ["a"])
    with pytest.raises(FileNotFoundError):
        publish(tmp_path, 3, ["a", "no/such/folder"], overwrite=True)
    assert (tmp_path / "parts/a").read_text() == "1"
    publish(tmp_path, 2, ["a"], overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.glob("parts/*")} == {"a": "2", "mine": "notes"}


def test_a_folder_with_foreign_results_or_another_writer_is_refused(tmp_path):
    (tmp_path / "foreign/parts").mkdir(parents=True)
    with pytest.raises(InputError, match="other results"):
        publish(tmp_path / "foreign", 1, ["a"])
    with results_folder(Options(out=str(tmp_path)), 1, []), pytest.raises(InputError, match="Another job"):
        publish(tmp_path, 1, ["a"])


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"@name": ["=1+1", "\t-x", "plain"], "value": [-1.5, 2, 3]}), tmp_path / "t.csv")
    assert Path(tmp_path / "t.csv").read_text().splitlines() == ["'@name,value", "'=1+1,-1.5", "'\t-x,2.0", "plain,3.0"]
