"""The papers' tables in Markdown: a line for each dataset and attack, and a column for each defence."""

from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]
_PERCENT, _SECONDS = (100, ".1f"), (1, ",.0f")
# Each table's measures, with their scale and format. A cell takes part if it has one of the first two.
_TABLES = {
    "Clean accuracy / attack success, in percent": {"accuracy": _PERCENT, "attack_success": _PERCENT},
    "Points of accuracy / attack success lost to the defence": {
        "accuracy_drop": _PERCENT,
        "attack_success_drop": _PERCENT,
    },
    "Precision / recall of the trigger's words, in percent": {
        "trigger_precision": _PERCENT,
        "trigger_recall": _PERCENT,
    },
    "Recall / F1 in percent / silhouette": {"recall": _PERCENT, "f1": _PERCENT, "silhouette": (1, ".2f")},
    "Seconds before training / in training / in testing, and the percent of features that were cached": {
        "filtering_seconds": _SECONDS,
        "training_seconds": _SECONDS,
        "testing_seconds": _SECONDS,
        "cached_share": (100, ".0f"),
    },
}


def render(results: Sequence[Result]) -> str:
    sections = []
    for title, measures in _TABLES.items():
        if present := [result for result in results if any(result.get(name) is not None for name in [*measures][:2])]:
            sections.append(f"## {title}\n\n{_table(present, measures)}")
    return "\n".join(sections)


def _table(results: Sequence[Result], measures: Mapping[str, tuple[int, str]]) -> str:
    defences = list(dict.fromkeys(result["defence"] for result in results))
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        shown = (
            "-" if result.get(name) is None else format(scale * result[name], form)
            for name, (scale, form) in measures.items()
        )
        cells.setdefault((result["dataset"], result["attack"]), {})[result["defence"]] = " / ".join(shown)
    lines = [
        ["Dataset", "Attack", *defences],
        ["---"] * (2 + len(defences)),
        *([*names, *(line.get(defence, "") for defence in defences)] for names, line in cells.items()),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
