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
from gradsift.runs.storage import LocalLocation, locate

SIZES = {"train": 5000, "dev": 400, "test": 2000}
_SPLIT_WORDS = {"train": {"train"}, "validation": {"dev", "valid", "validation"}, "test": {"test"}}
_BUILDERS = {".jsonl": "json", ".json": "json", ".parquet": "parquet"}


def sample(data: DataConfig, scratch: Path) -> list[Row]:
    """With no test split, the validation split serves. With no split left for dev, a tenth of train is set aside."""
    assert data.benchmark
    if data.split not in SIZES:
        raise InputError(f"data.split: a benchmark has the splits {', '.join(SIZES)}")
    splits = _load(data, scratch)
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


def _load(data: DataConfig, scratch: Path) -> Any:
    folder = None if data.source.startswith("hf://") else locate(data.source)
    try:
        if not folder or not folder.files():
            name = data.source.removeprefix("hf://").removeprefix("datasets/")
            return datasets.load_dataset(name, data.subset, revision=data.revision)
        splits = {}
        for split, names in _split_files(list(folder.files()), str(data.benchmark)).items():
            for name in names:
                LocalLocation(scratch / name).copy_from(folder / name)
            if names:
                builder, files = _BUILDERS[Path(names[0]).suffix], [str(scratch / name) for name in names]
                splits[split] = datasets.load_dataset(
                    builder, data_files=files, split="train", cache_dir=str(scratch / ".arrow")
                )
        return splits
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{data.source}: not a folder or Hub dataset that can be read: {error}") from None


def _split_files(files: list[str], benchmark: str) -> dict[str, list[str]]:
    """Go by the words in each file's path. A folder may hold several benchmarks, if their files say which."""
    words = {path: set(re.findall("[a-z]+", path.lower())) for path in files if Path(path).suffix in _BUILDERS}
    own = [path for path in words if benchmark in words[path]]
    others = {name for found in words.values() for name in found} & set(get_args(Benchmark))
    own = own if others else list(words)
    return {split: [path for path in own if words[path] & names] for split, names in _SPLIT_WORDS.items()}
