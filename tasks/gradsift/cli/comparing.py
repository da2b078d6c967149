"""The command that compares defences."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gradsift.errors import InputError


def compare(
    config: str,
    /,
    *,
    shard: str | None = None,
    tables: bool = False,
    settings: Annotated[Sequence[str], Parameter(name="--set")] = (),
) -> None:
    """Run a grid of datasets, attacks and defences, keeping finished cells, and write its tables.

    Args:
        config: The grid: a YAML file or a JSON object.
        shard: Run only piece i of n of the cells, written i/n and from 0, and write no tables.
        tables: Run nothing, and write the tables of the finished cells.
        settings: Set any key of the grid, as in base.model.name=gpt2. May be repeated.
    """
    from gradsift.comparison import run_cells, write_tables
    from gradsift.grid import Grid
    from gradsift.pipeline import Shard
    from gradsift.settings import parse_json, parse_settings, read_keys, validate, with_overrides

    if shard and tables:
        raise InputError("compare: give --shard or --tables, not both")
    inline = config.startswith("{")
    origin = "grid" if inline else config
    values = parse_json(config, origin) if inline else read_keys(Path(config))
    grid = validate(Grid, with_overrides(values, parse_settings(settings), origin), origin)
    if not tables:
        run_cells(grid, Shard.parse(shard or "0/1"))
    if not shard:
        print(write_tables(grid), end="")
