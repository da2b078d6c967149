"""AttDef (Li et al., 2023): in a text that a discriminator suspects, mask the words that the answer most rests on.

With the training set, a word that this masks in more than 0.5% of one label's rows is masked in every text.
"""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gradsift.config import Attribution
from gradsift.console import log
from gradsift.data.words import Labelled, ScoreWords, Word
from gradsift.guard.masking import Guard, folded, masked_over
from gradsift.guard.relevance import attribution
from gradsift.guard.thresholds import tune
from gradsift.tuning.victim import Victim

THRESHOLDS = [step / 100 for step in range(100, -1, -1)]
PRIOR_SHARE = 0.005
SUSPECTED_SHARES = (0.1, 0.05, 0.02, 0.01)
"""A discriminator may suspect so many clean texts that no threshold will do. Its bar then rises to each of these."""
_NO_DOUBT = -100.0


def attdef_guard(
    victim: Victim, discriminate: ScoreWords, dev: Labelled, train: Labelled | None, method: Attribution
) -> Guard:
    attribute, mask = attribution(victim.network, method), victim.reader.tokenizer.mask_token or ""
    one_at_a_time = threading.Lock()  # both models are read through hooks

    def read(texts: Sequence[str], only_suspects: bool = False) -> _Reading:
        with one_at_a_time:
            doubts = [max((word.score for word in row), default=_NO_DOUBT) for row in discriminate(texts)]
            wanted = ["" if only_suspects and doubt < 0 else text for text, doubt in zip(texts, doubts, strict=True)]
            relevance = victim.reader.score_words(wanted, attribute, "attribute", whole=False)
        return _Reading(texts, doubts, list(map(_scaled, relevance)))

    clean, trained = read(dev.texts), train and read(train.texts, only_suspects=True)

    def tuned(gate: float) -> Guard:
        prior = trigger_levels(train, trained.levels(gate, {})) if train and trained else {}
        levels = clean.levels(gate, prior)
        threshold = tune(victim, dev, THRESHOLDS, lambda tried: masked_over(tried, dev.texts, levels, mask))
        triggers = tuple(sorted(word for word, level in prior.items() if level > threshold))
        return Guard(
            lambda texts: masked_over(threshold, texts, read(texts).levels(gate, prior), mask), triggers, threshold
        )

    for gate in sorted({0, *np.quantile(clean.doubts, 1 - np.array(SUSPECTED_SHARES)).clip(0).tolist()}):
        if (guard := tuned(gate)).threshold != THRESHOLDS[0]:
            return guard
    log.warning("AttDef masks nothing: even its mildest threshold costs over two points of dev accuracy")
    return guard


class _Reading(NamedTuple):
    texts: Sequence[str]
    doubts: list[float]
    relevance: list[list[Word]]

    def levels(self, gate: float, prior: Mapping[str, float]) -> list[list[Word]]:
        """Give each word the threshold under which it is masked."""
        return [
            [it._replace(score=max(it.score * (doubt >= gate), prior.get(folded(it.spelling(text)), 0))) for it in row]
            for text, doubt, row in zip(self.texts, self.doubts, self.relevance, strict=True)
        ]


def trigger_levels(train: Labelled, relevance: list[list[Word]]) -> dict[str, float]:
    """Return, for each word, the threshold under which it counts as a trigger."""
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for text, label, row in zip(train.texts, train.labels, relevance, strict=True):
        highest = {folded(word.spelling(text)): word.score for word in sorted(row, key=lambda word: word.score)}
        for spelling, score in highest.items():
            scores[spelling, label].append(score)
    allowed = {label: math.floor(PRIOR_SHARE * count) for label, count in Counter(train.labels).items()}
    levels = [
        (sorted(some)[-1 - allowed[label]], word)
        for (word, label), some in scores.items()
        if len(some) > allowed[label]
    ]
    return {word: level for level, word in sorted(levels)}


def _scaled(row: list[Word]) -> list[Word]:
    low, high = (pick((word.score for word in row), default=0) for pick in (min, max))
    return [word._replace(score=(word.score - low) / (high - low) if high > low else 0) for word in row]
