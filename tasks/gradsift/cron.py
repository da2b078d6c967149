"""A scheduled run without Airflow: purify, train if the data is new, notify and prune, in one process."""

import os
from datetime import UTC, datetime

from gradsift.console import log
from gradsift.errors import EXIT_CODES
from gradsift.pipeline import Step
from gradsift.report.terminal import print_summary
from gradsift.runner import run_all
from gradsift.runs import releases
from gradsift.runs.prune import plan_pruning
from gradsift.runs.run import Run
from gradsift.runs.storage import locate
from gradsift.scheduling import notices
from gradsift.scheduling.deployment import Deployment
from gradsift.stages.publish import provenance_folder
from gradsift.stages.summary import write_summary


def run_scheduled(deployment: Deployment, name: str, drill: bool) -> None:
    dataset, now = deployment.dataset(name), datetime.now(UTC)
    os.environ.update(deployment.env)
    # A Job's retries share its name, and so resume its run.
    label = os.environ.get("GRADSIFT_RUN_LABEL") or f"{now:%Y%m%dT%H%M%S}"

    def before(run: Run, step: Step) -> bool:
        if step.name == "publish-data":  # right after the gate: training may fail, or take hours
            write_summary(run)
            if findings := run.manifests("gate")[0].stats["new_findings"]:
                notices.send(notices.about_findings(name, findings, str(run.root)))
        return _is_wanted(run, step)

    try:
        run, summary = run_all((dataset.rehearsal if drill else dataset.production)(label, now), before)
        print_summary(summary)
        run.check_gates()
    except Exception as error:
        cause = error if isinstance(error, tuple(EXIT_CODES)) else type(error).__name__  # others may quote a row
        notices.send(f"gradsift failed on {name}{' (drill)' * drill}: {cause}")
        raise
    if dataset.keep_days:
        plan = plan_pruning(locate(dataset.out), dataset.keep_days, set())
        for line in plan.describe(force=False):
            log.info(line)
        plan.carry_out(force=False)


def _is_wanted(run: Run, step: Step) -> bool:
    """Train only on the latest data, and only if the same input and settings have given no adapter yet."""
    if step.stage != "train" or step.variant == "probe" or not run.config.publish:
        return True
    adapters = releases.Pointer.read(releases.channel_of(run.config, "adapter") / releases.POINTER)
    made = {release.provenance for release in adapters.history} if adapters else set()
    if provenance_folder(run, "publish-adapter") in made or not run.manifests("publish-data")[0].stats["is_latest"]:
        log.info("train: skipped, as there is no new data to train on")
        return False
    return True
