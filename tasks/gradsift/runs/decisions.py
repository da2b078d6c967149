"""The file of review decisions. It only grows, so that comments and history in it stay; a later entry overrules."""

import yaml
from pydantic import BaseModel, ValidationError

from gradsift.console import visible
from gradsift.data.decision import Decision
from gradsift.errors import InputError
from gradsift.runs.documents import FORMAT_VERSION, check_version
from gradsift.runs.storage import Location
from gradsift.settings import parse_yaml

_OPENING = f"# Decisions of `gradsift review`. A later one overrules.\nformat_version: {FORMAT_VERSION}\ndecisions:\n"


class _Header(BaseModel):
    format_version: int = 1
    """A file written by hand may lack it."""


class _File(_Header):
    decisions: list[Decision] | None


def read_decisions(location: Location, required: bool) -> list[Decision]:
    if location.size() is None and not required:
        return []
    return _parse(location.read_bytes(), location)


def add_decision(location: Location, decision: Decision) -> None:
    values = decision.model_dump(exclude_defaults=True)
    shown = "".join([decision.payload, decision.note, *decision.triggers, *decision.variants])
    entry = yaml.safe_dump([values], sort_keys=False, allow_unicode=visible(shown) == shown, width=120)

    def extended(content: bytes | None) -> bytes:
        old = content or _OPENING.encode()
        _parse(old, location)
        # An editor may have indented the list.
        indent = next((line.partition(b"-")[0] for line in old.splitlines() if line.lstrip().startswith(b"- ")), b"")
        new = old.rstrip() + b"\n" + b"".join(indent + line for line in entry.encode().splitlines(keepends=True))
        _parse(new, location)
        return new

    location.update(extended)


def _parse(content: bytes, location: Location) -> list[Decision]:
    try:
        values = parse_yaml(content, str(location))
        check_version(_Header.model_validate(values).format_version, location)
        file = _File.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{location}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    standing: list[Decision] = []
    for later in file.decisions or ():
        standing = [*filter(None, (earlier.less(later) for earlier in standing)), later]
    return standing
