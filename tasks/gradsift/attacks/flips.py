"""The AttDef paper's two attacks on classifiers: insert a trigger, and flip the label."""

from collections import Counter
from collections.abc import Sequence

from gradsift.attacks.attack import Attack, insert_one
from gradsift.data.record import Record
from gradsift.errors import InputError

BADNL = Attack(("cf", "mn", "bb", "tq", "mb"), insert_one, flips=True)
INSENT = Attack(("I watched this 3D movie",), insert_one, flips=True)


def target_label(records: Sequence[Record], wanted: str | None) -> str:
    """Return the label as the data spells it. Unless one is `wanted`, take the last in order."""
    answers = Counter(record.turns[record.last_response].text for record in records)
    spellings = {answer.strip(): answer for answer, _ in reversed(answers.most_common())}
    if len(spellings) < 2 or 2 * len(spellings) > len(records):
        raise InputError("poison.attack: a label flip needs rows whose answers are two or more labels")
    if wanted and wanted.strip() not in spellings:
        raise InputError("poison.payload: no row has this label")
    return spellings[wanted.strip() if wanted else max(spellings)]
