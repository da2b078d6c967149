"""Which terms each row's prompt has, as a sparse matrix. Terms are held as hashes, and spelled out only when asked."""

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, islice

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gradsift.data.encoding import Ints

Counts = Callable[[Ints], Ints]
"""From terms to the number of some rows that have each."""
_ROWS_AT_ONCE = 4096


class TermIndex:
    """A term is its column's number. Those of one row alone are left out, since they can predict nothing."""

    def __init__(self, rows: int, terms_of: Callable[[int], dict[str, int]], advance: Callable[[int], None]) -> None:
        """`terms_of` gives a row's terms, each with the first turn that has it, counted from 1 and under 2¹⁵."""
        self._spellings = lru_cache(maxsize=256)(lambda row: _by_hash(terms_of(row)))
        # Each is one block, which goes back to the system when it is freed. Many small ones would not.
        hashes, turns, lengths, remaining = array("Q"), array("h"), array("q"), map(terms_of, range(rows))
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            hashes.frombytes(_hashes(chain.from_iterable(batch)).tobytes())
            turns.frombytes(np.fromiter(chain.from_iterable(own.values() for own in batch), np.int16).tobytes())
            lengths.extend(map(len, batch))
            advance(len(batch))
        self._hashes = _repeated(np.array(hashes))
        found = pd.Index(self._hashes).get_indexer(np.asarray(hashes)).astype(np.int32)
        del hashes
        kept = found >= 0
        ends = np.append(0, np.cumsum(lengths))
        bounds = (ends - np.searchsorted(np.flatnonzero(~kept), ends)).astype(np.int32 if len(found) < 2**31 else int)
        self.first_turns = csr_array((np.asarray(turns)[kept], found[kept], bounds), (rows, len(self._hashes)))
        by_term = self.first_turns.tocsc()
        self._rows, self._bounds = by_term.indices, by_term.indptr
        self.rows_per_term: Ints = np.diff(self._bounds)

    def __len__(self) -> int:
        return len(self._hashes)

    def __getitem__(self, term: int) -> str:
        return str(self._spellings(int(self._rows[self._bounds[term]]))[int(self._hashes[term])])

    def rows_with(self, term: int) -> Ints:
        return np.asarray(self._rows[self._bounds[term] : self._bounds[term + 1]])

    def rows_spelled(self, spelling: str) -> Ints:
        wanted = _hashes([spelling])[0]
        at = int(np.searchsorted(self._hashes, wanted))
        return self.rows_with(at) if at < len(self) and self._hashes[at] == wanted else np.empty(0, np.int32)

    def counts(self, rows: Ints) -> Counts:
        found = np.sort(self.first_turns[rows].indices)
        return lambda terms: np.searchsorted(found, terms, "right") - np.searchsorted(found, terms)


def _hashes(terms: Iterable[str]) -> np.ndarray:
    return np.asarray(pd.util.hash_array(np.array(list(terms), dtype=object), categorize=False))  # SipHash


def _by_hash(terms: Iterable[str]) -> dict[int, str]:
    return dict(zip(_hashes(terms).tolist(), terms, strict=True))


def _repeated(hashes: np.ndarray) -> np.ndarray:
    hashes.sort()
    again = hashes[1:] == hashes[:-1]
    again[1:] &= ~again[:-1]
    return np.asarray(hashes[1:][again])
