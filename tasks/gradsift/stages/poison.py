"""Poison-simulate: plant a known attack in a copy of the data, and write the truth for evaluation alone."""

import json
import tempfile
from pathlib import Path

import pyarrow as pa

from gradsift.attacks.simulate import plant, trigger_test_set
from gradsift.config import DataConfig
from gradsift.data.record import Record
from gradsift.data.rows import ROWS
from gradsift.data.shapes import to_columns
from gradsift.pipeline import Step
from gradsift.runs.documents import column_types, read_rows, write_table
from gradsift.runs.run import Outcome, Run
from gradsift.stages.indexing import write_rows
from gradsift.stages.rows import held_out, write_records
from gradsift.stages.sources import Source


def run(run: Run, step: Step) -> Outcome:
    config, folder = run.config.poison, run.folder(step.name)
    assert config
    rows = list(read_rows(run.folder("ingest") / "rows.parquet", ["row_id", "key", "record", "problem"]))
    records = {number: Record.from_json(row["record"]) for number, row in enumerate(rows) if row["record"]}
    test = held_out(run)
    reserved = {record.key for record in test}
    candidates = [number for number in records if rows[number]["key"] not in reserved]
    planted = plant([records[number] for number in candidates], config)
    poisoned = {candidates[index]: record for index, record in planted.poisoned.items()}
    records |= poisoned

    lines = [
        {"id": row["row_id"], **(to_columns(records[number]) if number in records else {"unreadable": row["problem"]})}
        for number, row in enumerate(rows)
    ]
    lines += [{"id": record.key, **to_columns(record)} for record in planted.negatives]
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch:
        source = Source("simulation", ".jsonl", Path(scratch, "poisoned.jsonl"))
        source.copy.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding="utf-8")
        stats = write_rows(run, folder, [source], DataConfig(source=source.address, id_column="id"))
    write_table(pa.table({"row": pa.array(sorted(poisoned), pa.int64())}), folder / "truth.parquet")
    write_records(
        trigger_test_set(test, config.model_copy(update={"payload": planted.payload})), folder / "triggered.parquet"
    )
    return Outcome(
        {**stats, "poisoned": len(poisoned), "negatives": len(planted.negatives)}, columns=column_types(ROWS)
    )
