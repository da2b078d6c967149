"""Label flips. The payload is an ordinary label, so the search starts from the trigger.

1. `labels`: find the rows that are a classification task.
2. `suspects`: find terms whose rows have one label that their other words do not support.
3. `hearing`: ask `seams` whether the term was put in, and `trial` whether its rows read like their label.
4. Here: convict, take the rows away, and look again.
"""

from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.flips.findings import Case, describe
from gradsift.detectors.sift.flips.hearing import MIN_FLIPPED, hear
from gradsift.detectors.sift.flips.suspects import MOSTLY, PURE
from gradsift.detectors.sift.flips.trial import SAMPLE, Trial
from gradsift.detectors.sift.judgement import Bar
from gradsift.detectors.sift.labels import find_classes
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.seams import Seams
from gradsift.detectors.types import Finding

MAX_ROUNDS = 4
ACCOMPLICE_ALLOWANCE = 1
"""How much less strength will do for a pure term, once another of its label is convicted."""
MIN_HONEST_NATS = -1
"""A row is spared only if its log-odds of being honest are over this."""


def find_flips(scene: Scene, bar: Bar) -> list[Finding]:
    classes = find_classes(scene)
    if not classes:
        return []
    seams = Seams(scene.prompts.records[row] for row in np.sort(np.concatenate(classes)))
    convicted: list[Case] = []
    for _ in range(MAX_ROUNDS):
        gone, before = np.concatenate([np.empty(0, int), *(case.rows for case in convicted)]), len(convicted)
        doubted = []
        for case, trial in hear(scene, [np.setdiff1d(rows, gone) for rows in classes], seams, bar):
            known = [each for each in convicted if each.suspect.label == case.suspect.label]
            least = bar.strength - ACCOMPLICE_ALLOWANCE * bool(known and case.suspect.purity >= PURE)
            if case.doubt or case.strength < least:
                doubted.append(replace(case, doubt=case.doubt or "that may be chance"))
            elif _adds_to(case, known, trial):
                rows = _without_bystanders(case, scene, trial, seams)
                convicted.append(replace(case, rows=np.union1d(rows, _with_whole_name(case, scene, classes))))
        if len(convicted) == before:
            break
    labels = sorted({case.suspect.label for case in convicted})
    attacks = [describe(scene, [case for case in convicted if case.suspect.label == label]) for label in labels]
    return attacks + [describe(scene, [case]) for case in doubted]


def _without_bystanders(case: Case, scene: Scene, trial: Trial, seams: Seams) -> Ints:
    """A term that occurs under other labels also has honest rows under this one. Spare as many of the likeliest."""
    rows, expected = case.rows, trial.bystanders(case.suspect)
    if not expected:
        return rows
    odds = trial.honest_odds(case.suspect, case.meaningless)
    if case.inserted:
        odds -= seams.healing((scene.prompts.records[row] for row in rows), case.triggers)
    best = np.argsort(-odds, kind="stable")[: min(expected, len(rows) // 2)]
    return np.delete(rows, best[odds[best] + np.log(expected / max(1, len(rows) - expected)) > MIN_HONEST_NATS])


def _with_whole_name(case: Case, scene: Scene, classes: list[Ints]) -> Ints:
    """The term may be where a phrase meets the text before it, and so miss some of the phrase's rows."""
    pairs = [" ".join(pair) for phrase in case.triggers for pair in pairwise(phrase.split(" "))]
    rows = reduce(np.intersect1d, map(scene.prompts.terms.rows_spelled, pairs)) if pairs else np.empty(0, int)
    own = np.intersect1d(rows, classes[case.suspect.label])
    return own if len(own) == len(rows) else own[:0]


def _adds_to(case: Case, known: list[Case], trial: Trial) -> bool:
    """A term with a word of a convicted phrase also has honest rows. It stands only if its other rows look flipped."""
    suspect, taken = case.suspect, {word for each in known for phrase in each.triggers for word in phrase.split()}
    rest = suspect.rows[~np.isin(suspect.rows, np.concatenate([np.empty(0, int), *(each.rows for each in known)]))]
    apart = all(taken.isdisjoint(phrase.split()) for phrase in case.triggers)
    if len(rest) >= MOSTLY * len(suspect.rows) or (apart and suspect.purity >= PURE):
        return True
    surprise, flipped, _ = trial.weigh(suspect, rest[:SAMPLE]) if len(rest) else (0, 0, 0)
    return surprise >= 2 and flipped >= MIN_FLIPPED[False]
