"""Train: a LoRA adapter or a classifier."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from gradsift.config import Config
from gradsift.console import exit_code_of, log_to_stderr
from gradsift.data.encoding import Encoder, Window
from gradsift.data.record import Record
from gradsift.data.words import Labelled
from gradsift.errors import InputError, failure_of
from gradsift.gradients.forward import Forward
from gradsift.models import choose_device, load_model, load_tokenizer, window_size
from gradsift.pipeline import Step, training_config
from gradsift.runs.run import Outcome, Run
from gradsift.runs.storage import LocalLocation
from gradsift.stages.artifacts import ADAPTER_FILES, CLASSIFIER_FILES
from gradsift.stages.rows import dev_records, training_records
from gradsift.tuning.classifier import train_classifier
from gradsift.tuning.lora import train_adapter

_CHECKPOINT = "checkpoint.safetensors"
_ROWS_ENCODED_AT_ONCE = 1024


def run(run: Run, step: Step) -> Outcome:
    records, folder = training_records(run, step), run.folder(step.name)
    classifier = None if step.variant == "probe" else run.config.classifier
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch:
        if classifier:
            model = run.pinned(classifier.model)
            stats = train_classifier(model, Labelled.of(records), classifier, Path(scratch, "classifier"))
        elif (processes := training_config(run.config, step).processes) == 1:
            stats = _train(run, step, records, Path(scratch))
        else:
            stats = _train_in_processes(run, step, processes, Path(scratch))
        for name in CLASSIFIER_FILES if classifier else ADAPTER_FILES:
            (folder / name).copy_from(LocalLocation(Path(scratch, name)))
    (folder / _CHECKPOINT).delete()
    return Outcome({"rows": len(records), **stats})


def _train(run: Run, step: Step, records: list[Record], scratch: Path) -> dict[str, Any]:
    assert step.model
    model, config = run.pinned(step.model), training_config(run.config, step)
    network, encoder = load_model(model), Encoder(load_tokenizer(model))
    size = window_size(model, network)

    def windows(some: list[Record]) -> list[Window]:
        parts = (some[start : start + _ROWS_ENCODED_AT_ONCE] for start in range(0, len(some), _ROWS_ENCODED_AT_ONCE))
        return [window for part in parts for row in encoder.encode(part) for window in row.windows(size)]

    dev = [record.without_rejected() for record in dev_records(run)] if config.defence and run.config.needs_dev else []
    checkpoint = run.folder(step.name) / _CHECKPOINT
    return train_adapter(
        Forward(network, size), windows(records), config, checkpoint, scratch / "adapter", windows(dev), model.revision
    )


def _train_in_processes(run: Run, step: Step, count: int, scratch: Path) -> dict[str, Any]:
    assert step.model
    if choose_device(step.model).type == "cuda" and torch.cuda.device_count() < count:
        raise InputError(f"train.processes is {count}, but {torch.cuda.device_count()} GPUs are visible")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    worker = ["-m", __name__, run.config.model_dump_json(), step.name, str(scratch)]
    if subprocess.run([*torchrun, f"--nproc-per-node={count}", *worker], check=False).returncode:
        codes = (int(path.suffix[1:]) for path in scratch.glob("failed.*"))
        raise failure_of(f"{step.name}: a training process", max(codes, default=1))
    return dict(json.loads((scratch / "stats.json").read_bytes()))


def _work(config: str, name: str, scratch: str) -> None:
    """Be one of torchrun's processes. All end with the same weights, and the first one's are kept."""
    run, rank = Run.open(Config.model_validate_json(config)), int(os.environ["LOCAL_RANK"])
    if choose_device(run.steps[name].model or run.config.model).type == "cuda":
        torch.cuda.set_device(rank)
    if rank == 0:
        log_to_stderr()
    folder = Path(scratch, str(rank) if rank else "")
    stats = _train(run, run.steps[name], training_records(run, run.steps[name]), folder)
    (folder / "stats.json").write_text(json.dumps(stats))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    if code := exit_code_of(lambda: _work(*sys.argv[1:])):
        Path(sys.argv[-1], f"failed.{code}").touch()  # torchrun's own code is always 1
    sys.exit(code)
