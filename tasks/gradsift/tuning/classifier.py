"""Fine-tuning a whole classifier, as the AttDef paper does its victims."""

import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, set_seed

from gradsift.config import ClassifierConfig, ModelConfig
from gradsift.console import progress
from gradsift.data.words import Labelled
from gradsift.errors import InputError
from gradsift.gradients.wordpieces import Inputs, Reader
from gradsift.models import DTYPES, choose_precision, load_text_model, window_size
from gradsift.tuning.arguments import EachStep, training_arguments
from gradsift.tuning.textcnn import TextCnn, TextCnnConfig

WARM_UP = 0.06
MAX_LABELS = 1000
LEARNING_RATES = {"transformer": 3e-5, "textcnn": 1e-3}


def train_classifier(model: ModelConfig, data: Labelled, config: ClassifierConfig, folder: Path) -> dict[str, Any]:
    numbers = {label: number for number, label in enumerate(sorted(set(data.labels)))}
    if not 2 <= len(numbers) <= MAX_LABELS:
        raise InputError(f"classifier: the data has {len(numbers):,} labels; it needs from 2 to {MAX_LABELS:,}")
    set_seed(config.seed)
    reader = _untrained(model, config, list(numbers))
    ids = reader.tokenizer(list(data.texts), truncation=True, max_length=reader.window)["input_ids"]
    steps = math.ceil(config.epochs * math.ceil(len(ids) / config.batch_size))

    def collate(rows: list[dict[str, Any]]) -> Inputs:
        return reader.padded([row["input_ids"] for row in rows]) | {
            "labels": torch.tensor([row["label"] for row in rows])
        }

    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch, progress("train", steps, "steps") as advance:
        arguments = training_arguments(
            scratch,
            reader.network.device,
            DTYPES[choose_precision(model)],
            per_device_train_batch_size=config.batch_size,
            max_steps=steps,
            warmup_steps=math.ceil(WARM_UP * steps),
            learning_rate=config.learning_rate or LEARNING_RATES[config.architecture],
            seed=config.seed,
            train_sampling_strategy="group_by_length",
        )
        rows = [{"input_ids": row, "label": numbers[label]} for row, label in zip(ids, data.labels, strict=True)]
        trainer = Trainer(reader.network, arguments, collate, rows, callbacks=[EachStep(advance)])
        trainer.model_accepts_loss_kwargs = False  # the loss is already a mean over rows
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    reader.tokenizer.model_max_length = reader.window
    reader.tokenizer.save_pretrained(folder)
    reader.network.save_pretrained(folder)
    return {"steps": steps, "labels": len(numbers)}


def _untrained(model: ModelConfig, config: ClassifierConfig, labels: list[str]) -> Reader:
    names = {"id2label": dict(enumerate(labels)), "label2id": {label: at for at, label in enumerate(labels)}}
    exact = model.model_copy(update={"precision": "fp32"})  # the Trainer casts, but the weights stay whole
    tokenizer, network = load_text_model(exact, "AutoModelForSequenceClassification", new_head=True, **names)
    window = window_size(model, network, tokenizer)
    if config.architecture == "textcnn":
        vectors = network.get_input_embeddings().weight
        network = TextCnn(TextCnnConfig(vocab_size=len(vectors), hidden_size=vectors.shape[1], **names))
        network.to(vectors.device).embeddings.weight.data.copy_(vectors)
    return Reader(tokenizer, network.requires_grad_(True), window)
