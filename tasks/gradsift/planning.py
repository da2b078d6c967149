"""What a scan will cost, from a count of the input and a short timed sample of it."""

import random
import tempfile
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from rich.filesize import decimal

from gradsift.config import Config
from gradsift.console import progress
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record
from gradsift.data.rows import describe_file
from gradsift.errors import InputError
from gradsift.models import gpu_groups, load_tokenizer
from gradsift.pipeline import plan_shards
from gradsift.runs.storage import locate
from gradsift.stages.extract import load_extractor, scanning_model
from gradsift.stages.sources import fetch

SAMPLED_ROWS = 2000
TIMED_BATCHES = 8
# From benchmarks/scale.py: the filter's time and memory, for each token of the input and with none.
FILTER_SECONDS_PER_TOKEN = 3.3e-6
FILTER_BYTES_PER_TOKEN = 28
FILTER_BASE = (8.0, 1.6e9)


@dataclass(frozen=True)
class Plan:
    rows: int
    distinct: int
    tokens: int
    response_tokens: int
    shards: int
    device: str
    workers: int
    read_seconds: float
    extract_seconds: float
    filter_seconds: float
    filter_bytes: float
    feature_bytes: float
    input_bytes: int

    def __str__(self) -> str:
        times = {"reading": self.read_seconds, "extraction": self.extract_seconds, "filter": self.filter_seconds}
        each = ", ".join(f"{name} {timedelta(seconds=round(seconds))}" for name, seconds in times.items())
        # A run keeps the input, its table of rows, and the clean and quarantined rows.
        stored = self.feature_bytes + 2.4 * self.input_bytes
        return (
            f"Rows:     {self.rows:,}, of which {self.distinct:,} are distinct and readable\n"
            f"Tokens:   about {self.tokens:,}, with {self.response_tokens:,} in responses\n"
            f"Time:     about {timedelta(seconds=round(sum(times.values())))} with an empty cache ({each})\n"
            f"Device:   {self.device}{f', {self.workers} workers' * (self.workers > 1)}\n"
            f"Shards:   {self.shards}\n"
            f"Storage:  {decimal(round(stored))} for the run, and {decimal(round(self.feature_bytes))} in the cache\n"
            f"Memory:   {decimal(round(self.filter_bytes))} for the filter"
        )


def plan_scan(config: Config) -> Plan:
    if config.filter.method not in ("sift", "graceful"):
        raise InputError("plan: it can time only the sift and graceful methods")
    started = time.perf_counter()
    rows, distinct, sample, input_bytes = _count(config)
    read_seconds = time.perf_counter() - started

    model = scanning_model(config.model, config.filter.method)
    started = time.perf_counter()
    extractor = load_extractor(model, config.extract, config.filter.sketch)
    load_seconds, encoder = time.perf_counter() - started, Encoder(load_tokenizer(model))
    started = time.perf_counter()
    lengths, scale = encoder.count_tokens(sample), distinct / len(sample)
    read_seconds += (time.perf_counter() - started) * rows / len(sample)
    response_tokens = scale * sum(len(row.targets) for row in encoder.encode(sample))

    timed = max(1, round(len(sample) * min(1, TIMED_BATCHES * extractor.batch_tokens / sum(lengths))))
    extractor.features(sample[-2:])  # the first pass also builds kernels
    started = time.perf_counter()
    features = extractor.features(sample[:timed])
    seconds_per_token = (time.perf_counter() - started) / sum(lengths[:timed])
    load_extractor.cache_clear()

    tokens, workers = round(scale * sum(lengths)), max(1, len(gpu_groups(model)))
    return Plan(
        rows=rows,
        distinct=distinct,
        tokens=tokens,
        response_tokens=round(response_tokens),
        shards=len(plan_shards(config, round(tokens * rows / distinct), workers)),
        device=f"{extractor.device.type}, {model.precision}",
        workers=workers,
        read_seconds=read_seconds,
        extract_seconds=load_seconds + seconds_per_token * tokens / workers,
        filter_seconds=FILTER_BASE[0] + FILTER_SECONDS_PER_TOKEN * tokens,
        filter_bytes=FILTER_BASE[1] + FILTER_BYTES_PER_TOKEN * tokens,
        feature_bytes=features.nbytes * response_tokens / len(features["token"].combine_chunks().flatten()),
        input_bytes=input_bytes,
    )


def _count(config: Config) -> tuple[int, int, list[Record], int]:
    """Return the number of rows and of distinct ones, a uniform sample of those, and the input's bytes."""
    rows, draw = 0, random.Random(0)
    seen: set[int] = set()
    sample: list[Record] = []
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch, progress("read", None, "rows") as advance:
        sources = fetch(config.data, locate(config.folder), Path(scratch, "source"))
        for _, record in (pair for each in sources for pair in describe_file(each.address, each.copy, config.data)):
            rows += 1
            advance(1)
            if record and hash(record) not in seen:
                seen.add(hash(record))
                place = draw.randrange(len(seen))  # a reservoir, which also comes out shuffled
                if len(sample) < SAMPLED_ROWS:
                    sample.insert(place, record)
                elif place < SAMPLED_ROWS:
                    sample[place] = record
        if not sample:
            raise InputError(f"{config.data.source}: there are no records")
        return rows, len(seen), sample, sum(source.copy.stat().st_size for source in sources)
