"""One command for each stage: what a container runs."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from gradsift.cli.options import ConfigSource, Settings, load

_PURPOSES = {
    "ingest": "Pin and read the input.",
    "poison": "Plant a simulated attack in a copy of the data.",
    "extract": "Compute the gradient features.",
    "filter": "Give each row its verdict.",
    "gate": "Pass or block the data, and write the results.",
    "train": "Train a LoRA adapter or a classifier.",
    "evaluate": "Measure the filter and the adapter, and pass or block the adapter.",
    "publish": "Move the latest pointers.",
}
_LONGEST_LIST = 50  # a pod's termination message, which carries the result, holds 4,096 bytes


def _command(stage: str) -> Callable[..., None]:
    def command(
        config: ConfigSource,
        /,
        *,
        step: Annotated[str | None, Parameter(help="Where the graph repeats this stage, run only this step.")] = None,
        shard: Annotated[
            Sequence[str],
            Parameter(
                help="Compute only piece i of n, written i/n and from 0. May be repeated.",
                show=stage in ("extract", "filter"),
            ),
        ] = (),
        result: Annotated[Path | None, Parameter(help="Write the step's counts and addresses here, as JSON.")] = None,
        shard_list: Annotated[
            Path | None,
            Parameter(help="Write the shards to extract here, as a JSON list.", show=stage in ("ingest", "poison")),
        ] = None,
        settings: Settings = (),
    ) -> None:
        from gradsift.pipeline import Shard, shard_options
        from gradsift.runner import run_stage

        outcome = run_stage(load(config, settings), stage, step, list(map(Shard.parse, shard)))
        _write(result, {key: it[:_LONGEST_LIST] if isinstance(it, list) else it for key, it in outcome.items()})
        _write(shard_list, shard_options(outcome.get("shards", 0)))

    command.__name__, command.__doc__ = stage, _PURPOSES[stage]
    return command


def _write(path: Path | None, value: Any) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value))


COMMANDS = tuple(map(_command, _PURPOSES))
