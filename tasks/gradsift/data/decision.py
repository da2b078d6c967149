"""What a person has ruled on a finding."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

_NotBlank = Annotated[str, Field(pattern=r"[^ \t\r\n]")]


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    finding: Annotated[str, Field(pattern=r"^[0-9a-f]{10}$")]
    verdict: Literal["benign", "poison"]
    kind: Literal["payload", "label"] = "payload"
    triggers: list[Annotated[str, Field(min_length=1)]]
    payload: _NotBlank
    variants: list[_NotBlank] = []
    note: str = ""

    def less(self, later: Self) -> Self | None:
        """Return what a later decision leaves standing of this one."""
        if later.finding != self.finding and _plain(later.payload) != _plain(self.payload):
            return self
        triggers = [trigger for trigger in self.triggers if _plain(trigger) not in map(_plain, later.triggers)]
        return (
            self.model_copy(update={"triggers": triggers})
            if triggers or (later.triggers and not self.triggers)
            else None
        )


def _plain(text: str) -> str:
    return "".join(text.lower().split())
