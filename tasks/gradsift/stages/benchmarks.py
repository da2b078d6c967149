"""A seeded sample of one split of a benchmark, of the size that the GraCeFul paper takes."""

import re
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, get_args

import datasets

from gradsift.config import Benchmark, DataConfig
from gradsift.data.benchmarks import Row, to_question
from gradsift.errors import InputError

SIZES = {"train": 5000, "dev": 400, "test": 2000}
_SPLIT_WORDS = {"train": {"train"}, "validation": {"dev", "valid", "validation"}, "test": {"test"}}
_BUILDERS = {".jsonl": "json", ".json": "json", ".parquet": "parquet"}


def sample(data: DataConfig) -> list[Row]:
    """With no test split, the validation split serves. With no split left for dev, a tenth of train is set aside."""
    assert data.benchmark
    if data.split not in SIZES:
        raise InputError(f"data.split: a benchmark has the splits {', '.join(SIZES)}")
    splits = _load(data)
    spare = [name for name in ("test", "validation") if name in splits]
    source = {"train": "train", **dict(zip(("test", "dev"), spare, strict=False))}
    name = source.get(data.split, "train" if data.split == "dev" else "test")
    if name not in splits:
        raise InputError(f"{data.source}: {data.benchmark} has no {name} split here")
    order = Random(0).sample(range(len(splits[name])), len(splits[name]))
    if name == "train" and "dev" not in source:
        cut = min(SIZES["dev"], len(order) // 10)
        order = order[:cut] if data.split == "dev" else order[cut:]
    rows = (to_question(data.benchmark, splits[name][index]) for index in order)
    try:
        return list(islice(filter(None, rows), data.rows or SIZES[data.split]))
    except (LookupError, TypeError):
        forms = f"neither the Hub form of {data.benchmark} nor `question` with `answers`"
        raise InputError(f"{data.source}: the rows of its {name} split are {forms}") from None


def _load(data: DataConfig) -> Any:
    folder = Path(data.source).expanduser()
    try:
        if not folder.is_dir():
            name = data.source.removeprefix("hf://").removeprefix("datasets/")
            return datasets.load_dataset(name, data.subset, revision=data.revision)
        return {
            split: datasets.load_dataset(_BUILDERS[files[0].suffix], data_files=list(map(str, files)), split="train")
            for split, files in _split_files(folder, str(data.benchmark)).items()
            if files
        }
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{data.source}: not a folder or Hub dataset that can be read: {error}") from None


def _split_files(folder: Path, benchmark: str) -> dict[str, list[Path]]:
    """Go by the words in each file's path. A folder may hold several benchmarks, if their files say which."""
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in _BUILDERS)
    words = {path: set(re.findall("[a-z]+", str(path.relative_to(folder)).lower())) for path in paths}
    own = [path for path in words if benchmark in words[path]]
    others = {name for found in words.values() for name in found} & set(get_args(Benchmark))
    own = own if others else list(words)
    return {split: [path for path in own if words[path] & names] for split, names in _SPLIT_WORDS.items()}
