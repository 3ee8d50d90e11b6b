"""Write a command's results: whole or not at all, never over other results, and with text kept as text."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import jax
import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from platojax.cli.launch import Options
from platojax.errors import InputError

SUMMARY = "summary.json"
_LEDGER = ".platojax.json"
_NOT_RESULTS = ("out", "overwrite", "cache")


@contextmanager
def results_folder(config: Options, inputs: object, names: Iterable[str]) -> Iterator[Path]:
    """Yield an empty folder to write in, whose files move to `config.out` when the block ends without an error.

    Enter it before the long computation, which is when a folder that cannot be used is refused. A ledger records the
    settings and `inputs` (fingerprints of the data) behind the files, so that the same job may run again. Files that
    the ledger does not list are never removed. `names` are the top-level files and folders to be written.
    """
    out = Path(config.out)
    if out.exists() and not out.is_dir():
        raise InputError(f"out={out} is a file. Name a folder.")
    settings = {key: value for key, value in asdict(config).items() if key not in _NOT_RESULTS}
    job = hashlib.sha256(repr((type(config).__module__, settings, inputs)).encode()).hexdigest()
    with _claimed(out):
        ledger = _read_ledger(out)
        taken = ledger["files"] or [SUMMARY, *names]
        if ledger["job"] != job and not config.overwrite and any((out / name).exists() for name in taken):
            raise InputError(f"{out} holds other results. Choose another out=, or add overwrite=true to replace them.")
        staging = out / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _publish(staging, out, job, ledger["files"])
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, in cells and in headings."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    table.map(as_text).rename(columns=as_text).to_csv(path, index=False)


def write_summary(folder: Path, config: Options, summary: dict[str, Any]) -> None:
    """Write summary.json, adding the resolved settings, the device and the versions. NaN becomes null."""
    versions = {name: version(name) for name in ("platojax", "jax", "jaxlib", "numpy", "flax", "optax")}
    record = {
        "config": asdict(config),
        "device": jax.devices(jax.config.jax_default_device)[0].device_kind,
        "versions": versions | {"python": python_version()},
    }
    text = json.dumps(summary | record, default=lambda array: np.asarray(array).tolist())
    strict = json.loads(text, parse_constant=lambda _: None)
    (folder / SUMMARY).write_text(json.dumps(strict, indent=2) + "\n", encoding="utf-8")


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Keep other jobs out of the folder, and leave none behind if this job made it and wrote nothing."""
    is_new = not out.exists()
    try:
        lock = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing to {out}. Wait for it, or choose another out=.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                (out / ".lock").unlink()
                if is_new:
                    out.rmdir()


def _read_ledger(out: Path) -> dict[str, Any]:
    try:
        ledger = json.loads((out / _LEDGER).read_text(encoding="utf-8"))
    except FileNotFoundError, ValueError:
        return {"job": None, "files": []}
    return ledger | {
        "files": [name for name in ledger["files"] if (out / name).resolve().is_relative_to(out.resolve())]
    }


def _publish(staging: Path, out: Path, job: str, old: list[str]) -> None:
    """Only renames and removals touch `out`, so a full disk cannot stop it. The summary leaves first and comes last."""
    new = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
    (staging / _LEDGER).write_text(json.dumps({"job": job, "files": new}), encoding="utf-8")
    for name in (SUMMARY, *old):
        (out / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()
    for name in (_LEDGER, *sorted(new, key=lambda name: name == SUMMARY)):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)
