"""With no confound CRM is CCA: its correlations beside the cosines of SciPy's principal angles, on classic tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg

from experiments.results import Result, panels
from platojax import crm
from platojax.data.matrices import read_matrix

_FOLDER = "../shared/data/cca-classic"


@dataclass(frozen=True)
class Settings:
    """`x` and `y` list the two views of each data set. With empty lists, one is simulated."""

    x: tuple[str, ...] = (f"{_FOLDER}/linnerud.csv:Weight..Pulse", f"{_FOLDER}/iris.csv:sepal_length,sepal_width")
    y: tuple[str, ...] = (f"{_FOLDER}/linnerud.csv:Chins..Jumps", f"{_FOLDER}/iris.csv:petal_length,petal_width")
    seed: int = 0


def run(settings: Settings) -> Result:
    sets = [
        (Path(x).name, read_matrix(x).values, read_matrix(y).values)
        for x, y in zip(settings.x, settings.y, strict=True)
    ]
    rng, tables = np.random.default_rng(settings.seed), []
    for name, x, y in sets or [("simulated", rng.normal(size=(20, 5)), rng.normal(size=(20, 3)))]:
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        expected = np.cos(linalg.subspace_angles(x, y))[::-1]
        ours = crm.solve(x.T @ x, y.T @ y, x.T @ y, 0 * x.T @ y, components=len(expected)).correlation
        tables.append(
            pd.DataFrame({"data": name, "component": np.arange(len(ours)) + 1, "CRM": ours, "SciPy": expected})
        )
    table = pd.concat(tables)
    figure, (axes,) = panels(1)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    axes.plot(table["SciPy"], table["CRM"], "o")
    axes.set(xlabel="SciPy", ylabel="CRM with Dxy = 0")
    return Result(table, figure, note=f"Largest difference: {(table['CRM'] - table['SciPy']).abs().max():.1e}.")
