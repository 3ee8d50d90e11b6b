"""platojax crm: what two tables share apart from a confound, checked on held-out rows and beside plain CCA.

    platojax crm x=X.csv y=Y.csv confound=lag confound.rows=1 out=crm
    platojax crm x=study.mat:eeg y=study.mat:meg confound=band confound.low=58 confound.high=62 confound.rate=500
    platojax crm x=bold.npy y=trials.tsv:valence,arousal confound=regressors confound.z=motion.csv groups=trials.tsv:run

Files are .npy, .npz, .mat, .csv or .tsv, with one row an observation, in time order if there is one.
FILE:NAME is one array or column, FILE:a,b some columns, and FILE:a..d a run of them.

    confound=lag         confound.rows                   y from exactly that many rows earlier; or several, as [1,2]
    confound=regressors  confound.z .linear              other variables (head motion) or categories (site)
    confound=control     confound.s confound.t           control recordings with the columns of x and y
    confound=band        confound.low .high .rate        a frequency band of signals in time
    confound=mask        confound.frequencies .centre .width    bins of two spectrograms, near 60 Hz by default
    confound=shuffle     confound.blocks                 what survives shuffling within blocks
    confound=pairs       confound.same .different        pairs of trials, from their labels
    'confound=[lag,regressors]'                          several at once; with none, this is plain CCA

    groups=FILE          a label for each row, such as its run; groups are held out whole
    crm.components=3     also crm.folds, crm.ridge, crm.pca_x, crm.nonzero_x (sparse), crm.kernel=rbf, crm.test=permute

Writes report.html, scores.csv, weights.csv, components.csv, summary.json and figures/.
"""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np
import pandas as pd
from omegaconf import MISSING

from platojax import crm
from platojax.cli import output
from platojax.cli.launch import Options, launch, say
from platojax.data.matrices import Matrix, read_labels, read_matrix
from platojax.errors import InputError
from platojax.report.crm import write_crm_report

_FILES = ("report.html", "scores.csv", "weights.csv", "components.csv", "figures")


@dataclass(frozen=True, kw_only=True)
class ConfoundOptions:
    """Each file in conf/confound turns on one of `kinds`. The other fields are the arguments of `_BUILDERS`."""

    kinds: dict[str, bool] = field(default_factory=dict)
    rows: Any = None  # one lag, or a list
    z: str | None = None
    linear: bool | None = None
    s: str | None = None
    t: str | None = None
    low: float | None = None
    high: float | None = None
    rate: float | None = None
    frequencies: str | None = None
    centre: float | None = None
    width: float | None = None
    blocks: str | None = None
    same: str | None = None
    different: str | None = None


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    x: str = MISSING
    y: str = MISSING
    groups: str | None = None
    seed: int = 0
    confound: ConfoundOptions = field(default_factory=ConfoundOptions)
    crm: crm.Settings = field(default_factory=crm.Settings)


def _lags(rows: Any = crm.Lag.rows) -> list[crm.Lag]:
    return [crm.Lag(each) for each in (rows if isinstance(rows, list) and rows else [rows])]


_BUILDERS: dict[str, Callable[..., crm.Confound | list[crm.Lag]]] = {
    "lag": _lags,
    "regressors": crm.Regressors,
    "control": crm.Control,
    "band": crm.Band,
    "mask": crm.Mask.gaussian,
    "shuffle": crm.Shuffle,
    "pairs": crm.Pairs,
}
_LABELS = ("groups", "blocks", "same", "different")


def _confound_arguments(options: ConfoundOptions) -> dict[str, list[str]]:
    """The options that were given, by the confound that takes them. One that none takes is a mistake."""
    given = [name for name, value in asdict(options).items() if name != "kinds" and value is not None]
    taken = {}
    for kind, build in _BUILDERS.items():
        parameters = inspect.signature(build).parameters
        mine = [name for name in parameters if name in given]
        needed = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
        if not options.kinds.get(kind):
            if mine:
                raise InputError(f"confound.{mine[0]} belongs to confound={kind}. Choose that, or leave it out.")
        elif missing := [f"confound.{name}=" for name in needed if name not in given]:
            raise InputError(f"confound={kind} needs {' and '.join(missing)}. --help shows examples.")
        else:
            taken[kind] = mine
    return taken


