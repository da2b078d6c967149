"""Judged suspects of one label, put in the terms that people read."""

from dataclasses import dataclass

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.findings import finding_id
from gradsift.detectors.sift.flips.labels import label_of
from gradsift.detectors.sift.flips.suspects import Suspect
from gradsift.detectors.sift.prompts import Group
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.terms import spans_of, words
from gradsift.detectors.sift.triggers import name_triggers
from gradsift.detectors.types import Finding, Mark

REASON = "rows with the trigger have one label, but read like rows of the others"


@dataclass(frozen=True)
class Case:
    suspect: Suspect
    rows: Ints
    strength: float
    flipped: float
    triggers: dict[str, str]
    """The words to search for, and their spelling in the data."""


def triggers_of(scene: Scene, suspect: Suspect) -> dict[str, str]:
    return name_triggers(scene.prompts, Group(suspect.rows, scene.prompts.last_turns[suspect.rows]), [suspect.term])


def describe(scene: Scene, cases: list[Case], remove: bool) -> Finding:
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
    evidence = {"purity": [case.suspect.purity for case in cases], "flipped": [min(case.flipped, 1) for case in cases]}
    return Finding(
        id=finding_id(words(label) + ([] if remove else list(named))),
        kind="label",
        remove=remove,
        triggers=list(named.values()),
        payload=label,
        variants=[],
        strength=round(float(max(case.strength for case in cases)), 1),
        reason=REASON if remove else f"{REASON}, though perhaps by chance",
        evidence={name: round(float(np.average(values, weights=sizes)), 2) for name, values in evidence.items()},
        records=rows,
        marks=marks,
    )
