"""Time every public feature beside the peers that are installed, on simulated data. Needs Linux.

    python -m experiments.benchmarks.features
    python -m experiments.benchmarks.features rsa procrustes --scales 1

Prints a Markdown table, whose columns docs/benchmarks.md explains.
"""

import argparse
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from experiments.benchmarks.features.tools import FEATURES

COLUMNS = ("Feature", "Size", "Tool", "Cold", "Warm", "Warm ratio", "MiB", "Other rows", "Answer")
OTHER_ROWS = 0.7


class Measured(NamedTuple):
    cold: float
    warm: float | None
    mebibytes: int
    other_rows: str
    answer: str


def make(inputs: str, scale: float, folder: Path) -> tuple[str, tuple]:
    return getattr(import_module(f"{__package__}.inputs"), inputs)(scale, Path(tempfile.mkdtemp(dir=folder)))


def measure(feature: str, tool: str, arguments: tuple, other: tuple | None, patience: float) -> Measured:
    """One tool's first call, its later ones, and a call on `other` arguments. This takes a process of its own."""
    call = FEATURES[feature][1][tool]

    def seconds(given: tuple) -> tuple[float, object]:
        start = time.perf_counter()
        with redirect_stdout(None):
            answer = call(*given)
        return time.perf_counter() - start, answer

    with tempfile.TemporaryDirectory() as cache:
        if feature.startswith("cli-"):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak from receiving the arguments
        cold, answer = seconds(arguments)
        own = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) >> 10
        warm: list[float] = []
        while cold < patience and sum(warm) < 0.5:
            warm.append(seconds(arguments)[0])
        other_rows = ""
        if other is not None:
            events, stored = [], len(list(Path(cache).iterdir()))
            import_module("jax").monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
            took = seconds(other)[0]
            compiled = sum("backend_compile" in event for event in events) + len(list(Path(cache).iterdir())) - stored
            other_rows = _number(took) + f" ({compiled} compiled)" * bool(compiled)
    answer = float(answer()) if callable(answer) else answer
    shown = f"{answer:.3f}" if isinstance(answer, float) else ""
    return Measured(cold, median(warm) if warm else None, peak, other_rows, shown)


def alone[T](function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def rows(feature: str, scale: float, patience: float, without: list[str]) -> Iterator[tuple[object, ...]]:
    inputs, tools = FEATURES[feature]
    with tempfile.TemporaryDirectory() as folder:
        size, arguments = make(inputs, scale, Path(folder))
        other = make(inputs, OTHER_ROWS, Path(folder))[1] if scale == 1 else None
        ours = alone(measure, feature, "platojax", arguments, other, patience)
        yield feature, size, "platojax", *_cells(ours, "")
        for peer in (tool for tool in tools if tool not in ("platojax", *without)):
            try:
                theirs = alone(measure, feature, peer, arguments, None, patience)
            except ImportError as error:
                print(f"{peer} is left out of {feature}: {error}", file=sys.stderr)
                continue
            ratio = theirs.warm / ours.warm if theirs.warm and ours.warm else theirs.cold / ours.cold
            yield "", "", peer, *_cells(theirs, f"{ratio:.1f}×" + " cold" * (not (theirs.warm and ours.warm)))


def _cells(found: Measured, ratio: str) -> tuple[object, ...]:
    return _number(found.cold), _number(found.warm), ratio, f"{found.mebibytes:,}", found.other_rows, found.answer


def _number(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.0f}" if seconds >= 10 else f"{seconds:.2g}"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs="*", choices=FEATURES, metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--patience", type=float, default=60, help="a first call of more seconds is not repeated")
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    parser.add_argument("--bench", default="../shared/bench", help="the folder with baseline.py")
    given = parser.parse_args(arguments)
    sys.path.append(given.bench)
    os.environ |= {"POT_BACKEND_DISABLE_JAX": "1", "POT_BACKEND_DISABLE_PYTORCH": "1"}  # or POT pays to import them
    print("| " + " | ".join(COLUMNS) + " |")
    print("|---" * len(COLUMNS) + "|")
    for feature in given.features or FEATURES:
        for scale in given.scales:
            for row in rows(feature, scale, given.patience, given.without):
                print("| " + " | ".join(map(str, row)) + " |", flush=True)
