"""The JSON documents and Parquet tables that a run stores. Each carries the format's version."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from gradsift.errors import InputError
from gradsift.runs.storage import Location

FORMAT_VERSION = 1
_VERSION_KEY = b"gradsift.format_version"


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_version(version: int, location: Location) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{location}: format {version} is from a newer gradsift; upgrade to read it")


class Document(BaseModel):
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, location: Location) -> Self | None:
        return None if location.size() is None else cls.parse(location.read_bytes(), location)

    @classmethod
    def parse(cls, content: bytes, location: Location) -> Self:
        try:
            check_version(Document.model_validate_json(content).format_version, location)
            return cls.model_validate_json(content)
        except ValidationError:
            raise InputError(f"{location}: damaged, or not written by gradsift") from None

    def dump(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def write(self, location: Location) -> None:
        location.write_text(self.dump())


def versioned(schema: pa.Schema) -> pa.Schema:
    return schema.with_metadata({_VERSION_KEY: str(FORMAT_VERSION)})


def column_types(schema: pa.Schema) -> dict[str, str]:
    return {column.name: str(column.type) for column in schema}


def write_table(table: pa.Table, location: Location) -> None:
    with location.writing() as path:
        stamped = table.replace_schema_metadata(versioned(table.schema).metadata)
        pq.write_table(stamped, path, write_page_checksum=True)


def read_table(location: Location, columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables(read_groups(location, columns))


def read_rows(location: Location, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    for group in read_groups(location, columns):
        for batch in group.to_batches(4096):
            yield from batch.to_pylist()


def read_groups(location: Location, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with location.reading() as path:
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                check_version(int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 1)), location)
                if not file.num_row_groups:
                    yield file.read(columns)
                for group in range(file.num_row_groups):
                    yield file.read_row_group(group, columns)
        except (ValueError, OSError):
            raise InputError(f"{location}: damaged Parquet file; delete it and run again") from None
