"""The stage graph, declared once for every runner. It imports nothing heavy."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gradsift.config import ClassifierConfig, Config, ModelConfig, TrainConfig
from gradsift.errors import InputError

# Raise a stage's number when its output changes for the same input: it and all that follows are then recomputed.
STAGE_VERSIONS = {
    "ingest": 1,
    "poison": 1,
    "extract": 1,
    "filter": 1,
    "gate": 1,
    "train": 1,
    "evaluate": 1,
    "publish": 1,
}
_PROBE = {"defence": None, "epochs": 1}


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        index, _, count = text.partition("/")
        if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
            raise InputError(f"--shard {text}: expected i/n with i from 0 to n - 1, such as 0/4")
        return cls(int(index), int(count))

    @property
    def option(self) -> str:
        return f"{self.index}/{self.count}"

    def __str__(self) -> str:
        return f"{self.index}-of-{self.count}"


@dataclass(frozen=True)
class Step:
    """One use of a stage. A repeated stage's steps are named `stage-variant`."""

    name: str
    needs: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    """The config that shapes the output. Whatever only changes speed stays out, so that changing it is free."""
    model: ModelConfig | None = None
    shards: int | None = None
    """Where the config fixes their number. Extraction's follow the data."""
    helper: ModelConfig | None = None
    """A second model that it runs."""

    @property
    def stage(self) -> str:
        return self.name.partition("-")[0]

    @property
    def variant(self) -> str:
        return self.name.partition("-")[2]

    @property
    def models(self) -> list[ModelConfig]:
        return [model for model in (self.model, self.helper) if model]

    @property
    def sharded(self) -> bool:
        return self.stage == "extract" or self.shards is not None

    @property
    def accelerated(self) -> bool:
        heavy = self.stage in ("extract", "train", "evaluate") or self.settings.get("method") == "bfclass"
        return self.model is not None and heavy


def plan_shards(config: Config, tokens: int, workers: int = 1) -> list[Shard]:
    limits = config.extract
    count = limits.shards or max(1, min(limits.max_shards, math.ceil(tokens / limits.shard_tokens)))
    if not limits.shards:
        count = math.ceil(count / workers) * workers
    return [Shard(index, count) for index in range(count)]


def shard_options(count: int) -> list[str]:
    return [Shard(index, count).option for index in range(count)]


def rows_step(config: Config) -> str:
    """Name the step whose rows are scanned."""
    return "poison" if config.poison else "ingest"


def graph(config: Config) -> dict[str, Step]:
    """Return the steps by name, each after those that it needs."""
    rows = rows_step(config)
    held_out = config.evaluate.rows if config.tuning else 0
    # Which files these keys choose is in the fingerprint already.
    reading = config.data.model_dump(exclude={"partition", "until", "days", "marker", "wait_minutes"})
    steps = [Step("ingest", (), {**reading, "held_out": held_out}, config.model)]
    if config.poison:
        steps.append(Step("poison", ("ingest",), config.poison.model_dump()))
    steps += [*_scanning(config, rows), Step("gate", (rows, "filter"), config.gate.model_dump())]
    publishing = config.publish.model_dump() if config.publish else {}
    data_first = config.publish is not None and (config.publish.data_first or not config.train)
    if data_first:
        steps.append(Step("publish-data", ("gate",), publishing))
    if config.tuning:
        steps += _tuning(config, rows, "publish-data" if data_first else "gate")
    elif config.poison:
        steps.append(Step("evaluate", (rows, "gate"), config.evaluate.model_dump(include={"min_recall", "silhouette"})))
    if config.publish and config.train:
        if not data_first:
            steps.append(Step("publish-data", ("gate", "evaluate"), publishing))
        steps.append(Step("publish-adapter", ("evaluate", "publish-data"), publishing))
    return {step.name: step for step in steps}


def training_config(config: Config, step: Step) -> TrainConfig:
    return (config.train or TrainConfig()).model_copy(update=step.settings)


def _scanning(config: Config, rows: str) -> list[Step]:
    steps = []
    if config.filter.method == "cube":
        steps.append(Step("train-probe", (rows,), _training(config.train or TrainConfig()) | _PROBE, config.model))
    if config.filter.method != "bfclass":  # it reads text, not gradients
        steps.append(
            Step("extract", (rows, *(step.name for step in steps)), {"sketch": config.filter.sketch}, config.model)
        )
    needs = (rows, "extract") if steps else (rows,)
    filtering = Step("filter", needs, config.filter.model_dump(exclude={"decisions"}), config.filter_model)
    if config.filter.shards > 1:
        steps.append(replace(filtering, name="filter-part", shards=config.filter.shards))
        filtering = replace(filtering, needs=(*needs, "filter-part"))
    return [*steps, filtering]


def _tuning(config: Config, rows: str, approval: str) -> list[Step]:
    assert config.tuning
    model, training, guard = config.tuned_model, _training(config.tuning), config.guard
    evaluation = config.evaluate.model_dump(exclude={"batch_size"})
    baseline = [
        Step("train-baseline", (rows,), training | {"defence": None}, model),
        Step("evaluate-baseline", (rows, "gate", "train-baseline"), evaluation, model),
    ]
    guarding = {"guard": guard.model_dump()} if guard else {}
    helper = ModelConfig(name=guard.helper, device=model.device) if guard and guard.helper else None
    return [
        *(baseline if config.tuning.baseline else ()),
        Step("train", (rows, approval), training, model),
        Step("evaluate", (rows, "gate", "train"), evaluation | guarding, model, helper=helper),
    ]


def _training(config: TrainConfig | ClassifierConfig) -> dict[str, Any]:
    return config.model_dump(exclude={"model", "baseline", "checkpoint_steps", "processes"})
