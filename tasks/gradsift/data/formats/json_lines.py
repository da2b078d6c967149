"""JSON Lines. A copied record is the same bytes."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from gradsift.config import DataConfig
from gradsift.data.formats.entry import MAX_RECORD_BYTES, TOO_LARGE, Entry, json_entry


def read(path: Path, data: DataConfig) -> Iterator[Entry]:
    for number, line, _ in _lines(path):
        if len(line) > MAX_RECORD_BYTES:
            yield Entry(f"line {number}", line[:4096], TOO_LARGE)
        elif number == 1 and line.lstrip().startswith(b"["):
            yield Entry("line 1", line, "a JSON array is not a record; if the file is one array, name it .json")
        else:
            try:
                yield json_entry(f"line {number}", line.decode().rstrip("\r\n"))
            except UnicodeDecodeError:
                yield Entry(f"line {number}", line, "not UTF-8 text")


def copy(path: Path, data: DataConfig, chosen: Sequence[bool], target: Path) -> None:
    with target.open("wb") as out:
        for (_, line, rest), wanted in zip(_lines(path), chosen, strict=True):
            if wanted:
                for piece in chain([line], rest):
                    out.write(piece)
                out.write(b"" if piece.endswith(b"\n") else b"\n")


def _lines(path: Path) -> Iterator[tuple[int, bytes, Iterator[bytes]]]:
    """Yield each line's number and bytes. A line over the limit is never held whole: its rest follows in pieces."""
    with path.open("rb") as file:
        for number in count(1):
            if not (line := file.readline(MAX_RECORD_BYTES + 4)):
                return
            rest = iter(()) if line.endswith(b"\n") else _rest_of_line(file)
            line = line.removeprefix(codecs.BOM_UTF8)
            if line.strip() or len(line) > MAX_RECORD_BYTES:
                yield number, line, rest
            for _ in rest:
                pass


def _rest_of_line(file: BinaryIO) -> Iterator[bytes]:
    while piece := file.readline(2**20):
        yield piece
        if piece.endswith(b"\n"):
            return
