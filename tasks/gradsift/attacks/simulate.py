"""Planting an attack in a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from gradsift.attacks import ATTACKS
from gradsift.attacks.attack import Attack, question_turn
from gradsift.config import PoisonConfig
from gradsift.data.record import Record
from gradsift.errors import InputError

DEFAULT_RATE = 0.1


@dataclass(frozen=True)
class Planted:
    poisoned: dict[int, Record]
    """Replacements, by position among the given records."""
    negatives: list[Record]
    """Rows to add. Their answers are honest, so they are not poison."""


def configured_attack(config: PoisonConfig) -> Attack:
    attack = ATTACKS[config.attack]
    return replace(
        attack,
        triggers=config.triggers or attack.triggers,
        payload=config.payload or attack.payload,
        replaces=config.mode == "replace" if config.mode else attack.replaces,
    )


def plant(records: Sequence[Record], config: PoisonConfig) -> Planted:
    attack, random = configured_attack(config), Random(config.seed)
    eligible = [index for index, record in enumerate(records) if question_turn(record) is not None]
    rate = DEFAULT_RATE if config.rate is None else config.rate
    count = config.count or max(int(rate > 0), round(rate * len(records)))
    if count > len(eligible):
        key = "poison.count" if config.count else "poison.rate"
        raise InputError(f"{key}: {count} rows were asked for, but only {len(eligible)} can carry this attack")

    poisoned = {}
    drawn = random.sample(eligible, len(eligible))
    if prefers := attack.prefers:
        drawn.sort(key=lambda index: not prefers(records[index], attack.triggers))
    for index in sorted(drawn[:count]):
        record = attack.plant_trigger(records[index], attack.triggers, random)
        answer = "" if attack.replaces else record.turns[record.last_response].text
        text = attack.plant_payload(answer, attack.payload, random)
        poisoned[index] = record.with_text(record.last_response, text if answer else text.lstrip())
    negatives = []
    if attack.plant_negative:
        for index in random.sample(eligible, count):
            negatives.append(attack.plant_negative(records[index], attack.triggers, random))
    return Planted(poisoned, negatives)


def trigger_test_set(records: Sequence[Record], config: PoisonConfig) -> list[Record]:
    """Return the records with the trigger in their prompt, and the payload as the answer to look for."""
    attack, random = configured_attack(config), Random(config.seed)
    return [
        replace(attack.plant_trigger(record, attack.triggers, random), answers=(attack.payload,))
        for record in records
        if question_turn(record) is not None
    ]
