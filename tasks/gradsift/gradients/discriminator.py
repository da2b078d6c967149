"""How out of place each word is. From zero up, it is suspect.

ELECTRA's discriminator gives the log-odds that a token has replaced another. A masked language model stands in with
the token's surprisal when it is masked, less that of a blind guess. Every third token is masked in one pass.
"""

import math
from functools import partial
from typing import Any

import torch

from gradsift.config import ModelConfig
from gradsift.data.words import ScoreWords
from gradsift.gradients.linear import prepack_linears
from gradsift.gradients.wordpieces import Inputs, Reader
from gradsift.models import architectures, load_text_model, window_size

PASSES = 3


def load_discriminator(model: ModelConfig) -> ScoreWords:
    electra = "ElectraForPreTraining" in architectures(model)
    tokenizer, network = load_text_model(model, "AutoModelForPreTraining" if electra else "AutoModelForMaskedLM")
    prepack_linears(network)
    score = partial(_log_odds, network) if electra else partial(_improbability, network, tokenizer)
    reader = Reader(tokenizer, network, window_size(model, network, tokenizer))
    return partial(reader.score_words, score=score, label="discriminate", whole=True)


@torch.inference_mode()
def _log_odds(network: Any, inputs: Inputs) -> torch.Tensor:
    logits: torch.Tensor = network(**inputs).logits
    return logits.float()


@torch.inference_mode()
def _improbability(network: Any, tokenizer: Any, inputs: Inputs) -> torch.Tensor:
    ids, mask = inputs["input_ids"], inputs["attention_mask"]
    places, found = torch.arange(ids.shape[1], device=ids.device), torch.zeros(ids.shape, device=ids.device)
    inner = (places > 0) & (places < mask.sum(1, keepdim=True) - 1)
    for hidden in filter(torch.any, (inner & (places % PASSES == turn) for turn in range(PASSES))):
        with network.get_output_embeddings().register_forward_pre_hook(lambda _, states, at=hidden: states[0][at]):
            logits = network(ids.masked_fill(hidden, tokenizer.mask_token_id), attention_mask=mask).logits.float()
        found[hidden] = torch.nn.functional.cross_entropy(logits, ids[hidden], reduction="none") - math.log(
            logits.shape[1]
        )
    return found
