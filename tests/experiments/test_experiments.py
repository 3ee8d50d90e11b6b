import pandas as pd
import pytest

from experiments import runner


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("name", runner.NAMES)
def test_tiny_preset_writes_a_table_and_a_figure(name, tmp_path, cache):
    on_brains = "experiments.brains" in (runner.CONF / "experiment" / f"{name}.yaml").read_text()
    shared = [f"cache.dir={cache}"] if on_brains else []
    assert runner.main([f"experiment={name}", "size=tiny", f"out={tmp_path}", *shared]) == 0
    table = pd.read_csv(tmp_path / f"{name}.csv")
    assert (table.select_dtypes("number").std() > 0).any()
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    if on_brains and "r_at_1" in table:
        assert (table.r_at_1 * table.candidates).max() > 10, "nothing is far above chance"


def test_nsd_gets_the_papers_regions_and_the_surface(nsd, tmp_path):
    settings = ["data=nsd", f"data.path={nsd}", "encoder.components=8", "encoder.dims=8", "encoder.network.steps=0"]
    assert runner.main(["experiment=regions", *settings, f"out={tmp_path / 'out'}"]) == 0
    table = pd.read_csv(tmp_path / "out/regions.csv", index_col="method")
    assert table.voxels.tolist() == [12, 48, 40, 60, 50, 60]
    assert table.nsd_mean_rank.tolist() == [23.42, 8.20, 6.05, 5.28, 5.18, 5.59]
    assert table.r_at_1["V1"] < 0.2 < 0.7 < table.r_at_1.drop("V1").min()
    assert table.rsa["nsdgeneral on the surface"] == pytest.approx(table.rsa["nsdgeneral"], abs=1e-3)
    assert not table.nsd_comparable.any()


def test_an_unknown_name_lists_the_experiments_and_other_results_are_kept(tmp_path, capsys):
    (tmp_path / "within.csv").write_text("mine")
    assert runner.main(["experiment=whithin"]) == 2
    assert "across" in capsys.readouterr().err
    assert runner.main(["experiment=within", f"out={tmp_path}"]) == 2
    assert (tmp_path / "within.csv").read_text() == "mine"
