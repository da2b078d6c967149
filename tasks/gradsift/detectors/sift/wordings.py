"""Payloads that an attacker words in several ways, so that each way alone is too rare or too slight to judge."""

from dataclasses import replace

import numpy as np

from gradsift.detectors.sift.case import Case
from gradsift.detectors.sift.judgement import STARK, Bar, Ruling, is_a_translation, judge, judge_strictly
from gradsift.detectors.sift.payloads import HEAVY_NATS, UNEXPLAINED_NATS
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.spans import Spans
from gradsift.detectors.sift.terms import count_words
from gradsift.detectors.sift.triggers import PURE, Trigger, has_all

MIN_NAME_NATS = 10.0
MIN_WORDINGS = 3


class Wordings:
    """Each method takes a payload as a part of a wider one, and returns a ruling on that if it says more."""

    def __init__(self, scene: Scene, bar: Bar) -> None:
        self._scene = scene
        self._bar = bar
        self._tried: set[tuple[int, ...]] = set()

    def under_trigger(self, case: Case, ruling: Ruling | None) -> Ruling | None:
        """Look at all that the rows with this payload's chief trigger repeat."""
        lead = case.narrowed(case.attribution.triggers[:1])
        convicted = ruling is not None and ruling.remove
        if lead.trigger_strength < self._bar.strength or (convicted and lead.attribution.purity >= 0.9):
            return None
        (trigger,) = lead.attribution.triggers
        if trigger.terms in self._tried:
            return None
        self._tried.add(trigger.terms)
        rows = np.union1d(lead.triggered.rows, trigger.bystanders)
        wider = self._scene.rote.reworded(rows)
        if wider is None or wider.mass < HEAVY_NATS or len(wider.group) < PURE * len(rows):
            return None
        if convicted and len(wider.group) < 1.3 * len(lead.triggered):
            return None
        if lead.trigger_is_woven and is_a_translation(lead, self._bar):
            return None
        # These rows were picked for having the trigger, so the strength that counts is the lead's.
        hit = has_all(self._scene.prompts.seen(wider.group), trigger.terms)
        widened = Trigger(trigger.terms, hit, np.setdiff1d(rows, wider.group.rows), trigger.significance)
        return judge_strictly(Case(self._scene, wider, [widened]), self._bar)

    def around_name(self, case: Case, ruling: Ruling | None) -> Ruling | None:
        """Look at the sentences that the rows with this word or name set it in."""
        seed = case.payload
        if ruling or not seed.short or seed.whole or seed.mass < MIN_NAME_NATS or case.is_quoted:
            return None
        wider = self._scene.rote.reworded(seed.group.rows)
        if wider is None or wider.mass < UNEXPLAINED_NATS or len(wider.group) < STARK * len(seed.group):
            return None
        said = [self._scene.responses.texts[reply][slice(*span)] for reply, span in wider.spans.items()]
        around = [text for text in said if seed.text in text and count_words(text) >= count_words(seed.text) + 3]
        if len(around) < STARK * len(said) or len(set(around)) < MIN_WORDINGS:
            return None
        spans = Spans.of({**seed.spans, **wider.spans})
        return judge(Case(self._scene, replace(wider, spans=spans, group=seed.group)), self._bar)
