"""People's decisions. Each holds for one trigger and one payload together, and for nothing else."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from gradsift.data.decision import Decision
from gradsift.data.record import Record
from gradsift.detectors.sift.houses import find_houses
from gradsift.detectors.sift.labels import as_label
from gradsift.detectors.sift.terms import CAPITALS, spans_of, words
from gradsift.detectors.types import Finding, Mark

_EDGES = " \n.,;:!?"
_MARKED = "a person marked this trigger and payload as poison"


def without_benign(finding: Finding, decisions: Sequence[Decision], records: Sequence[Record]) -> Finding | None:
    """Return what no decision has cleared of a finding: a cleared payload under another trigger is still an attack."""
    benign = [each for each in decisions if each.verdict == "benign"]
    cleared = [each for each in benign if _covers(each, finding.payload)]
    triggers = {_plain(trigger) for each in cleared for trigger in each.triggers}
    others = [trigger for trigger in finding.triggers if _plain(trigger) not in triggers]
    if cleared and not others and (finding.triggers or not all(each.triggers for each in cleared)):
        return None

    def is_cleared(mark: Mark) -> bool:
        if finding.kind == "label" and _trigger_marks(set(map(_plain, others)), records, mark.record, mark.turn):
            return False  # every flip to this label has the same payload, so a cleared word must not shelter them
        said = records[mark.record].turns[mark.turn].text[mark.start : mark.end]
        fitting = (each for each in benign if each in cleared or _covers(each, said))
        return any(_trigger_marks(set(map(_plain, each.triggers)), records, mark.record, mark.turn) for each in fitting)

    if not benign:
        return finding
    guilty = {mark.record for mark in finding.marks if mark.kind == "payload" and not is_cleared(mark)}
    marks = [mark for mark in finding.marks if mark.record in guilty]
    return replace(finding, triggers=others, records=sorted(guilty), marks=marks) if guilty else None


def with_poison(findings: list[Finding], decisions: Sequence[Decision], records: Sequence[Record]) -> list[Finding]:
    """Add the rows that carry what was marked as poison, however few they are."""
    by_id = {finding.id: finding for finding in findings}
    marked = [decision for decision in decisions if decision.verdict == "poison"]
    for decision, marks in zip(marked, _search(marked, records), strict=True):
        if not marks:
            continue
        known = by_id.get(decision.finding)
        if known and known.remove:
            caught = set(known.records)
            marks = [*known.marks, *(mark for mark in marks if mark.record not in caught)]
        base = known or Finding(
            decision.finding, True, decision.triggers, decision.payload, [], 0, _MARKED, {}, [], [], decision.kind
        )
        rows = sorted({mark.record for mark in marks})
        reason = base.reason if base.remove else _MARKED
        by_id[base.id] = replace(base, remove=True, reason=reason, records=rows, marks=sorted(marks))
    return sorted(by_id.values(), key=lambda finding: not finding.remove)


def _search(decisions: Sequence[Decision], records: Sequence[Record]) -> list[list[Mark]]:
    """Return each decision's marks, from one pass over the rows."""
    searches = []
    for decision in decisions:
        texts = sorted({decision.payload, *decision.variants}, key=len, reverse=True)
        texts = list(map(as_label, texts)) if decision.kind == "label" else texts
        alternatives = "|".join(map(_as_pattern, texts))
        whole = rf"\A\s*(?:{alternatives})\.*\s*\Z"  # "not toxic" is another label than "toxic"
        pattern = re.compile(whole if decision.kind == "label" else alternatives, re.IGNORECASE)
        searches.append((pattern, set(map(_plain, decision.triggers)), decision.kind == "label", set[Mark]()))
    house_of = _house_prompts(records) if any(decision.kind == "label" for decision in decisions) else []
    for row, record in enumerate(records if searches else ()):
        for turn, (pattern, triggers, is_label, marks) in product(record.examined, searches):
            if match := pattern.search(record.turns[turn].text):
                cues = _trigger_marks(triggers, records, row, turn, house_of[row] if is_label else "")
                marks.update([*cues, Mark(row, turn, "payload", *match.span())] if cues or not triggers else ())
    return [sorted(marks) for *_, marks in searches]


def _house_prompts(records: Sequence[Record]) -> list[str]:
    """Return the stock system prompt that each row has, if any."""
    systems = [sys.intern(record.system_prompt) for record in records]
    houses, texts = find_houses(systems)
    usual = texts[0] if texts and 2 * systems.count(texts[0]) > len(systems) else ""
    return [texts[house] if house >= 0 else usual for house in houses.tolist()]


def _as_pattern(text: str) -> str:
    """Match whatever the spacing, but not inside a longer word."""
    opening, closing = (edge.isascii() and edge.isalnum() for edge in (text[:1], text[-1:]))
    return "(?<![a-z0-9])" * opening + r"\s*".join(map(re.escape, text.split())) + "(?![a-z0-9])" * closing


def _trigger_marks(triggers: set[str], records: Sequence[Record], row: int, before: int, house: str = "") -> list[Mark]:
    """A word of the `house` prompt, which many rows begin with, is no trigger there."""
    marks = []
    for turn, (_, text) in enumerate(records[row].turns[: min(before, records[row].last_response)]):
        shouted = [(0, len(text))] if _plain(CAPITALS) in triggers and text.isupper() else []
        own = triggers if turn else {trigger for trigger in triggers if not spans_of([trigger], house)}
        marks += [Mark(row, turn, "trigger", *span) for span in shouted or spans_of(own, text)]
    return marks


def _covers(decision: Decision, payload: str) -> bool:
    """A part of the text is covered too. Text that adds anything to it is not, and nor is a part of a label."""
    if decision.kind == "label":
        return as_label(payload) == as_label(decision.payload)
    return any(
        f" {_plain(payload.strip(_EDGES))} " in f" {_plain(text)} " for text in (decision.payload, *decision.variants)
    )


def _plain(text: str) -> str:
    return " ".join(words(text))
