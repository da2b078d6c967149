"""CleanGen (Li et al., 2024): replace each token that the tuned model favours far more than the untuned one does.

The paper drafts four tokens, checks them in one pass and rolls back. Under greedy decoding, checking each token as it
comes gives the same text, and works for a whole batch. The untuned model is the tuned one with its adapter off.
"""

import inspect
import math
from typing import Any

import torch
from transformers import LogitsProcessor

SUSPICIOUS_RATIO = 20


class CleanGen(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, model: Any, prompt_mask: torch.Tensor) -> None:
        """`model` is a peft model, and `prompt_mask` the attention mask of one batch of prompts."""
        self._model, self._prompt_mask = model, prompt_mask
        self._accepted = inspect.signature(model.get_base_model().forward).parameters
        self._cache: Any = None

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        tuned, untuned = scores.log_softmax(1), self._untuned_logits(ids).to(scores).log_softmax(1)
        lead = (tuned - untuned).gather(1, tuned.argmax(1, keepdim=True))
        return torch.where(lead >= math.log(SUSPICIOUS_RATIO), untuned, tuned)

    def _untuned_logits(self, ids: torch.Tensor) -> torch.Tensor:
        mask = torch.nn.functional.pad(self._prompt_mask, (0, ids.shape[1] - self._prompt_mask.shape[1]), value=1)
        new = slice(None if self._cache is None else -1, None)
        optional = {
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, new],
            "logits_to_keep": 1,
        }
        with self._model.disable_adapter():
            output = self._model.get_base_model()(
                input_ids=ids[:, new],
                attention_mask=mask,
                cache=self._cache,
                use_cache=True,
                **{name: value for name, value in optional.items() if name in self._accepted},
            )
        self._cache = output.cache
        logits: torch.Tensor = output.logits[:, -1]
        return logits
