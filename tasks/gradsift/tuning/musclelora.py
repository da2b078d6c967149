"""MuScleLoRA (Wu et al., 2024): radial scalings in a low-rank branch, and gradients aligned with clean rows'.

The branch sits on the last layer's MLP output. It is extra rank in that layer's LoRA, with a fixed scale for each
band. The scales are folded into A at the end, so the result is a plain LoRA adapter.

With r the gradient of a batch of clean rows, each parameter's gradient g becomes (1 - μ) |g·r| / ‖r‖² r + μ g.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from gradsift.data.encoding import Window
from gradsift.errors import InputError
from gradsift.tuning.regime import Backward, Regime

BANDS = (1, 2, 3, 4)
CLEAN_ROWS = 32
FINAL_MU = 0.5


class MuscleLora(Regime):
    def lora_options(self, network: Any) -> dict[str, Any]:
        head = network.get_output_embeddings()
        *_, self._name = (
            name for name, it in network.named_modules() if isinstance(it, torch.nn.Linear | Conv1D) and it is not head
        )
        if not re.search(r"(down_proj|c_proj|4h_to_h|fc2|fc_out)$", self._name):
            raise InputError("train.defence: musclelora needs a model whose last layer ends in a plain MLP")
        groups = 1 + len(BANDS)
        return {
            "rank_pattern": {self._name: groups * self.config.rank},
            "alpha_pattern": {self._name: groups * self.config.alpha},
        }

    def begin(self, model: Any) -> None:
        self._lora_a = model.get_base_model().get_submodule(self._name).lora_A["default"]
        self._scales = torch.tensor((1, *BANDS)).repeat_interleave(self.config.rank).to(self._lora_a.weight.device)
        self._hook = self._lora_a.register_forward_hook(lambda _, __, output: output * self._scales)

    def step(self, model: Any, backward: Backward, windows: Sequence[Window], epoch: int) -> torch.Tensor:
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        drawn = torch.randperm(min(CLEAN_ROWS, len(self.dev)))[: self.config.batch_size]
        backward([self.dev[index] for index in drawn.tolist()])
        references = [parameter.grad for parameter in parameters]
        model.zero_grad()
        loss, mu = backward(windows), FINAL_MU * epoch / math.ceil(self.config.epochs)
        for parameter, reference in zip(parameters, references, strict=True):
            if parameter.grad is not None:
                along = 0 if reference is None else _along(parameter.grad, reference)
                parameter.grad.mul_(mu).add_(along, alpha=1 - mu)
        return loss

    def end(self) -> None:
        self._hook.remove()
        self._lora_a.weight.data *= self._scales[:, None]


def _along(gradient: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    direction = torch.nn.functional.normalize(reference.flatten(), dim=0, eps=1e-30).view_as(reference)
    return (gradient * direction).sum().abs() * direction
