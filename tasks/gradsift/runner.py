"""The local runner: a loop over the graph that skips whatever is finished.

Stages are imported by name, when they run, so that one that needs no model does not wait for torch.
"""

import importlib
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gradsift.config import Config
from gradsift.console import log
from gradsift.errors import InputError
from gradsift.pipeline import Shard, Step, plan_shards, rows_step
from gradsift.runs.run import Manifest, Outcome, Run
from gradsift.runs.storage import Location
from gradsift.stages.summary import write_summary
from gradsift.workers import extract_in_workers

_LINEAGE_SETTINGS = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")


def run_all(
    config: Config, wanted: Callable[[Run, Step], bool] = lambda *_: True, others: Sequence[Location] = ()
) -> tuple[Run, dict[str, Any]]:
    """Run the graph until it ends, a gate blocks or a step is not `wanted`. Return the run with its summary.

    `others` are the folders of runs whose finished steps may be copied.
    """
    run, _ = _ingest(config)
    for step in list(run.steps.values())[1:]:
        run.adopt(step, others)
        if not wanted(run, step) or _run_step(run, step).blocked:
            break
    return run, write_summary(run)


def run_stage(config: Config, stage: str, only: str | None = None, shards: Sequence[Shard] = ()) -> dict[str, Any]:
    """Run each step of one stage, or just the step `only`, on what earlier commands left in the run's folder.

    Return what a scheduler needs to know of the last: its counts, and for a table of rows, the shards to extract.
    """
    if stage == "ingest" and not shards:
        return _result(*_ingest(config))
    run = Run.open(config)
    steps = [step for step in run.steps.values() if step.stage == stage and only in (None, step.name)]
    if shards:
        steps = [step for step in steps if step.sharded]
    if not steps:
        missing = f"{'sharded ' * bool(shards)}step {only or stage}"
        raise InputError(f"this config has no {missing}; its steps are {', '.join(run.steps)}")
    for step in steps:
        run.check_ready(step)
        manifest = _run_step(run, step, shards)
        if stage in ("gate", "evaluate", "publish"):
            write_summary(run)
        run.check_passed(manifest)
    return _result(run, manifest)


def _result(run: Run, manifest: Manifest) -> dict[str, Any]:
    result = {"run": str(run.root), **manifest.stats}
    if manifest.step == rows_step(run.config):
        result["shards"] = len(plan_shards(run.config, manifest.stats["tokens"]))
    return result


def _ingest(config: Config) -> tuple[Run, Manifest]:
    from gradsift.stages import ingest

    with ingest.fetch_inputs(config) as inputs:
        run = Run(config, inputs.pins)
        manifest = _reported(run, run.steps["ingest"], None, partial(ingest.run, run, inputs))
    run.begin()  # only now, so that bad input leaves an earlier run in the folder whole
    return run, manifest


def _run_step(run: Run, step: Step, shards: Sequence[Shard] = ()) -> Manifest:
    run.sweep()
    stage = importlib.import_module(f"gradsift.stages.{step.stage}")
    if not step.sharded:
        return _reported(run, step, None, partial(stage.run, run, step))
    if step.shards:
        shards = shards or [Shard(index, step.shards) for index in range(step.shards)]
        return [_reported(run, step, each, partial(stage.run, run, step, each)) for each in shards][-1]
    from gradsift.models import gpu_groups

    devices = gpu_groups(run.config.model)
    shards = shards or list(run.finished_shards(step.name))
    shards = shards or plan_shards(run.config, run.manifests(step.needs[0])[0].stats["tokens"], max(1, len(devices)))
    if len(devices) > 1:
        extract_in_workers(run.config, [each for each in shards if not run.finished(step.name, each)], devices)
    try:
        return [_reported(run, step, each, partial(stage.run, run, step, each)) for each in shards][-1]
    finally:
        stage.load_extractor.cache_clear()


def _reported(run: Run, step: Step, shard: Shard | None, work: Callable[[], Outcome]) -> Manifest:
    if not any(value and name.startswith(_LINEAGE_SETTINGS) for name, value in os.environ.items()):
        return _once(run, step, shard, work)
    from gradsift.runs.lineage import Emitter

    emitter = Emitter(run, step)
    emitter.start()
    try:
        manifest = _once(run, step, shard, work)
    except BaseException as error:
        emitter.fail(error)
        raise
    emitter.finish(manifest)
    return manifest


def _once(run: Run, step: Step, shard: Shard | None, work: Callable[[], Outcome]) -> Manifest:
    label = f"{step.name} {shard.option}" if shard and shard.count > 1 else step.name
    # What publish wrote lies outside the run's folder, so only publish itself can tell whether it is still there.
    if step.stage != "publish" and (manifest := run.finished(step.name, shard)):
        log.info(f"{label}: already done")
        return manifest
    started = time.perf_counter()
    outcome = work()
    manifest = run.commit(step, shard, outcome, time.perf_counter() - started)
    stats = (
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in outcome.stats.items()
        if value not in (None, [])
    )
    log.info(f"{label}: {', '.join(stats)} ({manifest.seconds:.1f} s)")
    return manifest
