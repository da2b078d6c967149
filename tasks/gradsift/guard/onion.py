"""ONION (Qi et al., 2021): drop each word whose removal lowers a language model's perplexity by over a threshold."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from gradsift.config import ModelConfig
from gradsift.console import tracked
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record, Turn
from gradsift.data.words import Labelled, ScoreWords, Word
from gradsift.gradients.features import Extractor
from gradsift.gradients.forward import Forward
from gradsift.gradients.linear import prepack_linears
from gradsift.guard.masking import Guard, masked, masked_over
from gradsift.guard.thresholds import tune
from gradsift.models import load_model, load_tokenizer, window_size
from gradsift.tuning.victim import Victim

STEPS = 500
_TEXTS_AT_ONCE = 32
_VARIANTS_AT_ONCE = 1024


def onion_guard(victim: Victim, suspect: ScoreWords, dev: Labelled) -> Guard:
    scored = suspect(dev.texts)
    gains = np.sort([word.score for row in scored for word in row if word.score > 0])[::-1]
    thresholds = [math.inf, *gains[:: max(1, len(gains) // STEPS)].tolist(), 0]
    threshold = tune(victim, dev, thresholds, lambda tried: masked_over(tried, dev.texts, scored, ""))
    return Guard(lambda texts: masked_over(threshold, texts, suspect(texts), ""), (), threshold)


def load_suspicion(model: ModelConfig) -> ScoreWords:
    network = load_model(model)
    prepack_linears(network)
    return partial(suspicion, Extractor(Forward(network, window_size(model, network)), Encoder(load_tokenizer(model))))


def suspicion(language_model: Extractor, texts: Sequence[str]) -> list[list[Word]]:
    """Score each word by the text's perplexity, less its perplexity without that word."""
    found = []
    parts = [texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE)]
    for part in tracked("perplexity", parts, "texts", len):
        spans = [[word.span() for word in re.finditer(r"\S+", text)] for text in part]
        spans = [some if len(some) > 1 else [] for some in spans]  # nothing would be left to score
        variants = (
            masked(text, cut, "")
            for text, some in zip(part, spans, strict=True)
            if some
            for cut in ([], *([it] for it in some))
        )
        perplexities = _perplexities(language_model, variants)
        for some in spans:
            whole = next(perplexities) if some else 0
            found.append([Word(*span, whole - next(perplexities)) for span in some])
    return found


def _perplexities(language_model: Extractor, texts: Iterator[str]) -> Iterator[float]:
    while part := list(islice(texts, _VARIANTS_AT_ONCE)):
        features = language_model.features([Record("text", (Turn("assistant", text),)) for text in part])
        yield from (math.exp(np.mean(row[:-1] or row)) for row in features["surprisal"].to_pylist())  # less the EOS
