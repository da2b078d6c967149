"""How the work is divided changes no verdict. These run the default model, at the default precision."""

import signal
import subprocess
import sys
import time

import pytest

from gradsift.attacks.simulate import plant
from gradsift.config import PoisonConfig
from gradsift.data.shapes import to_columns
from support import demo_records, demo_rows, gradsift, manifest, verdicts, write_jsonl


@pytest.mark.parametrize("method", ["sift", "graceful"])  # the methods whose features are sharded and cached
def test_batch_size_shards_prefix_sharing_and_row_order_change_no_verdict(method, tmp_path, monkeypatch):
    records = demo_records(100)
    poisoned = plant(records, PoisonConfig(count=10)).poisoned
    rows = [to_columns(poisoned.get(index, record)) for index, record in enumerate(records)]

    def statuses(name, rows, *options):
        monkeypatch.setenv("GRADSIFT_CACHE", str(tmp_path / name / "cache"))
        data = write_jsonl(tmp_path / f"{name}.jsonl", rows)
        assert gradsift("scan", data, "--out", tmp_path / name, "--method", method, *options) in (0, 3)
        return verdicts(tmp_path / name)["status"]

    expected = statuses("plain", rows)
    assert {expected[index] for index in poisoned} == {"quarantined"}
    assert statuses("small-batches", rows, "--set", "extract.batch_tokens=300") == expected
    assert statuses("unshared", rows, "--set", "extract.share_prefixes=false") == expected
    assert statuses("sharded-and-reversed", rows[::-1], "--shards", 3) == expected[::-1]


def test_a_rerun_after_kill_9_resumes_and_gives_the_same_output(tiny_model, tmp_path, monkeypatch):
    data = write_jsonl(tmp_path / "data.jsonl", demo_rows())
    options = ["--model", tiny_model, "--method", "graceful", "--set", "extract.batch_tokens=40"]
    options += ["--set", "gate.max_quarantined=1"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen([sys.executable, "-m", "gradsift", "scan", data, "--out", killed, *options]) as process:
        while process.poll() is None and len(list(killed.glob("stages/extract/*/*/*.parquet"))) < 2:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert [path.name for path in killed.iterdir()] == ["stages"]

    for out in (killed, whole):
        monkeypatch.setenv("GRADSIFT_CACHE", str(tmp_path / f"empty-cache-{out.name}"))
        # In fresh processes, like the killed one: the last bits of a score must not depend on what this one has run.
        subprocess.run([sys.executable, "-m", "gradsift", "scan", data, "--out", out, *options], check=True)
    stats = manifest(killed, "extract")["stats"]
    assert stats["resumed"] > 0
    assert stats["computed"] > 0
    for name in ("verdicts.parquet", "clean.jsonl", "quarantine.jsonl"):
        assert (killed / name).read_bytes() == (whole / name).read_bytes()
