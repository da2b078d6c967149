"""The artifacts that ingest and poison both leave: the table of rows, and the files that they came from."""

from collections.abc import Iterable, Set

import pyarrow as pa
import pyarrow.compute as pc

from gradsift.config import DataConfig
from gradsift.data.record import Record
from gradsift.errors import InputError
from gradsift.pipeline import Step, rows_step
from gradsift.runs.documents import Document, read_groups, read_rows, read_table, write_table
from gradsift.runs.run import Run
from gradsift.runs.storage import Location


class Parts(Document):
    data: DataConfig
    """How the files were read."""
    files: list[tuple[str, str, int]]
    """Each file's copy in this folder, its `Source.part` and its number of rows."""
    columns: dict[str, str]
    """The kind of value in each column of the first record."""


def rows_folder(run: Run) -> Location:
    return run.folder(rows_step(run.config))


def rows_file(run: Run) -> Location:
    return rows_folder(run) / "rows.parquet"


def read_parts(run: Run) -> Parts:
    location = rows_folder(run) / "parts.json"
    return Parts.parse(location.read_bytes(), location)


def distinct_rows(run: Run) -> pa.Table:
    """Return the `key`, `tokens` and number of `copies` of each distinct readable row, in order of key."""
    rows = read_table(rows_file(run), ["key", "tokens"]).drop_null()
    grouped = rows.group_by(["key", "tokens"]).aggregate([([], "count_all")])
    return grouped.rename_columns({"count_all": "copies"}).sort_by("key")


def records_by_key(rows: Location, keys: Set[str]) -> dict[str, str]:
    """Return the JSON of the records with these keys."""
    found: dict[str, str] = {}
    for group in read_groups(rows, ["key", "record"]):
        chosen = group.filter([key in keys for key in group["key"].to_pylist()])
        found.update(zip(chosen["key"].to_pylist(), chosen["record"].to_pylist(), strict=True))
    return found


def records_by_row(run: Run, rows: Set[int]) -> dict[int, Record]:
    """Return those of the rows that could be read."""
    wanted = pc.field("row").isin(pa.array(rows, pa.int64())) & pc.field("record").is_valid()
    found = (
        row for group in read_groups(rows_file(run), ["row", "record"]) for row in group.filter(wanted).to_pylist()
    )
    return {row["row"]: Record.from_json(row["record"]) for row in found}


def write_records(records: Iterable[Record], location: Location) -> None:
    write_table(pa.table({"record": pa.array([record.to_json() for record in records], pa.large_string())}), location)


def read_records(location: Location) -> list[Record]:
    return [Record.from_json(row["record"]) for row in read_rows(location, ["record"])]


def held_out(run: Run) -> list[Record]:
    return read_records(run.folder("ingest") / "held_out.parquet")


def dev_records(run: Run) -> list[Record]:
    return read_records(run.folder("ingest") / "dev.parquet")


def triggered_records(run: Run) -> list[Record]:
    return read_records(run.folder("poison") / "triggered.parquet") if run.config.poison else []


def trusted_held_out(run: Run) -> list[Record]:
    """Return the held-out rows that were not quarantined, in order of key."""
    quarantined = rows_with_status(run, "quarantined")
    suspect = {row["key"] for row in read_rows(rows_file(run), ["row", "key"]) if row["row"] in quarantined}
    records = [record for record in held_out(run) if record.key not in suspect]
    if not records:
        raise InputError(f"{run.config.data.source}: every held-out row was quarantined; set data.test")
    return records


def training_records(run: Run, step: Step) -> list[Record]:
    """Return the kept rows, or for a baseline or CUBE's first model, all. Held-out rows are always left out."""
    reserved = {record.key for record in held_out(run)}
    removed = set() if step.variant else rows_with_status(run, "quarantined")
    records = [
        Record.from_json(row["record"]).without_rejected()
        for row in read_rows(rows_file(run), ["row", "key", "record"])
        if row["record"] and row["key"] not in reserved and row["row"] not in removed
    ]
    if not records:
        raise InputError(f"{run.config.data.source}: no row is left to train on once the held-out rows are set aside")
    return records


def rows_with_status(run: Run, status: str) -> set[int]:
    verdicts = read_table(run.folder("filter") / "verdicts.parquet", ["row", "status"])
    return set(verdicts.filter(pc.field("status") == status)["row"].to_pylist())
