"""A comparison: every dataset under every attack and defence, each a run of its own. It imports nothing heavy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from gradsift.config import Address, AttackName, Config, GuardName, Section, Text
from gradsift.errors import InputError
from gradsift.settings import build_config

Keys = dict[str, Any]
"""Config keys, nested or dotted."""

_UNFILTERED: Keys = {"filter.observe": True}
DEFENCES: dict[str, Keys] = {
    "none": _UNFILTERED,
    "unpoisoned": {**_UNFILTERED, "poison.rate": 0, "poison.count": None},
    "cube": {"filter.method": "cube", "evaluate.silhouette": True},
    "musclelora": {**_UNFILTERED, "train.defence": "musclelora"},
    "dece": {**_UNFILTERED, "train.defence": "dece"},
    "graceful": {"filter.method": "graceful", "evaluate.silhouette": True},
    "sift": {"filter.method": "sift"},
    "bfclass": {"filter.method": "bfclass"},
    **{name: {**_UNFILTERED, "guard.method": name} for name in get_args(GuardName)},
}
_ATTACKS: dict[str, Keys] = {name: {"poison.attack": name} for name in get_args(AttackName)}


def _as_mapping(value: Any) -> Any:
    return dict.fromkeys(map(str, value)) if isinstance(value, list) else value


_Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{0,39}$")]
_Named = Annotated[dict[_Name, Keys | None], Field(min_length=1)]
_Axis = Annotated[_Named, BeforeValidator(_as_mapping, json_schema_input_type=_Named | list[_Name])]


@dataclass(frozen=True)
class Cell:
    dataset: str
    attack: str
    defence: str
    config: Config

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.attack}/{self.defence}"


class Grid(Section):
    out: Address
    """The folder for the tables, and below it for each cell's run."""
    base: Keys = {}  # noqa: RUF012 (pydantic copies defaults)
    """Config keys for every cell."""
    datasets: _Named
    attacks: _Axis
    defences: _Axis
    exclude: tuple[Text, ...] = ()
    """Patterns of cells to leave out, such as `nq/*/cube`."""

    @model_validator(mode="after")
    def _has_valid_cells(self) -> Self:
        for axis, entries, known in (("attacks", self.attacks, _ATTACKS), ("defences", self.defences, DEFENCES)):
            for name in (name for name, keys in entries.items() if not keys and name not in known):
                raise ValueError(f"{axis}.{name} needs config keys: it is none of {', '.join(known)}")
        try:
            cells = self.cells()
        except InputError as error:
            raise ValueError(str(error)) from None
        if not cells:
            raise ValueError("exclude leaves no cell")
        for cell in (cell for cell in cells if cell.config.tuning and not cell.config.data.test_data):
            raise ValueError(f"cell {cell.name}: set data.test, or each filter would be scored on the rows it kept")
        return self

    def cells(self) -> list[Cell]:
        names = product(self.datasets, self.attacks, self.defences)
        wanted = (each for each in names if not any(fnmatchcase("/".join(each), glob) for glob in self.exclude))
        return [Cell(*each, self._config(*each)) for each in wanted]

    def families(self) -> list[list[Cell]]:
        """Group the cells that differ only in their guard, and so share one trained model."""
        found: dict[str, list[Cell]] = {}
        for cell in self.cells():
            found.setdefault(cell.config.model_dump_json(exclude={"out", "guard", "extract"}), []).append(cell)
        return list(found.values())

    def _config(self, dataset: str, attack: str, defence: str) -> Config:
        name, out = f"{dataset}/{attack}/{defence}", self.out.rstrip("/")
        layers = (
            {"gate.max_quarantined": 1, "poison": {}},
            self.base,
            self.datasets[dataset],
            _ATTACKS.get(attack),
            self.attacks[attack],
            DEFENCES.get(defence),
            self.defences[defence],
            {"out": f"{out}/cells/{name}", "run_id": None, "publish": None},
        )
        config = build_config({}, [pair for layer in layers for pair in dotted(layer or {})], f"cell {name}")
        # A filter that is timed must not find its features left by another cell, unless the grid asks for that.
        cache = config.extract.cache or (f"{out}/cache" if config.filter.observe else f"{config.out}/cache")
        return config.model_copy(update={"extract": config.extract.model_copy(update={"cache": cache})})


def dotted(keys: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, Mapping) and value:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
