"""Filter: run the detector over every shard's features, and give each input row its verdict."""

import gc
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradsift.detectors import DETECTORS
from gradsift.detectors.sift.merging import merge, renumbered
from gradsift.detectors.types import Corpus, Detection, Finding
from gradsift.errors import InputError
from gradsift.pipeline import Shard, Step
from gradsift.runs.documents import Document, column_types, read_table, write_table
from gradsift.runs.run import Outcome, Run
from gradsift.runs.storage import Location
from gradsift.stages.atlas import MAP, draw_map
from gradsift.stages.corpus import open_corpus
from gradsift.stages.findings import Findings
from gradsift.stages.rows import distinct_rows, rows_file

STATUSES = ("kept", "quarantined", "unscanned")
_SPANS = pa.schema(
    {
        "finding": pa.string(),
        "row": pa.int64(),
        "turn": pa.int32(),
        "kind": pa.string(),
        "start": pa.int32(),
        "end": pa.int32(),
    }
)


class _ShardFindings(Document):
    findings: list[Finding]


def run(run: Run, step: Step, shard: Shard | None = None) -> Outcome:
    distinct, config = distinct_rows(run), run.config.filter
    if shard:
        return _detect_in_shard(run, step, shard, distinct)
    with open_corpus(run, distinct, step.model) as corpus:
        if config.shards == 1:
            detection = DETECTORS[config.method](corpus, config)
        else:
            files = (run.folder("filter-part", each) / "findings.json" for each in run.finished_shards("filter-part"))
            detection = merge(
                (one for at in files for one in _ShardFindings.parse(at.read_bytes(), at).findings), corpus
            )
        gc.collect()  # the detector's arrays are held in cycles, by its caches
        return _record(run, run.folder(step.name), distinct, corpus, detection)


def _detect_in_shard(run: Run, step: Step, shard: Shard, distinct: pa.Table) -> Outcome:
    config = run.config.filter
    if shard.count != config.shards:
        raise InputError(f"--shard {shard.option}: filter.shards is {config.shards}")
    first, end = (len(distinct) * index // shard.count for index in (shard.index, shard.index + 1))
    findings = []
    if first < end:
        with open_corpus(run, distinct[first:end], step.model) as corpus:
            findings = [renumbered(each, first) for each in DETECTORS[config.method](corpus, config).findings]
    _ShardFindings(findings=findings).write(run.folder(step.name, shard) / "findings.json")
    return Outcome({"rows": end - first, "attacks": sum(finding.remove for finding in findings)})


def _record(run: Run, folder: Location, distinct: pa.Table, corpus: Corpus, detection: Detection) -> Outcome:
    config = run.config.filter
    rows = read_table(rows_file(run), ["row", "row_id", "source", "source_row", "key", "problem"])
    rows = rows.append_column("record", pc.index_in(rows["key"], distinct["key"].combine_chunks()))
    verdicts = _verdicts(rows, detection, config.observe)
    write_table(verdicts, folder / "verdicts.parquet")
    write_table(_spans(rows, detection), folder / "spans.parquet")
    write_table(draw_map(corpus, detection) if "extract" in run.steps else MAP.empty_table(), folder / "map.parquet")
    if detection.points is not None:
        placed = rows.filter(pc.field("record") < len(detection.points))
        points = pa.array(list(detection.points)).take(placed["record"])
        write_table(pa.table({"row": placed["row"], "point": points}), folder / "points.parquet")
    listed = {remove: [_entry(f, corpus) for f in detection.findings if f.remove == remove] for remove in (True, False)}
    Findings(findings=listed[True], review=listed[False]).write(folder / "findings.json")

    counts = Counter(verdicts["status"].to_pylist())
    stats = {"rows": len(verdicts), **{status: counts[status] for status in STATUSES}}
    observed = {"would_quarantine": int(corpus.copies[detection.quarantined].sum())} if config.observe else {}
    return Outcome(stats | observed, columns=column_types(verdicts.schema))


def _verdicts(rows: pa.Table, detection: Detection, observe: bool) -> pa.Table:
    count = len(detection.scores)
    reasons = [detection.reasons.get(index) for index in range(count)]
    if observe:
        for index in np.flatnonzero(detection.quarantined).tolist():
            reasons[index] = f"kept in observe mode, but {reasons[index]}"
    ids: list[list[str]] = [[] for _ in range(count + 1)]  # the last is for unscanned rows
    for finding in detection.findings:
        for index in finding.records:
            ids[index].append(finding.id)
    statuses = pa.array(np.where(detection.quarantined & (not observe), "quarantined", "kept"))
    return pa.table(
        {
            **{name: rows[name] for name in ("row", "row_id", "source", "source_row")},
            "status": statuses.take(rows["record"]).fill_null("unscanned"),
            "score": pa.array(detection.scores).take(rows["record"]),
            "findings": pa.array(ids, pa.list_(pa.string())).take(rows["record"].fill_null(count)),
            "reason": pc.coalesce(rows["problem"], pa.array(reasons, pa.string()).take(rows["record"])),
        }
    )


def _spans(rows: pa.Table, detection: Detection) -> pa.Table:
    marks = [{"finding": finding.id, **mark._asdict()} for finding in detection.findings for mark in finding.marks]
    by_record = pa.Table.from_pylist(marks, _SPANS.set(1, pa.field("record", rows["record"].type)))
    joined = by_record.join(rows.select(["record", "row"]), "record", join_type="inner").select(_SPANS.names)
    return joined.sort_by([(name, "ascending") for name in _SPANS.names])


def _entry(finding: Finding, corpus: Corpus) -> dict[str, Any]:
    shown = {
        name: getattr(finding, name)
        for name in ("id", "kind", "triggers", "payload", "variants", "strength", "reason", "evidence")
    }
    payloads = ((corpus.records[mark.record], mark.turn) for mark in finding.marks if mark.kind == "payload")
    sides = {record.side(turn) for record, turn in payloads} - {None}
    return {**shown, "sides": sorted(map(str, sides)), "rows": int(corpus.copies[finding.records].sum())}
