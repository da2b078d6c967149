"""CSV and TSV. The header is the first line that names training columns under one of the usual separators."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from gradsift.config import DataConfig
from gradsift.data.formats.entry import MAX_RECORD_BYTES, Entry, FormatError
from gradsift.data.shapes import describe_mismatch, names_a_shape

SEPARATORS = ",\t;|"
MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class _Header:
    line: int
    text: str
    separator: str
    columns: list[str]
    quoted: bool = True

    @property
    def spaced(self) -> bool:
        """Whether the file puts a space after each separator, as the header shows."""
        return self.text.count(self.separator) == self.text.count(f"{self.separator} ") > 0


def read(path: Path, data: DataConfig) -> Iterator[Entry]:
    header = _find_header(path, data)
    width = len(header.columns)
    for line, _, cells in _rows(path, header):
        if any(cells[width:]) or any(header.columns[len(cells) :]):
            yield Entry(f"line {line}", cells, f"{len(cells)} fields, but the header has {width}")
        else:
            yield Entry(f"line {line}", dict(zip(header.columns, cells, strict=False)))


def copy(path: Path, data: DataConfig, chosen: Sequence[bool], target: Path) -> None:
    """Copy the header and the chosen rows. A title above the header is no record, and is left out."""
    header = _find_header(path, data)
    with target.open("w", encoding="utf-8", newline="") as out:
        out.write(header.text)
        out.writelines(text for (_, text, _), wanted in zip(_rows(path, header), chosen, strict=True) if wanted)


def _find_header(path: Path, data: DataConfig) -> _Header:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    with path.open(encoding="utf-8-sig", newline="") as file:
        candidates = [
            _Header(line, text, separator, next(csv.reader([text], delimiter=separator, skipinitialspace=True)))
            for line, text in enumerate(islice(file, MAX_TITLE_LINES + 1), 1)
            if text.strip() and len(text) <= MAX_RECORD_BYTES
            for separator in sorted(SEPARATORS, key=lambda mark: mark != ("\t" if path.suffix == ".tsv" else ","))
        ]
    if not candidates:
        raise FormatError("there is no header line")
    # A lone `text` column is a shape too, and any line has one column under the wrong separator.
    for header in sorted(candidates, key=lambda header: (header.line, len(header.columns) == 1)):
        if names_a_shape(header.columns, data):
            named = [column for column in header.columns if column]
            if len(set(named)) < len(named):
                raise FormatError(f"line {header.line}: two columns have the same name")
            return replace(header, quoted=False) if header.separator == "\t" and _is_unquoted(path, header) else header
    widest = max(candidates[: len(SEPARATORS)], key=lambda header: len(header.columns))
    raise FormatError(f"line {widest.line}: {describe_mismatch(widest.columns, data)}")


def _is_unquoted(path: Path, header: _Header) -> bool:
    """Much TSV is written with no quoting, so that a quotation mark is text. That shows when quoting cannot be read."""
    try:
        all(_rows(path, header))
    except FormatError:
        return all(len(cells) == len(header.columns) for _, _, cells in _rows(path, replace(header, quoted=False)))
    return False


def _rows(path: Path, header: _Header) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row's first line, text and cells."""
    consumed: list[str] = []

    def remembered(lines: Iterator[str]) -> Iterator[str]:
        for text in lines:
            consumed.append(text)
            yield text

    line = header.line + 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = remembered(islice(file, header.line, None))
        quote = '"' if header.quoted else None
        reader = csv.reader(
            lines, delimiter=header.separator, quotechar=quote, skipinitialspace=header.spaced, strict=True
        )
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, "".join(consumed), cells
                line += len(consumed)
                consumed.clear()
        except csv.Error as error:
            raise FormatError(f"line {line}: a quoted field is broken or too long: {error}") from None
