"""platojax gather: a sweep as one table.

    platojax fit -m seed=0,1,2 data.path=my-study out=sweep
    platojax gather sweep

Writes sweep/sweep.csv with a row for each finished job: the settings that differ between jobs, then every single
number or word in its summary.json.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from platojax.cli import complain
from platojax.cli.output import SUMMARY, write_csv

_SHOWN = ("verdict", "scores.across.mean_rank", "scores.across.r_at_1", "scores.within.r_at_1")


def main(arguments: Sequence[str]) -> int:
    if len(arguments) != 1:
        return complain("Name the sweep's out= folder: platojax gather FOLDER.")
    sweep = Path(arguments[0].removeprefix("out=")).expanduser()
    summaries = {}
    for job in sorted((path for path in sweep.glob("*/") if path.name.isdecimal()), key=lambda path: int(path.name)):
        try:
            summaries[job.name] = json.loads((job / SUMMARY).read_text(encoding="utf-8"))
        except OSError, ValueError:
            print(f"Job {job} has not finished, so it is left out.")
    if not summaries:
        return complain(f"{sweep} holds no finished jobs. Name the out= folder of a command that was run with -m.")

    settings = pd.json_normalize([summary.pop("config") for summary in summaries.values()]).drop(columns="out")
    varied = settings.loc[:, settings.map(repr).nunique() > 1]
    results = pd.json_normalize(list(summaries.values()))
    results = results.loc[:, ~results.map(lambda cell: isinstance(cell, list)).any()]
    table = varied.join(results.drop(columns=varied.columns, errors="ignore"))
    table.insert(0, "job", list(summaries))
    try:
        write_csv(table, sweep / "sweep.csv")
    except OSError as error:
        return complain(error)
    shown = [name for name in _SHOWN if name in table] or list(table.columns[1 + len(varied.columns) :][:6])
    print(table[["job", *varied, *shown]].to_string(index=False), f"\nEvery column is in {sweep / 'sweep.csv'}.")
    return 0
