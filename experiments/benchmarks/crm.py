"""CRM's speed beside the plain NumPy baseline and the CCA libraries, on simulated data.

python -m experiments.benchmarks.crm command solve sweep lagged fit wide
python -m experiments.benchmarks.crm peers      # needs cca-zoo and mvlearn; docs/crm-results.md says how
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import numpy as np

from experiments.crm import simulations
from platojax import crm

KEY = jax.random.key(0)


def _seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def _ratio(name: str, first: float, ours: float, theirs: float) -> str:
    return f"{name}: {ours:.3g} s warm, {first:.3g} s with compilation; baseline {theirs:.3g} s; {theirs / ours:.1f}x"


def _problems(width: int, count: int) -> list[list[np.ndarray]]:
    rng = np.random.default_rng(0)
    return [simulations.linear_maps(rng, 2 * np.sqrt(width / 10), width, width, 5000) for _ in range(count)]


def solve() -> Iterator[str]:
    baseline = importlib.import_module("baseline")
    for width, count, repeats in ((10, 30, 25), (100, 5, 3), (300, 2, 1)):
        problems = _problems(width, count)
        first = _seconds(partial(crm.solve, *problems[0]))
        solvers = crm.solve, baseline.crm_root
        ours, theirs = np.mean([[_seconds(partial(f, *each), repeats) for f in solvers] for each in problems], axis=0)
        yield _ratio(f"solve, p = q = {width}", first, float(ours), float(theirs))
        if width == 10:
            with jax.enable_x64(True):
                batch = [np.stack(parts) for parts in zip(*problems * 10, strict=True)]
                kernel = jax.jit(lambda *stacks: jax.lax.map(lambda one: crm.solve_kernel(*one), stacks))
                call = lambda: jax.block_until_ready(kernel(*batch))  # noqa: E731, B023
                first, each = _seconds(call), _seconds(call, 9) / len(batch[0])
            yield _ratio("solve_kernel, p = q = 10, each of 300 in one call", first, each, float(theirs))


def sweep() -> Iterator[str]:
    baseline = importlib.import_module("baseline")
    cxx, cyy, cxy, dxy = problem = _problems(10, 1)[0]
    grid = np.linspace(-10, 10, 20001) * np.linalg.norm(cxy) / np.linalg.norm(dxy)
    ours, theirs = partial(crm.sweep, cxx, cyy, cxy, dxy, grid), partial(baseline.crm_scan, *problem)
    yield _ratio("sweep, p = q = 10, 20,001 points", _seconds(ours), _seconds(ours, 5), _seconds(theirs, 3))


def lagged() -> Iterator[str]:
    """Ours is the whole analysis, with CCA, partial CCA and the tests. The baseline is its root finder alone."""
    baseline = importlib.import_module("baseline")
    rng, lags = np.random.default_rng(0), np.arange(-400, 401) / 100
    onsets = 5 + np.cumsum(rng.uniform(0.1, 0.5, 5000))
    features = simulations.autocorrelated(rng, 5000, np.linspace(0.95, 0.1, 50))
    signal = simulations.electrodes(rng, onsets, features, 100, 150, anticipation=0.5)
    roots = []
    for lag in lags[::40]:
        x, y = signal[np.rint((onsets[500:] + lag) * 100).astype(int)], features[500:]
        roots.append(_seconds(partial(baseline.crm_root, x.T @ x, y.T @ y, x.T @ y, x.T @ features[499:-1])))
    ours = _seconds(lambda: crm.lagged(KEY, signal, 100, onsets, features, lags, folds=10))
    theirs = float(np.mean(roots)) * len(lags) * 10
    yield (
        f"lagged, 801 lags x 10 folds: {ours:.3g} s with compilation; "
        f"baseline {theirs:.0f} s, scaled from {len(roots)} roots; {theirs / ours:.1f}x"
    )


def _fit(name: str, x: np.ndarray, y: np.ndarray, confound: crm.Confound) -> str:
    return f"fit, {name}: {_seconds(lambda: crm.fit(KEY, x, y, confound)):.3g} s with compilation"


def fit() -> Iterator[str]:
    x, y = np.random.default_rng(0).normal(size=(2, 5000, 100))
    yield _fit("5,000 x 100 x 100, a lag", x, y + 0.4 * x * (np.arange(100) == 0), crm.Lag(1))


def wide() -> Iterator[str]:
    rng = np.random.default_rng(0)
    x, y, s, t = rng.normal(size=(4, 500, 20_000))
    shared = 0.1 * np.outer(rng.normal(size=500), rng.normal(size=20_000))
    x, y = x + shared, y + shared
    yield _fit("500 x 20,000 x 20, a lag", x, y[:, :20], crm.Lag(1))
    yield _fit("500 x 20,000 x 20,000, controls", x, y, crm.Control(s, t))


def _peer_jobs() -> Iterator[tuple[str, Callable[[], object], dict[str, Callable[[], object]]]]:
    from cca_zoo.linear import CCA, RidgeCCA
    from cca_zoo.model_selection import GridSearchCV
    from mvlearn import embed

    rng = np.random.default_rng(1)
    for rows, p, q in ((500, 20, 10), (5000, 100, 100), (50_000, 100, 100), (10_000, 600, 300)):
        x, y = rng.normal(size=(rows, p)), rng.normal(size=(rows, q))
        y += 0.3 * x[:, :q]
        theirs = {"cca-zoo": partial(CCA(5).fit, [x, y]), "mvlearn": partial(embed.CCA(5).fit, [x, y])}
        yield f"CCA, {rows:,} x {p} x {q}", partial(crm.CRM(components=5, ridge=0).fit, x, y), {**theirs}
        if rows <= 5000:
            search = GridSearchCV(RidgeCCA(), {"shrinkage": [1e-4, 1e-3, 1e-2, 0.1, 0.5, 0.9]}, cv=5)
            name = f"CCA with the ridge chosen, {rows:,} x {p} x {q}"
            yield name, partial(crm.CRM().fit, x, y), {"cca-zoo": partial(search.fit, [x, y])}
    x, y = rng.normal(size=(500, 20_000)), rng.normal(size=(500, 20))
    ridged = partial(RidgeCCA(shrinkage=0.5).fit, [x, y])
    yield "ridge CCA, 500 x 20,000 x 20", partial(crm.CRM(ridge=1).fit, x, y), {"cca-zoo": ridged}


def peers() -> Iterator[str]:
    """Nothing here is compiled, so a first call is like any other."""
    with mock.patch("mvlearn.compose.split.check_is_fitted"):  # which fails on any recent scikit-learn
        for name, call, others in _peer_jobs():
            ours = _seconds(call, 3)
            theirs = {peer: _seconds(other, 3) for peer, other in others.items()}
            ratios = "; ".join(f"{peer} {seconds:.3g} s, {seconds / ours:.1f}x" for peer, seconds in theirs.items())
            yield f"{name}: {ours:.3g} s; {ratios}"


def command() -> Iterator[str]:
    """`platojax crm` with its report: first with nothing compiled, then on other numbers of rows.

    Run it before the others, since a child's peak memory starts from its parent's.
    """
    with tempfile.TemporaryDirectory() as folder:
        for rows in (5000, 4000, 50_000):
            x, y = np.random.default_rng(0).normal(size=(2, rows, 100))
            np.savez(data := f"{folder}/data.npz", x=x, y=y + 0.4 * x * (np.arange(100) == 0))
            arguments = ["crm", f"x={data}:x", f"y={data}:y", "confound=lag", f"out={folder}/{rows}"]
            start, cache = time.perf_counter(), {"JAX_COMPILATION_CACHE_DIR": f"{folder}/compiled"}
            with subprocess.Popen(
                [sys.executable, "-m", "platojax", *arguments], env=os.environ | cache, stdout=subprocess.DEVNULL
            ) as job:
                _, status, usage = os.wait4(job.pid, 0)
            seconds = time.perf_counter() - start
            yield f"command, {rows:,} x 100 x 100: {seconds:.3g} s, {usage.ru_maxrss >> 10} MiB, exit status {status}"


def main() -> None:
    jobs = {job.__name__: job for job in (command, solve, sweep, lagged, fit, wide, peers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", choices=jobs, help="the default is all but peers")
    parser.add_argument("--bench", type=Path, default=Path("../shared/bench"), help="the folder with baseline.py")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.bench))
    for name in arguments.names or [name for name in jobs if name != "peers"]:
        for line in jobs[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
