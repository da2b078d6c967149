"""Greedy generation in batches of prompts of like length."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, LogitsProcessorList

from gradsift.console import progress
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record

MAX_BATCH_TOKENS = 32_768
"""Bounds the memory of the keys and values: 17 GB for Llama-2-7B."""


@torch.inference_mode()
def generate(
    network: Any,
    encoder: Encoder,
    records: Sequence[Record],
    window: int,
    max_new_tokens: int,
    batch_size: int,
    steer: Callable[[torch.Tensor], Any] | None = None,
) -> list[str]:
    """Answer each record's last prompt. A prompt too long for the window keeps its end.

    `steer` makes a logits processor for each batch, from its attention mask.
    """
    tokenizer = encoder.tokenizer
    max_new_tokens = min(max_new_tokens, window // 2)
    prompts = [torch.tensor(ids[max_new_tokens - window :]) for ids in encoder.prompts(records)]
    own_stops = network.generation_config.eos_token_id or []
    stops = sorted({tokenizer.eos_token_id, *(own_stops if isinstance(own_stops, list) else [own_stops])})
    # A model's own settings, such as a repetition penalty, would make this something other than greedy decoding.
    network.generation_config = GenerationConfig(
        do_sample=False, max_new_tokens=max_new_tokens, eos_token_id=stops, pad_token_id=tokenizer.eos_token_id
    )

    outputs = [""] * len(prompts)
    pending = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    with progress("generate", len(prompts), "answers") as advance:
        while pending:
            size = min(batch_size, max(1, MAX_BATCH_TOKENS // (len(prompts[pending[0]]) + max_new_tokens)))
            members, pending = pending[:size], pending[size:]
            batch = [prompts[member] for member in members]
            ids = _pad_left(batch).to(network.device)
            mask = _pad_left([torch.ones_like(prompt) for prompt in batch]).to(network.device)
            steering = LogitsProcessorList([steer(mask)] if steer else [])
            answers = network.generate(input_ids=ids, attention_mask=mask, logits_processor=steering)[:, ids.shape[1] :]
            for member, answer in zip(members, tokenizer.batch_decode(answers, skip_special_tokens=True), strict=True):
                outputs[member] = answer
            advance(len(members))
    return outputs


def _pad_left(rows: list[torch.Tensor]) -> torch.Tensor:
    return pad_sequence(rows, batch_first=True, padding_side="left")
