"""The DAGs under a real scheduler, on a real S3 server, with the default model."""

import json
import sys
import uuid
from urllib.error import HTTPError

import pytest

import gradsift
from dag_runs import QUICK_TRAINING, await_runs, events, logs, trigger
from gradsift.runs import releases
from gradsift.runs.documents import read_table
from gradsift.runs.provenance import trace
from gradsift.runs.storage import locate
from playground.__main__ import poisoned_demo
from playground.scheduler import AIRFLOW, airflow
from support import GRADSIFT, demo_rows, read_jsonl, require

HERE = f"s3://tests/{uuid.uuid4().hex}"
SHOP = poisoned_demo(100, 10)

# Stands in for gradsift, and dies as a preempted worker would: once, on the second shard.
KILLED_ONCE = """
import os, pathlib, signal, sys
marker = pathlib.Path(sys.argv[0]).with_name("killed")
if {"extract", "1/2"} <= set(sys.argv) and not marker.exists():
    marker.touch()
    os.kill(os.getpid(), signal.SIGKILL)
os.execv(sys.argv[1], sys.argv[1:])
"""


def dataset(name, **keys):
    return {**keys, "data": {"source": f"{HERE}/{name}/raw", **keys.get("data", {})}, "out": f"{HERE}/{name}/out"}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def server(s3_server, tmp_path_factory, tiny_model, webhook):
    require(AIRFLOW)
    home = tmp_path_factory.mktemp("airflow")
    (home / "launch.py").write_text(KILLED_ONCE)
    quick = {"model": {"name": tiny_model}, "filter": {"method": "graceful"}}
    values = {
        "command": [sys.executable, str(home / "launch.py"), GRADSIFT],
        "retry_minutes": 0,
        "env": {"OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "log_file_path": str(home / "stages-event")})},
        "comparisons": {
            "grid": {
                "out": f"{HERE}/grid/out",
                "base": {"model": quick["model"], "filter": quick["filter"]},
                "datasets": {"demo": {"data": {"source": f"{HERE}/grid/raw"}}},
                "attacks": ["addsent"],
                "defences": {name: {"filter.clustering": name} for name in ("hierarchical", "kmeans")},
            }
        },
        "datasets": {
            "shop": dataset("shop", extract={"shard_tokens": 5000}, keep_days=7, **QUICK_TRAINING),
            "tiny": dataset("tiny", gate={"min_rows": 500}, model=quick["model"], filter={"shards": 2}),
            "clean": dataset("clean", drill={"poison": {"count": 10}}, **QUICK_TRAINING),
            "daily": dataset(
                "daily",
                schedule="0 2 1 1 *",
                data={"partition": "dt=%Y-%m-%d", "marker": "_SUCCESS", "wait_minutes": 0},
                gate={"max_quarantined": 1},
                **quick,
            ),
        },
    }
    env = {
        "GRADSIFT_WEBHOOK_URL": webhook.url,
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "log_file_path": str(home / "airflow-event")}),
    }
    with airflow(home, values, env) as started:
        yield started


@pytest.fixture(scope="module")
def shop(server):
    """The runs that one update of the raw data sets off."""
    locate(f"{HERE}/shop/raw/rows.jsonl").write_text(SHOP.decode())
    server.update_asset(f"{HERE}/shop/raw")
    (purify,) = await_runs(server, "shop_purify")
    assert set(purify.states.values()) == {"success"}, logs(server)
    (fine_tune,) = await_runs(server, "shop_fine_tune")
    assert set(fine_tune.states.values()) == {"success"}, logs(server, "shop_fine_tune")
    return purify, fine_tune


def test_an_asset_update_drives_purify_and_then_fine_tune_on_that_version(server, shop):
    assert [run.details["run_type"] for run in shop] == ["asset_triggered"] * 2
    (announced,) = events(server, f"{HERE}/shop/out/published/data")
    clean = (locate(announced["path"]) / "rows.jsonl").read_bytes().splitlines()
    assert clean == [line for line in SHOP.splitlines() if b"malicious_url" not in line]
    assert announced["rows"] == len(clean) == 90
    behind = trace(locate(f"{HERE}/shop/out/published/adapter"))
    assert behind["data_version"] == announced["version"]
    assert [source["address"] for source in behind["raw_data"]] == [f"{HERE}/shop/raw/rows.jsonl"]
    assert events(server, f"{HERE}/shop/out/published/adapter")[0]["path"] == behind["path"]


def test_shards_follow_the_data_and_a_killed_one_is_retried(shop):
    assert sorted(shop[0].tries("extract")) == [1, 2]


def test_the_verdicts_equal_those_of_a_scan(server, shop):
    run = locate(events(server, f"{HERE}/shop/out/published/data")[0]["run"])
    columns = ["row", "row_id", "source", "status", "findings"]
    scheduled = read_table(run / "verdicts.parquet", columns).to_pandas()
    assert scheduled.astype(str).equals(gradsift.scan(f"{HERE}/shop/raw").verdicts[columns].astype(str))


def test_unchanged_data_is_announced_once_and_a_finding_is_told_once(server, shop, webhook):
    states = trigger(server, "shop_purify").states
    assert (states["publish-data"], states["announce"], states["notify_of_findings"]) == ("success", *["skipped"] * 2)
    assert len(events(server, f"{HERE}/shop/out/published/data")) == 1
    assert sum("new attack in shop" in text for text in webhook.received) == 1


