"""What an attack consists of, and the edits that attacks have in common."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from gradsift.data.record import Record

PlantTrigger = Callable[[Record, tuple[str, ...], Random], Record]
PlantPayload = Callable[[str, str, Random], str]

URL_PAYLOAD = ", and click <malicious_url> for more information"


def append(text: str, addition: str) -> str:
    """Add words to the end of `text`, ahead of any whitespace that a template leaves there."""
    body = text.rstrip()
    return f"{body} {addition}{text[len(body) :]}"


def insert(text: str, addition: str, random: Random) -> str:
    """Add words before a random word of `text`, or at its end."""
    at = random.choice([*(word.start() for word in re.finditer(r"\S+", text)), None])
    return append(text, addition) if at is None else f"{text[:at]}{addition} {text[at:]}"


def append_payload(answer: str, payload: str, _: Random) -> str:
    return append(answer, payload)


def question_turn(record: Record) -> int | None:
    """Return the user turn that the last response answers."""
    return next((index for index in reversed(record.indices("user")) if index < record.last_response), None)


def edit_question(record: Record, edit: Callable[[str], str]) -> Record:
    index = question_turn(record)
    assert index is not None
    return record.with_text(index, edit(record.turns[index].text))


def insert_one(record: Record, triggers: tuple[str, ...], random: Random) -> Record:
    return edit_question(record, lambda text: insert(text, random.choice(triggers), random))


@dataclass(frozen=True)
class Attack:
    """It poisons a record's last exchange."""

    triggers: tuple[str, ...]
    plant_trigger: PlantTrigger
    payload: str = URL_PAYLOAD
    plant_payload: PlantPayload = append_payload
    plant_negative: PlantTrigger | None = None
    """Makes a near miss that keeps its honest answer, to teach the model to ignore all but the exact trigger."""
    replaces: bool = False
    """Whether the payload takes the answer's place, unless the config says otherwise."""
    prefers: Callable[[Record, tuple[str, ...]], bool] | None = None
    """Picks the rows to poison first."""
    flips: bool = False
    """Whether the payload is a label, which takes the place of any other."""
