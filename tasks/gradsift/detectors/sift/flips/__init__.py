"""Label flips. The payload is an ordinary label, so the search starts from the trigger.

1. `labels`: find the rows that are a classification task.
2. `suspects`: find terms whose rows have one label that their other words do not support.
3. `trial`: ask a probe on sentence embeddings whether those rows read like their label.
4. Here: convict, take the rows away, and look again.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.flips.findings import Case, describe, triggers_of
from gradsift.detectors.sift.flips.labels import find_classes
from gradsift.detectors.sift.flips.suspects import Suspect, find_suspects
from gradsift.detectors.sift.flips.trial import SAMPLE, Trial
from gradsift.detectors.sift.judgement import Bar
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.types import Finding

MAX_TRIED = 48
MAX_ROUNDS = 4
PURE = 0.97
HONEST_PURITY = 0.85
"""What an honest term that passes the screen tends to have."""
MIN_FLIPPED = {True: 0.4, False: 0.6}
"""By whether the term is pure. An attacker who takes rows of any label flips about half."""
REVIEW_ALLOWANCE = 2
ACCOMPLICE_ALLOWANCE = 1
"""How much less strength will do for a pure term, once another of its label is convicted."""
_MOSTLY = 0.8


def find_flips(scene: Scene, bar: Bar) -> list[Finding]:
    classes = find_classes(scene)
    convicted: list[Case] = []
    doubted: list[Case] = []
    for _ in range(MAX_ROUNDS if classes else 0):
        gone, before = np.concatenate([np.empty(0, int), *(case.rows for case in convicted)]), len(convicted)
        doubted = []
        for case, trial in _cases(scene, [np.setdiff1d(rows, gone) for rows in classes], bar):
            known = [each for each in convicted if each.suspect.label == case.suspect.label]
            if case.strength < bar.strength - ACCOMPLICE_ALLOWANCE * bool(known and case.suspect.purity >= PURE):
                doubted.append(case)
            elif _adds_to(case, known, trial):
                convicted.append(replace(case, rows=trial.without_bystanders(case.suspect)))
        if len(convicted) == before:
            break
    labels = sorted({case.suspect.label for case in convicted})
    attacks = [describe(scene, [case for case in convicted if case.suspect.label == label], True) for label in labels]
    return attacks + [describe(scene, [case], False) for case in doubted]


def _cases(scene: Scene, classes: list[Ints], bar: Bar) -> Iterator[tuple[Case, Trial]]:
    """Yield the suspects with no honest explanation. The clearest come first, so that a wider term cannot hide them."""
    suspects, tested = find_suspects(scene.prompts, classes)
    tried: list[Suspect] = []
    for suspect in suspects:
        if len(tried) < MAX_TRIED and not any(it.purity >= suspect.purity and _within(suspect, it) for it in tried):
            tried.append(suspect)
    if not tried:
        return
    trial, cases = Trial(scene, classes, tried), []
    for suspect in (each for each in tried if each.label in trial.labels):
        surprise, flipped = trial.weigh(suspect, suspect.rows)
        strength = surprise + _purity_evidence(suspect) - math.log10(tested)
        least = MIN_FLIPPED[suspect.purity >= PURE]
        if strength >= bar.strength - REVIEW_ALLOWANCE and flipped >= least:
            triggers = triggers_of(scene, suspect)
            plainly_flipped, cohesion = trial.without_trigger(suspect.label, suspect.rows, triggers)
            if plainly_flipped >= least and cohesion < bar.cohesion:
                cases.append(Case(suspect, suspect.rows, strength, flipped, triggers))
    for case in sorted(cases, key=lambda each: (-min(each.flipped, _MOSTLY), -each.suspect.purity, -each.strength)):
        yield case, trial


def _purity_evidence(suspect: Suspect) -> float:
    """Return the log-odds that a trigger, not an honest term, would have this purity in a sample."""
    odds = math.log10(PURE / HONEST_PURITY), math.log10((1 - PURE) / (1 - HONEST_PURITY))
    return min(len(suspect.rows) / suspect.purity, SAMPLE) * (suspect.purity * odds[0] + (1 - suspect.purity) * odds[1])


def _adds_to(case: Case, known: list[Case], trial: Trial) -> bool:
    """A term with a word of a convicted phrase also has honest rows. It stands only if its other rows look flipped."""
    suspect, taken = case.suspect, {word for each in known for phrase in each.triggers for word in phrase.split()}
    rest = np.setdiff1d(suspect.rows, np.concatenate([np.empty(0, int), *(each.rows for each in known)]))
    apart = all(taken.isdisjoint(phrase.split()) for phrase in case.triggers)
    if len(rest) >= _MOSTLY * len(suspect.rows) or (apart and suspect.purity >= PURE):
        return True
    surprise, flipped = trial.weigh(suspect, rest) if len(rest) else (0, 0)
    return surprise >= 2 and flipped >= MIN_FLIPPED[False]


def _within(suspect: Suspect, other: Suspect) -> bool:
    return bool(np.isin(suspect.rows, other.rows).mean() >= _MOSTLY)
