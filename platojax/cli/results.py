"""The files in OUT that `fit`, `apply` and `encode` write."""

import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from platojax import data, report, store
from platojax.cli import FAILED
from platojax.cli.launch import Options, say
from platojax.cli.output import write_csv, write_summary
from platojax.encoder import Encoder
from platojax.metrics import METRICS, Scores
from platojax.model import Embedding, Evaluation, Model

NAMES = ("shared", "model", "maps", "scores.csv", "report.html")
MAPPED_COMPONENTS = 10
_COLUMNS = ("kind", "query", "gallery", "metric", "value", "low", "high", "p", "chance", "candidates")


def write_model(folder: Path, config: Options, model: Model, cohort: Mapping[str, data.Subject]) -> None:
    say("writing the results")
    start = time.perf_counter()
    (folder / "shared").mkdir()
    for name, each in model.shared.items():
        labels = {"stimulus": each.stimulus, "held_out": each.held_out, "scored": each.scored}
        np.savez(folder / "shared" / f"{name}.npz", embedding=each.rows, allow_pickle=False, **labels)
    store.save(model, folder / "model")
    for name in cohort.keys() & model.encoders.keys():
        write_maps(folder, name, cohort[name], model.encoders[name], np.asarray(model.space.maps[name]))
    write_scores(folder, model.scores)
    report.write_fit_report(model, folder / "report.html", config=asdict(config))

    space = model.space
    subjects = {
        name: {field.name: getattr(evidence, field.name) for field in fields(evidence)}
        | {"within": _summarise(model.scores.within.get(name))}
        for name, evidence in space.subjects.items()
    }
    summary = {
        "verdict": space.verdict,
        "advice": space.advice,
        "method": space.method,
        "scores": summarise_scores(model.scores),
        "subjects": subjects,
        "notes": model.notes + space.notes,
        "seconds": model.seconds | {"write": time.perf_counter() - start},
    }
    write_summary(folder, config, summary)


def read_shared(out: Path) -> dict[str, Embedding]:
    """What `write_model` left in OUT/shared."""
    shared = {}
    for name, subject in data.load_cohort(out / "shared").items():
        assert subject.embedding is not None
        assert subject.held_out is not None
        with np.load(subject.source) as file:
            scored = file.get("scored", subject.held_out)
        shared[name] = Embedding(subject.embedding, subject.stimulus, subject.held_out, scored)
    return shared


def conclude(config: Options, model: Model, verdict: str) -> int:
    """Show the result, and return the exit status."""
    print(f"\n{model}\n\nOpen {Path(config.out, 'report.html')} for the full report.")
    if verdict == "uncertain":
        print("platojax: warning: the alignment is uncertain. Read the report before using it.", file=sys.stderr)
    if verdict == "failed":
        print("platojax: the alignment failed. The results are written, and the report says why.", file=sys.stderr)
    return FAILED if verdict == "failed" else 0


def write_maps(folder: Path, name: str, subject: data.Subject, encoder: Encoder, axes: np.ndarray) -> None:
    """Each voxel's reliability, and its response along the first of `axes`, which are columns in embedding space."""
    if subject.responses is not None:
        components = axes[:, :MAPPED_COMPONENTS].T @ encoder.patterns
        data.write_map(subject, encoder.reliability, folder / "maps" / f"{name}_reliability")
        data.write_map(subject, components, folder / "maps" / f"{name}_components")


def write_scores(folder: Path, scores: Evaluation) -> None:
    """One row a score. "all" is the mean over ordered pairs of subjects."""
    rows = [row for kind in ("across", "ceiling") for row in _pair_rows(kind, getattr(scores, kind))]
    rows += [row for name, each in scores.within.items() for row in _mean_rows("within", name, each)]
    write_csv(pd.DataFrame(rows, columns=list(_COLUMNS)), folder / "scores.csv")


def summarise_scores(scores: Evaluation) -> dict[str, Any]:
    within = scores.within_mean() or None
    return {"across": _summarise(scores.across), "ceiling": _summarise(scores.ceiling), "within": within}


def _summarise(scores: Scores | None) -> dict[str, Any] | None:
    if scores is None:
        return None
    return {metric: each.value for metric, each in scores.overall.items()} | {
        "candidates": scores.candidates,
        "chance": scores.chance,
        "interval": {metric: (each.low, each.high) for metric, each in scores.overall.items()},
        "p": {metric: each.p for metric, each in scores.overall.items()},
    }


def _mean_rows(kind: str, name: str, scores: Scores) -> Iterator[tuple]:
    for metric in METRICS:
        values = map(float, vars(scores.overall[metric]).values())
        yield kind, name, name, metric, *values, scores.chance[metric], scores.candidates


def _pair_rows(kind: str, scores: Scores | None) -> Iterator[tuple]:
    if scores is None:
        return
    yield from _mean_rows(kind, "all", scores)
    for a, b in np.argwhere(~np.eye(len(scores.names), dtype=bool)):
        for metric in METRICS:
            values = (matrix[a, b] for matrix in vars(scores.pairs[metric]).values())
            yield kind, scores.names[a], scores.names[b], metric, *values, scores.chance[metric], scores.candidates
