"""The word scores of untuned models, kept in the feature cache: a text's depend on that text alone."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import pyarrow as pa

from gradsift.config import ModelConfig
from gradsift.data.record import content_key
from gradsift.data.words import ScoreWords, Word
from gradsift.pipeline import STAGE_VERSIONS
from gradsift.runs.features import open_cache
from gradsift.runs.run import Run

_WORDS = pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32(), "score": pa.float64()}))


def cached_scores(run: Run, model: ModelConfig, load: Callable[[ModelConfig], ScoreWords]) -> ScoreWords:
    pinned = run.pinned(model)
    recipe = {"scores": load.__name__, "revision": pinned.revision, "version": STAGE_VERSIONS["extract"]}
    store, loaded = open_cache(run.config.extract, dict(recipe)), cache(partial(load, pinned))

    def score(texts: Sequence[str]) -> list[list[Word]]:
        keys = {text: content_key(text.encode()) for text in texts}
        rows = (row for part in store.find(set(keys.values())) for row in part.to_pylist())
        known = {row["key"]: [Word(**word) for word in row["words"]] for row in rows}
        if missing := [text for text, key in keys.items() if key not in known]:
            new = dict(zip(map(keys.__getitem__, missing), loaded()(missing), strict=True))
            store.add(pa.table({"key": list(new), "words": pa.array(list(new.values()), _WORDS)}))
            known |= new
        return [known[keys[text]] for text in texts]

    return score
