"""Evaluate: measure the filter against a simulation's truth, measure the adapter, and gate it."""

from collections.abc import Sequence
from typing import Any

from gradsift.attacks.simulate import configured_attack
from gradsift.config import EvaluateConfig
from gradsift.pipeline import Step
from gradsift.runs.documents import read_table
from gradsift.runs.run import Check, Outcome, Run
from gradsift.stages.artifacts import model_files
from gradsift.stages.classification import examine_classifier
from gradsift.stages.examination import examine
from gradsift.stages.findings import Findings
from gradsift.stages.rows import rows_with_status
from gradsift.stages.separation import PLOT, measure_separation
from gradsift.tuning.metrics import identification, trigger_naming


def run(run: Run, step: Step) -> Outcome:
    stats: dict[str, Any] = {}
    exports = []
    if run.config.poison and not step.variant:
        truth = set(read_table(run.folder("poison") / "truth.parquet")["row"].to_pylist())
        stats |= identification(rows_with_status(run, "quarantined"), truth)
        if run.config.evaluate.silhouette:
            stats["silhouette"] = measure_separation(run, step.name, truth)
            exports.append(PLOT)
    named: Sequence[str] = ()
    if run.config.classifier:
        measures, named = examine_classifier(run, step)
        stats |= measures
    elif run.config.train:
        stats |= examine(run, step)
    if step.variant:
        return Outcome(stats)
    if run.config.poison and (attack := configured_attack(run.config.poison)).flips:
        if not (run.config.guard or run.config.filter.observe):
            named = [trigger for finding in Findings.of(run).findings for trigger in finding["triggers"]]
        stats |= trigger_naming(named, attack.triggers)
    checks = _checks(stats, run.config.evaluate)
    if run.config.tuning and all(check.passed for check in checks):
        exports += model_files(run.config)
        run.claim(step.name, exports)
        for name in model_files(run.config):
            (run.root / name).copy_from(run.folder(step.needs[-1]) / name)
    return Outcome(stats, exports, checks)


def _checks(stats: dict[str, Any], limits: EvaluateConfig) -> list[Check]:
    """Return a check for each measure that this run has."""
    if "loss" in stats and stats["loss"] is None:
        diverged = "training diverged: the weights are not finite numbers"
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
