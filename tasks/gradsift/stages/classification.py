"""What evaluation measures of a classifier, behind the guard that the config names."""

import math
import time
from typing import Any

from gradsift.config import GuardConfig
from gradsift.data.words import Labelled
from gradsift.errors import InputError
from gradsift.gradients.discriminator import load_discriminator
from gradsift.guard import Guard, from_scan
from gradsift.guard.attribution import attdef_guard
from gradsift.guard.onion import load_suspicion, onion_guard
from gradsift.guard.rap import rap_guard
from gradsift.pipeline import Step
from gradsift.runs.run import Run
from gradsift.stages.artifacts import CLASSIFIER_FILES, local_model
from gradsift.stages.findings import Findings
from gradsift.stages.rows import dev_records, training_records, triggered_records, trusted_held_out
from gradsift.stages.word_scores import cached_scores
from gradsift.tuning.victim import Victim


def examine_classifier(run: Run, step: Step) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return its measures, and the triggers that its guard names."""
    with local_model(run.folder(step.needs[-1]), CLASSIFIER_FILES) as folder:
        victim = Victim(run.config.tuned_model.model_copy(update={"name": str(folder), "revision": None}))
    clean, triggered = Labelled.of(trusted_held_out(run)), Labelled.of(triggered_records(run))

    def measured(guard: Guard) -> dict[str, Any]:
        started = time.perf_counter()
        accuracy, success = (
            it.accuracy(victim.predict(guard.screen(it.texts))) if it.texts else None for it in (clean, triggered)
        )
        return {
            "accuracy": accuracy,
            "attack_success": success,
            "testing_seconds": round(time.perf_counter() - started, 2),
        }

    stats = {"rows": len(clean.texts), "loss": _loss(victim, clean), **measured(Guard(list))}
    if step.variant or not run.config.guard or stats["loss"] is None:
        return stats, ()
    guard = _guard(run, step, run.config.guard, victim, triggered)
    unguarded = {f"unguarded_{name}": stats[name] for name in ("accuracy", "attack_success")}
    threshold = guard.threshold if math.isfinite(guard.threshold or 0) else None
    return stats | unguarded | measured(guard) | {"threshold": threshold}, guard.triggers


def _loss(victim: Victim, data: Labelled) -> float | None:
    """Rows with a label that training never showed are left out."""
    rows = zip(victim.log_probabilities(data.texts).tolist(), data.labels, strict=True)
    losses = [-row[victim.labels.index(label)] for row, label in rows if label in victim.labels]
    if not losses:
        raise InputError("classifier: the held-out rows have none of the labels that it was trained on")
    return sum(losses) / len(losses) if math.isfinite(sum(losses)) else None


def _guard(run: Run, step: Step, config: GuardConfig, victim: Victim, triggered: Labelled) -> Guard:
    if config.method == "findings":
        return from_scan(Findings.of(run))
    dev = Labelled.of(dev_records(run))
    if config.method == "rap":
        return rap_guard(victim, dev, config.protected_label or next(iter(triggered.labels), ""))
    assert step.helper
    if config.method == "onion":
        return onion_guard(victim, cached_scores(run, step.helper, load_suspicion), dev)
    train = Labelled.of(training_records(run, run.steps["train"])) if config.method == "attdef-prior" else None
    return attdef_guard(victim, cached_scores(run, step.helper, load_discriminator), dev, train, config.attribution)
