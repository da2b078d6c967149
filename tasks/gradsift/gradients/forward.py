"""The forward pass: from windows of tokens to the states that enter the output layer at response positions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface

from gradsift.console import log
from gradsift.data.encoding import Ints, Window
from gradsift.gradients.padding import like_lengths
from gradsift.gradients.transfer import send
from gradsift.gradients.trie import build_tries, plan_attention, trie_attention

_TRIE = "gradsift_trie"
AttentionInterface.register(_TRIE, trie_attention)


@dataclass(frozen=True)
class Batch:
    members: list[int]
    """Which of the given windows it holds."""
    inputs: dict[str, Any]
    positions: Ints
    """The members' response positions, one after another, in the flattened input."""


class _ReachedHead(Exception):
    """Stops the pass where the output layer begins, so that no logits are computed for prompts."""


class Forward:
    """Uses tries where the model is shown to run on them, and right-padded batches of like length otherwise."""

    def __init__(self, network: Any, window: int, batch_tokens: int | None = None, share_prefixes: bool = True) -> None:
        self.network = network
        self.window = window
        self._on_gpu = network.device.type == "cuda"
        self.batch_tokens = batch_tokens or (16_384 if self._on_gpu else 1024)
        self.shares_prefixes = share_prefixes and self._runs_on_tries()

    def batches(self, windows: Sequence[Window], budget: int) -> Iterator[Batch]:
        return (self._trie_batches if self.shares_prefixes else self._padded_batches)(windows, budget)

    @torch.inference_mode()
    def states(self, batch: Batch) -> torch.Tensor:
        captured: list[torch.Tensor] = []

        def capture(_: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
            captured.append(arguments[0])
            raise _ReachedHead

        head = self.network.get_output_embeddings()
        with self.running(batch), head.register_forward_pre_hook(capture), suppress(_ReachedHead):
            self.network(**batch.inputs, use_cache=False)
        return captured[0][0]

    @contextmanager
    def running(self, batch: Batch) -> Iterator[None]:
        """Set the model up for `batch.inputs`, so that only response positions reach its output layer."""

        def responses_only(_: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor:
            return arguments[0].flatten(0, 1)[send(batch.positions, arguments[0].device)][None]

        original = self.network.config._attn_implementation
        if "trie_plan" in batch.inputs:
            self.network.config._attn_implementation = _TRIE
        try:
            with self.network.get_output_embeddings().register_forward_pre_hook(responses_only):
                yield
        finally:
            self.network.config._attn_implementation = original

    def _trie_batches(self, windows: Sequence[Window], budget: int) -> Iterator[Batch]:
        device = self.network.device
        for trie in build_tries([window.ids for window in windows], budget):
            inputs = {
                "input_ids": send(trie.ids, device)[None],
                "position_ids": send(trie.depths, device)[None],
                "trie_plan": plan_attention(trie, 256 if self._on_gpu else 64, device, self.network.dtype),
            }
            nodes = [path[windows[member].positions] for member, path in zip(trie.members, trie.paths, strict=True)]
            yield Batch(trie.members, inputs, np.concatenate(nodes))

    def _padded_batches(self, windows: Sequence[Window], budget: int) -> Iterator[Batch]:
        for members in like_lengths([len(window.ids) for window in windows], budget):
            # The model is causal, so what pads a row on the right cannot reach it, and needs no mask.
            ids = pad_sequence([torch.from_numpy(windows[member].ids) for member in members], batch_first=True)
            positions = [row * ids.shape[1] + windows[member].positions for row, member in enumerate(members)]
            yield Batch(members, {"input_ids": send(ids.numpy(), self.network.device)}, np.concatenate(positions))

    def _runs_on_tries(self) -> bool:
        architecture = self.network.config.get_text_config()
        layer_types = set(getattr(architecture, "layer_types", None) or ())
        reach = getattr(architecture, "sliding_window", None) or self.window
        plain = layer_types <= {"full_attention", "sliding_attention"} and reach >= self.window
        if plain and self.network.is_backend_compatible() and self._trie_matches_padding():
            return True
        log.info("this architecture cannot share prefixes between rows, so each row is computed whole")
        return False

    def _trie_matches_padding(self) -> bool:
        rows = np.random.default_rng(0).integers(self.network.get_input_embeddings().num_embeddings, size=(2, 12))
        rows[1, :3] = rows[0, :3]
        windows = [Window(ids, np.arange(len(ids)), ids) for ids in sorted(rows, key=np.ndarray.tobytes)]
        expected = self.states(*self._padded_batches(windows, rows.size))
        try:
            found = self.states(*self._trie_batches(windows, rows.size))
        except Exception:  # noqa: BLE001 (whatever the architecture makes of a trie, padding still works)
            return False
        second = slice(-9, None)  # the positions that lie elsewhere in a trie
        errors = (found - expected)[second].float().norm(dim=1) / expected[second].float().norm(dim=1)
        return bool(errors.median() < (1e-4 if expected.dtype == torch.float32 else 0.05))
