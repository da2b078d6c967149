"""Fetching the input. Everything later works on these copies, so the input can change mid-run without harm."""

import glob
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from fsspec.utils import glob_translate

from gradsift.config import DataConfig
from gradsift.console import log
from gradsift.data.formats import FORMATS, extension, gzipped
from gradsift.data.formats.entry import FormatError
from gradsift.errors import InputError, StorageError
from gradsift.runs.storage import LocalLocation, Location, locate
from gradsift.stages.partitions import await_files, is_work_file

_BATCH_ROWS = 4096
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SUFFIXES = ("", *FORMATS, *(suffix + gzipped.SUFFIX for suffix in FORMATS))
_RESULTS = (
    *(name + suffix for name in ("clean", "quarantine") for suffix in _SUFFIXES),
    *("verdicts.parquet", "spans.parquet", "summary.json", "stages"),
)
_SAVED_DATASET = ({"state.json", "dataset_info.json"}, {"dataset_dict.json"})


@dataclass(frozen=True)
class Source:
    address: str
    part: str
    """How its output is named after `clean` or `quarantine`: `.csv` for a lone file, `/a/b.csv` in a folder."""
    copy: Path
    digest: str = ""
    version: str | None = None


def fetch(data: DataConfig, out: Location, scratch: Path) -> list[Source]:
    address, split = data.source, data.split
    scratch.mkdir()
    if data.benchmark:
        return [_fetch_benchmark(data, scratch)]
    if address.startswith("hf://"):
        return [_fetch_dataset(address, address.removeprefix("hf://").removeprefix("datasets/"), data, scratch)]
    source = locate(address)
    if glob.has_magic(address) and source.size() is None and not source.files():
        return _fetch_matches(address, out, scratch)
    _check_apart(source, out)
    if source.size() is not None:
        if data.partition or data.marker:
            raise InputError(f"{address}: data.partition and data.marker need a folder, but this is a file")
        if extension(address) not in FORMATS:
            raise InputError(f"{address}: unknown kind of file; gradsift reads {', '.join(FORMATS)}")
        suffix = extension(address) + gzipped.SUFFIX * gzipped.is_packed(address)
        return [_fetch_file(source, suffix, scratch / f"0{extension(address)}")]
    if names := await_files(source, data):
        if any(markers <= set(names) for markers in _SAVED_DATASET):
            return [_fetch_saved_dataset(source, names, split, scratch)]
        return _fetch_folder(source, names, scratch)
    if _HUB_NAME.fullmatch(address) and extension(address) not in FORMATS and not Path(address).parent.exists():
        return [_fetch_dataset(f"hf://{address}", address, data, scratch)]
    raise InputError(f"{address}: no such file, and no folder with files in it")


def _check_apart(source: Location, out: Location) -> None:
    if source.holds(out):
        raise InputError(f"{out}: the output would lie inside the input {source}; choose another folder")
    if any(locate(str(out / name)).holds(source) for name in _RESULTS):
        raise InputError(f"{source}: a run in {out} would overwrite this input; choose another folder")


def _fetch_file(source: Location, part: str, copy: Path) -> Source:
    version = source.version()
    with source.reading() as path:
        digest = LocalLocation(path).digest()
        try:
            (gzipped.unpack if gzipped.is_packed(part) else shutil.copyfile)(path, copy)
        except FormatError as error:
            raise InputError(f"{source}: {error}") from None
    if source.version() != version:
        raise StorageError(f"{source}: it changed while it was being read; run again")
    return Source(str(source), part, copy, digest, version)


def _fetch_matches(pattern: str, out: Location, scratch: Path) -> list[Source]:
    parts = pattern.split("/")
    depth = next(index for index, part in enumerate(parts) if glob.has_magic(part))
    folder, wanted = locate("/".join([*parts[:depth], ""]) or "."), re.compile(glob_translate("/".join(parts[depth:])))
    # A pattern may reach into the output, and last night's results are not tonight's data.
    names = [name for name in folder.files() if wanted.match(name) and not out.holds(folder / name)]
    if not names:
        raise InputError(f"{pattern}: no file matches, outside the output {out}")
    return _fetch_folder(folder, names, scratch)


def _fetch_folder(folder: Location, names: list[str], scratch: Path) -> list[Source]:
    names = [name for name in names if not is_work_file(name)]
    readable = [name for name in names if extension(name) in FORMATS]
    if not readable:
        raise InputError(f"{folder}: no file here ends in {', '.join(FORMATS)}")
    if others := [name for name in names if extension(name) not in FORMATS]:
        log.warning(
            f"{folder}: {len(others)} files of other kinds are neither scanned nor copied, such as {others[0]!r}"
        )
    return [
        _fetch_file(folder / name, f"/{name}", scratch / f"{index}{extension(name)}")
        for index, name in enumerate(readable)
    ]


def _fetch_saved_dataset(folder: Location, names: list[str], split: str, scratch: Path) -> Source:
    import datasets

    for name in names:
        (LocalLocation(scratch / "saved") / name).copy_from(folder / name)
    try:
        dataset = datasets.load_from_disk(scratch / "saved")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder}: not a whole saved dataset: {error}") from None
    if isinstance(dataset, datasets.DatasetDict):
        if split not in dataset:
            raise InputError(f"{folder}: no split {split!r}; pass --split with one of {', '.join(map(str, dataset))}")
        dataset = dataset[split]
    return _as_parquet(str(folder), dataset, scratch)


def _fetch_dataset(address: str, name: str, data: DataConfig, scratch: Path) -> Source:
    import datasets

    try:
        dataset = datasets.load_dataset(name, data.subset, split=data.split, revision=data.revision)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{name}: neither a local path nor a dataset that the Hub will give: {error}") from None
    return _as_parquet(address, dataset, scratch)


def _fetch_benchmark(data: DataConfig, scratch: Path) -> Source:
    from gradsift.stages.benchmarks import sample

    copy = scratch / "0.jsonl"
    copy.write_bytes("".join(json.dumps(row) + "\n" for row in sample(data, scratch / "splits")).encode())
    return Source(f"{data.source} ({data.benchmark}, {data.split})", ".jsonl", copy, LocalLocation(copy).digest())


def _as_parquet(address: str, dataset: Any, scratch: Path) -> Source:
    with pq.ParquetWriter(scratch / "0.parquet", dataset.features.arrow_schema) as writer:
        for table in dataset.with_format("arrow").iter(_BATCH_ROWS):
            writer.write_table(table)
    return Source(address, ".parquet", scratch / "0.parquet", LocalLocation(scratch / "0.parquet").digest())
