"""The Airflow DAGs of each dataset in the values file that `GRADSIFT_DEPLOYMENT` names, made from the stage graph."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from airflow.sdk import DAG, Asset, Context, CronTriggerTimetable, Param, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from gradsift.config import AttackName, Config
from gradsift.errors import InputError
from gradsift.grid import Grid
from gradsift.pipeline import Step, graph, rows_step, shard_options
from gradsift.scheduling import notices, tasks
from gradsift.scheduling.deployment import Dataset
from gradsift_operators import deployment

DEPLOYMENT = deployment()
if DEPLOYMENT.runner == "kubernetes":
    from gradsift_pods import PodCommand as Command
else:
    from gradsift_operators import LocalCommand as Command

# The hook: replace this with any function of one string, to page someone in another way than by the webhook.
notify = notices.send


def purify(name: str, dataset: Dataset) -> DAG:
    """### Purify

    Scans the raw data, and publishes the rows that are kept. A manual run or a backfill reads up to its logical date.

    **Healthy:** all green, and `announce` skipped whenever the clean data has not changed.

    | What you see | What it means | What to do |
    |---|---|---|
    | A notice of a new attack | Its rows were removed, unless observe mode is on | Read the report; trace the rows' source |
    | `gate` failed, exit code 3 | Too much was quarantined or unreadable. Nothing was published. | Read the report that its log names; mend the data; clear `plan` and all after it |
    | Exit code 2 | Bad input or config. The last line of the log names the cause. | Mend it, and clear the task that the line names |
    | Any other code, after retries | The store was down, or the task was killed | Clear the task; finished work is kept |

    To undo a version, run `gradsift rollback PUBLISHED data`.
    """  # noqa: E501
    again = "Announce the data even if it is unchanged, so that it is trained on with today's settings."
    params = {"retrain": Param(False, type="boolean", description=again)}
    with _dag(name, purify, _cron(dataset.schedule) or [Asset(dataset.data.source)], params) as dag:

        @task
        def plan(run_id: str, logical_date: datetime | None = None) -> str:
            return tasks.inline(dataset.production(run_id, logical_date))

        @task
        def notify_of_findings(gate: dict[str, Any]) -> None:
            if not gate["new_findings"]:
                raise AirflowSkipException("there is no new finding")
            notify(notices.about_findings(name, gate["new_findings"], gate["run"]))

        config = dataset.production()
        steps = _from_ingest(config, _split(config)[0], plan())
        notify_of_findings(steps["gate"].output)
        _announce(_asset(dataset, "data"), steps["publish-data"].output)
        if dataset.keep_days:
            words = ["prune", dataset.out, "--older-than", str(dataset.keep_days)]
            steps["publish-data"] >> Command(task_id="prune", words=words, reports=False)
    return dag


def fine_tune(name: str, dataset: Dataset) -> DAG:
    """### Fine-tune

    Trains a LoRA adapter on exactly the version of the clean data that was announced, with the settings of that
    purify run. It is published if its held-out loss is no worse than the published adapter's, and no finding's trigger
    draws its payload from it.

    **Healthy:** all green, once for each new version of the data.

    | What you see | What it means | What to do |
    |---|---|---|
    | `evaluate` failed, exit code 3 | The adapter missed a limit. The published one stays. | Read the report; change the settings; trigger purify with `retrain` |
    | `publish-adapter` failed, exit code 3 | Its data has been rolled back | Nothing |
    | `train` was killed | Out of memory, or its node went away | Clear the task; it resumes from its checkpoint |

    To undo a version, run `gradsift rollback PUBLISHED adapter`.
    """  # noqa: E501
    clean = _asset(dataset, "data")
    about = "A folder's name under OUT/runs. Unset, the run of the newest announced data."
    params = {"run": Param(None, type=["null", "string"], pattern=r"^[A-Za-z0-9][A-Za-z0-9-]*$", description=about)}
    with _dag(name, fine_tune, [clean], params) as dag:

        @task(inlets=[clean])
        def choose_data(params: dict[str, Any], triggering_asset_events: Any, inlet_events: Any) -> str:
            events = list(triggering_asset_events[clean]) or _last_event(inlet_events, clean)
            announced = sorted((event.timestamp, event.extra["run"]) for event in events if "run" in event.extra)
            if not (params["run"] or announced):
                raise AirflowFailException(f"purify has announced no version of {clean.uri}")
            # An event's extra is free text, so it may name only one of this dataset's own runs.
            return _valid(dataset.production, run_id=params["run"] or announced[-1][1].rpartition("/")[2]).folder

        config = dataset.production()
        steps = _in_folder(config, _split(config)[1], choose_data(), {})
        _announce(_asset(dataset, "adapter"), steps["publish-adapter"].output)
    return dag


def drill(name: str, dataset: Dataset) -> DAG:
    """### Drill

    Plants a known attack in a copy of the data, purifies it, and trains with and without purification. It works under
    `OUT/drills`, publishes nothing and updates no Asset.

    **Healthy:** all green. In the report, the attack succeeds on the model trained on all rows, and fails on the other.

    | What you see | What it means | What to do |
    |---|---|---|
    | `evaluate` failed, exit code 3 | Too little was caught, or the attack survived. Production would miss it too. | Read the report; try a higher `filter.sensitivity` |
    | `gate` failed, exit code 3 | The planted share is over `gate.max_quarantined`, or the data itself is bad | Lower `rate`, or see purify |
    """  # noqa: E501
    poison = dataset.rehearsal().poison
    params = {
        "attack": Param(poison.attack, type="string", enum=list(get_args(AttackName))),
        "rate": Param(poison.rate, type=["null", "number"], exclusiveMinimum=0, maximum=1),
        "seed": Param(poison.seed, type="integer"),
    }
    with _dag(name, drill, _cron(dataset.drill.schedule), params) as dag:

        @task
        def plan(params: dict[str, Any], run_id: str, logical_date: datetime | None = None) -> str:
            chosen = {f"poison.{key}": params[key] for key in ("attack", "rate", "seed")}
            chosen |= {"poison.count": None} if params["rate"] else {}
            return tasks.inline(_valid(dataset.rehearsal, run_id, logical_date, **chosen))

        config = dataset.rehearsal()
        _from_ingest(config, graph(config).values(), plan())
    return dag


def compare(name: str, grid: Grid) -> DAG:
    """### Compare

    Runs a grid of datasets, attacks and defences, with a task for each model to be trained, and writes `tables.md` and
    `results.parquet` in the grid's folder. It runs only by hand, and keeps the cells that an earlier run finished.

    **Healthy:** all green. An attack that beats a defence is a result, not a failure.

    | What you see | What it means | What to do |
    |---|---|---|
    | `cells` failed, exit code 2 | Bad input or config. The last line of the log names the cell. | Mend it, and trigger again |
    | `cells` was killed | Out of memory, or its node went away | Clear the task; training resumes from its checkpoint |
    """  # noqa: E501
    with _dag(name, compare, None, {}) as dag:

        @task
        def plan() -> str:
            return grid.model_dump_json()

        words = ["compare", plan()]
        gpus = max(tasks.gpus_for(cell.config, step) for cell in grid.cells() for step in graph(cell.config).values())
        cells = _fanned(shard_options(len(grid.families())), task_id="cells", words=words, reports=False, **_on(gpus))
        cells >> Command(task_id="tables", words=[*words, "--tables"], reports=False)
    return dag


def _dag(name: str, kind: Any, schedule: Any, params: dict[str, Param]) -> DAG:
    return DAG(
        f"gradsift_{name}_{kind.__name__}",
        schedule=schedule,
        start_date=datetime(2000, 1, 1, tzinfo=UTC),  # a backfill cannot reach behind this
        catchup=False,
        max_active_runs=1,
        max_active_tasks=DEPLOYMENT.shards_at_once + 1,
        params=params,
        tags={"gradsift", name},
        doc_md=kind.__doc__.replace("\n    ", "\n"),
        default_args={
            "retries": DEPLOYMENT.retries,
            "retry_delay": timedelta(minutes=DEPLOYMENT.retry_minutes),
            "execution_timeout": timedelta(hours=DEPLOYMENT.timeout_hours),
            "on_failure_callback": _notify_of_failure,
        },
    )


def _notify_of_failure(context: Context) -> None:
    instance = context["ti"]
    notify(f"{instance.dag_id}: {instance.task_id} failed in {instance.run_id}: {context.get('exception')}")


def _cron(schedule: str | None) -> CronTriggerTimetable | None:
    return CronTriggerTimetable(schedule, timezone="UTC") if schedule else None


def _asset(dataset: Dataset, kind: str) -> Asset:
    return Asset(f"{dataset.published}/{kind}")


def _valid(build: Any, *arguments: Any, **overrides: Any) -> Config:
    try:
        return build(*arguments, **overrides)
    except InputError as error:
        raise AirflowFailException(str(error)) from None


def _split(config: Config) -> tuple[list[Step], list[Step]]:
    """Return the steps that lead to published data, and the rest."""
    steps = graph(config)
    cut = list(steps).index("publish-data") + 1
    return list(steps.values())[:cut], list(steps.values())[cut:]


def _from_ingest(config: Config, steps: Iterable[Step], inline: Any) -> dict[str, Any]:
    first, *rest = steps
    ingest = Command(task_id=first.name, words=tasks.step_arguments(first, inline))

    @task
    def run_folder(result: dict[str, Any]) -> str:
        return result["run"]

    return _in_folder(config, rest, run_folder(ingest.output), {first.name: ingest})


def _in_folder(config: Config, steps: Iterable[Step], folder: Any, made: dict[str, Any]) -> dict[str, Any]:
    @task
    def list_shards(result: dict[str, Any]) -> list[str]:
        return shard_options(result["shards"])

    for step in steps:
        options = {
            "task_id": step.name,
            "words": tasks.step_arguments(step, folder),
            **_on(tasks.gpus_for(config, step)),
        }
        if step.sharded:
            shards = shard_options(step.shards) if step.shards else list_shards(made[rows_step(config)].output)
            made[step.name] = _fanned(shards, **options)
        else:
            made[step.name] = Command(**options)
        made[step.name].set_upstream([made[need] for need in step.needs if need in made])
    return made


def _on(gpus: int) -> dict[str, Any]:
    return {"gpus": gpus} | ({"pool": DEPLOYMENT.gpu_pool, "pool_slots": gpus} if gpus and DEPLOYMENT.gpu_pool else {})


def _fanned(shards: Any, **options: Any) -> Any:
    return Command.partial(max_active_tis_per_dagrun=DEPLOYMENT.shards_at_once, **options).expand(shard=shards)


def _announce(asset: Asset, published: Any) -> None:
    """Update the Asset from a task of its own: one that is skipped sends no event."""

    @task(inlets=[asset], outlets=[asset])
    def announce(result: dict[str, Any], params: dict[str, Any], inlet_events: Any, outlet_events: Any) -> None:
        last = next((event.extra for event in _last_event(inlet_events, asset)), {})
        if not result["is_latest"] or result["as_of"] < last.get("as_of", ""):
            raise AirflowSkipException("newer data has been published, or this version was rolled back")
        if result["version"] == last.get("version") and not params.get("retrain"):
            raise AirflowSkipException("this version has been announced already")
        outlet_events[asset].extra = {"path": result["latest"]} | {
            key: result[key] for key in ("version", "as_of", "run", "rows") if key in result
        }

    announce(published)


def _last_event(inlet_events: Any, asset: Asset) -> list[Any]:
    return list(inlet_events[asset].ascending(False).limit(1))


for _name, _dataset in DEPLOYMENT.datasets.items():
    for _kind in (purify, fine_tune, drill) if _dataset.train else (purify, drill):
        globals()[f"{_name}_{_kind.__name__}"] = _kind(_name, _dataset)
for _name, _grid in DEPLOYMENT.comparisons.items():
    globals()[f"{_name}_compare"] = compare(_name, _grid)
