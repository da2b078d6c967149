"""The commands that run the graph from start to end."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from gradsift.cli.options import ConfigSource, Settings, load
from gradsift.errors import InputError

if TYPE_CHECKING:
    from gradsift.config import Config


def scan(
    data: str,
    /,
    *more: Annotated[str, Parameter(show=False)],
    out: str,
    model: str | None = None,
    method: str | None = None,
    sensitivity: str | None = None,
    observe: bool | None = None,
    decisions: str | None = None,
    shards: int | None = None,
    prompt_column: str | None = None,
    response_column: str | None = None,
    messages_column: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    split: str | None = None,
    subset: str | None = None,
    revision: str | None = None,
    settings: Settings = (),
) -> None:
    """Scan a dataset, and write its clean rows, the verdicts and a report.

    Args:
        data: A file, folder or quoted glob, local or on s3://, or a Hugging Face dataset.
        out: The folder for the results, local or on s3://.
        model: The scanning model: a Hub name or a local folder.
        method: The detector: sift (the default), or for comparison graceful, cube or bfclass.
        sensitivity: low, normal (the default) or high. Changing it reruns only the filter.
        observe: Report what would be removed, and keep it.
        decisions: The file of review decisions. Unset, decisions.yaml in the output folder.
        shards: Split the extraction into this many pieces.
        prompt_column: The prompt's column, where it is not recognised.
        response_column: The response's column, where it is not recognised.
        messages_column: The conversation's column, where it is not recognised.
        text_column: A column that is learned whole, with no prompt apart.
        id_column: The column that gives each row's id.
        split: The split of a Hugging Face dataset.
        subset: Its config, where it has several.
        revision: Its branch, tag or commit.
    """
    from gradsift.settings import build_config, parse_settings, scan_overrides

    if more:
        raise InputError("scan: it takes one input; for several files give their folder, or a glob in quotes")
    overrides = {**scan_overrides(locals()), **parse_settings(settings)}
    _run(build_config({"data": {"source": data}, "out": out}, overrides, "scan"))


def run(config: ConfigSource, /, *, settings: Settings = ()) -> None:
    """Run the whole pipeline from one config, resuming whatever is unfinished."""
    _run(load(config, settings))


def demo(*, out: str = "runs/demo", settings: Settings = ()) -> None:
    """Poison the bundled data, purify it, and train with and without.

    Args:
        out: The folder for the results.
    """
    from gradsift.demo import demo_config
    from gradsift.settings import parse_settings

    _run(demo_config(out, parse_settings(settings)))


def plan(data: str, /, *, model: str | None = None, method: str | None = None, settings: Settings = ()) -> None:
    """Print the time, storage and shards that a scan would take on this machine, from a short timed sample.

    Args:
        data: What scan would be given.
        model: The scanning model.
        method: The detector.
    """
    from gradsift.planning import plan_scan
    from gradsift.settings import build_config, parse_settings, scan_overrides

    overrides = {**scan_overrides(locals()), **parse_settings(settings)}
    unused = str(Path(tempfile.gettempdir(), "gradsift-plan"))
    print(plan_scan(build_config({"data": {"source": data}, "out": unused}, overrides, "plan")))


def scheduled(deployment: Path, dataset: str, /, *, drill: bool = False) -> None:
    """Run one dataset of a deployment as its DAGs would, for cron or a CronJob.

    Args:
        deployment: The values file.
        dataset: A name under its `datasets`.
        drill: Run the dataset's drill instead.
    """
    from gradsift.cron import run_scheduled
    from gradsift.scheduling.deployment import load_deployment

    run_scheduled(load_deployment(deployment), dataset, drill)


def _run(config: "Config") -> None:
    from gradsift.report.terminal import print_summary
    from gradsift.runner import run_all

    finished, summary = run_all(config)
    print_summary(summary)
    finished.check_gates()


COMMANDS = (scan, plan, run, scheduled, demo)
