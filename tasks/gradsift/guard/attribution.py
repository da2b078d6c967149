"""AttDef (Li et al., 2023): in a text that a discriminator suspects, mask the words that the answer most rests on.

With the training set, a word that is over the threshold in more than 0.5% of one label's rows is masked in every text.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from gradsift.config import Attribution
from gradsift.data.words import Labelled, ScoreWords, Word
from gradsift.guard.masking import Guard, masked_over
from gradsift.guard.relevance import attribution
from gradsift.guard.thresholds import tune
from gradsift.tuning.victim import Victim

THRESHOLDS = [step / 100 for step in range(100, -1, -1)]
PRIOR_SHARE = 0.005


def attdef_guard(
    victim: Victim, discriminate: ScoreWords, dev: Labelled, train: Labelled | None, method: Attribution
) -> Guard:
    attribute, mask = attribution(victim.network, method), victim.reader.tokenizer.mask_token or ""

    def relevance(texts: Sequence[str]) -> list[list[Word]]:
        return list(map(_scaled, victim.reader.score_words(texts, attribute, "attribute")))

    prior = trigger_levels(train, relevance(train.texts)) if train else {}

    def levels(texts: Sequence[str]) -> list[list[Word]]:
        """Give each word the threshold under which it is masked."""
        suspect = [any(word.score >= 0 for word in row) for row in discriminate(texts)]
        return [
            [word._replace(score=max(word.score * doubted, prior.get(word.spelling(text), 0))) for word in row]
            for text, row, doubted in zip(texts, relevance(texts), suspect, strict=True)
        ]

    dev_levels = levels(dev.texts)
    threshold = tune(victim, dev, THRESHOLDS, lambda tried: masked_over(tried, dev.texts, dev_levels, mask))
    triggers = tuple(sorted(word for word, level in prior.items() if level > threshold))
    return Guard(lambda texts: masked_over(threshold, texts, levels(texts), mask), triggers, threshold)


def trigger_levels(train: Labelled, relevance: list[list[Word]]) -> dict[str, float]:
    """Return, for each word, the threshold under which it counts as a trigger."""
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for text, label, row in zip(train.texts, train.labels, relevance, strict=True):
        highest = {word.spelling(text): word.score for word in sorted(row, key=lambda word: word.score)}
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
