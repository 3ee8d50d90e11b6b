"""Hydra's view of the experiments.

`conf/experiment/NAME.yaml` names a `module` and holds a `tiny` preset. The module has a frozen dataclass `Settings`,
whose fields can be set on the command line, and `run(settings)`, which returns a `Result`.
"""

import dataclasses
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf

from platojax.errors import InputError

CONF = Path(__file__).parents[1] / "conf"
NAMES = sorted(path.stem for path in (CONF / "experiment").glob("*.yaml"))


def _nodes(config: DictConfig) -> Iterator[DictConfig]:
    yield config
    for _, value in config.items_ex(resolve=False):
        if isinstance(value, DictConfig):
            yield from _nodes(value)


def register() -> None:
    """Store the primary config, and each experiment's schema and presets."""
    store = ConfigStore.instance()
    for name in NAMES:
        entry: Any = OmegaConf.load(CONF / "experiment" / f"{name}.yaml")
        frame = [("module", str, MISSING), ("tiny", Any, None), ("out", str, "results"), ("overwrite", bool, False)]
        settings = import_module(entry.module).Settings
        schema = OmegaConf.structured(dataclasses.make_dataclass(name, frame, bases=(settings,), frozen=True))
        for node in _nodes(schema):
            OmegaConf.set_readonly(node, False)
        store.store(name, schema, group="experiment_schema", package="_global_")
        store.store(f"{name}_full", {}, group="experiment_preset", package="_global_")
        store.store(f"{name}_tiny", entry.tiny, group="experiment_preset", package="_global_")
    for size in ("full", "tiny"):
        store.store(size, {}, group="size", package="_global_")
    defaults = [
        {"experiment_schema": "${experiment}"},
        {"experiment": MISSING},
        {"size": "full"},
        {"experiment_preset": "${experiment}_${size}"},
        "_self_",
        {"override hydra/job_logging": "disabled"},
    ]
    quiet = {"run": {"dir": "."}, "sweep": {"dir": "${out}"}, "output_subdir": None}
    store.store("experiments", {"defaults": defaults, "hydra": quiet})


def run(config: DictConfig, name: str, out: Path) -> None:
    """Write NAME.csv, NAME.png and the resolved settings, NAME.yaml, into `out`."""
    table, figure, used = (out / f"{name}.{suffix}" for suffix in ("csv", "png", "yaml"))
    if not config.overwrite and (taken := [path for path in (table, figure, used) if path.exists()]):
        raise InputError(f"{taken[0]} exists. Choose another out=, or pass overwrite=true.")
    out.mkdir(parents=True, exist_ok=True)
    result = import_module(config.module).run(OmegaConf.to_object(config))
    result.table.to_csv(table, index=False)
    result.figure.savefig(figure, dpi=150)
    OmegaConf.save({key: value for key, value in config.items() if key != "tiny"}, used)
    print(result)


@hydra.main(config_path=str(CONF), config_name="experiments")
def _launch(config: DictConfig) -> None:
    job = HydraConfig.get()
    try:
        out = job.runtime.output_dir if job.mode == RunMode.MULTIRUN else config.out
        run(config, job.runtime.choices["experiment"], Path(out))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def main() -> None:
    register()
    _launch()
