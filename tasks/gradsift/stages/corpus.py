"""A run's rows and features as a detector sees them, with the text left on disk until it is asked for."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gradsift.config import ModelConfig
from gradsift.data.record import Record
from gradsift.data.words import ScoreWords
from gradsift.detectors.types import Corpus
from gradsift.errors import InputError
from gradsift.runs.documents import read_groups, read_table
from gradsift.runs.features import FeatureStore
from gradsift.runs.run import Run
from gradsift.runs.storage import Location
from gradsift.stages.rows import dev_records, rows_file
from gradsift.stages.word_scores import cached_scores

_RECORDS_HELD = 20_000


@contextmanager
def open_corpus(run: Run, distinct: pa.Table, encoder: ModelConfig | None) -> Iterator[Corpus]:
    """`distinct` has the `key` and `copies` of the rows to include, in order of key."""
    keys, discriminator = _as_bytes(distinct["key"]), cache(partial(_discriminator, run, encoder))
    with tempfile.TemporaryFile(prefix="gradsift-") as file:
        yield Corpus(
            records=_Records(rows_file(run), keys, file),
            copies=distinct["copies"].to_numpy(),
            features=partial(_features, _parts(run, keys) if "extract" in run.steps else []),
            embed=partial(_embed, run, encoder),
            decisions=run.pins.decisions,
            dev=dev_records(run) if run.config.filter.method == "bfclass" else (),
            discriminate=lambda texts: discriminator()(texts),
        )


class _Records(Sequence[Record]):
    def __init__(self, rows: Location, keys: np.ndarray, file: IO[bytes]) -> None:
        self._file, self._places = file, np.zeros((len(keys), 2), np.int64)
        for group in read_groups(rows, ["key", "record"]):
            found = _find(keys, group["key"].fill_null(""))
            texts = group["record"].filter(found >= 0).cast(pa.large_binary()).to_pylist()
            lengths = np.array([len(text) for text in texts], np.int64)
            self._places[found[found >= 0]] = np.stack([lengths, file.tell() + np.cumsum(lengths) - lengths], axis=1)
            file.writelines(texts)
        file.flush()
        self._read = lru_cache(_RECORDS_HELD)(self._parse)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        return self._read(int(index))

    def _parse(self, index: int) -> Record:
        return Record.from_json(os.pread(self._file.fileno(), *self._places[index].tolist()).decode())


def _parts(run: Run, keys: np.ndarray) -> list[tuple[Location, np.ndarray]]:
    """Find every row's features exactly once, or fail: a row that was not examined must not be kept."""
    pending, parts = np.append(np.ones(len(keys), dtype=bool), False), []
    for shard in run.finished_shards("extract"):
        for part, listed in FeatureStore(run.folder("extract", shard)).parts():
            found = _find(keys, read_table(listed, ["key"])["key"])
            found[~pending[found]] = -1
            pending[found] = False
            parts += [(part, found)] if (found >= 0).any() else []
    if pending.any():
        raise InputError(f"{run.folder('extract')}: {pending.sum()} rows have no features; delete it and run again")
    return parts


def _features(parts: list[tuple[Location, np.ndarray]], columns: list[str]) -> Iterator[tuple[np.ndarray, pa.Table]]:
    for part, found in parts:
        table = read_table(part, columns)
        yield found[found >= 0], table if (found >= 0).all() else table.filter(found >= 0)
    pa.default_memory_pool().release_unused()


def _embed(run: Run, encoder: ModelConfig | None, texts: Sequence[str]) -> np.ndarray:
    from gradsift.gradients.sentences import sentence_encoder  # clean data often needs no model, nor torch

    assert encoder
    return sentence_encoder(run.pinned(encoder))(texts)


def _discriminator(run: Run, model: ModelConfig | None) -> ScoreWords:
    from gradsift.gradients.discriminator import load_discriminator

    assert model
    return cached_scores(run, model, load_discriminator)


def _find(keys: np.ndarray, wanted: pa.ChunkedArray) -> np.ndarray:
    """Return the place of each wanted key, or -1."""
    values = _as_bytes(wanted)
    places = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    return np.where(keys[places] == values, places, -1)


def _as_bytes(keys: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(keys.to_numpy(), dtype="S32")
