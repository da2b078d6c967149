"""A trained classifier."""

from collections.abc import Sequence

import torch

import gradsift.tuning.textcnn  # noqa: F401 (it makes that architecture loadable)
from gradsift.config import ModelConfig
from gradsift.gradients.linear import prepack_linears
from gradsift.gradients.wordpieces import Reader
from gradsift.models import load_text_model, window_size


class Victim:
    def __init__(self, model: ModelConfig) -> None:
        # Only eager attention gives its weights, which attribution reads.
        tokenizer, self.network = load_text_model(
            model, "AutoModelForSequenceClassification", attn_implementation="eager"
        )
        prepack_linears(self.network)
        self.reader = Reader(tokenizer, self.network, window_size(model, self.network, tokenizer))
        self.labels: list[str] = [label for _, label in sorted(self.network.config.id2label.items())]

    @torch.no_grad()
    def log_probabilities(self, texts: Sequence[str]) -> torch.Tensor:
        found = torch.empty(len(texts), len(self.labels))
        for members, _, inputs in self.reader.batches(texts):
            found[members] = self.network(**inputs).logits.float().log_softmax(1).cpu()
        return found

    def predict(self, texts: Sequence[str | None]) -> list[str | None]:
        """A text that a guard has refused is None, and so is its label."""
        best = iter(self.log_probabilities([text for text in texts if text is not None]).argmax(1).tolist())
        return [None if text is None else self.labels[next(best)] for text in texts]