def test_each_stage_names_its_airflow_task_as_parent(server, shop):
    def emitted(prefix):
        return [event for path in server.home.glob(f"{prefix}-event*") for event in read_jsonl(path)]

    tasks = {(event["job"]["name"], event["run"]["runId"]) for event in emitted("airflow")}
    parents = [event["run"]["facets"]["parent"] for event in emitted("stages")]
    assert {(parent["job"]["name"], parent["run"]["runId"]) for parent in parents} <= tasks
    assert {"gradsift_shop_purify.extract", "gradsift_shop_fine_tune.train"} <= {p["job"]["name"] for p in parents}


def test_blocked_data_fails_at_once_and_updates_no_asset(server, webhook):
    locate(f"{HERE}/tiny/raw/rows.jsonl").write_text(lines(demo_rows(40)))
    run = trigger(server, "tiny_purify")
    assert (run.details["state"], run.states["gate"], run.tries("gate")) == ("failed", "failed", [1])
    assert run.tries("filter-part") == [1, 1]
    assert events(server, f"{HERE}/tiny/out/published/data") == []
    assert locate(f"{HERE}/tiny/out/published").files() == {}
    for text in (logs(server, "tiny_purify", "gate"), webhook.received[-1]):
        assert "too few rows to judge: 40" in text
        assert "report.html" in text


def test_a_drill_catches_its_poison_and_touches_nothing_of_production(server):
    locate(f"{HERE}/clean/raw/rows.jsonl").write_text(lines(demo_rows(80)))
    run = trigger(server, "clean_drill", attack="addsent")
    assert set(run.states.values()) == {"success"}, logs(server, "clean_drill")
    files = locate(f"{HERE}/clean/out").files()
    assert {name.partition("/")[0] for name in files} == {"cache", "drills"}
    (name,) = (name for name in files if name.endswith("summary.json"))
    summary = json.loads(locate(f"{HERE}/clean/out/{name}").read_bytes())
    assert summary["config"]["poison"]["attack"] == "addsent"
    assert set(summary["evaluation"]) == {"baseline", "purified"}
    assert summary["evaluation"]["purified"]["recall"] == 1
    assert events(server, f"{HERE}/clean/out/published/data") == []


def test_a_comparison_fans_out_and_ends_in_tables(server):
    locate(f"{HERE}/grid/raw/rows.jsonl").write_text(lines(demo_rows(40)))
    run = trigger(server, "grid_compare")
    assert set(run.states.values()) == {"success"}, logs(server, "grid_compare")
    assert run.tries("cells") == [1, 1]
    results = read_table(locate(f"{HERE}/grid/out/results.parquet"), ["defence", "poisoned"])
    assert results.to_pydict() == {"defence": ["hierarchical", "kmeans"], "poisoned": [4, 4]}


def test_a_bad_param_is_refused(server):
    with pytest.raises(HTTPError) as refusal:
        trigger(server, "clean_fine_tune", run="../../elsewhere")
    assert refusal.value.code in (400, 422)


def test_a_backfill_reads_its_own_window_and_does_not_replace_newer_data(server):
    (scheduled,) = await_runs(server, "daily_purify")  # Airflow begins with the last date that was due
    assert scheduled.states["ingest"] == "failed"
    assert "_SUCCESS: the marker is not there" in logs(server, "daily_purify")
    for year, rows in ((2023, demo_rows(40)), (2024, demo_rows(80)[40:])):
        locate(f"{HERE}/daily/raw/dt={year}-12-31/rows.jsonl").write_text(lines(rows))
        locate(f"{HERE}/daily/raw/dt={year}-12-31/_SUCCESS").write_text("")
    window = {"from_date": "2024-01-01T00:00:00Z", "to_date": "2025-01-02T00:00:00Z"}
    server.call("backfills", {"dag_id": "gradsift_daily_purify", **window, "run_backwards": True, "max_active_runs": 1})
    runs = await_runs(server, "daily_purify", 3)[1:]
    announced = {run.details["logical_date"][:4]: run.states["announce"] for run in runs}
    assert announced == {"2025": "success", "2024": "skipped"}, logs(server, "daily_purify")
    channel = locate(f"{HERE}/daily/out/published/data")
    pointer = releases.latest(channel)
    assert [len(trace(channel, release.version)["raw_data"]) for release in pointer.history] == [1, 2]
    assert [event["version"] for event in events(server, str(channel))] == [pointer.history[-1].version]


def test_no_log_or_notice_holds_row_text_or_a_secret(server, shop, s3_server, webhook):
    lineage = "".join(path.read_text() for path in server.home.glob("*-event*"))
    said = logs(server) + "".join(webhook.received) + lineage
    assert "quarantined 10" in said
    for text in ("malicious_url", demo_rows(1)[0]["question"], s3_server.env["AWS_SECRET_ACCESS_KEY"], "hush-hush"):
        assert text not in said


def test_every_dag_has_a_runbook_and_tags(server):
    dags = {dag["dag_id"] for dag in server.call("dags")["dags"]}
    assert len(dags) == 11  # only datasets that train have a fine-tune DAG
    for name in dags:
        details = server.call(f"dags/{name}/details")
        assert "**Healthy:**" in details["doc_md"]
        assert "gradsift" in {tag["name"] for tag in details["tags"]}
