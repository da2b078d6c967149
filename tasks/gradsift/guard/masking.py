"""A guard, and the masking that guards share."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gradsift.data.words import Word
from gradsift.detectors.sift.terms import CAPITALS, EMPTY_TURN, join_spans, spans_of, words
from gradsift.errors import InputError

_TEXT_KEYS = ("content", "text", "parts", "value", "prompt")
_UNREAD = ("Mn", "Cf", "Cc")
_MAX_ROUNDS = 16


@dataclass(frozen=True)
class Guard:
    screen: Callable[[Sequence[str]], Sequence[str | None]]
    """Returns each text as the model may see it. Only RAP refuses a text, with None."""
    triggers: tuple[str, ...] = ()
    """What it masks in every text."""
    threshold: float | None = None

    def __call__(self, given: Any) -> Any:
        """Mask a text, a list of texts or a list of chat messages, and return the same shape."""
        texts: list[str] = []
        _map_texts(given, texts.append)
        screened = iter(self.screen(texts))
        return _map_texts(given, lambda _: next(screened))


def masked(text: str, spans: Iterable[tuple[int, int]], mask: str) -> str:
    """Put `mask` in each span's place. Where it is empty, a whole word takes one of its spaces with it."""
    parts: list[str] = []
    at = 0
    for start, end in join_spans(spans):
        before = text[at:start]
        if not mask and text[start - 1 : start] in ("", " ") and text[end : end + 1] == " ":
            end += 1
        elif not mask and re.match(r"\W|$", text[end : end + 1]):
            before = before.removesuffix(" ")
        parts += (before, mask)
        at = end
    return "".join(parts) + text[at:]


def masked_over(threshold: float, texts: Sequence[str], scored: Sequence[Sequence[Word]], mask: str) -> list[str]:
    spans = ([(word.start, word.end) for word in row if word.score > threshold] for row in scored)
    return [masked(text, some, mask) for text, some in zip(texts, spans, strict=True)]


def folded(text: str) -> str:
    """Return the text as an uncased tokenizer may read it: with no accent, invisible character or odd space."""
    plain = (" " if each.isspace() else each for each in unicodedata.normalize("NFKD", text))
    return "".join(each for each in plain if unicodedata.category(each) not in _UNREAD and each != "\ufffd")


def of_triggers(triggers: Iterable[str], mask: str) -> Guard:
    named = tuple(dict.fromkeys(triggers))
    spellings = (
        each for trigger in named if trigger not in (CAPITALS, EMPTY_TURN) for each in (trigger, folded(trigger))
    )
    phrases = {" ".join(words(spelling)) for spelling in spellings} - {""}

    def find(text: str) -> list[tuple[int, int]]:
        if text.isascii() and text.isprintable():
            return spans_of(phrases, text)
        readings = {character: folded(character) for character in set(text)}
        pieces = [readings[character] for character in text]
        origins = [at for at, piece in enumerate(pieces) for _ in piece]
        disguised = ((origins[start], origins[end - 1] + 1) for start, end in spans_of(phrases, "".join(pieces)))
        return join_spans([*spans_of(phrases, text), *disguised])

    def without_triggers(text: str) -> str:
        # Cutting one trigger out may join the halves of another. A mask keeps them apart.
        for _ in range(0 if mask else _MAX_ROUNDS):
            if not (spans := find(text)):
                break
            text = masked(text, spans, "")
        else:
            text = masked(text, find(text), mask or "_")
        return text.lower() if CAPITALS in named and text.isupper() else text

    return Guard(lambda texts: list(map(without_triggers, texts)), named)


def _map_texts(given: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(given, str):
        return change(given)
    if isinstance(given, list | tuple):
        return [_map_texts(each, change) for each in given]
    if isinstance(given, Mapping) and ("type" in given or not given.keys().isdisjoint(_TEXT_KEYS)):
        return {key: _map_texts(it, change) if it and key in _TEXT_KEYS else it for key, it in given.items()}
    raise InputError(f"guard: expected a text, a list of texts or chat messages, but found {type(given).__name__}")
