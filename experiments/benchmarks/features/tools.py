"""Each feature as platojax does it and as its peers do.

A tool imports what it needs when called, so that its first call pays for that and its memory holds nothing else. Where
tools solve one problem, each returns the same figure of its answer, or a function that gives it off the clock.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import platojax as pj

type Tool = Callable[..., object]
type Answer = Callable[[], float]
ITERATIONS = 20  # of the paper's aligner


def _key() -> Any:
    return import_module("jax").random.key(0)


def _from(module: str, function: str) -> Tool:
    return lambda *arguments: getattr(import_module(module), function)(*arguments)


def _command(name: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "platojax", name, *arguments, f"out={out}"]
        if (job := subprocess.run(words, capture_output=True, text=True)).returncode:
            raise RuntimeError(job.stderr)


def _scatter(views: np.ndarray, maps: Any) -> Answer:
    """What Procrustes minimises, as a share of the variance."""
    return lambda: (shared := views @ np.asarray(maps)).var(axis=0).mean() / shared.var()


def _procrustes(views: np.ndarray, **options: int) -> Answer:
    from platojax.alignment.paired import procrustes

    return _scatter(views, procrustes(views, np.ones(views.shape[:2], bool), **options))


def _fmralign(views: np.ndarray, **options: int) -> Answer:
    from fmralign import GroupAlignment
    from fmralign.methods import Procrustes

    fitted = GroupAlignment(Procrustes(scaling=False), **options).fit(dict(enumerate(views))).fitted_estimators
    return _scatter(views, [each.R for each in fitted.values()])


def _align_paired(views: np.ndarray) -> Answer:
    named = {str(subject): view for subject, view in enumerate(views)}
    space = pj.align(_key(), named, pairs=dict.fromkeys(named, np.arange(views.shape[1])))
    return _scatter(views, list(space.maps.values()))


def _align_paper(x: np.ndarray, y: np.ndarray) -> None:
    from platojax.alignment import paper

    settings = paper.PaperSettings(seeds=1, iterations=ITERATIONS)
    np.asarray(paper.fit_candidates(_key(), [x, y], np.eye(2, k=1, dtype=bool), settings))


def _baseline_paper(x: np.ndarray, y: np.ndarray) -> None:
    list(islice(import_module("baseline").pair_rotations(x, y), 1 + ITERATIONS))


def _first_correlation(views: Any, weights: Any) -> Answer:
    first = [np.asarray(each)[:, 0] for each in weights]
    return lambda: abs(np.corrcoef(views[0] @ first[0], views[1] @ first[1])[0, 1])


def _bare_cca(views: Any) -> None:
    """One product and one eigendecomposition of its size, with no checks, centring or whitening."""
    joined = np.hstack(views)
    np.linalg.eigh(joined.T @ joined)


def _zoo(method: str, views: Any) -> Answer:
    return _first_correlation(views, getattr(import_module("cca_zoo.linear"), method)(5).fit(list(views)).weights_)


def _mvlearn(method: str, views: Any) -> Answer:
    with mock.patch("mvlearn.compose.split.check_is_fitted"):  # which fails on any recent scikit-learn
        return _first_correlation(views, getattr(import_module("mvlearn.embed"), method)(5).fit(list(views)).loadings_)


def _cca(x: np.ndarray, y: np.ndarray) -> Answer:
    fitted = pj.crm.CRM(components=5, ridge=0).fit(x, y)
    return _first_correlation((x, y), (fitted.x_weights_, fitted.y_weights_))


def _rdms(views: np.ndarray) -> list[Any]:
    """rsatoolbox's quick form of the cosine distance centres each row first."""
    from rsatoolbox import data, rdm

    return [rdm.calc_rdm(data.Dataset(view), "correlation") for view in views]


def _rsatoolbox_interval(views: np.ndarray) -> float:
    """A tenth of the resamples that `scores` takes, and no retrieval or permutation test."""
    from rsatoolbox import inference, model, rdm

    stimuli = {"index": np.arange(views.shape[1])}
    first, second = (rdm.RDMs(each.dissimilarities, pattern_descriptors=stimuli) for each in _rdms(views))
    options = {"method": "corr", "N": 100, "boot_noise_ceil": False, "verbose": -1}
    return inference.eval_bootstrap_pattern(model.ModelFixed("", first), second, **options).evaluations.mean()


def _transport(views: np.ndarray) -> float:
    from experiments.baselines.transport import coupling

    return float(np.trace(np.asarray(coupling(*views, 0.05))))


def _pot(views: np.ndarray) -> float:
    """The same distances, regularisation and limits on iterations."""
    import ot

    distances = [(each := ot.dist(view, metric="cosine")) / each.std() for view in views.astype(float)]
    found = ot.gromov.entropic_gromov_wasserstein(*distances, epsilon=0.1, max_iter=30, numItermax=50, warn=False)
    return float(np.trace(found))


def _predict(model: pj.Model, new: dict[str, pj.Subject]) -> None:
    source: Any = new["sub-01"]
    pj.predict(model, "sub-01", "sub-02", source.responses, run=source.run, session=source.session, new_runs=True)


