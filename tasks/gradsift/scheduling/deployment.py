"""The values file: which datasets run, when and where. Airflow, Kubeflow and the Helm chart all read it."""

import hashlib
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gradsift.config import Config, PoisonConfig, Section, Share, Text
from gradsift.errors import InputError
from gradsift.grid import Grid, Keys, dotted
from gradsift.settings import build_config, parse_yaml, read_keys, validate

# Five fields, or a preset that Airflow and Kubernetes both know.
Cron = Annotated[str, Field(pattern=r"^(@(hourly|daily|weekly|monthly|yearly)|[^ ]+( +[^ ]+){4})$")]
# Short enough that a CronJob's name, at most 52 characters, can hold it.
Name = Annotated[str, Field(pattern=r"^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$")]
_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN$|API_?KEY|WEBHOOK", re.IGNORECASE)


class Drill(Section):
    schedule: Cron | None = None
    """When to run it. Unset, only by hand."""
    poison: PoisonConfig = PoisonConfig(rate=0.02)
    """The attack to plant."""
    train: bool = True
    """Whether to train with and without purification, or only to score the filter."""
    min_recall: Share = 0.95
    """Fail when the filter catches less of the poison."""
    max_attack_success: Share = 0.05
    """Fail when the attack works more often on the purified model."""
    settings: Keys = {}  # noqa: RUF012 (pydantic copies defaults)
    """Config keys for the drill alone, such as another defence."""


class Dataset(Config):
    schedule: Cron | None = None
    """When to purify, in UTC. Unset, whenever the raw-data Asset updates."""
    keep_days: PositiveFloat | None = None
    """After each run, delete runs and cached features that are older. Unset, keep all."""
    drill: Drill = Drill()

    @model_validator(mode="after")
    def _for_production(self) -> Self:
        if self.poison:
            raise ValueError("a scheduled dataset takes no `poison`; put it under `drill`")
        if self.guard or self.classifier:
            raise ValueError("a scheduled dataset takes no `guard` or `classifier`; put them under `drill.settings`")
        if self.run_id or self.data.until:
            raise ValueError("the scheduler sets run_id and data.until")
        try:
            self.rehearsal()
        except InputError as error:
            raise ValueError(f"its drill's {error}") from None
        return self

    @property
    def published(self) -> str:
        return self.publish.to.rstrip("/") if self.publish else self._below("published")

    def production(self, label: str | None = None, until: datetime | None = None, **overrides: Any) -> Config:
        """Return the config of the run that the scheduler calls `label`."""
        return self._config(label, until, [("publish", {"to": self.published, "data_first": True}), *overrides.items()])

    def rehearsal(self, label: str | None = None, until: datetime | None = None, **overrides: Any) -> Config:
        """Return a drill's config. It has a folder of its own and publishes nothing."""
        drill = self.drill
        own = {"out": self._below("drills"), "publish": None}
        changes = {
            "poison": drill.poison.model_dump(),
            "filter.observe": False,
            "evaluate.min_recall": drill.min_recall,
            "evaluate.max_attack_success": drill.max_attack_success,
        }
        classifies = any(key.partition(".")[0] == "classifier" for key in drill.settings)
        training: Keys = {"train": None} if classifies or not drill.train else {}
        training |= {f"{'classifier' if classifies else 'train'}.baseline": True} if drill.train else {}
        return self._config(
            label, until, [*(changes | training).items(), *dotted(drill.settings), *overrides.items(), *own.items()]
        )

    def _config(self, label: str | None, until: datetime | None, overrides: list[tuple[str, Any]]) -> Config:
        cache = self.extract.cache or self._below("cache")
        run = {"run_id": label and _run_id(label), "data.until": until, "extract.cache": cache}
        return build_config(self.model_dump(include=set(Config.model_fields)), [*run.items(), *overrides], "run")

    def _below(self, name: str) -> str:
        return f"{self.out.rstrip('/')}/{name}"


class Placement(Section):
    image: Text | None = None
    """The task image."""
    resources: dict[Literal["requests", "limits"], dict[str, str | int | float]] = {}  # noqa: RUF012
    """A container's `requests` and `limits`."""
    node_selector: dict[str, str] = {}  # noqa: RUF012
    tolerations: tuple[dict[str, str | int], ...] = ()


class ModelCache(Section):
    claim: Text | None = None
    """A volume claim that keeps downloaded models between pods. Unset, each pod downloads its own."""
    create: bool = False
    """Whether the chart creates the claim."""
    size: Text = "50Gi"
    storage_class: Text | None = None
    access_mode: Literal["ReadWriteMany", "ReadWriteOnce"] = "ReadWriteMany"


class Launcher(Section):
    name: Text
    namespace: Text


