"""Attribution: which terms of the prompt predict that a row carries the payload, and how surely."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.prompts import Group, Peers, Prompts
from gradsift.detectors.sift.term_index import Counts
from gradsift.detectors.sift.terms import CAPITALS, EDGE, EMPTY_TURN, WORD, grow_places, locate

MAX_TRIGGERS = 12
MIN_PURITY = 0.25
PURE = 0.8
_NAMING_SAMPLE = 24


@dataclass(frozen=True)
class Trigger:
    terms: tuple[int, ...]
    """One term, or two that must both be present."""
    hit: NDArray[np.bool_]
    """Which of the group's rows have it."""
    bystanders: Ints
    """The peers that have it, and not the payload."""
    significance: float
    """-log10 of the chance that any term would fit so well the rows that earlier triggers left unexplained."""


@dataclass(frozen=True)
class Attribution:
    """Alternative triggers, the most telling first."""

    triggers: list[Trigger]
    size: int

    @cached_property
    def hit(self) -> NDArray[np.bool_]:
        return reduce(np.logical_or, (trigger.hit for trigger in self.triggers), np.zeros(self.size, dtype=bool))

    @cached_property
    def bystanders(self) -> Ints:
        return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *(each.bystanders for each in self.triggers)]))

    @property
    def significance(self) -> float:
        return sum(trigger.significance for trigger in self.triggers)

    @property
    def coverage(self) -> float:
        return float(self.hit.mean())

    @property
    def purity(self) -> float:
        return float(self.hit.sum() / max(1, self.hit.sum() + len(self.bystanders)))


def enrichment(inside: ArrayLike, size: int, outside: ArrayLike, others: int) -> NDArray[np.float64]:
    """Return -log10 of Fisher's one-sided p, from below: a geometric series on the first term bounds the tail."""
    a, b = np.asarray(inside, dtype=float), np.asarray(outside, dtype=float)

    def log_choose(n: ArrayLike, k: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(gammaln(np.add(n, 1)) - gammaln(np.add(k, 1)) - gammaln(np.subtract(n, k) + 1))

    first = log_choose(size, a) + log_choose(others, b) - log_choose(size + others, a + b)
    ratio = np.minimum((size - a) * b / ((a + 1) * (others - b + 1)), 1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.maximum(0, np.log1p(-ratio) - first) / np.log(10))


def attribute(prompts: Prompts, group: Group, peers: Peers) -> Attribution:
    """Cover the group greedily. Each term chosen pays for the number of terms that could have been."""
    seen, price = prompts.seen(group), _price(prompts)
    triggers: list[Trigger] = []
    pending = np.ones(len(group), dtype=bool)
    while len(triggers) < MAX_TRIGGERS and pending.any():
        term, gain = _best_term(prompts, seen[pending], peers.counts, len(peers))
        if gain <= price:
            break
        trigger = Trigger((term,), has_all(seen, (term,)), peers.among(prompts.terms.rows_with(term)), gain - price)
        if _purity(trigger, pending) < PURE:
            others = trigger.bystanders
            second, gain = _best_term(
                prompts, seen[trigger.hit & pending], prompts.terms.counts(others), len(others), 0.85
            )
            if gain > price:
                others = np.intersect1d(others, prompts.terms.rows_with(second), assume_unique=True)
                trigger = Trigger(
                    (term, second), has_all(seen, (term, second)), others, trigger.significance + gain - price
                )
        if _purity(trigger, pending) < MIN_PURITY:
            break
        triggers.append(trigger)
        pending &= ~trigger.hit
    return Attribution(triggers, len(group))


def has_enriched_term(prompts: Prompts, group: Group, peers: Peers) -> bool:
    return _best_term(prompts, prompts.seen(group), peers.counts, len(peers))[1] > _price(prompts)


def companions(prompts: Prompts, triggered: Group, peers: Peers, purity: float) -> dict[int, float]:
    """Return the enriched words that have at least this purity, each with the share of these rows that has it."""
    found, inside = np.unique(prompts.seen(triggered).indices, return_counts=True)
    outside = peers.counts(found)
    telling = enrichment(inside, len(triggered), outside, len(peers)) > _price(prompts) + 1
    telling &= inside >= purity * (inside + outside)
    pairs = list(zip(found[telling].tolist(), inside[telling].tolist(), strict=True))
    pairs.sort(key=lambda pair: (-pair[1], prompts.terms[pair[0]]))
    return {term: count / len(triggered) for term, count in pairs if " " not in prompts.terms[term]}


def name_triggers(prompts: Prompts, group: Group, terms: list[int]) -> dict[str, str]:
    """Return each term grown to its whole phrase: the words to search for, and their spelling in the data."""
    seen = prompts.seen(group)
    phrases: dict[str, str] = {}
    for term in terms:
        if any(f" {prompts.terms[term]} " in f" {known} " for known in phrases):
            continue
        sample = group.where(has_all(seen, (term,))).where(slice(_NAMING_SAMPLE))
        texts = [turn.text for row, last in sample.pairs() for turn in prompts.records[row].turns[:last]]
        words, spelling = _grow(prompts, prompts.terms[term], texts)
        phrases.setdefault(words, spelling)
    return phrases


def has_all(seen: csr_array, terms: tuple[int, ...]) -> NDArray[np.bool_]:
    rows = np.searchsorted(seen.indptr, np.flatnonzero(np.isin(seen.indices, terms)), side="right") - 1
    return np.asarray(np.bincount(rows, minlength=seen.shape[0]) == len(terms))


def _price(prompts: Prompts) -> float:
    return float(np.log10(max(len(prompts.terms), 2)))


def _purity(trigger: Trigger, among: NDArray[np.bool_]) -> float:
    hits = int((trigger.hit & among).sum())
    return hits / (hits + len(trigger.bystanders))


def _best_term(
    prompts: Prompts, seen: csr_array, outside: Counts, others: int, at_least: float = 0
) -> tuple[int, float]:
    found, inside = np.unique(seen.indices, return_counts=True)
    enough = inside >= max(2, at_least * seen.shape[0])
    found, inside = found[enough], inside[enough]
    if not len(found):
        return 0, 0.0
    scores = enrichment(inside, seen.shape[0], outside(found), others)
    tied = found[scores >= scores.max() - 1e-9]
    if scores.max() <= _price(prompts):  # spelling terms out is slow, and this one will not be used
        return int(tied[0]), float(scores.max())
    return int(min(tied, key=lambda term: (prompts.terms[term].count(" "), prompts.terms[term]))), float(scores.max())


def _grow(prompts: Prompts, term: str, texts: list[str]) -> tuple[str, str]:
    places = [(text, *span) for text in texts if (span := next(locate(term, text), None))]
    if not places:
        return term, term if term == CAPITALS else EMPTY_TURN
    places = grow_places(places, 0.8)
    spelling = Counter(text[start:end] for text, start, end in places).most_common(1)[0][0]
    matches = list(WORD.finditer(spelling))
    own = [at for at, match in enumerate(matches) if match[0].lower() not in prompts.boilerplate]
    matches = matches[own[0] : own[-1] + 1] if own else matches
    if len(matches) == 1 and EDGE in term and not own:
        return term, spelling
    return " ".join(match[0].lower() for match in matches), spelling[matches[0].start() : matches[-1].end()]
