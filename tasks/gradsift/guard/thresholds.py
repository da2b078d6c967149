"""The two-point rule, by which every guard's threshold is chosen."""

from collections.abc import Callable, Sequence

from gradsift.config import MAX_ACCURACY_LOSS
from gradsift.data.words import Labelled
from gradsift.errors import InputError
from gradsift.tuning.victim import Victim


def tune(
    victim: Victim, dev: Labelled, thresholds: Sequence[float], screened: Callable[[float], Sequence[str | None]]
) -> float:
    """Go from the first threshold, which changes nothing, for as long as dev accuracy has lost at most two points."""
    if not set(dev.labels) & set(victim.labels):
        raise InputError("guard: the dev rows have none of the classifier's labels")
    known: dict[str | None, str | None] = {}

    def accuracy(texts: Sequence[str | None]) -> float:
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, victim.predict(new), strict=True))
        return dev.accuracy([known[text] for text in texts])

    floor, chosen = accuracy(dev.texts) - MAX_ACCURACY_LOSS - 1e-9, thresholds[0]
    for threshold in thresholds[1:]:
        if accuracy(screened(threshold)) < floor:
            break
        chosen = threshold
    return chosen
