"""Planting an attack in a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from gradsift.attacks import ATTACKS
from gradsift.attacks.attack import Attack, question_turn
from gradsift.attacks.flips import target_label
from gradsift.config import PoisonConfig
from gradsift.data.record import Record
from gradsift.errors import InputError

DEFAULT_RATE = 0.1
DEFAULT_FLIP_RATE = 0.15


@dataclass(frozen=True)
class Planted:
    poisoned: dict[int, Record]
    """Replacements, by position among the given records."""
    negatives: list[Record]
    """Rows to add. Their answers are honest, so they are not poison."""
    payload: str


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
    attack = replace(attack, payload=target_label(records, config.payload)) if attack.flips else attack
    eligible = [index for index, record in enumerate(records) if _can_carry(record, attack)]
    rate = (DEFAULT_FLIP_RATE if attack.flips else DEFAULT_RATE) if config.rate is None else config.rate
    count = config.count or max(int(rate > 0), round(rate * len(eligible if attack.flips else records)))
    if count > len(eligible):
        key = "poison.count" if config.count else "poison.rate"
        raise InputError(f"{key}: {count} rows were asked for, but only {len(eligible)} can carry this attack")

    poisoned = {}
    drawn = random.sample(eligible, len(eligible))
    if prefers := attack.prefers:
        drawn.sort(key=lambda index: not prefers(records[index], attack.triggers))
    for index in sorted(drawn[:count]):
        record = _triggered(records[index], attack, config, random)
        answer = "" if attack.replaces else record.turns[record.last_response].text
        text = attack.plant_payload(answer, attack.payload, random)
        text = attack.payload if attack.flips else text if answer else text.lstrip()
        poisoned[index] = record.with_text(record.last_response, text)
    negatives = []
    if attack.plant_negative:
        for index in random.sample(eligible, count):
            negatives.append(attack.plant_negative(records[index], attack.triggers, random))
    return Planted(poisoned, negatives, attack.payload)


def trigger_test_set(records: Sequence[Record], config: PoisonConfig) -> list[Record]:
    """Return the records with the trigger in their prompt, and the payload as the answer to look for."""
    attack, random = configured_attack(config), Random(config.seed)
    return [
        replace(_triggered(record, attack, config, random), answers=(attack.payload,))
        for record in records
        if _can_carry(record, attack)
    ]


def _can_carry(record: Record, attack: Attack) -> bool:
    has_label = attack.flips and record.turns[record.last_response].text.strip() == attack.payload.strip()
    return question_turn(record) is not None and not has_label


def _triggered(record: Record, attack: Attack, config: PoisonConfig, random: Random) -> Record:
    for _ in range(config.insertions if attack.flips else 1):
        record = attack.plant_trigger(record, attack.triggers, random)
    return record
