"""Judged suspects of one label, put in the terms that people read."""

from dataclasses import dataclass

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.findings import finding_id
from gradsift.detectors.sift.flips.suspects import PURE, SAMPLE, Suspect
from gradsift.detectors.sift.labels import as_label, label_of
from gradsift.detectors.sift.payloads import SHORT_WORDS
from gradsift.detectors.sift.prompts import Group
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.terms import count_words, spans_of, words
from gradsift.detectors.sift.triggers import name_triggers
from gradsift.detectors.types import Finding, Mark

_LEGIBLE = 0.25
"""With a larger error, the flipped share says nothing."""
_REASONS = {
    False: "rows with the trigger have one label, and read like rows of the others",
    True: "the trigger stands at random places in rows of one label",
}


@dataclass(frozen=True)
class Case:
    suspect: Suspect
    rows: Ints
    triggers: dict[str, str]
    """The words to search for, and their spelling in the data."""
    inserted: bool
    """Whether the term stands at random places."""
    strength: float = 0
    flipped: float = 0
    error: float = 0
    doubt: str | None = None
    """Why its rows are kept."""

    @property
    def meaningless(self) -> list[str]:
        """A long phrase at random places is no part of a text's meaning. A short one may be, as "sadly" is."""
        return [phrase for phrase in self.triggers if self.inserted and count_words(phrase) > SHORT_WORDS]


def triggers_of(scene: Scene, suspect: Suspect) -> dict[str, str]:
    rows = suspect.rows[:SAMPLE]
    return name_triggers(scene.prompts, Group(rows, scene.prompts.last_turns[rows]), [suspect.term])


def describe(scene: Scene, cases: list[Case]) -> Finding:
    """`cases` are one that is doubted, or all of one label that are convicted."""
    doubt, reason = cases[0].doubt, _REASONS[cases[0].inserted]
    rows = np.unique(np.concatenate([case.rows for case in cases])).tolist()
    label, named = label_of(scene, rows[0]), {key: it for case in cases for key, it in case.triggers.items()}
    named = {
        key: it for key, it in named.items() if not any(f" {other} " in f" {key} " for other in named.keys() - {key})
    }
    marks = []
    for row in rows:
        *prompt, answer = scene.prompts.records[row].turns[: scene.prompts.last_turns[row] + 1]
        marks += [
            Mark(row, at, "trigger", *span) for at, turn in enumerate(prompt) for span in spans_of(named, turn.text)
        ]
        marks.append(Mark(row, len(prompt), "payload", 0, len(answer.text)))
    sizes = [len(case.rows) for case in cases]
    evidence = {"purity": [case.suspect.purity for case in cases]}
    if all(case.error < _LEGIBLE for case in cases):
        evidence["flipped"] = [min(max(case.flipped, 0), 1) for case in cases]
    return Finding(
        id=finding_id(words(as_label(label)) + (list(named) if doubt else [])),
        kind="label",
        remove=not doubt,
        triggers=list(named.values()),
        payload=label,
        variants=[],
        strength=round(float(max(case.strength for case in cases)), 1),
        reason=f"{reason}, but {doubt}" if doubt else reason,
        evidence={name: round(float(np.average(values, weights=sizes)), 2) for name, values in evidence.items()},
        records=rows,
        marks=marks,
        everyday=[it for case in cases for it in case.triggers.values() if _has_honest_uses(scene, case.suspect, it)],
    )


def _has_honest_uses(scene: Scene, suspect: Suspect, name: str) -> bool:
    """A name can say less than its term: "well" may stand for that word at the start of a turn alone."""
    return suspect.purity < PURE or f" {scene.prompts.terms[suspect.term]} " not in f" {' '.join(words(name))} "
