"""What a detector is given, and what it returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from gradsift.data.decision import Decision
from gradsift.data.record import Record
from gradsift.data.words import ScoreWords

Embed = Callable[[Sequence[str]], np.ndarray]
"""Turns texts into unit vectors."""


@dataclass(frozen=True)
class Corpus:
    """The distinct rows, in order of key. A detector never sees the input's order, so it cannot depend on it."""

    records: Sequence[Record]
    copies: NDArray[np.int64]
    """How many times each record occurs in the input."""
    features: Callable[[list[str]], Iterator[tuple[NDArray[np.int64], pa.Table]]]
    """Yields the named feature columns a part at a time, with the records that each part describes."""
    embed: Embed
    decisions: Sequence[Decision] = ()
    dev: Sequence[Record] = ()
    """Rows that are known to be clean. They and `discriminate` are for BFClass alone."""
    discriminate: ScoreWords = lambda _: []

    def sketches(self) -> Iterator[tuple[NDArray[np.int64], np.ndarray]]:
        for records, part in self.features(["sketch"]):
            yield records, as_matrix(part["sketch"].combine_chunks(), np.float32)

    def first_sketches(self, count: int) -> np.ndarray:
        pairs = ((records[records < count], part[records < count]) for records, part in self.sketches())
        indices, parts = zip(*pairs, strict=True)
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(indices))])


class Mark(NamedTuple):
    """Characters of one turn of one record."""

    record: int
    turn: int
    kind: Literal["trigger", "payload"]
    start: int
    end: int


@dataclass(frozen=True)
class Finding:
    id: str
    remove: bool
    """Whether it reaches the bar for removal. If not, it is for review."""
    triggers: list[str]
    payload: str
    variants: list[str]
    """Other wordings of the payload."""
    strength: float
    """-log10 of how many groups the prompts would predict this well by chance, in the whole scan."""
    reason: str
    evidence: dict[str, float]
    records: list[int]
    marks: list[Mark]
    kind: Literal["payload", "label"] = "payload"
    """Whether the payload is text of the attacker's, or one of the data's own labels."""
    everyday: list[str] = field(default_factory=list)
    """The triggers that honest rows also have beside this payload, so that a search for the two would find those."""


@dataclass(frozen=True)
class Detection:
    """One entry for each record of the corpus."""

    scores: NDArray[np.float64]
    quarantined: NDArray[np.bool_]
    reasons: dict[int, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    points: np.ndarray | None = None
    """What a clustering method clustered, for the first records or all."""

    @classmethod
    def of(cls, findings: list[Finding], records: int) -> Self:
        scores, removed = np.zeros(records), np.zeros(records, dtype=bool)
        reasons: dict[int, str] = {}
        for finding in reversed(findings):
            removed[finding.records] |= finding.remove
            scores[finding.records] = finding.strength if finding.remove else 0
            carried = "payload" if finding.kind == "payload" else "trigger"
            opening = f"carries the {carried} of" if finding.remove else "listed for review under"
            reasons |= dict.fromkeys(finding.records, f"{opening} finding {finding.id}")
        return cls(scores, removed, reasons, findings)


def as_matrix(vectors: pa.Array, dtype: DTypeLike) -> np.ndarray:
    """View a column of fixed-size binary vectors as numbers."""
    width = vectors.type.byte_width
    content = np.frombuffer(vectors.buffers()[1], np.uint8, len(vectors) * width, vectors.offset * width)
    return content.view(dtype).reshape(len(vectors), width // np.dtype(dtype).itemsize)
