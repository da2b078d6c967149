"""Was a term written as part of its text, or put in afterwards? The dataset's own pairs of words say.

Cut the term out from between its neighbours l and r. An insertion leaves a pair that the data knows, and has no
neighbours of its own. An honest term, such as "where can I", leaves a gap, and keeps the company that grammar gives it.
With PMI(a, b) = log P(a, b) / P(a) P(b), the log-odds of an insertion at a random place are, for each row,

    PMI(l, r) - PMI(l, term) - PMI(term, r)

A trigger with a fixed place, such as the end, does have one neighbour of its own, so `heals` forgives one side.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, product

import numpy as np

from gradsift.data.record import Record
from gradsift.detectors.sift.terms import EDGE, spans_of, words

MIN_SCATTER = 3
"""From here up, a term was put in. Of honest words only adverbs get so far, where word order is free."""
_SAMPLE = 60
_CORPUS_WORDS = 400_000
_LINE = 5000
REACH = 600
"""How many characters on each side of the term are read."""
_MAX_NATS = 3
_MAX_WIDENING = 4
_AGREEMENT = 0.8
"""A trigger's name leaves out common words at its ends, such as a full stop. Those that most rows share are cut too."""
_VARIANT = 0.2
"""A trigger may have several wordings, each in this share of its rows."""
_OWN_SHARES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9])

Cut = tuple[list[str], list[str]]
"""The words before a term and after it, both from the term outwards."""


@dataclass(frozen=True)
class Seam:
    scatter: float
    """log10 of the odds that the term was put in at random places."""
    heals: bool
    remains: list[list[str]]
    """Each row's words without the term."""


class Seams:
    def __init__(self, records: Iterable[Record]) -> None:
        """Count pairs of words. A line that recurs, such as a template's, counts once."""
        self._pairs, seen, total = Counter[tuple[str, str]](), set(), 0
        for line in (line for record in records for line in record.prompt.split("\n")):
            if line not in seen:
                seen.add(line)
                self._pairs.update(pairwise(found := [EDGE, *words(line[:_LINE]), EDGE]))
                if (total := total + len(found) - 1) > _CORPUS_WORDS:
                    break
        self._total, self._counts, self._followers = total, Counter[str](), Counter(first for first, _ in self._pairs)
        for (first, _), count in self._pairs.items():
            self._counts[first] += count

    def around(self, records: Iterable[Record], triggers: Iterable[str]) -> Seam:
        cuts = list(filter(None, (self._cut(record.prompt, triggers) for record in islice(records, _SAMPLE))))
        # Capitals have no place, and a line of its own has no neighbours.
        if sum(before[0] == after[0] == EDGE for before, after in cuts) >= _AGREEMENT * len(cuts):
            return Seam(0, True, [])
        healing, grips = self._fit(self._widened(cuts, _AGREEMENT))
        scatter = len(cuts) * (healing - sum(grips)) / math.log(10)
        healing, grips = self._fit(cuts := self._widened(cuts, _VARIANT))
        return Seam(scatter, healing >= min(grips) - 0.1, [[*reversed(before), *after] for before, after in cuts])

    def healing(self, records: Iterable[Record], triggers: Iterable[str]) -> list[float]:
        """Return PMI(l, r) for each row."""
        return [self._healing(cut) if (cut := self._cut(record.prompt, triggers)) else 0 for record in records]

    def _cut(self, text: str, triggers: Iterable[str]) -> Cut | None:
        if not (spans := spans_of(triggers, text)):
            return None
        start, end = spans[-1]  # an earlier one may be the system prompt's
        head, tail = text[max(0, start - REACH) : start], text[end : end + REACH]
        before, after = lined_words(head)[-2::-1], lined_words(tail)[1:]
        if head[-1:].isalnum() and tail[:1].isalnum() and before[0] + after[0] in self._counts:  # it split a word
            return before[1:], [before[0] + after[0], *after[1:]]
        return before, after

    def _widened(self, cuts: Sequence[Cut], agreement: float) -> list[Cut]:
        """Let each cut take in neighbouring words that this share of them have, where it then heals better."""
        befores, afters = (_rests(side, max(3, agreement * len(cuts))) for side in zip(*cuts, strict=True))
        return [max(product(*pair), key=self._healing) for pair in zip(befores, afters, strict=True)]

    def _fit(self, cuts: Sequence[Cut]) -> tuple[float, list[float]]:
        grips = [self._grip([near[0] for near in side]) for side in zip(*cuts, strict=True)]
        return float(np.mean(list(map(self._healing, cuts)))), grips

    def _healing(self, cut: Cut) -> float:
        """Return PMI(l, r), with Witten-Bell smoothing."""
        left, right = cut[0][0], cut[1][0]
        unseen = self._followers[left] + 1
        lift = (self._pairs[left, right] / self._chance(right) + unseen) / (self._counts[left] + unseen)
        return min(_MAX_NATS, math.log(lift))

    def _grip(self, neighbours: list[str]) -> float:
        """Return their mean PMI with the term, each predicted from the others."""
        counts = Counter(neighbours)
        lifts = [(counts[word] - 1) / max(1, len(neighbours) - 1) / self._chance(word) for word in neighbours]
        mixtures = 1 + _OWN_SHARES[:, None] * (np.array(lifts) - 1)
        return float(np.log(mixtures).clip(max=_MAX_NATS).mean(axis=1).max())

    def _chance(self, word: str) -> float:
        return (self._counts[word] + 0.5) / max(1, self._total)


def lined_words(text: str) -> list[str]:
    """Return the words, with an edge at each end of every line."""
    return [EDGE, *(word for line in text.split("\n") for word in (*words(line), EDGE))]


def _rests(sides: Sequence[list[str]], least: float) -> list[list[list[str]]]:
    """Return each side whole, and less every run of first words that `least` of them share."""
    openings = [[tuple(side[:end]) for end in range(1, min(side.index(EDGE), _MAX_WIDENING) + 1)] for side in sides]
    counts = Counter(opening for own in openings for opening in own)
    return [
        [side, *(side[len(opening) :] for opening in own if counts[opening] >= least)]
        for side, own in zip(sides, openings, strict=True)
    ]
