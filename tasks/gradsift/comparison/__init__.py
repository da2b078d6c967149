"""Running a grid's cells, and writing its tables."""

import pyarrow as pa

from gradsift.comparison.results import RESULTS, read_results
from gradsift.comparison.tables import render
from gradsift.console import log
from gradsift.errors import InputError
from gradsift.grid import Grid
from gradsift.pipeline import Shard
from gradsift.runner import run_all
from gradsift.runs.documents import write_table
from gradsift.runs.storage import locate


def run_cells(grid: Grid, shard: Shard) -> None:
    """Finished steps are kept, and a step that a cell on the same data and attack has finished is copied."""
    cells = grid.cells()
    for cell in (cell for family in grid.families()[shard.index :: shard.count] for cell in family):
        log.info(f"cell {cell.name}")
        alike = (other for other in cells if (other.dataset, other.attack) == (cell.dataset, cell.attack))
        try:
            run, _ = run_all(cell.config, others=[locate(other.config.out) for other in alike if other is not cell])
        except InputError as error:
            raise InputError(f"cell {cell.name}: {error}") from None
        run.check_passed(*run.manifests("gate"))  # a failed evaluation is a result, but blocked data leaves none


def write_tables(grid: Grid) -> str:
    results, out = read_results(grid.cells()), locate(grid.out)
    write_table(pa.Table.from_pylist(results, RESULTS), out / "results.parquet")
    tables = render(results)
    (out / "tables.md").write_text(tables)
    return tables
