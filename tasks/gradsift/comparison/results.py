"""The cells' figures, read from their runs' manifests."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gradsift.console import log
from gradsift.errors import InputError
from gradsift.grid import Cell
from gradsift.runs.run import PINS, Manifest, Run
from gradsift.runs.storage import locate

_COUNTS = ("poisoned", "caught", "clean_removed")
_FILTER_MEASURES = ("recall", "precision", "f1", "silhouette")
_MODEL_MEASURES = ("accuracy", "attack_success", "loss", "threshold")
_NAMING = ("trigger_precision", "trigger_recall")
_DROPS = {"accuracy_drop": "accuracy", "attack_success_drop": "attack_success"}
RESULTS = pa.schema(
    {
        **dict.fromkeys(("dataset", "attack", "defence", "run"), pa.string()),
        **dict.fromkeys(("rows", *_COUNTS), pa.int64()),
        **dict.fromkeys((*_FILTER_MEASURES, *_MODEL_MEASURES, *_DROPS, *_NAMING), pa.float64()),
        **dict.fromkeys(("filtering_seconds", "cached_share", "training_seconds", "testing_seconds"), pa.float64()),
    }
)


def read_results(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """Drops are from the cell of the same dataset and attack whose defence is `none`."""
    results = list(filter(None, map(_read_result, cells)))
    if not results:
        raise InputError("no cell is finished with this config; run `gradsift compare`")
    undefended = {(each["dataset"], each["attack"]): each for each in results if each["defence"] == "none"}
    for result in results:
        before = undefended.get((result["dataset"], result["attack"]), result)
        for drop, name in _DROPS.items():
            if before is not result and None not in (before[name], result[name]):
                result[drop] = before[name] - result[name]
    return results


def _read_result(cell: Cell) -> dict[str, Any] | None:
    run = Run.open(cell.config) if (locate(cell.config.out) / PINS).size() else None
    if not run or not run.finished("evaluate"):
        log.warning(f"cell {cell.name} is left out: it is unfinished, or was run with another config")
        return None
    done = {name: run.manifests(name) for name in run.steps}
    seconds = {name: sum(map(_whole_seconds, manifests)) for name, manifests in done.items()}
    stats = done["evaluate"][0].stats
    result = {
        "dataset": cell.dataset,
        "attack": cell.attack,
        "defence": cell.defence,
        "run": str(run.root),
        "rows": done["filter"][0].stats["rows"],
        **{name: stats.get(name) for name in _MODEL_MEASURES},
        **{name: stats.get(name) if stats.get("trigger_precision") is not None else None for name in _NAMING},
        "training_seconds": seconds.get("train"),
        "testing_seconds": stats.get("testing_seconds"),
    }
    if cell.config.filter.observe:  # its scan changed nothing
        return result
    extracted = [manifest.stats for manifest in done.get("extract", ())]
    rows, computed = (sum(shard[name] for shard in extracted) for name in ("rows", "computed"))
    return result | {
        **{name: stats.get(name) for name in (*_COUNTS, *_FILTER_MEASURES, *_NAMING)},
        "filtering_seconds": sum(seconds.get(name, 0) for name in ("train-probe", "extract", "filter-part", "filter")),
        "cached_share": 1 - computed / rows if rows else None,
    }


def _whole_seconds(manifest: Manifest) -> float:
    """A manifest times the last attempt, so a training that was resumed is scaled up to all its steps."""
    steps: int = manifest.stats.get("steps", 1)
    return manifest.seconds * steps / int(steps - manifest.stats.get("resumed_at_step", 0))
