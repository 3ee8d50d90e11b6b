"""Simulated inputs. Each function takes a scale and an empty folder, and returns a description and the arguments."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

import platojax as pj
from experiments.crm import simulations

type Inputs = tuple[str, tuple[Any, ...]]
SEED = 2027  # no setting was chosen on these data
USUAL = pj.Simulation(subjects=2, seed=SEED)


def _scaled(scale: float, simulation: pj.Simulation = USUAL) -> pj.Simulation:
    return replace(simulation, **{name: round(scale * getattr(simulation, name)) for name in ("stimuli", "common")})


def _size(cohort: dict[str, pj.Subject]) -> str:
    return "{} × {:,} × {:,}".format(len(cohort), *cohort["sub-01"].shape)


def _views(count: int, rows: float, dims: int) -> Inputs:
    """The same stimuli in every view, each with its own noise and rotation."""
    simulation = pj.Simulation(count, 0, round(rows), 0, repeats=1, features=dims, noise=2, seed=SEED)
    cohort = pj.simulate_embeddings(simulation)
    views = [np.asarray(each.embedding)[np.argsort(each.stimulus)] for each in cohort.values()]
    return _size(cohort), (np.stack([view - view.mean(axis=0) for view in views]),)


def pairs(scale: float, folder: Path) -> Inputs:
    return _views(8, 1000 * scale, 128)


def repeats(scale: float, folder: Path) -> Inputs:
    return _views(3, 2000 * scale, 128)


def gallery(scale: float, folder: Path) -> Inputs:
    """Two views in one space."""
    rng = np.random.default_rng(SEED)
    views = rng.normal(size=(rows := round(515 * scale), 128)) + 1.5 * rng.normal(size=(2, rows, 128))
    return f"2 × {rows:,} × 128", (views,)


def small_gallery(scale: float, folder: Path) -> Inputs:
    """Transport's cost is cubic in the stimuli."""
    return _views(2, 150 * scale, 128)


def clouds(scale: float, folder: Path) -> Inputs:
    """Two subjects with no stimulus in common."""
    cohort = pj.simulate_embeddings(replace(_scaled(scale), held_out=0, repeats=1))
    return _size(cohort), tuple(each.embedding for each in cohort.values())


def space_and_newcomer(scale: float, folder: Path) -> Inputs:
    cohort = pj.simulate_embeddings(replace(_scaled(scale), subjects=3, held_out=0, repeats=1))
    rows = {name: np.asarray(each.embedding) for name, each in cohort.items()}
    newcomer = rows.pop("sub-03")
    space = pj.align(jax.random.key(0), {name: each[: USUAL.stimuli] for name, each in rows.items()})
    return "{:,} × {}".format(*newcomer.shape), (space, newcomer)


def trials(scale: float, folder: Path) -> Inputs:
    cohort = pj.simulate_cohort(_scaled(scale, pj.Simulation(1, 500, held_out=100, voxels=1000, seed=SEED)))
    return _size(cohort), (cohort["sub-01"],)


def cohort(scale: float, folder: Path) -> Inputs:
    subjects = pj.simulate_cohort(_scaled(scale))
    return _size(subjects), (subjects,)


def _model(subjects: int) -> tuple[pj.Model, dict[str, pj.Subject]]:
    """Pairs and a linear encoder make it quick to fit."""
    given = pj.simulate_cohort(replace(USUAL, subjects=subjects, stimuli=0, common=200, noise=0.5))
    linear = pj.encoder.Settings(components=64, dims=32, network=pj.encoder.NetworkSettings(steps=0))
    return pj.fit(jax.random.key(0), given, encoder=linear), given


def model(scale: float, folder: Path) -> Inputs:
    fitted, given = _model(round(3 * scale))
    return _size(given), (fitted, folder)


def model_and_trials(scale: float, folder: Path) -> Inputs:
    new = pj.simulate_cohort(_scaled(scale))
    return _size(new), (_model(2)[0], new)


def _write(folder: Path, subjects: dict[str, pj.Subject]) -> Inputs:
    (study := folder / "study").mkdir()
    for name, subject in subjects.items():
        arrays: dict[str, Any] = {key: each for key, each in vars(subject).items() if isinstance(each, np.ndarray)}
        np.savez(study / name, **arrays)
    return _size(subjects), (f"data.path={study}",)


def study_files(scale: float, folder: Path) -> Inputs:
    return _write(folder, pj.simulate_cohort(_scaled(scale)))


def subject_files(scale: float, folder: Path) -> Inputs:
    return _write(folder, {"sub-01": trials(scale, folder)[1][0]})


def model_files(scale: float, folder: Path) -> Inputs:
    fitted, new = model_and_trials(scale, folder)[1]
    pj.save(fitted, folder / "model")
    size, arguments = _write(folder, new)
    return size, (f"model={folder / 'model'}", *arguments)


def images(scale: float, folder: Path) -> Inputs:
    from experiments.benchmarks import readers

    readers.RUNS = round(2 * scale)
    readers.write_nifti(folder)
    return "{:,} × {} × {} × {}".format(readers.RUNS * readers.VOLUMES, *readers.GRID), (folder,)


def tables(scale: float, folder: Path) -> Inputs:
    rng, rows = np.random.default_rng(SEED), round(5000 * scale)
    x, y = (simulations.autocorrelated(rng, rows, np.linspace(0, 0.5, width)) for width in (80, 50))
    y[:, :5] += 0.3 * x[:, :5]
    return f"{rows:,} × 80 × 50", (x, y)


def table_files(scale: float, folder: Path) -> Inputs:
    size, (x, y) = tables(scale, folder)
    np.savez(path := folder / "tables.npz", x=x, y=y)
    return size, (f"x={path}:x", f"y={path}:y", "confound=lag", "confound.rows=1")


def covariances(scale: float, folder: Path) -> Inputs:
    """Rows do not reach a solver, so it is the width that grows, while a smaller scale changes only the values."""
    width = round(10 * max(scale, 1))
    matrices = simulations.linear_maps(np.random.default_rng(SEED), 3, width, width, round(5000 * scale))
    return f"{width} × {width}", tuple(matrices)


def events(scale: float, folder: Path) -> Inputs:
    rng, count = np.random.default_rng(SEED), round(500 * scale)
    onsets = 5 + np.cumsum(rng.uniform(0.1, 0.5, count))
    features = simulations.autocorrelated(rng, count, np.linspace(0.9, 0.1, 10))
    signal = simulations.electrodes(rng, onsets, features, 100, 30, anticipation=0.5)
    return f"{count:,} × 30 × 10, 101 lags", (signal, 100, onsets, features, np.linspace(-1, 1, 101))


def patterns(scale: float, folder: Path) -> Inputs:
    found = simulations.nested_patterns(np.random.default_rng(SEED), 0.5, 0.4, 0, round(535 * scale))
    return "{} × {:,}".format(*found.shape), (found, simulations.nested_labels())
