"""GraCeFul's other targets: each row's gradient on the `lora_B` of one layer's `v_proj`, for a batch at a time.

Before training B is zero, so the adapter changes nothing and need not be there. With the layer's input x_t, the
gradient d_t of the row's loss on the layer's output, and LoRA's random A, the gradient on B is Σ d_t (A x_t)ᵀ, up to
LoRA's scale. Rows of a padded batch do not touch, so one backward pass of their summed losses gives every row's d.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gradsift.data.encoding import Encoded, Window
from gradsift.errors import InputError
from gradsift.gradients.forward import Batch, Forward
from gradsift.gradients.spectrum import low_dct
from gradsift.gradients.transfer import send

RANK = 4
MAX_BATCH_TOKENS = 2048
"""A backward pass keeps every layer's activations."""


class LoraGradients:
    def __init__(self, network: Any, window: int, layer: int) -> None:
        layers = [module for name, module in network.get_decoder().named_modules() if name.endswith(".v_proj")]
        if not layers:
            raise InputError(f"filter.target: model {network.name_or_path} has no v_proj layer; use lm_head")
        self._forward = Forward(network, window, share_prefixes=False)
        self._layer = layers[layer]
        width = self._layer.in_features
        # As peft draws it. The legacy generator's stream is frozen, so cached features stay comparable.
        self.lora_a = torch.from_numpy(np.random.RandomState(0).uniform(-1, 1, (RANK, width)) / width**0.5).float()

    def gradients(self, rows: Sequence[Encoded], budget: int) -> torch.Tensor:
        owned = [(index, window) for index, row in enumerate(rows) for window in row.windows(self._forward.window)]
        windows = [window for _, window in owned]
        sums = torch.zeros(len(rows), self._layer.out_features, RANK)
        for batch in self._forward.batches(windows, min(budget, MAX_BATCH_TOKENS)):
            sums.index_add_(0, torch.tensor([owned[member][0] for member in batch.members]), self._sums(batch, windows))
        return sums / torch.tensor([len(row.targets) for row in rows])[:, None, None]

    def spectra(self, rows: Sequence[Encoded], budget: int) -> np.ndarray:
        """Return each gradient's whole 2-D DCT."""
        values = self.gradients(rows, budget)
        for _ in range(2):
            values = low_dct(values.flatten(0, 1), values.shape[2]).reshape(values.shape).transpose(1, 2)
        return values.flatten(1).numpy()

    @torch.enable_grad()
    def _sums(self, batch: Batch, windows: Sequence[Window]) -> torch.Tensor:
        seen: list[torch.Tensor] = []

        def watch(_: torch.nn.Module, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> torch.Tensor:
            seen.extend((arguments[0], output.detach().requires_grad_()))
            return seen[1]

        with self._forward.running(batch), self._layer.register_forward_hook(watch):
            logits = self._forward.network(**batch.inputs, use_cache=False).logits[0]
        labels = send(np.concatenate([windows[member].labels for member in batch.members]), logits.device)
        inputs, outputs = seen
        (slopes,) = torch.autograd.grad(
            torch.nn.functional.cross_entropy(logits.float(), labels, reduction="sum"), outputs
        )
        return (slopes.float().transpose(1, 2) @ (inputs.detach().float() @ self.lora_a.T.to(inputs.device))).cpu()
