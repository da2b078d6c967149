"""What a release stored still opens. Each archive is a reviewed, published scan of 60 demo rows, and never changes."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from gradsift import pipeline
from gradsift.guard import from_scan
from gradsift.runs.decisions import read_decisions
from gradsift.runs.documents import FORMAT_VERSION
from gradsift.runs.storage import locate
from support import gradsift, read_jsonl, summary

NEWER = FORMAT_VERSION + 1


@pytest.fixture(params=range(1, NEWER))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


def test_a_run_is_explained_and_reviewed_after_the_algorithms_have_changed(stored, capsys, monkeypatch):
    monkeypatch.setitem(pipeline.STAGE_VERSIONS, "ingest", 1000)
    scan = stored / "scan"
    assert gradsift("explain", scan, "--row", 2) == 0
    assert "«qz»" in capsys.readouterr().out
    assert from_scan(scan)("Who? qz") == "Who?"
    assert [each.note for each in read_decisions(locate(scan / "decisions.yaml"), True)] == ["seen before"]
    assert gradsift("review", scan, summary(scan)["findings"][0]["id"], "benign") == 0
    assert [each.verdict for each in read_decisions(locate(scan / "decisions.yaml"), True)] == ["benign"]


def test_a_published_version_is_found_and_traced(stored, capsys):
    assert gradsift("latest", stored / "published", "data") == 0
    assert len(read_jsonl(Path(capsys.readouterr().out.strip()))) == 50
    assert gradsift("lineage", stored / "published", "data") == 0
    assert pq.read_table(json.loads(capsys.readouterr().out)["verdicts"]).num_rows == 60


@pytest.mark.parametrize("name", ["pins.json", "verdicts.parquet", "decisions.yaml"])
def test_a_file_of_a_newer_format_is_refused_as_such(stored, capsys, name):
    scan = stored / "scan"
    for path in scan.rglob(name):
        if path.suffix == ".parquet":
            table = pq.read_table(path).replace_schema_metadata({"gradsift.format_version": str(NEWER)})
            size = path.stat().st_size
            pq.write_table(table, path)
            if (manifest := path.with_name("manifest.json")).exists():
                manifest.write_text(manifest.read_text().replace(f": {size}", f": {path.stat().st_size}"))
        else:
            path.write_text(json.dumps({"format_version": NEWER, "unknown": 1}))
    command = ("review", scan, summary(scan)["findings"][0]["id"], "benign")
    assert gradsift(*(command if name == "decisions.yaml" else ("explain", scan, "--row", 2))) == 2
    assert "from a newer gradsift" in capsys.readouterr().err
