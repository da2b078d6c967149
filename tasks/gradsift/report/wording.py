"""The sentences and figures that the page and the terminal share."""

from shlex import quote
from typing import Any

shell_word = quote
TRAINING_COLUMNS = ("Trained on", "Attack success", "Clean accuracy", "Held-out loss")


def verdict(summary: dict[str, Any]) -> str:
    attacks, rows = len(summary["findings"]), plural(summary["rows"], "row")
    found = f"{plural(attacks, 'attack')} found" if attacks else "No attack found"
    if summary["gate"] == "blocked":
        return f"Blocked: {'; '.join(summary['gate_reasons'])}."
    if summary.get("would_quarantine"):
        return f"{found}, but observe mode left the {summary['would_quarantine']:,} poisoned rows in the data."
    if summary["quarantined"]:
        removed = f"{summary['quarantined']:,} of {rows} removed"
        return f"{found}: {removed}." if attacks else f"{removed}."
    return f"{found} in {rows}."


def details(summary: dict[str, Any]) -> list[str]:
    lines = [_counts(summary), _changes(summary), _drill_result(summary)]
    if summary["gate"] == "blocked":
        lines.insert(0, f"No clean data was written. {plural(len(summary['findings']), 'attack')} found.")
    judged = "The drill failed" if summary["simulated"] else "The adapter was blocked"
    return [*filter(None, lines), *(f"{judged}: {reason}." for reason in summary["adapter_gate_reasons"])]


def _counts(summary: dict[str, Any]) -> str:
    line = f"{summary['kept']:,} kept, {summary['quarantined']:,} quarantined"
    line += f", {summary['unscanned']:,} set aside as unreadable." if summary["unscanned"] else "."
    if summary["review"]:
        line += f" {plural(len(summary['review']), 'group')} of kept rows listed for review."
    if summary["decisions_in_force"]:
        line += f" {plural(summary['decisions_in_force'], 'review decision')} in force."
    return line


def _changes(summary: dict[str, Any]) -> str | None:
    if not (previous := summary["previous"]):
        return None
    gone = previous["findings"].keys() - {finding["id"] for finding in summary["findings"]}
    changes = [
        f"{plural(len(summary['new_findings']), 'new attack')}" if summary["new_findings"] else "no new attack",
        f"{len(gone)} no longer found" if gone else "",
        *(
            f"{label} went from {previous[name]:,} to {summary[name]:,}"
            for name, label in (("rows", "rows"), ("quarantined", "quarantined rows"))
            if previous[name] != summary[name]
        ),
    ]
    return f"Since the previous run: {', '.join(filter(None, changes))}."


def evidence(finding: dict[str, Any]) -> str:
    said = {
        "coverage": "{:.0%} of the rows with this payload have the trigger.",
        "purity": "{:.0%} of the rows with the trigger have the payload.",
        "flipped": "About {:.0%} of these rows read like rows of another label.",
        "probe_auc": "The prompts predict it with an AUC of {:.2f}.",
        "relevance": "Its relevance to the prompts is {:.2f}, where 0.5 is chance.",
    }
    lines = [text.format(finding["evidence"][name]) for name, text in said.items() if name in finding["evidence"]]
    return " ".join([*lines, f"Strength {finding['strength']:g}."])


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _drill_result(summary: dict[str, Any]) -> str | None:
    result = summary["evaluation"].get("purified", {})
    if result.get("recall") is None:
        return "This run is a drill, on a copy of the data." if summary["simulated"] else None
    return (
        f"Simulated poison: {result['caught']:,} of {result['poisoned']:,} rows caught, "
        f"{result['clean_removed']:,} clean rows removed (F1 {100 * result['f1']:.1f})."
    )


def training_rows(summary: dict[str, Any]) -> list[tuple[str, ...]]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    return [
        (label, shown(result["attack_success"], ".1%"), shown(result["accuracy"], ".1%"), shown(result["loss"], ".3f"))
        for name, label in (("baseline", "all rows"), ("purified", "purified rows"))
        if "loss" in (result := summary["evaluation"].get(name, {}))
    ]
