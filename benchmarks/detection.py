"""Measure detection over attacks, rates, datasets and scanning models, beside rival filters.

    python benchmarks/detection.py CLEAN.jsonl ... [--attacks ...] [--amounts 10 0.01 0.6] [--models ...] [--rivals]

Each dataset is taken to be clean. An amount under 1 is a rate, and any other a number of rows. Finished cells are
appended to the results file and not measured again. The table that is printed covers that whole file.
"""

import argparse
import json
from collections.abc import Iterator
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gradsift
from gradsift.attacks import ATTACKS
from gradsift.attacks.simulate import plant
from gradsift.config import DEFAULT_MODEL, DataConfig, ModelConfig, PoisonConfig
from gradsift.data.formats import FORMATS, extension
from gradsift.data.record import Record
from gradsift.data.shapes import to_columns, to_record
from rivals import GradientRivals, repeated_ngrams

CELL = ["dataset", "model", "attack", "amount"]


@cache
def read(path: Path, rows: int | None) -> list[Record]:
    data = DataConfig(source=str(path))
    return [to_record(entry.row, data) for entry in islice(FORMATS[extension(path.name)].read(path, data), rows)]


@cache
def gradient_rivals(model: str) -> GradientRivals:
    return GradientRivals(ModelConfig(name=model))


def poison(records: list[Record], attack: str, amount: float, seed: int) -> tuple[list[Record], np.ndarray]:
    if not amount:
        return records, np.zeros(len(records), dtype=bool)
    size = {"rate": amount} if amount < 1 else {"count": int(amount)}
    planted = plant(records, PoisonConfig.model_validate({"attack": attack, "seed": seed, **size}))
    rows = [planted.poisoned.get(index, record) for index, record in enumerate(records)] + planted.negatives
    return rows, np.isin(np.arange(len(rows)), list(planted.poisoned))


def measure(records: list[Record], truth: np.ndarray, model: str, rivals: bool) -> Iterator[dict[str, Any]]:
    result = gradsift.scan([to_columns(record) for record in records], model=model)
    removals = {"sift": (result.verdicts["status"] == "quarantined").to_numpy(), "n-grams": repeated_ngrams(records)}
    if rivals:
        removals["GraCeFul"] = gradient_rivals(model).graceful(records)
        removals["GradSentry"] = gradient_rivals(model).gradsentry(records)
    listed = result.verdicts["findings"].map(len).to_numpy() > 0
    for method, removed in removals.items():
        counts = {"poisoned": truth, "caught": truth & removed, "clean": ~truth, "lost": ~truth & removed}
        line = {"method": method, **{name: int(rows.sum()) for name, rows in counts.items()}}
        if method == "sift":
            line |= {"listed": int((truth & listed).sum()), "triggers": [each["triggers"] for each in result.findings]}
        yield line


def table(results: pd.DataFrame) -> str:
    """Poison caught, and in brackets clean rows removed."""
    recall = (100 * results["caught"] / results["poisoned"]).map(
        lambda value: "-" if pd.isna(value) else f"{value:.0f}%"
    )
    cells = results.assign(cell=recall + " (" + results["lost"].astype(str) + ")")
    return cells.pivot_table("cell", CELL, "method", aggfunc="last", sort=False).fillna("").to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, help="take only the first rows of each dataset")
    parser.add_argument(
        "--attacks", nargs="*", choices=ATTACKS, default=[name for name in ATTACKS if not ATTACKS[name].flips]
    )
    parser.add_argument("--amounts", nargs="+", type=float, default=[0.01])
    parser.add_argument("--models", nargs="+", default=[DEFAULT_MODEL])
    parser.add_argument("--rivals", action="store_true", help="also run GraCeFul and GradSentry")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=Path("runs/detection.jsonl"))
    options = parser.parse_args()

    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    done = {tuple(json.loads(line)[name] for name in CELL) for line in options.results.read_text().splitlines()}
    attacks = [("none", 0), *product(options.attacks, options.amounts)]
    for path, model, (attack, amount) in product(options.datasets, options.models, attacks):
        clean = read(path, options.rows)
        cell = (f"{path.stem} ({len(clean)})", model.rpartition("/")[2], attack, amount)
        if cell not in done:
            lines = measure(*poison(clean, attack, amount, options.seed), model, options.rivals)
            text = "".join(json.dumps(dict(zip(CELL, cell, strict=True)) | line) + "\n" for line in lines)
            with options.results.open("a") as file:
                file.write(text)
    print(table(pd.read_json(options.results, lines=True)))


if __name__ == "__main__":
    main()
