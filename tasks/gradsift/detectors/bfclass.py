"""BFClass (Li et al., 2021): a word that is often its row's most out of place, under one label, is a trigger.

LA(w) counts the rows of one label in which w is that word, for the label where that is most. With f(w) the share of
rows that have w, it is a trigger if LA(w) > (k f(w) + b) |X|. That inequality is reconstructed from the AttDef
paper's account, which gives neither k nor b. They are tuned here: of the pairs whose triggers are in at most 2% of
the clean dev rows, the one that removes most rows beyond that share.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from gradsift.config import MAX_ACCURACY_LOSS, FilterConfig
from gradsift.data.record import content_key
from gradsift.data.words import Labelled, Word
from gradsift.detectors.sift.terms import spans_of, words
from gradsift.detectors.types import Corpus, Detection, Finding, Mark

SLOPES = np.arange(0, 1, 0.05)
_Rows = Mapping[str, set[int]]


def detect(corpus: Corpus, _: FilterConfig) -> Detection:
    data, dev = Labelled.of(corpus.records), Labelled.of(corpus.dev)
    scored, dev_scored = corpus.discriminate(data.texts), corpus.discriminate(dev.texts)
    suspects = Counter(
        (max(row, key=lambda word: word.score).spelling(text), label)
        for text, label, row in zip(data.texts, data.labels, scored, strict=True)
        if row
    )
    strongest = {word: (count, label) for (word, label), count in reversed(suspects.most_common())}
    having, dev_having = _rows_by_word(data.texts, scored), _rows_by_word(dev.texts, dev_scored)

    def tuned(k: float) -> tuple[float, list[str], dict[str, float]]:
        excess = {word: round(count - k * len(having[word]), 6) for word, (count, _) in strongest.items()}
        triggers, b, dev_share = _lowest_bar(excess, dev_having, len(dev.texts))
        removed = len({row for word in triggers for row in having[word]})
        return removed / len(data.texts) - dev_share, triggers, {"k": round(k, 2), "b": b / len(data.texts)}

    triggers, constants = max(map(tuned, SLOPES.tolist()), key=lambda tried: tried[0])[1:]
    findings = [
        _finding(corpus, label, [word for word in triggers if strongest[word][1] == label], having, constants)
        for label in sorted({strongest[word][1] for word in triggers})
    ]
    return Detection.of(findings, len(data.texts))


def _rows_by_word(texts: Sequence[str], scored: list[list[Word]]) -> _Rows:
    rows = defaultdict(set)
    for row, (text, some) in enumerate(zip(texts, scored, strict=True)):
        for word in some:
            rows[word.spelling(text)].add(row)
    return rows


def _lowest_bar(excess: dict[str, float], dev_having: _Rows, dev_rows: int) -> tuple[list[str], float, float]:
    """Return the words over the lowest bar that the dev rows allow, the bar, and the share of dev rows with one."""
    triggers: list[str] = []
    hit: set[int] = set()
    for level, group in groupby(sorted(excess, key=lambda word: -excess[word]), excess.__getitem__):
        tied = list(group)
        wider = hit.union(*(dev_having[word] for word in tied))
        if level <= 0 or len(wider) > MAX_ACCURACY_LOSS * dev_rows:
            return triggers, max(level, 0), len(hit) / dev_rows
        triggers, hit = triggers + tied, wider
    return triggers, 0, len(hit) / dev_rows


def _finding(corpus: Corpus, label: str, triggers: list[str], having: _Rows, constants: dict[str, float]) -> Finding:
    rows, phrases = sorted({row for word in triggers for row in having[word]}), [" ".join(words(it)) for it in triggers]
    marks = [
        Mark(row, turn, "trigger", *span)
        for row in rows
        for turn in range(corpus.records[row].last_response)
        for span in spans_of(phrases, corpus.records[row].turns[turn].text)
    ]
    reason = "these words are often the most out of place in rows with this label"
    name = content_key(f"bfclass {label}".encode())[:10]
    return Finding(name, True, triggers, label, [], 1, reason, constants, rows, marks, kind="label")
