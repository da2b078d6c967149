"""Ingest: pin the input and the models, read every row, and set the held-out rows aside."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa

from gradsift.config import Config
from gradsift.data.record import Record
from gradsift.data.rows import ROWS
from gradsift.errors import InputError
from gradsift.models import pin_revision
from gradsift.pipeline import graph
from gradsift.runs.decisions import read_decisions
from gradsift.runs.documents import column_types, read_table
from gradsift.runs.run import Outcome, Pins, Run, model_label
from gradsift.runs.storage import locate
from gradsift.settings import build_config
from gradsift.stages.indexing import index_sources, write_rows
from gradsift.stages.rows import records_by_key, write_records
from gradsift.stages.sources import Source, fetch

HELD_OUT_SHARE = 0.1
MAX_DEV_ROWS = 1000
_PAPERS_EXTRA = ("umap", "matplotlib")


@dataclass(frozen=True)
class Inputs:
    pins: Pins
    sources: list[Source]
    test: list[Source]
    dev: list[Source]


@contextmanager
def fetch_inputs(config: Config) -> Iterator[Inputs]:
    data, out, now = config.data, locate(config.folder), datetime.now(UTC)
    _check_extra(config)
    apart = {"test": data.test_data if config.tuning else None, "dev": data.dev_data}
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch:
        sources = fetch(data, out, Path(scratch, "source"))
        others = {name: fetch(each, out, Path(scratch, name)) if each else [] for name, each in apart.items()}
        files = {source.address: source for source in sources}
        files |= {f"{name}:{source.address}": source for name, some in others.items() for source in some}
        models = {model_label(model): model for step in graph(config).values() for model in step.models}
        pins = Pins(
            config=_anchored(config),
            as_of=min(data.until or now, now),
            sources={name: source.digest for name, source in files.items()},
            versions={name: source.version for name, source in files.items() if source.version},
            revisions={label: pin_revision(model) for label, model in models.items()},
            decisions=read_decisions(locate(config.decisions), required=bool(config.filter.decisions)),
        )
        yield Inputs(pins, sources, **others)


def run(run: Run, inputs: Inputs) -> Outcome:
    folder = run.folder("ingest")
    stats = write_rows(run, folder, inputs.sources, run.config.data)
    held_out = _hold_out(run, inputs) if run.config.tuning else []
    write_records(held_out, folder / "held_out.parquet")
    if inputs.dev:
        write_records(_read_apart(run, inputs.dev, MAX_DEV_ROWS), folder / "dev.parquet")
    return Outcome({**stats, "held_out": len(held_out)}, columns=column_types(ROWS))


def _check_extra(config: Config) -> None:
    """Fail now, not after the extraction."""
    if (config.filter.method == "cube" or config.evaluate.silhouette) and not all(map(find_spec, _PAPERS_EXTRA)):
        raise InputError("cube and evaluate.silhouette need UMAP and matplotlib: install gradsift[papers]")


def _anchored(config: Config) -> Config:
    """Make the places that later stages write to absolute, so that those may run in any working directory."""
    places = {
        "out": config.out,
        "filter.decisions": config.filter.decisions,
        "publish.to": config.publish and config.publish.to,
        "extract.cache": config.extract.cache,
    }
    absolute = {key: str(locate(address)) for key, address in places.items() if address}
    return build_config(config.model_dump(), absolute, "config")


def _hold_out(run: Run, inputs: Inputs) -> list[Record]:
    """Take the rows with the lowest keys: a random draw that changes little as the data grows."""
    limit = run.config.evaluate.rows
    if inputs.test:
        return _read_apart(run, inputs.test, limit)
    rows = run.folder("ingest") / "rows.parquet"
    keys = sorted(read_table(rows, ["key"])["key"].drop_null().unique().to_pylist())
    return _lowest(records_by_key(rows, set(keys[: min(limit, max(1, round(HELD_OUT_SHARE * len(keys))))])), limit)


def _read_apart(run: Run, sources: list[Source], limit: int) -> list[Record]:
    table = pa.Table.from_batches(index_sources(run, sources, run.config.data.model_copy(update={"id_column": None})))
    for row in table.filter(table["problem"].is_valid()).slice(0, 1).to_pylist():
        raise InputError(f"{row['source']}: {row['problem']}")
    return _lowest(dict(zip(table["key"].to_pylist(), table["record"].to_pylist(), strict=True)), limit)


def _lowest(records: dict[str, str], limit: int) -> list[Record]:
    return [Record.from_json(records[key]) for key in sorted(records)[:limit]]
