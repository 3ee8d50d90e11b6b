"""Run a command through Hydra, once or as a sweep: settings, device, progress and exit status."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import hydra
import jax
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue, Node, OmegaConf, StringNode
from omegaconf.errors import OmegaConfBaseException
from platformdirs import user_cache_path

from platojax.cli import complain, suggestion
from platojax.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
CONF = next(folder for folder in (_PACKAGE / "conf", _PACKAGE.parent / "conf") if folder.is_dir())
_HYDRA_WRITES_NOTHING = (
    "hydra.run.dir=.",
    "hydra.sweep.subdir=.",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)
_STARTED = time.monotonic()


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every command takes.

    Attributes:
        out: the folder for results. If not given, one under outputs/ that is named after the command line.
        overwrite: replace other results in `out`.
        device: "auto" is a GPU if JAX sees one.
    """

    out: str = ""
    overwrite: bool = False
    device: Literal["auto", "cpu", "gpu"] = "auto"


class JobFailedError(Exception):
    """Carries a job's exit status out of a launcher, which runs the sweep's other jobs before it raises."""


def say(message: str) -> None:
    """Show progress."""
    print(f"[{time.monotonic() - _STARTED:5.0f} s] {message}", file=sys.stderr, flush=True)


def schema(config: object) -> DictConfig:
    """A frozen dataclass, or an instance of one, as a Hydra schema that takes overrides."""
    root = OmegaConf.structured(config)
    for node in (root, *dict(_nodes(root)).values()):
        OmegaConf.set_readonly(node, False)
    return root


def launch[Config: Options](
    name: str, config: type[Config], run: Callable[[Config], int | None], arguments: Sequence[str]
) -> int:
    """Call `run` for each job with conf/NAME.yaml and the overrides, and return the first status that is not 0.

    The dataclass `config` is the schema, which that file lists in its defaults as NAME_schema. In a sweep, each job's
    `out` is a numbered folder under the one given.
    """
    ConfigStore.instance().store(f"{name}_schema", defaults := schema(config), replace=True)
    nodes = dict(_nodes(defaults))
    status = 0

    def job(settings: DictConfig) -> None:
        nonlocal status
        status = _run_job(run, settings) or 0
        if status and HydraConfig.get().mode == RunMode.MULTIRUN:
            raise JobFailedError(status)

    # Hydra takes its arguments from sys.argv, and hands errors to the caller only under this variable.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    original = sys.argv
    try:
        sys.argv = [f"platojax {name}", *_hydra_arguments(name, arguments, nodes)]
        hydra.main(str(CONF), name)(job)()
    except JobFailedError as failure:
        return failure.args[0]
    except (HydraException, OmegaConfBaseException) as error:
        return complain(_explain(error, name, list(nodes)))
    except (InputError, OSError) as error:
        return complain(error)
    finally:
        sys.argv = original
    return status


def _run_job(run: Callable[[Any], int | None], settings: DictConfig) -> int | None:
    try:
        config: Any = OmegaConf.to_object(settings)
        if (context := HydraConfig.get()).mode == RunMode.MULTIRUN:
            config = replace(config, out=str(Path(config.out, str(context.job.num))))
            say(f"job {config.out}")
            # Otherwise the first of several parallel jobs takes most of the GPU's memory.
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        _start_jax(config.device)
        return run(config)
    except MissingMandatoryValue as error:
        return complain(f"{error.full_key}= is required. --help shows examples.")
    except InputError as error:
        return complain(error)
    except OSError as error:
        return complain(f"{error}. Earlier results are whole; mend this and run the same command again.")


def _start_jax(device: str) -> None:
    try:
        devices = jax.devices(None if device == "auto" else device)
    except RuntimeError:
        raise InputError('device=gpu, but JAX sees no GPU. For NVIDIA cards, run pip install ".[cuda]".') from None
    jax.config.update("jax_default_device", None if device == "auto" else device)
    cache = jax.config.jax_compilation_cache_dir or str(user_cache_path("platojax") / "compiled")
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    say(f"device: {devices[0].device_kind}" + (f" x {len(devices)}" if len(devices) > 1 else ""))


def _nodes(config: DictConfig, prefix: str = "") -> Iterator[tuple[str, Node]]:
    for key in config:
        node: Any = config._get_node(key)
        yield f"{prefix}{key!s}", node
        if isinstance(node, DictConfig) and not (node._is_none() or node._is_missing()):
            yield from _nodes(node, f"{prefix}{key!s}.")


def _hydra_arguments(name: str, arguments: Sequence[str], nodes: dict[str, Node]) -> list[str]:
    """Quote text settings, since Hydra's grammar would reject or alter paths such as `run (2)`, `Müller` or `1.10`."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    out = f"outputs/{name}-{hashlib.sha256(repr(sorted(arguments)).encode()).hexdigest()[:6]}"
    passed: list[str] = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (equals or key.startswith(("-", "~")) or any(flag.startswith("--") for flag in passed[-1:])):
            raise InputError(f"Settings are written NAME=VALUE, but {argument!r} has no name. --help shows examples.")
        if key.startswith("--") and (key[2:] in nodes or f"{key[2:]}.path" in nodes):
            raise InputError(f"Settings take no dashes: write {key[2:]}=VALUE. --help shows examples.")
        if key == "out" and equals:
            out = os.path.expanduser(value.strip("'\"")) or out  # noqa: PTH111
            continue
        is_text = equals and isinstance(nodes.get(key), StringNode) and not (CONF / key).is_dir()
        if is_text and value != "null" and not value.startswith(("'", '"')):
            argument = f"{key}={','.join(map(_quote, value.split(',') if sweeping else [value]))}"
        passed.append(argument)
    return [f"out={_quote(out)}", f"hydra.sweep.dir={_quote(f'{out}/.hydra')}", *_HYDRA_WRITES_NOTHING, *passed]


def _quote(text: str) -> str:
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _explain(error: Exception, name: str, keys: list[str]) -> str:
    """One line in place of Hydra's paragraph."""
    text = f"{error}\n{error.__cause__ or ''}"
    listing = f"`platojax {name} --cfg job` lists the settings."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, typed = str(error.missing_cfg_file).rpartition("/")
        if group.startswith("confound") and "." in typed:
            return "confound= takes a kind, not a file. For a table of them, write confound=regressors confound.z=FILE."
        return f"{group} cannot be {typed!r}. {suggestion(typed, error.options)}"
    if unknown := re.search(r"Could not override '(.+?)'", text):
        groups = [folder.name for folder in CONF.iterdir() if folder.is_dir()]
        nested = [key for key in keys if key.endswith(f".{unknown[1]}")]
        hint = f"Did you mean {nested[0]}?" if nested else suggestion(unknown[1], keys + groups, listing)
        return f"There is no setting {unknown[1]!r}. {hint}"
    if swept := re.search(r"Ambiguous value for argument '(.+)'", text):
        return f"{swept[1]} has several values. Add -m to sweep over them, or write a list as [a,b]."
    if unparsed := re.search(r"string: (.+) out of", text):
        return f"{unparsed[1]} cannot be read. Put a value with special characters in quotes: \"NAME='VALUE'\"."
    reasons = [str(part).splitlines()[0].rstrip(".:") for part in (error, error.__cause__) if str(part or "")]
    return f"{': '.join(dict.fromkeys(reasons))}. {listing}"
