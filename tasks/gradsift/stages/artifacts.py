"""The files of a trained model, which later stages read."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gradsift.config import Config
from gradsift.runs.storage import LocalLocation, Location

ADAPTER_FILES = ("adapter/adapter_config.json", "adapter/adapter_model.safetensors")
CLASSIFIER_FILES = tuple(
    f"classifier/{name}" for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
)


def model_files(config: Config) -> tuple[str, ...]:
    return CLASSIFIER_FILES if config.classifier else ADAPTER_FILES


@contextmanager
def local_model(folder: Location, files: Sequence[str] = ADAPTER_FILES) -> Iterator[Path]:
    """Yield a local copy of the model that a step left in `folder`."""
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch:
        for name in files:
            LocalLocation(Path(scratch, name)).copy_from(folder / name)
        yield Path(scratch, files[0]).parent
