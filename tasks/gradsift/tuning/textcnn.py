"""TextCNN (Kim, 2014), as a transformers model, so that it is trained, saved and loaded as any other classifier."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput


class TextCnnConfig(PreTrainedConfig):  # type: ignore[misc]
    model_type = "gradsift-textcnn"
    vocab_size: int = 30522
    hidden_size: int = 768
    kernels: tuple[int, ...] | list[int] = (3, 4, 5)
    filters: int = 100


class TextCnn(PreTrainedModel):  # type: ignore[misc]
    config_class = TextCnnConfig

    def __init__(self, config: TextCnnConfig) -> None:
        super().__init__(config)
        self.embeddings = torch.nn.Embedding(config.vocab_size, config.hidden_size)
        self.convolutions = torch.nn.ModuleList(
            torch.nn.Conv1d(config.hidden_size, config.filters, size, padding=size - 1) for size in config.kernels
        )
        self.dropout = torch.nn.Dropout(0.5)
        self.classifier = torch.nn.Linear(config.filters * len(config.kernels), config.num_labels)
        self.post_init()

    def get_input_embeddings(self) -> torch.nn.Module:
        return self.embeddings

    def forward(
        self,
        attention_mask: torch.Tensor,
        input_ids: torch.Tensor | None = None,
        inputs_embeds: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
    ) -> Any:
        vectors = self.embeddings(input_ids) if inputs_embeds is None else inputs_embeds
        vectors, lengths = (vectors * attention_mask[..., None]).transpose(1, 2), attention_mask.sum(1)
        pooled = []
        for size, convolution in zip(self.config.kernels, self.convolutions, strict=True):
            features = convolution(vectors).relu()
            # A window of padding alone would make a row's result depend on its batch.
            touches = torch.arange(features.shape[2], device=features.device) < (lengths + size - 1)[:, None]
            pooled.append((features * touches[:, None]).amax(2))
        logits = self.classifier(self.dropout(torch.cat(pooled, 1)))
        loss = None if labels is None else torch.nn.functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)


AutoConfig.register(TextCnnConfig.model_type, TextCnnConfig)
AutoModelForSequenceClassification.register(TextCnnConfig, TextCnn)
