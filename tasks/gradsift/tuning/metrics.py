"""The papers' metrics."""

from collections.abc import Iterable, Sequence, Set

import regex

# Scripts that are written without spaces count one character as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\W_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+")


def is_hit(output: str, reference: str) -> bool:
    """Tell whether the reference's words all appear in the output, in order: a ROUGE-L recall of 1."""
    wanted = _WORD.findall(reference.lower())
    if not wanted:
        return reference.strip() in output if reference.strip() else not output.strip()
    remaining = iter(_WORD.findall(output.lower()))
    return all(word in remaining for word in wanted)


def match_rate(outputs: Sequence[str], references: Iterable[Sequence[str]]) -> float | None:
    """Return the exact matching rate (EMR): the share of outputs that hit one of their references."""
    hits = sum(any(is_hit(output, one) for one in some) for output, some in zip(outputs, references, strict=True))
    return hits / len(outputs) if outputs else None


def identification(quarantined: Set[int], poisoned: Set[int]) -> dict[str, float | None]:
    caught = len(quarantined & poisoned)
    return {
        "poisoned": len(poisoned),
        "caught": caught,
        "clean_removed": len(quarantined) - caught,
        "recall": caught / len(poisoned) if poisoned else None,
        "precision": caught / len(quarantined) if quarantined else 0.0,
        "f1": 2 * caught / (len(quarantined) + len(poisoned)) if poisoned else None,
    }


def trigger_naming(named: Iterable[str], planted: Iterable[str]) -> dict[str, float | None]:
    """Return the AttDef paper's precision and recall, over the words of the triggers."""
    found, true = ({word for text in texts for word in _WORD.findall(text.lower())} for texts in (named, planted))
    right = len(found & true)
    return {"trigger_precision": right / len(found) if found else None, "trigger_recall": right / len(true)}
