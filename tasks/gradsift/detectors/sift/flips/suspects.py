"""A screen that needs no model: terms whose rows nearly all have one label, which their other words do not support.

Support is a naive Bayes score for the label, with each row left out of its own counts, and without the words for the
label that the term's rows have in common: those may be the rest of the trigger.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.clusters import MIN_ROWS
from gradsift.detectors.sift.prompts import Prompts
from gradsift.detectors.sift.terms import words

MIN_PURITY = 0.8
MAX_SHARE = 0.75
"""A term of more of a label's rows is what the label means, and leaves too few rows to learn it from."""
SAMPLE = 40
MAX_RANK = 0.42
MIN_DEVIATIONS = 1.5
PLAIN = 0.75
"""A row reads as plainly of other labels if it scores as low as this share of theirs do."""
_STRANGERS = 2000
_IN_COMMON = 0.2


@dataclass(frozen=True)
class Suspect:
    term: int
    label: int
    rows: Ints
    """Those that have both the term and the label."""
    purity: float
    deviations: float
    """How far their support is below that of the label's other rows."""


def find_suspects(prompts: Prompts, classes: list[Ints]) -> tuple[list[Suspect], int]:
    """Return them, strongest first, with the number of terms that were tested."""
    from sklearn.feature_extraction.text import CountVectorizer

    labelled = np.concatenate(classes)
    overall = _counts(prompts.terms.first_turns[labelled])
    if len(labelled) == max(map(len, classes)) or not overall.any():
        return [], 0
    texts = (prompts.records[row].prompt for row in labelled.tolist())
    bags = csr_array(
        CountVectorizer(analyzer=lambda text: ["", *words(text)], binary=True, dtype=np.int8).fit_transform(texts)
    )
    totals, ends, suspects, tested = _counts(bags), np.cumsum([len(rows) for rows in classes]), [], 0
    for label, (rows, end) in enumerate(zip(classes, ends.tolist(), strict=True)):
        terms, own = np.unique(prompts.terms.first_turns[rows].indices, return_counts=True)
        pure = (own >= MIN_ROWS) & (own >= MIN_PURITY * overall[terms]) & (own <= MAX_SHARE * len(rows))
        if not pure.any():
            continue
        strangers = np.arange(0, len(labelled) - len(rows), 1 + (len(labelled) - len(rows)) // _STRANGERS)
        strangers[strangers >= end - len(rows)] += len(rows)
        support = _Support(bags[end - len(rows) : end], bags[strangers], totals)
        for term in terms[pure].tolist():
            places = _places(rows, prompts.terms.rows_with(term))
            if (deviations := support.shortfall(places)) >= MIN_DEVIATIONS:
                suspects.append(Suspect(term, label, rows[places], len(places) / int(overall[term]), deviations))
        tested += int(pure.sum())
    return sorted(suspects, key=lambda each: (-each.deviations, -each.purity, each.term)), tested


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
        return float((0.5 - rank) * np.sqrt(12 * len(sample)) * plain) if rank <= MAX_RANK else 0.0


def _counts(matrix: csr_array) -> Ints:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _places(rows: Ints, wanted: Ints) -> Ints:
    places = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
    return np.asarray(places[rows[places] == wanted])
