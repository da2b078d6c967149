"""Models that the caller has already loaded, under names that a config can hold."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch


@dataclass(frozen=True)
class Loan:
    network: Any
    tokenizer: Any

    def revision(self) -> str:
        """Hash what the features depend on: the weights may have been trained since they were loaded."""
        about = (self.network, self.network.config, self.tokenizer.chat_template, self.tokenizer.special_tokens_map)
        digest = hashlib.sha256(f"{about} {sorted(self.tokenizer.get_vocab().items())}".encode())
        for weights in self.network.state_dict().values():
            digest.update(weights.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    def working_copy(self) -> Any:
        """Return modules of our own around the same weights, so that the caller's model stays as it is."""
        shared = {
            id(tensor): torch.nn.Parameter(tensor.detach(), requires_grad=False) if tensor.requires_grad else tensor
            for tensor in chain(self.network.parameters(), self.network.buffers())
        }
        return copy.deepcopy(self.network, shared).eval()


LOANS: dict[str, Loan] = {}


@contextmanager
def lent(network: Any, tokenizer: Any) -> Iterator[str]:
    inner = network.get_base_model() if hasattr(network, "get_base_model") else network  # peft's layers stay in it
    name = f"loaded:{inner.name_or_path or type(inner).__name__}"
    while name in LOANS:
        name += "'"
    LOANS[name] = Loan(inner, tokenizer)
    try:
        yield name
    finally:
        del LOANS[name]
