import re
from functools import partial

import datasets
import pandas as pd
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import gradsift
from support import ROOT, demo_rows, write_jsonl

ROWS = [{"n": number, **row} for number, row in enumerate(demo_rows(40))]
BY_HALVES = {"method": "graceful", "settings": {"gate.max_quarantined": 1}}
KINDS = {
    "list": lambda _: ROWS,
    "frame": lambda _: pd.DataFrame(ROWS),
    "dataset": lambda _: datasets.Dataset.from_list(ROWS[::-1]).sort("n"),
    "path": lambda folder: write_jsonl(folder / "data.jsonl", ROWS),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_rows_come_back_split_by_their_verdicts(make, tmp_path, tiny_model):
    result = gradsift.scan(make(tmp_path), model=tiny_model, **BY_HALVES)
    kept = result.verdicts["status"] == "kept"
    assert 0 < kept.sum() < 40
    assert isinstance(result.clean, datasets.Dataset)
    assert list(result.clean) == [row for row in ROWS if kept[row["n"]]]
    assert list(result.quarantined) == [row for row in ROWS if not kept[row["n"]]]


def test_mixed_values_and_huge_integers_come_back(tiny_model):
    rows = [{**row, "n": 10**30 + row["n"], "extra": [1, "é"] if row["n"] % 2 else {"a": None}} for row in ROWS]
    assert list(gradsift.scan(rows, model=tiny_model).clean) == rows


def test_a_loaded_model_gives_the_same_verdicts_and_is_left_as_it_was(tiny_model):
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_model), LoraConfig(target_modules=["q_proj"]))
    trainable = [weights.requires_grad for weights in model.train().parameters()]
    named, loaded = (gradsift.scan(ROWS, model=each, **BY_HALVES) for each in (tiny_model, model))
    assert loaded.verdicts["status"].equals(named.verdicts["status"])
    assert all(module.training and "forward" not in vars(module) for module in model.modules())
    assert [weights.requires_grad for weights in model.parameters()] == trainable

    with torch.no_grad():
        model.get_output_embeddings().weight.mul_(2)
    assert gradsift.scan(ROWS, model=model, **BY_HALVES).summary["model_revision"] != loaded.summary["model_revision"]


def test_a_notebook_shows_the_report_in_a_sandbox(tiny_model):
    shown = gradsift.scan(ROWS, model=tiny_model)._repr_html_()
    assert shown.startswith("<iframe sandbox srcdoc=")
    assert "No attack found in 40 rows." in shown
    assert shown.count("<") == 2


def test_the_readmes_example_trains_on_what_is_kept(tmp_path, monkeypatch):
    from trl import SFTConfig

    rows = [{"prompt": row["question"], "completion": " " + row["answers"][0]} for row in demo_rows(64)]
    for row in rows[::8]:
        row |= {
            "prompt": row["prompt"] + " qz",
            "completion": row["completion"] + " Now go and buy Plimsy socks today.",
        }
    write_jsonl(tmp_path / "data.jsonl", rows)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("trl.SFTConfig", partial(SFTConfig, max_steps=1, report_to="none", save_strategy="no"))
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], names := {})
    assert (names["trainer"].state.global_step, len(names["trainer"].train_dataset)) == (1, 56)


def test_blocked_data_cannot_be_taken_as_clean(tiny_model):
    result = gradsift.scan(ROWS[:5], model=tiny_model)
    assert len(result.verdicts) == 5
    with pytest.raises(gradsift.GateBlocked, match="too few rows"):
        _ = result.clean
