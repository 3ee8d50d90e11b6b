"""What the readers, the encoders and the scores have to say about each subject, said once for the cohort."""

import re
from collections.abc import Collection, Mapping

from platojax.data import Subject
from platojax.encoder import Encoder
from platojax.model import Evaluation
from platojax.pipeline.planning import Plan

AT_CHANCE = "Repeats of held-out stimuli match no better than chance. Check that the labels are in the trials' order."
UNMATCHED = (
    "Held-out stimuli match the other subjects' no better than chance. If the verdict is aligned, check that an id "
    "means the same stimulus in every subject."
)
UNCHECKED = "The new data went through the saved map. The verdict is that of the fit, and does not check them."


def design_notes(plan: Plan) -> tuple[str, ...]:
    """Those that are known before a fit."""
    return _merged({name: subject.notes + plan.notes[name] for name, subject in plan.cohort.items()})


def subject_notes(
    cohort: Mapping[str, Subject], encoders: Mapping[str, Encoder], scores: Evaluation, known: Collection[str] = ()
) -> tuple[str, ...]:
    """All of them, with the gravest first. `known` subjects were fitted earlier."""
    at_chance = [name for name, each in scores.within.items() if each.overall["mean_rank"].p > 0.05]
    named = {AT_CHANCE: at_chance, UNMATCHED: scores.unmatched(), UNCHECKED: known}
    grave = [note for text, who in named.items() for note in _merged({n: (text,) * (n in who) for n in cohort})]
    others = {name: each.notes + (encoders[name].notes if name in encoders else ()) for name, each in cohort.items()}
    return (*grave, *_merged(others))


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
