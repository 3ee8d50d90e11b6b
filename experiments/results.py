"""What an experiment returns, and the figures that several of them draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Result:
    """A tidy table (one observation a row), its figure, and what to print: a shorter `summary`, and a `note`."""

    table: pd.DataFrame
    figure: Figure
    summary: pd.DataFrame | None = None
    note: str = ""

    @property
    def shown(self) -> pd.DataFrame:
        return self.table if self.summary is None else self.summary

    def headlines(self) -> dict[str, float]:
        """The summary's numbers by name, which `platojax gather` makes the columns of a sweep."""
        measured = self.shown.filter(regex="^(?!nsd_)")
        numbers = measured.select_dtypes("floating")
        labels = [" ".join(map(str, row)) for row in measured.drop(columns=numbers.columns).to_numpy()]
        cells = numbers.set_axis(labels).stack().dropna()
        return {f"{row}.{column}": value for (row, column), value in cells.items() if labels.count(row) == 1}

    def __str__(self) -> str:
        return f"{self.shown.to_string(index=False, float_format='{:.3f}'.format, na_rep='')}\n{self.note}".rstrip()


def panels(count: int, columns: int = 3, size: tuple[float, float] = (4.2, 3.4)) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches, in rows of up to `columns`."""
    columns = min(count, columns)
    rows = int(np.ceil(count / columns))
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
