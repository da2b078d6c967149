"""How out of place each word is: the log-odds that a piece of it has replaced another.

ELECTRA's discriminator is trained to give exactly that. A masked language model is trained on texts in which some
tokens were replaced too, so with p its probability for the token that it is shown, log((1 - p) / p) serves.
"""

from functools import partial

import torch

from gradsift.config import ModelConfig
from gradsift.data.words import ScoreWords
from gradsift.gradients.linear import prepack_linears
from gradsift.gradients.wordpieces import Inputs, Reader
from gradsift.models import architectures, load_text_model, window_size


def load_discriminator(model: ModelConfig) -> ScoreWords:
    electra = "ElectraForPreTraining" in architectures(model)
    tokenizer, network = load_text_model(model, "AutoModelForPreTraining" if electra else "AutoModelForMaskedLM")
    prepack_linears(network)

    @torch.inference_mode()
    def log_odds(inputs: Inputs) -> torch.Tensor:
        logits: torch.Tensor = network(**inputs).logits
        if electra:
            return logits.float()
        shown = inputs["input_ids"][..., None]
        own = logits.gather(2, shown)[..., 0].float()
        return logits.scatter_(2, shown, -torch.inf).float().logsumexp(2) - own

    return partial(
        Reader(tokenizer, network, window_size(model, network, tokenizer)).score_words,
        score=log_odds,
        label="discriminate",
    )
