import hydra
import pandas as pd
import pytest

from experiments import runner
from platojax.errors import InputError


def compose(*overrides):
    runner.register()
    with hydra.initialize_config_dir(str(runner.CONF)):
        return hydra.compose("experiments", list(overrides))


@pytest.mark.parametrize("name", runner.NAMES)
def test_tiny_preset_writes_a_table_and_a_figure_and_keeps_them(name, tmp_path):
    config = compose(f"experiment={name}", "size=tiny", f"out={tmp_path}")
    runner.run(config, name, tmp_path)
    numbers = pd.read_csv(tmp_path / f"{name}.csv").select_dtypes("number")
    assert (numbers.std() > 0).any()
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="overwrite=true"):
        runner.run(config, name, tmp_path)