def _weights(found: crm.Fit, x: Matrix, y: Matrix) -> pd.DataFrame:
    """A kernel's weights act on landmarks, so then only the loadings belong to columns."""
    linear = found.settings.kernel == "linear"
    return pd.concat(
        pd.DataFrame(
            {
                "method": method,
                "view": view,
                "component": index + 1,
                "column": matrix.columns,
                "weight": weights[:, index] if linear else np.nan,
                "loading": loadings[:, index],
            }
        )
        for method, one in found.methods.items()
        for view, matrix, weights, loadings in (("x", x, one.wx, one.loadings_x), ("y", y, one.wy, one.loadings_y))
        for index in range(found.settings.components)
    )


def _components(found: crm.Fit, x: Matrix, y: Matrix) -> pd.DataFrame:
    inputs = found.views[0].inputs("x", x.values), found.views[1].inputs("y", y.values)
    return pd.concat(
        pd.DataFrame(
            {
                "method": method,
                "component": index + 1,
                "row": np.arange(len(x.values)) + 1,
                "fold": found.folds.fold + 1,
                "x": inputs[0] @ one.wx[:, index],
                "y": inputs[1] @ one.wy[:, index],
                "held-out x": one.scores_x[:, index],
                "held-out y": one.scores_y[:, index],
            }
        )
        for method, one in found.methods.items()
        for index in range(found.settings.components)
    )


def _read(name: str, source: str) -> np.ndarray:
    if name == "z":  # regressors can mix numbers and text; for anything else amiss, read_matrix has the better error
        with suppress(InputError):
            if (mixed := read_labels(source)).dtype == object:
                return mixed
    return read_labels(source) if name in _LABELS else read_matrix(source).values


def _digest(values: np.ndarray) -> str:
    return hashlib.sha256(repr(values.tolist()).encode() if values.dtype == object else values.tobytes()).hexdigest()


def run(config: Config) -> None:
    arguments = _confound_arguments(config.confound)
    x, y = read_matrix(config.x), read_matrix(config.y)
    options = asdict(config.confound) | {"groups": config.groups}
    sources = {name: source for name, source in options.items() if isinstance(source, str) and name != "rows"}
    read = {name: _read(name, path) for name, path in sources.items()}
    digests = [x.columns, y.columns, *map(_digest, (x.values, y.values, *read.values()))]
    with output.results_folder(config, digests, _FILES) as folder:
        try:
            values = options | read
            built = [_BUILDERS[kind](**{name: values[name] for name in names}) for kind, names in arguments.items()]
            confounds = [one for each in built for one in (each if isinstance(each, list) else [each])]
            key = jax.random.key(config.seed)
            found = crm.fit(key, x.values, y.values, confounds, values["groups"], progress=say, **asdict(config.crm))
        except InputError as error:
            files = ", ".join(f"{name} is {path}" for name, path in ({"x": config.x, "y": config.y} | sources).items())
            raise InputError(f"{error} Here {files}.") from error
        say("writing the report")
        scores = pd.DataFrame(found.scores())
        output.write_csv(scores, folder / "scores.csv")
        output.write_csv(_weights(found, x, y), folder / "weights.csv")
        output.write_csv(_components(found, x, y), folder / "components.csv")
        used = {name: options[name] for names in arguments.values() for name in names}
        shown = {"x": config.x, "y": config.y, "groups": config.groups, "seed": config.seed, "confound": used}
        write_crm_report(found, folder / "report.html", (x.columns, y.columns), shown, figures=folder / "figures")
        summary = {"verdict": found.verdict, "beyond_confound": found.beyond_confound, "notes": found.notes}
        first = {
            method: {"correlation": one.correlation[0], "p_value": one.p_value[0]}
            for method, one in found.methods.items()
        }
        output.write_summary(folder, config, summary | {"first_component": first, "scores": scores.to_dict("records")})
    print(f"{found}\nWrote {config.out}/report.html")


def main(arguments: Sequence[str]) -> int:
    return launch("crm", Config, run, arguments)
