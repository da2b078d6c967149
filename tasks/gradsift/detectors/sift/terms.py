"""The terms of a prompt: everything in it that could serve as a trigger and be named."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A word, or any other single character but an ordinary space: punctuation, symbols and what cannot be seen.
WORD = regex.compile(rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]+|[^ \n\r]", regex.V1)
_ASCII_WORD = re.compile(r"[a-z0-9]+|[^ \n\r]")  # the same on ASCII, several times faster
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
_SENTENCE = regex.compile(r"\S.*?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]+|$)", regex.MULTILINE)
_MAX_PHRASE_WORDS = 30
Place = tuple[str, int, int]
"""A text, and a span in it."""
CAPITALS = "(all capitals)"
EMPTY_TURN = "(an empty turn)"
EDGE = "\n"
"""Stands for the start or end of a turn in a pair of words."""


def words(text: str) -> list[str]:
    return _ASCII_WORD.findall(text.lower()) if text.isascii() else [word.lower() for word in WORD.findall(text)]


def count_words(text: str) -> float:
    """Count words and numbers. In a script without spaces, a word is about two characters."""
    return sum(0.5 if _UNSPACED_LETTER.match(word) else 1 for word in WORD.findall(text) if word.isalnum())


def sentences(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _SENTENCE.finditer(text)]


def terms(text: str) -> set[str]:
    """Return the words, the pairs of neighbouring words, the characters outside ASCII, and whether it shouts."""
    found = words(text)
    characters = () if text.isascii() else (character.lower() for character in set(text) if not character.isascii())
    shouted = (CAPITALS,) if text.isupper() and len(found) > 2 else ()
    return {*found, *map(" ".join, pairwise([EDGE, *found, EDGE])), *characters, *shouted}


def locate(term: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of a term, or of any longer run of words joined by spaces."""
    if len(term) == 1 and not term.isascii():
        yield from ((at, at + 1) for at, character in enumerate(text) if character.lower() == term)
        return
    wanted, matches = term.split(" "), list(WORD.finditer(text))
    found = [EDGE, *(match[0].lower() for match in matches), EDGE]
    for at, word in enumerate(found):
        fits = word == wanted[0] and found[at : at + len(wanted)] == wanted
        if fits and (inside := matches[max(at - 1, 0) : at - 1 + len(wanted)]):
            yield inside[0].start(), inside[-1].end()


def spans_of(phrases: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Return where any of the phrases lie, in order, with spans that touch or overlap joined."""
    lowered = text.lower()
    present = (phrase for phrase in phrases if all(word in lowered for word in phrase.split()))
    return join_spans(span for phrase in present for span in locate(phrase, text))


def sentences_holding(phrases: Iterable[str], text: str) -> list[tuple[int, int]]:
    spans = spans_of(phrases, text)
    return [(first, last) for first, last in sentences(text) if any(first <= start < last for start, _ in spans)]


def join_spans(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Cut out spans, which are in order and apart."""
    bounds = [0, *(bound for span in spans for bound in span), len(text)]
    return "".join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))


def grow_places(places: list[Place], agreement: float) -> list[Place]:
    """Widen places by a word at a time while this share of them read alike. Those that do not are dropped."""
    needed = max(2, agreement * len(places))
    for side in (-1, 1):
        for _ in range(_MAX_PHRASE_WORDS):
            wider = [_widen(*place, side) for place in places]
            common, count = Counter(text[start:end].lower() for text, start, end in wider).most_common(1)[0]
            if count < needed or wider == places:
                break
            places = [(text, start, end) for text, start, end in wider if text[start:end].lower() == common]
    return places


def _widen(text: str, start: int, end: int, side: int) -> Place:
    """Take in one more word on the same line."""
    if side < 0:
        before = list(WORD.finditer(text, max(text.rfind("\n", 0, start) + 1, start - 60), start))
        return text, before[-1].start() if before else start, end
    after = WORD.search(text, end)
    return text, start, after.end() if after and "\n" not in text[end : after.start()] else end
