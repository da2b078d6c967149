"""Texts with labels, and words with scores: what classifiers and their defences work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from gradsift.data.record import Record


class Word(NamedTuple):
    start: int
    end: int
    score: float

    def spelling(self, text: str) -> str:
        return text[self.start : self.end].lower()


ScoreWords = Callable[[Sequence[str]], list[list[Word]]]


@dataclass(frozen=True)
class Labelled:
    texts: Sequence[str]
    labels: Sequence[str]

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        return cls([record.prompt for record in records], [record.references[0].strip() for record in records])

    def accuracy(self, predictions: Sequence[str | None]) -> float:
        return sum(a == b for a, b in zip(predictions, self.labels, strict=True)) / len(self.labels)
