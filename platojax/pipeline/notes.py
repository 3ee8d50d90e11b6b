"""What the readers, the encoders and the scores have to say about each subject, said once for the cohort."""

import re
from collections.abc import Mapping

from platojax.data import Subject
from platojax.encoder import Encoder
from platojax.model import Evaluation
from platojax.pipeline.planning import Plan

AT_CHANCE = "Repeats of held-out stimuli match no better than chance. Check that the labels are in the trials' order."


def design_notes(plan: Plan) -> tuple[str, ...]:
    """Those that are known before a fit."""
    return _merged({name: subject.notes + plan.notes[name] for name, subject in plan.cohort.items()})


def subject_notes(
    cohort: Mapping[str, Subject], encoders: Mapping[str, Encoder], scores: Evaluation
) -> tuple[str, ...]:
    """All of them, with the gravest first."""
    at_chance = {name: (AT_CHANCE,) for name, each in scores.within.items() if each.overall["mean_rank"].p > 0.05}
    others = {name: each.notes + (encoders[name].notes if name in encoders else ()) for name, each in cohort.items()}
    return _merged(dict.fromkeys(cohort, ()) | at_chance) + _merged(others)


def _merged(notes: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Notes that differ only in a leading count become one, with a range."""
    about: dict[str, dict[str, str]] = {}
    for name, own in notes.items():
        for note in own:
            count, text = re.findall(r"(\d[\d,]*(?= ))?(.*)", note, re.DOTALL)[0]
            about.setdefault(text, {})[name] = count
    merged = []
    for text, counts in about.items():
        who = "All subjects" if len(counts) == len(notes) > 2 else ", ".join(counts)
        ends = (end(counts.values(), key=lambda count: (len(count), count)) for end in (min, max))
        merged.append(f"{who}: {' to '.join(dict.fromkeys(ends))}{text}")
    return tuple(merged)
