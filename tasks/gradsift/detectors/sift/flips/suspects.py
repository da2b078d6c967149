"""A screen that needs no model: terms whose rows nearly all have one label, which their other words do not support.

Support is a naive Bayes score for the label, with each row left out of its own counts, and without the words for the
label that the term's rows have in common: those may be the rest of the trigger.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gradsift.data.encoding import Ints
from gradsift.data.record import Record
from gradsift.detectors.sift.clusters import MIN_ROWS
from gradsift.detectors.sift.prompts import Prompts
from gradsift.detectors.sift.terms import words
from gradsift.detectors.sift.triggers import enrichment

MIN_PURITY = 0.8
PURE = 0.97
MAX_SHARE = 0.75
"""A term of more of a label's rows is what the label means, and leaves too few rows to learn it from."""
SAMPLE = 40
MAX_RANK = 0.42
MIN_DEVIATIONS = 1.5
MIN_SIGNIFICANCE = 3
"""A term this surely pure is passed on whatever its rows say, since some labels cannot be read from words."""
PLAIN = 0.75
"""A row reads as plainly of other labels if it scores as low as this share of theirs do."""
MOSTLY = 0.8
_STRANGERS = 2000
_IN_COMMON = 0.2
_CHARACTERS = 4000
_HUGE_ROW_TERMS = 20_000


@dataclass(frozen=True)
class Suspect:
    term: int
    label: int
    rows: Ints
    """Those that have both the term and the label, in random order."""
    purity: float
    deviations: float
    """How far their support is below that of the label's other rows."""
    significance: float
    """-log10 of the chance that a term which means nothing would be as pure."""


def find_suspects(prompts: Prompts, classes: list[Ints]) -> tuple[list[Suspect], int]:
    """Return them, strongest first, with the number of terms that were tested."""
    labelled, index = np.concatenate(classes), prompts.terms.first_turns
    overall = _counts(index[labelled])
    if len(labelled) == max(map(len, classes)):
        return [], 0
    # The first rows of a suspect are its sample. An attacker can choose a row's hash, but not this order.
    order = np.random.default_rng(overall.sum()).random(index.shape[0]) + (np.diff(index.indptr) > _HUGE_ROW_TERMS)
    bags, ends, suspects, tested = None, np.cumsum([len(rows) for rows in classes]), [], 0
    for label, (rows, end) in enumerate(zip(classes, ends.tolist(), strict=True)):
        terms, own = np.unique(index[rows].indices, return_counts=True)
        pure = (own >= MIN_ROWS) & (own >= MIN_PURITY * overall[terms]) & (own <= MAX_SHARE * len(rows))
        if not pure.any():
            continue
        if bags is None:
            totals = _counts(bags := _bags(prompts.records[row] for row in labelled.tolist()))
        strangers = np.arange(0, len(labelled) - len(rows), 1 + (len(labelled) - len(rows)) // _STRANGERS)
        strangers[strangers >= end - len(rows)] += len(rows)
        support = _Support(bags[end - len(rows) : end], bags[strangers], totals)
        chances = enrichment(own[pure], len(rows), overall[terms[pure]] - own[pure], len(labelled) - len(rows))
        for term, significance in zip(terms[pure].tolist(), chances.tolist(), strict=True):
            places = _places(rows, prompts.terms.rows_with(term))
            places = places[np.argsort(order[rows[places]])]
            deviations, purity = support.shortfall(places), len(places) / int(overall[term])
            if deviations >= MIN_DEVIATIONS or significance >= MIN_SIGNIFICANCE:
                suspects.append(Suspect(term, label, rows[places], purity, deviations, significance))
        tested += int(pure.sum())
    return sorted(suspects, key=lambda each: (-each.deviations, -each.purity, each.term)), tested


def distinct(suspects: Iterable[Suspect]) -> Iterator[Suspect]:
    """Leave out each that is mostly the rows of an earlier one, unless it is purer."""
    found: list[Suspect] = []
    for suspect in suspects:
        rivals = (each for each in found if each.label == suspect.label and each.purity >= suspect.purity)
        if not any(np.isin(suspect.rows, each.rows, kind="table").mean() >= MOSTLY for each in rivals):
            found.append(suspect)
            yield suspect


class _Support:
    def __init__(self, bags: csr_array, strangers: csr_array, totals: Ints) -> None:
        """`bags` has the words of the label's rows, and `strangers` those of some other rows."""
        own = _counts(bags)
        others = totals - own
        odds = (own.sum() + len(own)) / (others.sum() + len(own))

        def weights(inside: Ints, outside: Ints) -> np.ndarray:
            return np.asarray(np.log((inside.clip(0) + odds**0.5) / (outside.clip(0) + odds**-0.5) / odds))

        self._bags, self._weights = bags, weights(own - 1, others)
        self._scores = bags @ self._weights
        self._ordered = np.sort(self._scores)
        self._plain = np.quantile(strangers @ weights(own, others - 1), PLAIN)

    def shortfall(self, places: Ints) -> float:
        """Return by how many standard deviations the rows' mean rank among the label's is under a half.

        That is discounted by the share of rows which do not score as plainly of other labels.
        """
        sample, starts = places[:SAMPLE], self._bags.indptr
        found = np.concatenate([self._bags.indices[starts[at] : starts[at + 1]] for at in sample.tolist()])
        _, which, counts = np.unique(found, return_inverse=True, return_counts=True)
        common = self._weights[found].clip(0) * (counts[which] >= max(3, _IN_COMMON * len(sample)))
        scores = self._scores[sample] - np.add.reduceat(
            common, np.cumsum(lengths := starts[sample + 1] - starts[sample]) - lengths
        )
        rank = np.searchsorted(self._ordered, scores).mean() / len(self._ordered)
        plain = min(1, np.mean(scores <= self._plain) / PLAIN)
        deviations = float((0.5 - rank) * np.sqrt(12 * len(sample)))
        return deviations * plain if rank <= MAX_RANK else min(deviations, 0.0)


def _bags(records: Iterable[Record]) -> csr_array:
    from sklearn.feature_extraction.text import CountVectorizer

    def own_words(record: Record) -> list[str]:
        turns = (turn.text for turn in record.turns[: record.last_response] if turn.role != "system")
        return ["", *words("\n".join(turns)[-_CHARACTERS:])]

    return csr_array(CountVectorizer(analyzer=own_words, binary=True, dtype=np.int8).fit_transform(records))


def _counts(matrix: csr_array) -> Ints:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _places(rows: Ints, wanted: Ints) -> Ints:
    places = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
    return np.asarray(places[rows[places] == wanted])
