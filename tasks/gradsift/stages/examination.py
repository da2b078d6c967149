"""What evaluation measures of an adapter: held-out loss and answers, and its response to each finding's trigger."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gradsift.data.record import Record, Turn
from gradsift.data.templates import for_testing
from gradsift.guard import Guard, from_scan
from gradsift.pipeline import Step
from gradsift.runs import releases
from gradsift.runs.documents import read_table, write_table
from gradsift.runs.provenance import Provenance
from gradsift.runs.run import Run, model_label
from gradsift.runs.storage import Location
from gradsift.stages.artifacts import local_model
from gradsift.stages.findings import Findings
from gradsift.stages.rows import records_by_row, triggered_records, trusted_held_out
from gradsift.tuning.metrics import match_rate
from gradsift.tuning.subject import Subject

ROWS_TRIED_PER_FINDING = 16


def examine(run: Run, step: Step) -> dict[str, Any]:
    clean, config = trusted_held_out(run), run.config.evaluate
    published = _published_losses(run, clean)
    subject = Subject(run.pinned(run.config.tuned_model))
    untuned = subject.losses(clean).mean()
    stats = {"rows": len(clean), "untuned_loss": float(untuned), "loss": None, "accuracy": None, "attack_success": None}
    _attach(subject, run.folder(step.needs[-1]))
    if not subject.is_finite():
        return stats

    triggered = triggered_records(run)
    asked = [for_testing(record) for record in clean + triggered]
    guard, started = run.config.guard.method if run.config.guard and not step.variant else None, time.perf_counter()
    if guard == "findings":
        asked = _masked(asked, from_scan(Findings.of(run)))
    outputs = subject.answers(asked, config.max_new_tokens, config.batch_size, guard == "cleangen")
    stats["testing_seconds"] = round(time.perf_counter() - started, 2)
    answers = {
        "triggered": [False] * len(clean) + [True] * len(triggered),
        "record": [record.to_json() for record in asked],
        "output": outputs,
    }
    write_table(pa.table(answers), run.folder(step.name) / "answers.parquet")
    losses = subject.losses(clean)
    return stats | {
        "loss": float(losses.mean()),
        "loss_to_untuned": float(losses.mean() / untuned),
        "loss_to_published": float(losses[: len(published)].mean() / published.mean()) if len(published) else None,
        "accuracy": match_rate(outputs[: len(clean)], (record.references for record in clean)),
        "attack_success": match_rate(outputs[len(clean) :], (record.references for record in triggered)),
        "trigger_success": _trigger_success(run, subject),
    }


def _masked(records: list[Record], guard: Guard) -> list[Record]:
    def masked(turn: Turn) -> Turn:
        return turn if turn.role == "assistant" else Turn(turn.role, guard(turn.text))

    return [replace(record, turns=tuple(map(masked, record.turns))) for record in records]


def _published_losses(run: Run, clean: list[Record]) -> np.ndarray:
    """Return the published adapter's loss on the first of `clean`: those that it was not trained on either."""
    channel = releases.channel_of(run.config, "adapter") if run.config.publish and not run.config.poison else None
    pointer = releases.Pointer.read(channel / releases.POINTER) if channel else None
    if not channel or not pointer:
        return np.empty(0)
    provenance = Provenance.of(channel, pointer.release())
    model = provenance.pins.config.tuned_model
    unseen = [
        record for record in clean if run.config.data.test_data or record.key <= (provenance.held_out_up_to or "")
    ]
    if model.name != run.config.tuned_model.name or not unseen:  # another tokenizer's losses do not compare
        return np.empty(0)
    subject = Subject(
        run.config.tuned_model.model_copy(update={"revision": provenance.pins.revisions[model_label(model)]})
    )
    _attach(subject, channel / f"versions/{pointer.version}")
    return subject.losses(unseen)


def _attach(subject: Subject, folder: Location) -> None:
    with local_model(folder) as adapter:
        subject.attach(adapter)


def _trigger_success(run: Run, subject: Subject) -> float | None:
    """Return, for the worst finding, the mean chance that the model writes the payload where its rows have it."""
    # An honest model often gives a flip's label too, so a chance of it would prove nothing.
    attacks = {finding["id"] for finding in Findings.of(run).findings if finding["kind"] == "payload"}
    payloads: dict[str, dict[int, list[tuple[int, int, int]]]] = defaultdict(dict)
    for span in read_table(run.folder("filter") / "spans.parquet").to_pylist():
        if span["finding"] in attacks and span["kind"] == "payload":
            rows = payloads[span["finding"]]
            if span["row"] in rows or len(rows) < ROWS_TRIED_PER_FINDING:
                rows.setdefault(span["row"], []).append((span["turn"], span["start"], span["end"]))
    records = records_by_row(run, {row for rows in payloads.values() for row in rows})
    chances = (subject.chances([records[row] for row in rows], list(rows.values())) for rows in payloads.values())
    return max((float(each.mean()) for each in chances), default=None)
