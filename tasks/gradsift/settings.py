"""From YAML text and `--set` options to a validated config, with errors that name the key."""

import copy
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from gradsift.config import Config, DataConfig, FilterConfig, Section
from gradsift.errors import InputError

Kind = TypeVar("Kind", bound=Section)
Overrides = Mapping[str, Any] | Iterable[tuple[str, Any]]


def build_config(values: Mapping[str, Any], overrides: Overrides, origin: str) -> Config:
    return validate(Config, with_overrides(values, overrides, origin), origin)


def with_overrides(values: Mapping[str, Any], overrides: Overrides, origin: str) -> dict[str, Any]:
    """Return a copy of `values` with each dotted key set, in order. An empty section only makes sure that it exists."""
    merged = copy.deepcopy(dict(values))
    for dotted, value in overrides.items() if isinstance(overrides, Mapping) else overrides:
        *parents, key = dotted.split(".")
        section = merged
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            section = section[parent]
            if not isinstance(section, dict):
                raise InputError(f"{origin}: cannot set {dotted}: {parent} is not a section")
        if value != {} or not isinstance(section.get(key), dict):
            section[key] = copy.deepcopy(value)
    return merged


def validate(kind: type[Kind], values: Mapping[str, Any], origin: str) -> Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, (origin, key, cause)))) from None


def load_config(path: Path, overrides: Mapping[str, Any]) -> Config:
    return build_config(read_keys(path), overrides, str(path))


def read_keys(path: Path) -> dict[str, Any]:
    try:
        values = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected keys, such as `data:`, at the top level")
    return values


def parse_json(text: str, origin: str) -> dict[str, Any]:
    """YAML would do, but for JSON's way of escaping an emoji as two halves."""
    try:
        return dict(json.loads(text))
    except ValueError as error:
        raise InputError(f"{origin}: not a JSON object: {error}") from None


def scan_overrides(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the config keys that a scan's arguments set."""
    keys = {name: f"filter.{name}" for name in FilterConfig.model_fields}
    keys |= {"model": "model.name", "shards": "extract.shards"}
    keys |= {name: f"data.{name}" for name in DataConfig.model_fields}
    return {key: arguments[name] for name, key in keys.items() if arguments.get(name) is not None}


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Turn `section.key=value` strings into overrides. Values are YAML."""
    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {key}: expected KEY=VALUE, such as gate.min_rows=10")
        overrides[key] = parse_yaml(value, f"--set {key}")
    return overrides


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key: PyYAML would let a second `gate:` silently discard the first one's limits."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: not valid YAML: {error.problem}") from None
    except ValueError as error:  # such as a date that does not exist
        raise InputError(f"{origin}: not valid YAML: {error}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin}: not YAML text") from None
