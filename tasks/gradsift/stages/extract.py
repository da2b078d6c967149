"""Extract: one shard's features. Finished parts are kept, so a killed shard resumes where it stopped."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gradsift.config import ExtractConfig, Method, ModelConfig, Sketch
from gradsift.console import progress
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record
from gradsift.gradients.features import Extractor, feature_schema
from gradsift.gradients.forward import Forward
from gradsift.gradients.linear import prepack_linears
from gradsift.models import choose_device, choose_precision, load_model, load_tokenizer, window_size
from gradsift.pipeline import STAGE_VERSIONS, Shard, Step
from gradsift.runs.documents import column_types
from gradsift.runs.features import FeatureStore, open_cache
from gradsift.runs.run import Outcome, Run
from gradsift.runs.storage import Location
from gradsift.stages.artifacts import local_model
from gradsift.stages.rows import distinct_rows, records_by_key, rows_file

BATCHES_PER_PART = 64


def run(run: Run, step: Step, shard: Shard) -> Outcome:
    model = scanning_model(run.pinned(run.config.model), run.config.filter.method)
    sketch, tuned = run.config.filter.sketch, run.folder("train-probe") if "train-probe" in step.needs else None
    tokens = _shard_tokens(run, shard)
    store = FeatureStore(run.folder(step.name, shard))
    # The revision covers the tokenizer and its chat template; a row's key covers which template it uses.
    recipe = model.model_dump(include={"revision", "precision", "window"})
    recipe |= {"sketch": sketch, "version": STAGE_VERSIONS["extract"]}
    cache = None if tuned else open_cache(run.config.extract, recipe)  # a tuned model's features depend on all rows

    missing = set(tokens)
    for features in store.find(missing):
        missing.difference_update(features["key"].to_pylist())
    resumed = len(tokens) - len(missing)
    for features in cache.find(missing) if cache else ():
        store.add(features)
        missing.difference_update(features["key"].to_pylist())

    if missing:
        extractor = load_extractor(model, run.config.extract, sketch, tuned)
        records = records_by_key(rows_file(run), missing)
        with progress("extract", sum(tokens[key] for key in missing), "tokens") as advance:
            for keys in _parts(records, tokens, BATCHES_PER_PART * extractor.batch_tokens):
                features = extractor.features([Record.from_json(records[key]) for key in keys], advance)
                if cache:
                    cache.add(features)
                store.add(features)
    counts = {"computed": len(missing), "resumed": resumed, "cached": len(tokens) - len(missing) - resumed}
    stats = {"rows": len(tokens), "tokens": sum(tokens.values()), **counts, "precision": model.precision}
    return Outcome(stats, columns=column_types(feature_schema(bool(sketch))))


@lru_cache(maxsize=1)
def load_extractor(
    model: ModelConfig, config: ExtractConfig, sketch: Sketch | None, tuned: Location | None = None
) -> Extractor:
    """Cached, so that shards that run in one process load the model once."""
    network = load_model(model)
    prepack_linears(network)
    if tuned:
        from peft import PeftModel

        with local_model(tuned) as adapter:
            PeftModel.from_pretrained(network, str(adapter))  # this alters the network in place
    forward = Forward(network, window_size(model, network), config.batch_tokens, config.share_prefixes)
    return Extractor(forward, Encoder(load_tokenizer(model)), sketch)


def scanning_model(model: ModelConfig, method: Method) -> ModelConfig:
    # A split in two can turn on bf16's rounding, which varies with the batch.
    exact = method == "graceful" and model.precision == "auto" and choose_device(model).type == "cpu"
    return model.model_copy(update={"precision": "fp32" if exact else choose_precision(model)})


def _shard_tokens(run: Run, shard: Shard) -> dict[str, int]:
    """Return the length of each of this shard's rows. Keys are hashes, so new and cached rows spread evenly too."""
    rows = distinct_rows(run)
    tokens = rows["tokens"].to_numpy()
    mine = rows.filter((np.cumsum(tokens) - tokens) * shard.count // tokens.sum() == shard.index)
    return dict(zip(mine["key"].to_pylist(), mine["tokens"].to_pylist(), strict=True))


def _parts(records: dict[str, str], tokens: dict[str, int], budget: int) -> Iterator[list[str]]:
    """Cut in order of text: like beginnings meet, and a resumed shard cuts where the first attempt would have."""
    part: list[str] = []
    size = 0
    for key in sorted(records, key=records.__getitem__):
        part.append(key)
        size += tokens[key]
        if size >= budget:
            yield part
            part, size = [], 0
    if part:
        yield part