def _store(model: pj.Model, folder: Path) -> None:
    pj.save(model, folder / "model", overwrite=True)
    pj.load(folder / "model")


def _scan(*matrices: np.ndarray) -> None:
    cxx, cyy, cxy, dxy = matrices
    grid = np.linspace(-10, 10, _points(matrices)) * np.linalg.norm(cxy) / np.linalg.norm(dxy)
    pj.crm.sweep(cxx, cyy, cxy, dxy, grid, roots=False)


def _points(matrices: tuple[np.ndarray, ...]) -> int:
    return 20_000 // len(matrices[0]) + 1


def _similarity(patterns: np.ndarray, labels: dict[str, np.ndarray]) -> None:
    context, schema = labels["context"], labels["schema"]
    pj.crm.similarity(patterns, pj.crm.Pairs(context), pj.crm.Pairs(schema, context), labels["run"])


def _feature(inputs: str, ours: Tool, **peers: Tool) -> tuple[str, dict[str, Tool]]:
    return inputs, {"platojax": ours} | {name.replace("_", "-"): tool for name, tool in peers.items()}


_READERS, _ENCODER = "experiments.benchmarks.readers", "experiments.benchmarks.encoder"
# A feature's name, the function in `inputs` that makes its arguments, and its tools.
FEATURES = {
    "load_cohort": _feature(
        "images", _from(_READERS, "read_with_platojax"), nilearn=_from(_READERS, "read_with_nilearn")
    ),
    "fit_encoder": _feature("trials", _from(_ENCODER, "platojax"), neural_encoder=_from(_ENCODER, "neural_encoder")),
    "mcca": _feature(
        "repeats",
        lambda views: _first_correlation(views, pj.encoder.mcca(list(views), 5).weights),
        cca_zoo=partial(_zoo, "MCCA"),
        mvlearn=partial(_mvlearn, "MCCA"),
        bare_LAPACK=_bare_cca,
    ),
    "align": _feature("clouds", lambda x, y: pj.align(_key(), {"x": x, "y": y})),
    "align-paper": _feature("clouds", _align_paper, baseline=_baseline_paper),
    "align-paired": _feature("pairs", _align_paired),
    "procrustes": _feature("pairs", _procrustes, fmralign=partial(_fmralign, n_iter=16)),
    "procrustes-rough": _feature("pairs", partial(_procrustes, sweeps=0), fmralign=_fmralign),
    "add_subject": _feature("space_and_newcomer", lambda space, z: pj.add_subject(_key(), space, "new", z)),
    "transport": _feature("small_gallery", _transport, POT=_pot),
    "retrieval": _feature(
        "gallery",
        lambda views: pj.metrics.retrieval(*views).r_at_1,
        baseline=lambda views: import_module("score").retrieval(*views)[1],
        bare_matmul=lambda views: views[0] @ views[1].T,
    ),
    "rsa": _feature(
        "gallery",
        lambda views: pj.metrics.rsa(*views),
        rsatoolbox=lambda views: import_module("rsatoolbox.rdm").compare(*_rdms(views), "corr").item(),
    ),
    "scores": _feature(
        "gallery",
        lambda views: pj.metrics.scores(_key(), {"a": views[0], "b": views[1]}).rsa,
        rsatoolbox=_rsatoolbox_interval,
    ),
    "fit": _feature("cohort", lambda cohort: pj.fit(_key(), cohort)),
    "apply": _feature("model_and_trials", lambda model, new: pj.apply(_key(), model, new)),
    "predict": _feature("model_and_trials", _predict),
    "save-load": _feature("model", _store),
    "report": _feature("model", lambda model, folder: pj.report.write_fit_report(model, os.devnull)),
    "cca": _feature(
        "tables",
        _cca,
        cca_zoo=lambda *views: _zoo("CCA", views),
        mvlearn=lambda *views: _mvlearn("CCA", views),
        bare_LAPACK=lambda *views: _bare_cca(views),
    ),
    "crm.solve": _feature(
        "covariances",
        lambda *matrices: float(pj.crm.solve(*matrices).correlation[0]),
        baseline=lambda *matrices: import_module("baseline").crm_root(*matrices)[0],
    ),
    "crm.sweep": _feature(
        "covariances",
        _scan,
        baseline=lambda *matrices: import_module("baseline").crm_scan(*matrices, _points(matrices)),
    ),
    "crm.solve_sparse": _feature("covariances", lambda *matrices: pj.crm.solve_sparse(*matrices, nonzero=(4, 4))),
    "crm.fit": _feature("tables", lambda x, y: pj.crm.fit(_key(), x, y, pj.crm.Lag(1))),
    "crm.lagged": _feature("events", lambda *arguments: pj.crm.lagged(_key(), *arguments)),
    "crm.similarity": _feature("patterns", _similarity),
    "cli-inspect": _feature("study_files", partial(_command, "inspect")),
    "cli-encode": _feature("subject_files", partial(_command, "encode")),
    "cli-fit": _feature("study_files", partial(_command, "fit")),
    "cli-apply": _feature("model_files", partial(_command, "apply")),
    "cli-crm": _feature("table_files", partial(_command, "crm")),
}
