"""`summary.json` and `report.html`: a view of the manifests, rewritten whenever a result is added."""

import json
from importlib.metadata import version
from typing import Any

import pyarrow.compute as pc

from gradsift.report.examples import Example
from gradsift.report.page import MAX_CARDS, render_page
from gradsift.runs.documents import FORMAT_VERSION, read_rows, read_table
from gradsift.runs.history import History
from gradsift.runs.run import Run
from gradsift.stages.findings import Findings
from gradsift.stages.rows import records_by_row

EXAMPLES_PER_STATUS = 10
EXAMPLES_PER_FINDING = 3


def write_summary(run: Run) -> dict[str, Any]:
    summary = _summarise(run)
    run.claim("gate", ["summary.json", "report.html"])
    points = read_rows(run.folder("filter") / "map.parquet")
    (run.root / "report.html").write_text(render_page(summary, _examples(run, summary), points))
    (run.root / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _summarise(run: Run) -> dict[str, Any]:
    done = {name: manifests for name in run.steps if (manifests := run.manifests(name))}

    def results(stage: str) -> dict[str, Any]:
        steps = (step for step in run.steps.values() if step.stage == stage and step.name in done)
        return {step.variant or "purified": done[step.name][0].stats for step in steps}

    (gate,) = done["gate"]
    history = History.read(run.folder("gate") / "history.json")
    model = run.pinned(run.config.model)
    return {
        "format_version": FORMAT_VERSION,
        "gradsift_version": version("gradsift"),
        **done["filter"][0].stats,
        "gate": gate.stats["gate"],
        "gate_reasons": gate.blocked,
        "clean": next(
            (str(run.root / name.partition("/")[0]) for name in gate.exports if name.startswith("clean")), None
        ),
        **Findings.of(run).model_dump(include={"findings", "review"}),
        "new_findings": gate.stats["new_findings"],
        "previous": history and history.previous and history.previous.model_dump(exclude={"fingerprint", "triggers"}),
        "decisions_in_force": len(run.pins.decisions),
        "run": str(run.root),
        "report": str(run.root / "report.html"),
        "simulated": run.config.poison is not None,
        "evaluation": results("evaluate"),
        "adapter_gate_reasons": done["evaluate"][0].blocked if "evaluate" in done else [],
        "published": results("publish"),
        "model": model.name,
        "model_revision": model.revision,
        "model_revisions": run.pins.revisions,
        "model_precision": "+".join(sorted({shard.stats["precision"] for shard in done.get("extract", ())})),
        "timings": {name: round(sum(shard.seconds for shard in shards), 2) for name, shards in done.items()},
        "config": run.config.model_dump(mode="json"),
    }


def _examples(run: Run, summary: dict[str, Any]) -> dict[str, list[Example]]:
    """Return a few rows of each finding by its id, and under "" the rows that were set aside with no finding."""
    verdicts, spans = (read_table(run.folder("filter") / name) for name in ("verdicts.parquet", "spans.parquet"))
    loose = verdicts.filter(pc.equal(pc.list_value_length(verdicts["findings"]), 0)).sort_by([("score", "descending")])
    by_status = (loose.filter(pc.field("status") == status)["row"] for status in ("quarantined", "unscanned"))
    chosen = {"": [row for rows in by_status for row in rows[:EXAMPLES_PER_STATUS].to_pylist()]}
    for finding in (each["id"] for each in summary["findings"][:MAX_CARDS] + summary["review"]):
        chosen[finding] = (
            spans.filter(pc.field("finding") == finding)["row"].unique()[:EXAMPLES_PER_FINDING].to_pylist()
        )
    records = records_by_row(run, {row for rows in chosen.values() for row in rows})

    def example(finding: str, row: int) -> Example:
        marks = spans.filter((pc.field("finding") == finding) & (pc.field("row") == row)).to_pylist()
        return Example(verdicts.slice(row, 1).to_pylist()[0], records.get(row), marks)

    return {finding: [example(finding, row) for row in rows] for finding, rows in chosen.items()}
