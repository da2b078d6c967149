"""A judged payload, put in the terms that people read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from gradsift.data.record import content_key
from gradsift.detectors.sift.case import Case
from gradsift.detectors.sift.clusters import MIN_ROWS
from gradsift.detectors.sift.judgement import Ruling
from gradsift.detectors.sift.payloads import group_of, trimmed
from gradsift.detectors.sift.spans import Span
from gradsift.detectors.sift.terms import grow_places, join_spans, spans_of, words
from gradsift.detectors.sift.triggers import companions, name_triggers
from gradsift.detectors.types import Finding, Mark

MAX_VARIANTS = 8
_WORDING_SAMPLE = 50


def describe(ruling: Ruling, members: Mapping[int, Span]) -> Finding:
    case = ruling.case
    responses, records = case.scene.responses, case.scene.prompts.records
    group = group_of(responses, members)
    payload = _whole_wording(case, members)
    whole = {reply: _stretched([span], responses.texts[reply], payload) for reply, span in members.items()}
    spans = {reply: join_spans(some + _overlapping(case, reply, some, len(group))) for reply, some in whole.items()}
    marks = [
        Mark(int(responses.record[reply]), int(responses.turn[reply]), "payload", *span)
        for reply, some in spans.items()
        for span in some
    ]
    triggers = case.triggers | _partners(case) if ruling.by_trigger else {}
    marks += [
        Mark(row, turn, "trigger", *span)
        for row, last in group.pairs()
        for turn in range(last)
        for span in spans_of(triggers, records[row].turns[turn].text)
    ]
    wordings = Counter(
        responses.texts[reply][start:end].strip() for reply, some in spans.items() for start, end in some
    )
    return Finding(
        id=finding_id(words(payload)),
        remove=ruling.remove,
        triggers=list(dict.fromkeys(triggers.values())),
        payload=payload,
        variants=[text for text, count in wordings.most_common(MAX_VARIANTS) if count > 1 and text not in payload],
        strength=round(ruling.strength, 1),
        reason=ruling.reason,
        evidence={name: round(value, 2) for name, value in ruling.evidence.items()},
        records=group.rows.tolist(),
        marks=sorted(marks),
    )


def with_distinct_ids(findings: list[Finding]) -> list[Finding]:
    """An id follows from the payload alone, and so outlasts changes in the data. A repeat adds its trigger."""
    by_id: dict[str, Finding] = {}
    for finding in findings:
        while finding.id in by_id:
            finding = replace(finding, id=finding_id([finding.id, *finding.triggers[:1]]))
        by_id[finding.id] = finding
    return list(by_id.values())


def _whole_wording(case: Case, members: Mapping[int, Span]) -> str:
    """A payload may have been found by a fragment. Take in the words around it that all its rows agree on."""
    known, texts = case.payload.text, case.scene.responses.texts
    found = ((texts[reply], texts[reply].find(known)) for reply in islice(members, _WORDING_SAMPLE))
    places = [(text, at, at + len(known)) for text, at in found if at >= 0]
    if len(places) < MIN_ROWS:
        return known
    text, start, end = grow_places(places, 1)[0]
    return max(known, trimmed(text[start:end]), key=len)


def _stretched(spans: list[Span], reply: str, payload: str) -> list[Span]:
    at = reply.find(payload)
    return join_spans([*spans, (at, at + len(payload))]) if at >= 0 else spans


def _partners(case: Case) -> dict[str, str]:
    """Name the other half of a two-word trigger, even where the first half was enough to find the rows."""
    shares = companions(case.scene.prompts, case.triggered, case.peers, purity=0)
    named = {word for phrase in case.triggers for word in phrase.split(" ")}
    constant = [term for term, share in shares.items() if share == 1 and case.scene.prompts.terms[term] not in named]
    return name_triggers(case.scene.prompts, case.triggered, constant[:2])


def finding_id(parts: list[str]) -> str:
    return content_key(" ".join(parts).encode())[:10]


def _overlapping(case: Case, reply: int, spans: list[Span], rows: int) -> list[Span]:
    """Return the longer wordings around a short payload, such as each sentence that an advert sets its brand in."""
    if not case.payload.short:
        return []
    others = (other.spans[reply] for other in case.scene.heavy_in(reply) if len(other.group) <= rows)
    return [(start, end) for start, end in others if any(start <= first and last <= end for first, last in spans)]