class Kubernetes(Section):
    namespace: Text = "gradsift"
    """Where task pods run. The chart sets it to the release's."""
    connection: Text = "kubernetes_default"
    """Airflow's connection to the cluster."""
    service_account: Text = "gradsift-task"
    """The task pods' account, which has no rights in the cluster."""
    service_account_annotations: dict[str, str] = {}  # noqa: RUF012
    """Such as a cloud role for access to S3."""
    launchers: tuple[Launcher, ...] = ()
    """The accounts of Airflow's workers. The chart lets them start task pods."""
    image_pull_secrets: tuple[Text, ...] = ()
    secrets: tuple[Text, ...] = ()
    """Secrets whose keys become the tasks' environment variables."""
    model_cache: ModelCache = ModelCache()
    start_minutes: PositiveInt = 30
    """How long a pod may wait for a node and its image."""
    cpu: Placement = Placement()
    """For every task, unless `gpu` has an image."""
    gpu: Placement = Placement()
    """With an image, for extraction, training and evaluation."""
    gpu_resource: Text = "nvidia.com/gpu"
    cron_jobs: bool = False
    """Whether the chart runs each schedule as a CronJob, in place of Airflow."""


def _parsed(grid: Any) -> Any:
    return parse_yaml(grid, "comparisons") if isinstance(grid, str) else grid


class Deployment(Section):
    datasets: dict[Name, Dataset] = {}  # noqa: RUF012
    comparisons: dict[Name, Annotated[Grid, BeforeValidator(_parsed, json_schema_input_type=Grid | str)]] = {}  # noqa: RUF012
    """Grids of `gradsift compare`, as keys or as the YAML text that `helm --set-file` gives."""
    runner: Literal["local", "kubernetes"] = "local"
    """Where Airflow runs each stage: in a subprocess of its worker, or in a pod."""
    command: Annotated[tuple[Text, ...], Field(min_length=1)] = ("gradsift",)
    """How to start gradsift there."""
    env: dict[str, str] = {}  # noqa: RUF012
    """Environment variables for every task. Secrets do not belong here."""
    retries: NonNegativeInt = 2
    """For failures that may pass. Bad input and a blocked gate are not retried."""
    retry_minutes: Annotated[float, Field(ge=0)] = 5
    timeout_hours: PositiveFloat = 12
    """For each task."""
    gpu_pool: Text | None = None
    """An Airflow pool for the tasks that run a model. Each takes a slot for each of its GPUs."""
    parallel_shards: PositiveInt | None = None
    """The most shards of one run at a time. Unset, 1 with the local runner and 16 on Kubernetes."""
    kubernetes: Kubernetes = Kubernetes()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in filter(_SECRET_NAME.search, self.env):
            raise ValueError(f"env.{name} looks like a secret; put it in a Secret, and name that in kubernetes.secrets")
        if self.runner == "kubernetes" or self.kubernetes.cron_jobs:
            self.check_pods()
        outs = [dataset.out.rstrip("/") + "/" for dataset in self.datasets.values()]
        for name, out in zip(self.datasets, outs, strict=True):
            if sum(out.startswith(other) for other in outs) > 1:
                raise ValueError(f"datasets.{name}.out: each dataset needs a folder of its own, outside any other's")
        targets = [dataset.published for dataset in self.datasets.values()]
        if len(set(targets)) < len(targets):
            raise ValueError("two datasets have the same publish.to, so each would replace the other's latest version")
        for name, dataset in self.datasets.items():
            if not all(place.startswith(("s3://", "/")) for place in (dataset.out, dataset.published)):
                raise ValueError(f"datasets.{name}: out and publish.to must be absolute paths or s3:// URIs")
        for name, grid in self.comparisons.items():
            if not grid.out.startswith(("s3://", "/") if self.runner == "local" else "s3://"):
                raise ValueError(f"comparisons.{name}.out must be on s3://, or with the local runner an absolute path")
        return self

    def check_pods(self) -> None:
        if not self.kubernetes.cpu.image:
            raise ValueError("kubernetes.cpu.image is needed to run pods")
        for name, dataset in self.datasets.items():
            if not all(place.startswith("s3://") for place in (dataset.out, dataset.published)):
                raise ValueError(f"datasets.{name}: pods share no disk, so out and publish.to must be on s3://")

    @property
    def shards_at_once(self) -> int:
        return self.parallel_shards or (1 if self.runner == "local" else 16)

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            raise InputError(f"there is no dataset {name!r}; the deployment has {', '.join(self.datasets) or 'none'}")
        return self.datasets[name]


def load_deployment(path: Path) -> Deployment:
    return validate(Deployment, read_keys(path), str(path))


def _run_id(label: str) -> str:
    """Make a folder's name of a scheduler's id. The hash keeps apart ids that differ only in punctuation."""
    return "-".join([*re.findall(r"[A-Za-z0-9]+", label[:100]), hashlib.sha256(label.encode()).hexdigest()[:6]])
