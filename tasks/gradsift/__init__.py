"""Find backdoor-poisoned rows in LLM fine-tuning data and remove them before training."""

import importlib
from typing import TYPE_CHECKING, Any

from gradsift.errors import GateBlocked, InputError, StorageError

if TYPE_CHECKING:
    from gradsift import guard
    from gradsift.api import scan
    from gradsift.result import ScanResult

__all__ = ["GateBlocked", "InputError", "ScanResult", "StorageError", "guard", "scan"]


def __getattr__(name: str) -> Any:
    # Deferred, so that `gradsift --help` and a scheduler import nothing heavy.
    if name == "guard":
        return importlib.import_module("gradsift.guard")
    if name in __all__:
        from gradsift import api

        return getattr(api, name)
    raise AttributeError(f"module 'gradsift' has no attribute {name!r}")
