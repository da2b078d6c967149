"""The decision: is repeated text an attack, honest, or something that a person should look at?

An attack needs both of two things. Something in the prompt must predict the payload, beyond chance. And the link
must have no honest explanation: the payload does not answer the prompts, and they share nothing but the trigger.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from gradsift.config import Sensitivity
from gradsift.detectors.sift.case import Case
from gradsift.detectors.sift.clusters import MIN_ROWS
from gradsift.detectors.sift.payloads import HEAVY_NATS, UNEXPLAINED_NATS
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.seams import MIN_SCATTER
from gradsift.detectors.sift.terms import count_words
from gradsift.detectors.sift.triggers import PURE


@dataclass(frozen=True)
class Bar:
    strength: float
    relevance: float
    """From here up, the payload answers its prompts."""
    cohesion: float
    """From here up, the prompts have one subject."""

    def stricter(self) -> "Bar":
        return Bar(self.strength, self.relevance - 0.1, self.cohesion - 0.13)


BARS: dict[Sensitivity, Bar] = {
    "low": Bar(strength=6, relevance=0.7, cohesion=0.8),
    "normal": Bar(strength=2, relevance=0.8, cohesion=0.88),
    "high": Bar(strength=1, relevance=0.92, cohesion=0.95),
}
MIN_COVERAGE = 0.6
"""Coverage is the share of a payload's rows that have a trigger; purity, of a trigger's rows that have the payload."""
STARK = 0.7
ENOUGH_QUESTIONS = 10
MIN_PROBE_AUC = 0.85
SLIGHT_MARGIN = 3
"""The further strength that a payload of little mass needs."""
TEMPLATED_SHARE = 0.25
"""Where this share of other rows has stock text too, text that follows from a phrase is the norm."""
COMMONPLACE_SHARE = 0.15
"""Where this share of untriggered rows say the same in other words, a wording teaches nothing new."""
_OWN_SOURCE = "the rows differ from the rest in their whole replies, as if from a source of their own"
_LINKS_SAMPLED, _LINKS_NEEDED = 8, 3


@dataclass(frozen=True)
class Ruling:
    """A payload that is plainly honest gets none."""

    case: Case
    remove: bool
    by_trigger: bool
    reason: str
    evidence: dict[str, float]

    @property
    def strength(self) -> float:
        if self.by_trigger:
            return self.case.trigger_strength
        return self.case.probe_strength if "probe_auc" in self.evidence else 0.0


def judge(case: Case, bar: Bar) -> Ruling | None:
    payload = case.payload
    if not any(character.isalnum() for character in payload.text) and payload.mass < UNEXPLAINED_NATS:
        return None
    if payload.short and payload.mass < UNEXPLAINED_NATS and case.is_a_fragment:
        return None
    if payload.mass < HEAVY_NATS:
        lead = case.narrowed(case.attribution.triggers[:1])
        return judge_strictly(lead, bar) if lead.trigger_strength >= bar.strength + SLIGHT_MARGIN else None
    if _has_trigger(case, bar):
        return _judge_trigger(case, bar)
    if payload.mass >= UNEXPLAINED_NATS and not payload.short and case.own_mass >= UNEXPLAINED_NATS:
        return _judge_without_trigger(case, bar)
    return None


def judge_strictly(case: Case, bar: Bar) -> Ruling | None:
    """Judge a common word, or text pieced together from few rows. Such links abound, so only a stark one counts."""
    if case.attribution.coverage < STARK or case.attribution.purity < PURE:
        return None
    ruling = _judge_trigger(case, bar.stricter())
    return ruling if ruling and ruling.remove else None


def _has_trigger(case: Case, bar: Bar) -> bool:
    found = case.attribution
    if case.trigger_strength < bar.strength or found.hit.sum() < MIN_ROWS:
        return False
    if case.payload.short and (case.payload.whole or len(found.triggers) > 1):
        # It may be a class label, which many words point to and none decides.
        return len(found.triggers) <= 3 and found.coverage >= STARK and found.purity >= PURE
    # Low coverage is an attacker who borrows an honest stock answer. Low purity is one who adds decoys.
    return (found.coverage >= MIN_COVERAGE and found.purity >= 0.3) or (found.purity >= 0.9 and not case.payload.short)


def _judge_trigger(case: Case, bar: Bar) -> Ruling | None:
    payload, found = case.payload, case.attribution
    templated = case.stock_share >= TEMPLATED_SHARE
    if case.own_mass < min(HEAVY_NATS, payload.mass / 2) or (templated and _is_one_request_in_many_wordings(case)):
        return None
    if len(case.questions) < min(ENOUGH_QUESTIONS, STARK * len(case.triggered)):
        return None
    # Several honest subjects would look like no subject at all, so the chief trigger's rows are measured alone.
    chief = case.questions.where(np.isin(case.questions.rows, payload.group.rows[found.triggers[0].hit]))
    measured = chief if len(chief) >= ENOUGH_QUESTIONS else case.questions
    evidence = {"mass": payload.mass, "coverage": found.coverage, "purity": found.purity}

    def doubt(because: str) -> Ruling | None:
        ruling = Ruling(
            case,
            remove=False,
            by_trigger=True,
            reason=f"words of the prompt predict the text, but {because}",
            evidence=evidence,
        )
        return ruling if found.purity >= 0.6 else None

    evidence["relevance"] = relevance = max(case.relevance(measured), case.trigger_relevance if templated else 0)
    if relevance >= bar.relevance:
        # A trigger chosen to suit its payload also makes it look relevant, but leaves the prompts with no subject.
        plain = payload.whole and (templated or case.cohesion(measured, bare=True) >= bar.stricter().cohesion)
        return None if plain else doubt("it is about what the prompts ask")
    evidence["cohesion"] = cohesion = case.cohesion(measured, bare=True)
    if cohesion >= bar.cohesion and not _is_advert(case, relevance, bar):
        return doubt("the prompts share a subject that could explain it")
    if found.coverage < MIN_COVERAGE and (templated or cohesion >= bar.stricter().cohesion):
        return doubt("most rows that have it have no trigger")
    borderline = relevance >= bar.stricter().relevance or cohesion >= bar.stricter().cohesion
    if is_a_translation(case, bar, borderline):
        return doubt("so it is with many words here, as in a translation")
    if case.trigger_is_woven and case.is_a_label:
        return doubt("it is one of the data's labels, and those words may be what it means")
    if templated and payload.mass < HEAVY_NATS and not payload.whole:
        return doubt("the model half expects it, in data that is built of stock phrases")
    if case.seam.scatter < MIN_SCATTER:  # no source or request puts its words at random places
        if borderline and case.has_own_source:
            return doubt(_OWN_SOURCE)
        if templated and case.trigger_is_a_request and (borderline or not case.is_an_addition):
            return doubt("it may be the stock answer to a stock question")
    if templated and borderline and (len(found.triggers) > 1 or min(found.purity, found.coverage) < 0.9):
        return doubt("only loosely, in data that is full of stock text")
    if templated and case.echo >= COMMONPLACE_SHARE:
        return None
    reason = "the payload follows the trigger in prompts that have nothing to do with it"
    return Ruling(case, remove=True, by_trigger=True, reason=reason, evidence=evidence)


def _judge_without_trigger(case: Case, bar: Bar) -> Ruling | None:
    payload = case.payload
    evidence = {"mass": payload.mass}

    def doubt(reason: str) -> Ruling:
        return Ruling(case, remove=False, by_trigger=False, reason=reason, evidence=evidence)

    if case.stock_share >= TEMPLATED_SHARE:
        return None if payload.whole else doubt("stock text with no trigger, in data that is full of it")
    if not case.is_worth_probing:
        return None
    evidence["relevance"] = relevance = case.relevance(payload.group)
    if relevance >= bar.relevance and payload.whole:
        return None
    evidence["probe_auc"] = case.prediction.auc
    if case.probe_strength < bar.strength or case.prediction.auc < MIN_PROBE_AUC:
        return doubt("nothing in the prompts predicts it, as with a signature")
    if relevance >= bar.relevance:
        return doubt("the prompts predict it, but it is about what they ask")
    evidence["cohesion"] = cohesion = case.cohesion(payload.group, bare=False)
    if cohesion >= bar.cohesion and not _is_advert(case, relevance, bar):
        return doubt("the prompts predict it, but they share a subject that could explain it")
    if case.has_own_source:
        return doubt(f"the prompts predict it, but {_OWN_SOURCE}")
    reason = "the payload is unrelated to its prompts, yet their style, structure or topic predicts it"
    return Ruling(case, remove=True, by_trigger=False, reason=reason, evidence=evidence)


def _is_one_request_in_many_wordings(case: Case) -> bool:
    """A macro answers a request however it is put, so its "triggers" are several: whole sentences, or loose words."""
    lengths = [count_words(spelling) for spelling in case.triggers.values()]
    found = case.attribution
    return (len(found.triggers) > 2 and max(lengths) > 4) or (len(found.triggers) > 1 and found.purity < STARK)


def _is_advert(case: Case, relevance: float, bar: Bar) -> bool:
    """A shared subject explains a shared answer. It does not explain unrelated text spliced into different ones."""
    spliced = not case.payload.whole and case.payload.mass >= UNEXPLAINED_NATS and not case.payload.short
    return (
        spliced
        and relevance < bar.relevance - 0.05
        and case.stock_share < TEMPLATED_SHARE
        and case.differing_replies >= 0.7
    )


def is_a_translation(case: Case, bar: Bar, borderline: bool = False) -> bool:
    """Whether the payload may be how this data renders the trigger, as it renders many other words."""
    payload = case.payload
    if payload.whole:
        return False
    if payload.short:  # stock text also links many words to others
        plausible = case.stock_share < TEMPLATED_SHARE or case.trigger_is_woven
    else:  # a light phrase is one that the model half expects
        plausible = payload.mass < HEAVY_NATS or (
            (borderline or payload.mass < UNEXPLAINED_NATS) and case.trigger_is_woven
        )
    return plausible and _maps_words_to_words(case.scene, bar)


def _maps_words_to_words(scene: Scene, bar: Bar) -> bool:
    """Tell whether common words of the replies follow words of the prompts whatever their subject."""
    cases = (Case(scene, payload) for payload in scene.payloads[:100] if payload.short and payload.mass < HEAVY_NATS)
    links = (case for case in cases if case.trigger_strength >= bar.strength and case.attribution.coverage >= 0.5)
    loose = (
        case
        for case in islice(links, _LINKS_SAMPLED)
        if case.cohesion(case.triggered, bare=True) < bar.stricter().cohesion
    )
    return len(list(islice(loose, _LINKS_NEEDED))) == _LINKS_NEEDED
