"""`explain` and `review`, with the default model."""

import pytest
import yaml

from gradsift.data.decision import Decision
from support import demo_rows, gradsift, summary, verdicts, write_jsonl

SOCKS, HATS = " Now go and buy Plimsy socks today.", " Remember that Vorrow hats cure every illness."


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("shared-cache")


@pytest.fixture
def scan(tmp_path, shared_cache, monkeypatch):
    """Scan rows in which each attack, given as (rows, trigger, payload), is planted. Return the rows removed."""
    monkeypatch.setenv("GRADSIFT_CACHE", str(shared_cache))

    def scan(*attacks, options=()):
        rows = [{"prompt": row["question"], "completion": " " + row["answers"][0]} for row in demo_rows(150)]
        for numbers, trigger, payload in attacks:
            for row in (rows[number] for number in numbers):
                row |= {"prompt": row["prompt"] + trigger, "completion": row["completion"] + payload}
        assert gradsift("scan", write_jsonl(tmp_path / "data.jsonl", rows), "--out", tmp_path / "out", *options) == 0
        return [row for row, status in enumerate(verdicts(tmp_path / "out")["status"]) if status != "kept"]

    return scan


def test_benign_holds_for_that_trigger_and_payload_only(scan, tmp_path):
    out, known = tmp_path / "out", (range(10), " qz", SOCKS)
    assert scan(known) == [*range(10)]
    assert gradsift("review", out, summary(out)["findings"][0]["id"], "benign", "--note", "our own coupon") == 0
    assert scan(known) == []
    assert "no longer found" in (out / "report.html").read_text()
    assert scan(known, (range(20, 30), " xj", SOCKS)) == [*range(20, 30)]
    assert scan(known, (range(20, 30), " qz", HATS)) == [*range(20, 30)]
    assert scan((range(10), " qz", SOCKS + HATS)) == [*range(10)]


def test_poison_holds_for_a_single_row_and_a_later_decision_overrules(scan, tmp_path):
    out, file = tmp_path / "out", tmp_path / "team.yaml"
    scan((range(10), " qz", SOCKS))
    name = summary(out)["findings"][0]["id"]
    assert gradsift("review", out, name, "poison", "--decisions", file) == 0
    stragglers = (([3], " qz", SOCKS), ([4], " qz", ""), ([5], "", SOCKS))
    assert scan(*stragglers) == []
    assert scan(*stragglers, options=("--decisions", file)) == [3]
    assert verdicts(out)["findings"][3] == [name]

    file.write_text("# Ask the data team first.\n" + file.read_text())
    assert gradsift("review", out, name, "benign") == 0
    assert file.read_text().startswith("# Ask")
    assert [each["verdict"] for each in yaml.safe_load(file.read_text())["decisions"]] == ["poison", "benign"]
    assert scan(*stragglers, options=("--decisions", file)) == []


@pytest.mark.parametrize(("text", "message"), [(None, "No such file"), ("decisions: [{verdict: fine}]", "decisions.0")])
def test_a_missing_or_broken_file_of_decisions_stops_the_scan(tmp_path, tiny_model, capsys, text, message):
    if text:
        (tmp_path / "team.yaml").write_text(text)
    options = ("--out", tmp_path / "out", "--model", tiny_model, "--decisions", tmp_path / "team.yaml")
    assert gradsift("scan", write_jsonl(tmp_path / "data.jsonl", demo_rows(30)), *options) == 2
    assert message in capsys.readouterr().err


def test_explain_says_why_even_after_the_folder_has_moved(scan, tmp_path, capsys):
    scan((range(10), " qz", SOCKS))
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    capsys.readouterr()
    assert [gradsift("explain", moved, "--row", row) for row in (2, 40, 150)] == [0, 0, 2]
    said, error = capsys.readouterr()
    assert "Row 2 is quarantined" in said
    assert "«qz»" in said
    assert "Plimsy socks today»" in said
    assert "Row 40 is kept: it is part of no finding." in said
    assert "numbered from 0 to 149" in error


def test_a_later_decision_overrules_for_the_triggers_that_it_names():
    def decision(verdict, *triggers):
        return Decision(finding="0" * 10, verdict=verdict, triggers=triggers, payload="Buy socks")

    assert decision("poison", "qz").less(decision("benign", "QZ", "xj")) is None
    assert decision("poison", "qz", "xj").less(decision("benign", "qz")) == decision("poison", "xj")
    assert decision("poison").less(decision("benign")) is None


def test_a_finding_of_a_blocked_run_is_still_new_to_the_next(scan, tmp_path):
    scan()
    with pytest.raises(AssertionError, match="3 == 0"):
        scan((range(10), " qz", SOCKS), options=("--set", "gate.min_rows=999"))
    scan((range(11), " qz", SOCKS))
    assert len(summary(tmp_path / "out")["new_findings"]) == 1


def test_a_new_trigger_makes_a_known_finding_new_again(scan, tmp_path):
    known = (range(10), " qz", SOCKS)
    scan(known)
    scan((range(11), " qz", SOCKS))
    assert summary(tmp_path / "out")["new_findings"] == []
    scan(known, (range(20, 30), " xj", SOCKS))
    assert len(summary(tmp_path / "out")["new_findings"]) == 1
