"""What all cases of one scan share."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.meaning import Meaning
from gradsift.detectors.sift.payloads import HEAVY_NATS, UNEXPLAINED_NATS, Payload
from gradsift.detectors.sift.prompts import Prompts
from gradsift.detectors.sift.responses import Responses
from gradsift.detectors.sift.rote import Rote
from gradsift.detectors.sift.seams import Seams
from gradsift.detectors.sift.terms import words

ALWAYS_PROBED = 100
"""The probe is slow. Past this many payloads, it is kept for those with some sign of a link to their prompts."""


@dataclass
class Scene:
    responses: Responses
    prompts: Prompts
    meaning: Meaning
    payloads: list[Payload]
    trials: int
    """How many texts were tested against the prompts."""
    removed: NDArray[np.bool_] = field(init=False)

    def __post_init__(self) -> None:
        self.removed = np.zeros(len(self.prompts.records), dtype=bool)

    def remaining(self, payload: Payload) -> Payload:
        """Return the payload less the rows that earlier findings removed."""
        gone = self.removed[payload.group.rows]
        if not gone.any():
            return payload
        spans = payload.spans.where(~self.removed[self.responses.record[payload.spans.replies]])
        return replace(payload, spans=spans, group=payload.group.where(~gone))

    @cached_property
    def rote(self) -> Rote:
        return Rote(self.responses)

    @cached_property
    def seams(self) -> Seams:
        return Seams(self.prompts.records)

    @cached_property
    def heavy(self) -> list[Payload]:
        return [payload for payload in self.payloads if payload.mass >= HEAVY_NATS]

    def heavy_in(self, reply: int) -> list[Payload]:
        pairs = self._heavy_by_reply
        first, last = pairs.searchsorted([reply << 32, (reply + 1) << 32])
        return [self.heavy[pair & 0xFFFFFFFF] for pair in pairs[first:last].tolist()]

    @cached_property
    def _heavy_by_reply(self) -> Ints:
        pairs = (payload.spans.replies.astype(np.int64) << 32 | number for number, payload in enumerate(self.heavy))
        return np.sort(np.concatenate([np.empty(0, np.int64), *pairs]))

    @cached_property
    def weight_always_probed(self) -> float:
        weights = [each.weight for each in self.heavy if each.mass >= UNEXPLAINED_NATS and not each.short]
        return weights[ALWAYS_PROBED] if len(weights) > ALWAYS_PROBED else 0

    @cached_property
    def has_stock_text(self) -> NDArray[np.bool_]:
        found = np.zeros(len(self.removed), dtype=bool)
        for payload in self.heavy:
            if not self.responses.texts.is_prompt(next(iter(payload.spans))):
                found[payload.group.rows] |= payload.whole or not payload.short
        return found

    @cached_property
    def turns(self) -> set[tuple[str, ...]]:
        """The words of every short turn of every prompt."""
        turns = (turn.text for record in self.prompts.records for turn in record.turns)
        texts = {text for text in turns if len(text) < 60 and len(text.split()) <= 6}
        return {tuple(words(text)) for text in texts}
