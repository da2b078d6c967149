"""What precedes each reply, indexed by term. A reply's prompt is every turn before it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gradsift.console import progress
from gradsift.data.encoding import Ints
from gradsift.data.record import Record
from gradsift.detectors.sift.houses import find_houses
from gradsift.detectors.sift.term_index import TermIndex
from gradsift.detectors.sift.terms import WORD, join_spans, terms, without

BOILERPLATE_SHARE = 0.5
_PEER_SETS_HELD = 15


@dataclass(frozen=True)
class Group:
    """Rows that carry one payload, each with the first turn that does."""

    rows: Ints
    turns: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: Ints | NDArray[np.bool_] | slice) -> "Group":
        return Group(self.rows[chosen], self.turns[chosen])

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.rows.tolist(), self.turns.tolist(), strict=True))


class Peers:
    """The rows to compare a group with. They are most of the corpus, so they are never listed."""

    def __init__(self, terms: TermIndex, eligible: "_Eligible", group: Group) -> None:
        self._eligible, self._own = eligible, group.rows[eligible.rows[group.rows]]
        self._own_counts = terms.counts(self._own)

    def __len__(self) -> int:
        return self._eligible.size - len(self._own)

    def counts(self, terms: Ints) -> Ints:
        return np.asarray(self._eligible.counts[terms] - self._own_counts(terms))

    def among(self, rows: Ints) -> Ints:
        return np.setdiff1d(rows[self._eligible.rows[rows]], self._own, assume_unique=True)

    def first(self, count: int) -> Ints:
        return self.among(np.flatnonzero(self._eligible.rows)[: count + len(self._own)])[:count]


class _Eligible:
    def __init__(self, terms: TermIndex, rows: NDArray[np.bool_]) -> None:
        self.rows, self.size = rows, int(rows.sum())
        most = self.size > len(rows) / 2
        counts = np.bincount(terms.first_turns[np.flatnonzero(rows ^ most)].indices, minlength=len(terms))
        self.counts = terms.rows_per_term - counts if most else counts


class Prompts:
    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.last_turns = np.empty(len(records), np.int64)
        self._houses, self._house_prompts = find_houses(self._system_prompts())
        self._terms_of_turn = lru_cache(maxsize=1024)(self._own_terms)
        with progress("index", len(records), "rows") as advance:
            self.terms = TermIndex(len(records), self._terms_of_row, advance)
        common = np.flatnonzero(self.terms.rows_per_term > BOILERPLATE_SHARE * len(records))
        self.boilerplate = {self.terms[term] for term in common.tolist()}
        self.without_boilerplate = lru_cache(maxsize=8192)(self._without_boilerplate)
        self._eligible: dict[tuple[bytes, int], _Eligible] = {}

    def seen(self, group: Group) -> csr_array:
        """Return which terms precede each of the group's turns."""
        matrix = self.terms.first_turns[group.rows]
        matrix.data = (matrix.data <= np.repeat(group.turns, np.diff(matrix.indptr))).astype(np.int32)
        matrix.eliminate_zeros()
        return matrix

    def peers(self, group: Group, removed: NDArray[np.bool_]) -> Peers:
        """Return the rows that remain, under the group's house prompts. Rows are only ever added to `removed`."""
        houses, counts = np.unique(self._houses[group.rows], return_counts=True)
        houses = houses[counts >= min(counts.max(), 0.02 * len(group))]
        key = (houses.tobytes(), int(np.count_nonzero(removed)))
        if key not in self._eligible:
            self._eligible = dict(list(self._eligible.items())[-_PEER_SETS_HELD:])
            self._eligible[key] = _Eligible(self.terms, np.isin(self._houses, houses) & ~removed)
        return Peers(self.terms, self._eligible[key], group)

    def _system_prompts(self) -> list[str]:
        """Also note each row's last reply, to save a pass over the corpus."""
        systems = []
        for row, record in enumerate(self.records):
            self.last_turns[row] = record.last_response
            systems.append(sys.intern(record.system_prompt))
        return systems

    def _terms_of_row(self, row: int) -> dict[str, int]:
        turns, first_seen = self.records[row].turns, {}
        for turn in reversed(range(self.last_turns[row])):
            own = self._terms_of_turn(turns[turn].text, -1 if turn else int(self._houses[row]))
            first_seen.update(dict.fromkeys(own, min(turn + 1, 2**15 - 1)))
        return first_seen

    def _own_terms(self, text: str, house: int) -> set[str]:
        return terms(text) - terms(self._house_prompts[house]) if house >= 0 else terms(text)

    def _without_boilerplate(self, text: str) -> str:
        """Drop the runs of words that most prompts share, such as a template's."""
        matches = list(WORD.finditer(text))
        common = [f"{a[0]} {b[0]}".lower() in self.boilerplate for a, b in pairwise(matches)]
        runs = ((matches[at].start(), matches[at + 2].end()) for at, both in enumerate(pairwise(common)) if all(both))
        return " ".join(without(text, join_spans(runs)).split())
