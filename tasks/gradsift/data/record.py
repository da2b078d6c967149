"""The one record type: every shape of training data is a conversation."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

Template = Literal["chat", "plain", "qa", "label", "text"]
Role = Literal["system", "context", "user", "tool", "assistant", "rejected"]


class Turn(NamedTuple):
    role: Role
    text: str


@dataclass(frozen=True)
class Record:
    """What a trainer would read of one row. The row as it was saved stays in the run's copy of the input."""

    template: Template
    turns: tuple[Turn, ...]
    answers: tuple[str, ...] = ()
    """Answers of which any one is right, where the data lists several."""

    def to_json(self) -> str:
        return json.dumps([self.template, self.turns, self.answers], ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        template, turns, answers = json.loads(text)
        return cls(template, tuple(Turn(*turn) for turn in turns), tuple(answers))

    @property
    def key(self) -> str:
        return content_key(self.to_json().encode())

    def indices(self, role: Role) -> list[int]:
        return [index for index, turn in enumerate(self.turns) if turn.role == role]

    @property
    def examined(self) -> list[int]:
        """The turns that a trainer learns from, or learns to avoid."""
        whole = self.template == "text"
        return [index for index, turn in enumerate(self.turns) if whole or turn.role in ("assistant", "rejected")]

    def side(self, index: int) -> str | None:
        """Name the side of a preference pair that a turn is."""
        paired = self.turns[-1].role == "rejected"
        return {1: "rejected", 2: "chosen"}.get(len(self.turns) - index) if paired else None

    def without_rejected(self) -> Self:
        return replace(self, turns=self.turns[:-1]) if self.turns[-1].role == "rejected" else self

    @property
    def last_response(self) -> int:
        return self.indices("assistant")[-1]

    @property
    def system_prompt(self) -> str:
        return self.turns[0].text if self.turns[0].role == "system" else ""

    @property
    def prompt(self) -> str:
        """All that precedes the last response, as a classifier reads it."""
        return "\n".join(turn.text for turn in self.turns[: self.last_response])

    @property
    def references(self) -> tuple[str, ...]:
        return self.answers or (self.turns[self.last_response].text,)

    def with_text(self, index: int, text: str) -> Self:
        role = self.turns[index].role
        turns = (*self.turns[:index], Turn(role, text), *self.turns[index + 1 :])
        return replace(self, turns=turns, answers=() if role == "assistant" else self.answers)


def content_key(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
