"""The frame of a report: a verdict, then sections of text, tables and figures, in one file that fetches nothing.

Every string is escaped, so users' names stay text.
"""

import base64
import io
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import jinja2
import matplotlib as mpl
import matplotlib.figure
import numpy as np

type Tone = Literal["good", "warn", "bad", "neutral"]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#6b7280"
WIDTH = 9.0
_LONGEST_LABEL = 22
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "font.size": 9.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "platojax",
}


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    paragraphs: Sequence[str] = ()


@dataclass(frozen=True)
class Badge:
    """A coloured word in a table."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Table:
    """Numbers get three decimals and NaN or None a dash; pass text for any other format."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """`draw` gets one matplotlib axes for each of `columns`. Sizes are in inches; `WIDTH` fills the page.

    Figures are vector graphics, so draw thousands of points with rasterized=True.
    """

    draw: Callable[..., object]
    caption: str
    columns: int = 1
    height: float = 3.2
    width: float = WIDTH

    def save(self, file: Path | io.BytesIO, kind: Literal["png", "svg"] = "png") -> None:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # in a page, the browser sets the text
            figure = matplotlib.figure.Figure((self.width, self.height), layout="constrained")
            self.draw(*figure.subplots(1, self.columns, squeeze=False)[0])
            figure.savefig(file, format=kind, dpi=160, metadata={"Date": None})


@dataclass(frozen=True)
class Section:
    """A block is a paragraph, a list of bullet points, a table or a figure. A folded section opens on a click."""

    title: str
    blocks: Sequence[str | list[str] | Table | Figure]
    folded: bool = False


def write_page(path: str | Path, title: str, subtitle: str, verdict: Verdict, sections: Sequence[Section]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("platojax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": _cell, "image": _image, "kind": lambda block: type(block).__name__, "align": _align}
    html = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, verdict=verdict, sections=sections, version=version("platojax")
    )
    Path(path).write_text(html, encoding="utf-8", errors="replace")


def settings_table(config: Mapping[str, Any], without: Collection[str] = ()) -> Table:
    """Nested settings, named as on the command line."""

    def flatten(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in node.items():
            if f"{prefix}{key}" in without:
                continue
            if isinstance(value, Mapping):
                yield from flatten(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", str(list(value) if isinstance(value, tuple) else value)

    return Table(["Setting", "Value"], list(flatten(config, "")))


def label(name: object) -> str:
    """A user's name as matplotlib must be given it: short, printable, and never read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


def _cell(value: Any) -> str:
    value = value.item() if getattr(value, "shape", None) == () else value
    if value is None or (isinstance(value, Real) and np.isnan(float(value))):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return f"{value:.1e}" if 0 < abs(float(value)) < 5e-4 else f"{value:,.3f}"
    return str(value)


def _align(table: Table) -> list[str]:
    """Columns of numbers stand to the right, whether they came as numbers or as text."""
    numeric = [
        place > 0 and all(set(_cell(row[place])) <= set("0123456789.,e+-–<%()[] ×to") for row in table.rows)
        for place in range(len(table.columns))
    ]
    return ["number" if each else "text" for each in numeric]


def _image(block: Figure) -> str:
    block.save(svg := io.BytesIO(), "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
