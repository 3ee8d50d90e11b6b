import pytest

from experiments.benchmarks.features import inputs
from experiments.benchmarks.features.measure import COLUMNS, main
from experiments.benchmarks.features.tools import FEATURES


def test_every_feature_has_inputs():
    assert all(callable(getattr(inputs, name)) for name, _ in FEATURES.values())


@pytest.mark.skipif("sys.platform != 'linux'")
def test_the_table_shows_equal_answers_and_what_compiles_again(shared, capsys):
    main(["retrieval", "mcca", "--scales", "1", "--without", "cca-zoo", "mvlearn", "--bench", str(shared / "bench")])
    lines = capsys.readouterr().out.splitlines()[2:]
    ours, baseline, _, mcca, _ = (dict(zip(COLUMNS, line[2:-2].split(" | "), strict=True)) for line in lines)
    assert float(ours["Answer"]) == float(baseline["Answer"]) > 0.5
    assert "compiled" not in ours["Other rows"]
    assert "compiled" in mcca["Other rows"]
