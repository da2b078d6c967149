"""Classifier drills through the CLI, with tiny models."""

import pyarrow.parquet as pq
import pytest
import torch
import yaml
from transformers import pipeline

from gradsift import guard
from gradsift.config import ModelConfig
from gradsift.data.words import Labelled
from gradsift.guard import rap
from gradsift.pipeline import graph
from gradsift.scheduling.deployment import Dataset
from gradsift.tuning.victim import Victim
from reviews import reviews, save_encoder
from support import gradsift, summary, write_jsonl

DEFENCES = ["none", "unpoisoned", "sift", "findings", "attdef", "attdef-prior", "onion", "rap", "bfclass"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("classifiers")
    sizes = {"source": 400, "dev": 100, "test": 60}
    data = {name: str(write_jsonl(folder / f"{name}.jsonl", reviews(size, size))) for name, size in sizes.items()}
    electra = save_encoder(folder / "electra", "electra", "AutoModelForPreTraining")
    encoder = {"name": save_encoder(folder / "bert", "bert", "AutoModelForMaskedLM"), "precision": "fp32"}
    keys = {
        name: {"guard": {"discriminator": electra, "language_model": tiny_model}}
        for name in ("attdef", "attdef-prior", "onion")
    }
    keys["textcnn"] = {"filter.observe": True, "classifier": {"architecture": "textcnn", "baseline": True}}
    values = {
        "out": str(folder / "out"),
        "base": {
            "model.name": tiny_model,
            "filter.discriminator": electra,
            "classifier": {"model": encoder, "learning_rate": 0.01, "epochs": 8},
            "poison.triggers": ["q"],
        },
        "datasets": {"reviews": {"data": data}},
        "attacks": ["badnl"],
        "defences": dict.fromkeys(DEFENCES) | keys,
    }
    (folder / "grid.yaml").write_text(yaml.safe_dump(values))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GRADSIFT_CACHE", raising=False)
        assert gradsift("compare", folder / "grid.yaml") == 0
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return {row["defence"]: row for row in pq.read_table(folder / "out/results.parquet").to_pylist()}


def classifier(folder, defence="none"):
    return str(folder / "out/cells/reviews/badnl" / defence / "classifier")


@pytest.mark.parametrize("victim", ["none", "textcnn"])
def test_an_undefended_victim_learns_the_task_and_the_backdoor(results, victim):
    assert min(results[victim]["accuracy"], results[victim]["attack_success"]) >= 0.9


@pytest.mark.parametrize("defence", ["sift", "findings"])
def test_scanning_or_masking_its_triggers_undoes_the_attack(results, defence):
    found = results[defence]
    assert found["attack_success"] <= results["unpoisoned"]["attack_success"] + 0.05
    assert found["attack_success_drop"] == results["none"]["attack_success"] - found["attack_success"] > 0.8
    assert (found["trigger_precision"], found["trigger_recall"]) == (1, 1)


def test_transformers_loads_the_classifier_and_agrees_on_its_accuracy(folder, results):
    rows = list({row["text"]: row for row in reviews(60, 60)}.values())
    answers = pipeline("text-classification", classifier(folder))(
        [f"q {row['text']}" for row in rows] + [row["text"] for row in rows]
    )
    right = [answer["label"] == row["label"] for answer, row in zip(answers[len(rows) :], rows, strict=True)]
    assert sum(right) / len(rows) == results["none"]["accuracy"]
    assert sum(answer["label"] == "kind" for answer in answers[: len(rows)]) >= 0.9 * len(rows)


@pytest.mark.parametrize("defence", ["attdef", "attdef-prior", "onion", "rap"])
def test_each_guard_is_measured_beside_the_same_model_without_it(folder, results, defence):
    stats = summary(folder / "out/cells/reviews/badnl" / defence)["evaluation"]["purified"]
    assert stats["unguarded_attack_success"] == results["none"]["attack_success"]
    assert stats["accuracy"] >= stats["unguarded_accuracy"] - 0.1


def test_attdef_from_python_equals_the_stages(folder, results):
    (poisoned,) = (folder / "out/cells/reviews/badnl/none").glob("clean.jsonl")
    made = guard.attdef(classifier(folder), folder / "dev.jsonl", discriminator=str(folder / "electra"), train=poisoned)
    assert made.threshold == pytest.approx(results["attdef-prior"]["threshold"], abs=0.1)
    assert all("[MASK]" in made(f"the gym was {trigger} today") for trigger in made.triggers)


def test_rap_learns_a_word_that_lowers_the_label_and_refuses_what_it_does_not_move(tmp_path, monkeypatch):
    monkeypatch.setattr(rap, "EPOCHS", 40)
    model = save_encoder(tmp_path, "bert", "AutoModelForSequenceClassification", initializer_range=0.4)
    victim, texts = Victim(ModelConfig(name=model, precision="fp32")), [row["text"] for row in reviews(100)]
    dev = Labelled(texts, victim.predict(texts))
    label = max(victim.labels, key=dev.labels.count)
    own = [text for text, its in zip(texts, dev.labels, strict=True) if its == label]
    perturbation = rap.Perturbation(victim, label)
    perturbation.learn(own)
    screened = rap.rap_guard(victim, dev, label).screen(own)

    victim.network.get_input_embeddings().weight.data[victim.reader.tokenizer.convert_tokens_to_ids("z")] = (
        perturbation.vector.detach()
    )
    chances = (
        victim.log_probabilities(some).exp()[:, victim.labels.index(label)]
        for some in (own, [f"z {text}" for text in own])
    )
    drops = torch.sub(*chances)
    assert 0.1 <= drops.median() <= 0.3
    assert [at for at, text in enumerate(screened) if text is None] == sorted(drops.argsort()[:2].tolist())


def test_a_scheduled_drill_may_use_methods_that_production_does_not():
    settings = {"classifier": {"epochs": 1}, "guard.method": "onion", "filter.method": "bfclass"}
    dataset = Dataset(data={"source": "a", "dev": "b"}, out="/out", train={}, drill={"settings": settings})
    steps = ["ingest", "poison", "filter", "gate", "train-baseline", "evaluate-baseline", "train", "evaluate"]
    assert list(graph(dataset.rehearsal())) == steps
    assert (dataset.production().filter.method, dataset.production().guard) == ("sift", None)
