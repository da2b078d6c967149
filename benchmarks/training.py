"""Time LoRA training beside TRL's SFTTrainer, and batched evaluation beside one answer at a time.

    python benchmarks/training.py [--rows 240] [--precision bf16]

Both trainers get the demo's rows as prompt and completion, and the same LoRA, rate, batch size and precision. TRL is
otherwise at its defaults. One function measures both adapters' held-out loss.
"""

import argparse
import json
import tempfile
from pathlib import Path

import datasets
import torch
from peft import LoraConfig
from trl import SFTConfig, SFTTrainer

from detection import read
from gradsift.config import EvaluateConfig, ModelConfig, TrainConfig
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record, Turn
from gradsift.data.shapes import to_columns
from gradsift.demo import FOLDER
from gradsift.gradients.forward import Forward
from gradsift.models import choose_device, load_model, load_tokenizer
from gradsift.runs.storage import locate
from gradsift.tuning.lora import train_adapter
from gradsift.tuning.subject import Subject
from throughput import seconds

CONFIG = TrainConfig(learning_rate=1e-3, epochs=1)
NEW_TOKENS = 24


def rows(name: str, count: int) -> list[Record]:
    def plain(record: Record) -> Record:
        context, question, answer = (turn.text for turn in record.turns[-3:])
        return Record("plain", (Turn("user", f"{context}\n{question}\nAnswer:"), Turn("assistant", f" {answer}")))

    return list(map(plain, read(FOLDER / f"{name}.jsonl", count)))


def with_gradsift(model: ModelConfig, records: list[Record], folder: Path) -> None:
    windows = [window for row in Encoder(load_tokenizer(model)).encode(records) for window in row.windows(model.window)]
    train_adapter(Forward(load_model(model), model.window), windows, CONFIG, locate(folder / "checkpoint"), folder)


def with_trl(model: ModelConfig, records: list[Record], folder: Path) -> None:
    arguments = SFTConfig(
        str(folder),
        learning_rate=CONFIG.learning_rate,
        num_train_epochs=CONFIG.epochs,
        bf16=model.precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        report_to="none",
    )
    lora = LoraConfig(task_type="CAUSAL_LM", r=CONFIG.rank, lora_alpha=CONFIG.alpha, target_modules="all-linear")
    data = datasets.Dataset.from_list(list(map(to_columns, records)))
    trainer = SFTTrainer(load_model(model), arguments, train_dataset=data, peft_config=lora)
    trainer.train()
    trainer.model.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=240)
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="bf16")
    options = parser.parse_args()
    model, records, test = ModelConfig(precision=options.precision), rows("train", options.rows), rows("test", 220)
    for name, train in (("trl", with_trl), ("gradsift", with_gradsift)):
        with tempfile.TemporaryDirectory() as folder:
            took = seconds(lambda: train(model, records, Path(folder)), choose_device(model))  # noqa: B023
            subject = Subject(model)
            subject.attach(Path(folder))
        print(json.dumps({"trainer": name, "rows_a_second": len(records) / took, "loss": subject.losses(test).mean()}))
    for size in (1, EvaluateConfig().batch_size):
        took = seconds(lambda: subject.answers(test, NEW_TOKENS, size), choose_device(model))  # noqa: B023
        print(json.dumps({"generation_batch": size, "answers_a_second": len(test) / took}))


if __name__ == "__main__":
    main()
