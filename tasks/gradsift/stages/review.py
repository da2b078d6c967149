"""What a person asks of a finished run: why a row got its verdict, and that a finding be decided otherwise."""

from typing import Any, Literal

import pyarrow.compute as pc

from gradsift.data.decision import Decision
from gradsift.errors import InputError
from gradsift.report.examples import Example
from gradsift.runs.decisions import add_decision
from gradsift.runs.documents import read_table
from gradsift.runs.run import Run, read_pins
from gradsift.runs.storage import Location, locate
from gradsift.stages.findings import Findings
from gradsift.stages.rows import records_by_row


def open_scan(address: str) -> Run:
    """Open a run where it now lies, which need not be where it was made."""
    pins = read_pins(locate(address))
    run = Run(pins.config, pins, locate(address), as_stored=True)
    if not run.finished("filter"):
        raise InputError(f"{address}: this run has no verdicts yet")
    return run


def explain(run: Run, row: int | None, row_id: str | None) -> tuple[Example, list[dict[str, Any]]]:
    """Return the row with its marks, and the findings that it is part of."""
    verdicts = read_table(run.folder("filter") / "verdicts.parquet")
    column, value = ("row", row) if row_id is None else ("row_id", row_id)
    found = verdicts.filter(pc.field(column) == value).slice(0, 1).to_pylist()
    if not found:
        raise InputError(f"{run.root}: there is no {column} {value}; rows are numbered from 0 to {len(verdicts) - 1}")
    number, stored = found[0]["row"], Findings.of(run)
    marks = read_table(run.folder("filter") / "spans.parquet").filter(pc.field("row") == number).to_pylist()
    findings = [each for each in stored.findings + stored.review if each["id"] in found[0]["findings"]]
    return Example(found[0], records_by_row(run, {number}).get(number), marks), findings


def decide(run: Run, name: str, verdict: Literal["benign", "poison"], note: str, file: str | None) -> Location:
    stored = Findings.of(run)
    known = {each.finding: each.model_dump() for each in run.pins.decisions}
    known |= {each["id"]: each for each in stored.findings + stored.review}
    if name not in known:
        raise InputError(f"{run.root}: there is no finding {name}; it has {', '.join(known) or 'none'}")
    texts = {key: known[name][key] for key in ("kind", "triggers", "payload", "variants")}
    moved = not run.config.filter.decisions and not run.config.run_id
    location = locate(file) if file else run.root / "decisions.yaml" if moved else locate(run.config.decisions)
    add_decision(location, Decision(finding=name, verdict=verdict, note=note, **texts))
    return location
