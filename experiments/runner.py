"""Experiments as commands, with the product's launchers, devices and care for `out`.

`conf/experiment/NAME.yaml` names a `module` and holds presets for `size`: `tiny`, and perhaps `small`. The module has a
frozen dataclass `Settings`, whose fields can be set on the command line, and `run(settings)`, which returns a `Result`.
"""

from collections.abc import Sequence
from dataclasses import make_dataclass
from importlib import import_module
from typing import Any
from uuid import uuid4

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from platojax.cli import complain
from platojax.cli.launch import CONF, Options, launch
from platojax.cli.output import results_folder, write_csv, write_summary

NAMES = sorted(path.stem for path in (CONF / "experiment").glob("*.yaml"))


def _write(name: str, config: Any) -> None:
    table, figure = f"{name}.csv", f"{name}.png"
    # The data behind a result are not known here, so even the same command needs overwrite=true to run again.
    with results_folder(config, uuid4(), [table, figure]) as folder:
        result = import_module(config.module).run(config)
        write_csv(result.table, folder / table)
        result.figure.savefig(folder / figure, dpi=150)
        write_summary(folder, config, {"results": result.headlines(), "notes": result.note.splitlines()})
    print(result, f"The table and figure are in {config.out}.", sep="\n")


def main(arguments: Sequence[str]) -> int:
    chosen = [name for name in NAMES if f"experiment={name}" in arguments]
    if len(chosen) != 1:
        return complain(f"Give one experiment=NAME, of {', '.join(NAMES)}.")
    entry: Any = OmegaConf.load(CONF / "experiment" / f"{chosen[0]}.yaml")
    bases = (import_module(entry.module).Settings, Options)
    sizes = {size: entry[size] for size in ("tiny", "small") if size in entry}
    fields = [("module", str, ""), *((size, Any, None) for size in sizes)]
    config = make_dataclass("Experiment", fields, bases=bases, frozen=True)
    defaults = ["experiments_schema", {"experiment": None}, {"size": "full"}, {"launcher": "basic"}, "_self_"]
    store = ConfigStore.instance()
    store.store("experiments", {"defaults": defaults} | dict.fromkeys(sizes), replace=True)
    presets: dict[str, Any] = {"full": {}, **sizes}
    for size, preset in presets.items():
        store.store(size, preset, group="size", package="_global_", replace=True)
    return launch("experiments", config, lambda settings: _write(chosen[0], settings), arguments)
