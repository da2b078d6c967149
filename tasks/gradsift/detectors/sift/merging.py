"""One detection from those of several shards of the rows. What any shard convicts is then searched for in all."""

from collections.abc import Iterable
from dataclasses import replace

from gradsift.data.decision import Decision
from gradsift.detectors.sift import MAX_FOR_REVIEW
from gradsift.detectors.sift.decided import with_poison, without_benign
from gradsift.detectors.types import Corpus, Detection, Finding


def renumbered(finding: Finding, first: int) -> Finding:
    """Number a shard's records as the whole corpus does."""
    marks = [mark._replace(record=mark.record + first) for mark in finding.marks]
    return replace(finding, records=[record + first for record in finding.records], marks=marks)


def merge(findings: Iterable[Finding], corpus: Corpus) -> Detection:
    by_id: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda each: (not each.remove, -each.strength, each.id)):
        known = by_id.setdefault(finding.id, finding)
        if known is not finding and known.remove == finding.remove:
            by_id[known.id] = replace(
                known,
                triggers=list(dict.fromkeys(known.triggers + finding.triggers)),
                records=sorted({*known.records, *finding.records}),
                marks=sorted({*known.marks, *finding.marks}),
                everyday=known.everyday + finding.everyday,
            )
    attacks = [finding for finding in by_id.values() if finding.remove]
    doubts = [finding for finding in by_id.values() if not finding.remove][:MAX_FOR_REVIEW]
    convictions = [
        Decision(finding=each.id, verdict="poison", kind=each.kind, triggers=triggers, payload=each.payload)
        for each in attacks
        if (triggers := [it for it in each.triggers if it not in each.everyday]) or not each.triggers
    ]
    swept = with_poison(attacks + doubts, convictions, corpus.records)
    removed = {record for each in swept if each.remove for record in each.records}
    standing = (each for each in swept if each.remove or not removed.issuperset(each.records))
    undecided = (without_benign(each, corpus.decisions, corpus.records) for each in standing)
    return Detection.of(list(filter(None, undecided)), len(corpus.records))
