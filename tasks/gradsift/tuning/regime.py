"""How an adapter is trained. A training-time defence overrides parts of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from gradsift.config import TrainConfig
from gradsift.data.encoding import Window

Backward = Callable[[Sequence[Window]], torch.Tensor]
"""Adds a batch's gradient to the parameters', and returns its loss."""


@dataclass
class Regime:
    config: TrainConfig
    dev: Sequence[Window] = ()
    """Rows that are known to be clean."""

    def lora_options(self, network: Any) -> dict[str, Any]:
        return {}

    def begin(self, model: Any) -> None:
        """Prepare the peft model for training."""

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor, epoch: int) -> torch.Tensor:
        """Epochs count from 0."""
        return torch.nn.functional.cross_entropy(logits, labels, reduction="none")

    def step(self, model: Any, backward: Backward, windows: Sequence[Window], epoch: int) -> torch.Tensor:
        """Leave the step's gradient on the parameters, and return its loss."""
        return backward(windows)

    def end(self) -> None:
        """Leave a plain LoRA adapter."""
