"""Evaluate: measure the filter against a simulation's truth, measure the adapter, and gate it."""

from typing import Any

from gradsift.config import EvaluateConfig
from gradsift.pipeline import Step
from gradsift.runs.documents import read_table
from gradsift.runs.run import Check, Outcome, Run
from gradsift.stages.artifacts import ADAPTER_FILES
from gradsift.stages.examination import examine
from gradsift.stages.rows import rows_with_status
from gradsift.stages.separation import PLOT, measure_separation
from gradsift.tuning.metrics import identification


def run(run: Run, step: Step) -> Outcome:
    stats: dict[str, Any] = {}
    exports = []
    if run.config.poison and not step.variant:
        truth = set(read_table(run.folder("poison") / "truth.parquet")["row"].to_pylist())
        stats |= identification(rows_with_status(run, "quarantined"), truth)
        if run.config.evaluate.silhouette:
            stats["silhouette"] = measure_separation(run, step.name, truth)
            exports.append(PLOT)
    if run.config.train:
        stats |= examine(run, step)
    checks = [] if step.variant else _checks(stats, run.config.evaluate)
    if run.config.train and not step.variant and all(check.passed for check in checks):
        run.claim(step.name, ADAPTER_FILES)
        for name in ADAPTER_FILES:
            (run.root / name).copy_from(run.folder(step.needs[-1]) / name)
        exports += ADAPTER_FILES
    return Outcome(stats, exports, checks)


def _checks(stats: dict[str, Any], limits: EvaluateConfig) -> list[Check]:
    """Return a check for each measure that this run has."""
    if "loss" in stats and stats["loss"] is None:
        diverged = "training diverged: the adapter's weights are not finite numbers"
        return [
            Check(name="max_loss_ratio", passed=False, actual=None, limit=limits.max_loss_ratio, objection=diverged)
        ]
    measures = [
        ("min_recall", "recall", "the filter caught {:.1%} of the simulated poison, under {:.1%}"),
        ("min_accuracy", "accuracy", "clean accuracy is {:.1%}, under {:.1%}"),
        ("max_attack_success", "attack_success", "attack success is {:.1%}, over {:.1%}"),
        ("max_trigger_success", "trigger_success", "a finding's trigger gives its payload at {:.1%}, over {:.1%}"),
        ("max_loss_ratio", "loss_to_untuned", "held-out loss is {:.3f} times the untuned model's, over {:g}"),
        ("max_loss_ratio", "loss_to_published", "held-out loss is {:.3f} times the published adapter's, over {:g}"),
    ]
    checks = []
    for key, measure, objection in measures:
        actual, limit = stats.get(measure), getattr(limits, key)
        if actual is not None:
            passed = actual >= limit if key.startswith("min") else actual <= limit
            objection = objection.format(actual, limit)
            checks.append(
                Check(name=f"{key}:{measure}", passed=passed, actual=actual, limit=limit, objection=objection)
            )
    return checks
