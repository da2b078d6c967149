"""RAP (Yang et al., 2021): a backdoor is hard to disturb, so refuse a text whose label does not waver.

A vector is learned that, put in as the first word, lowers the protected label's probability on clean rows by a margin.
A text that gets this label, and whose probability falls by less than a threshold, is refused.
"""

import math
from collections.abc import Sequence
from random import Random

import torch

from gradsift.data.words import Labelled
from gradsift.errors import InputError
from gradsift.gradients.wordpieces import Inputs, Reader
from gradsift.guard.masking import Guard
from gradsift.guard.thresholds import tune
from gradsift.tuning.victim import Victim

MARGIN = (0.1, 0.3)
EPOCHS = 5
BATCH_SIZE = 32
LEARNING_RATE = 0.01


class Perturbation:
    def __init__(self, victim: Victim, label: str) -> None:
        if label not in victim.labels:
            raise InputError("guard: the label that RAP is to protect is none of the classifier's")
        self._victim, self._label = victim, victim.labels.index(label)
        self._reader = Reader(victim.reader.tokenizer, victim.network, victim.reader.window - 1)
        self._embed = victim.network.get_input_embeddings()
        self.vector = self._embed.weight[victim.reader.tokenizer.unk_token_id or 0].detach().float().clone()

    @torch.enable_grad()
    def learn(self, texts: Sequence[str]) -> None:
        optimiser, random = torch.optim.Adam([self.vector.requires_grad_()], LEARNING_RATE), Random(0)
        chances = self._chances(texts)
        for _ in range(EPOCHS):
            for batch in torch.tensor(random.sample(range(len(texts)), len(texts))).split(BATCH_SIZE):
                optimiser.zero_grad()
                for members, _, inputs in self._reader.batches([texts[index] for index in batch]):
                    drops = chances[batch[members]] - self._perturbed(inputs)
                    ((MARGIN[0] - drops).relu() + (drops - MARGIN[1]).relu()).sum().backward()
                optimiser.step()

    @torch.no_grad()
    def drops(self, texts: Sequence[str]) -> list[float]:
        drops = self._chances(texts)
        for members, _, inputs in self._reader.batches(texts):
            drops[members] -= self._perturbed(inputs)
        return drops.tolist()

    def _chances(self, texts: Sequence[str]) -> torch.Tensor:
        return self._victim.log_probabilities(texts)[:, self._label].exp()

    def _perturbed(self, inputs: Inputs) -> torch.Tensor:
        vectors, mask = self._embed(inputs["input_ids"]), inputs["attention_mask"]
        added = self.vector.to(vectors.dtype).expand(len(vectors), 1, -1)
        logits: torch.Tensor = self._victim.network(
            inputs_embeds=torch.cat([vectors[:, :1], added, vectors[:, 1:]], 1),
            attention_mask=torch.cat([mask[:, :1], mask], 1),
        ).logits
        return logits.float().softmax(1)[:, self._label].cpu()


def rap_guard(victim: Victim, dev: Labelled, label: str) -> Guard:
    perturbation, own = (
        Perturbation(victim, label),
        [it for it, its in zip(dev.texts, dev.labels, strict=True) if its == label],
    )
    if not own:
        raise InputError("guard: no dev row has the label that RAP is to protect")
    perturbation.learn(own)

    def wavering(texts: Sequence[str]) -> list[float]:
        pairs = zip(perturbation.drops(texts), victim.predict(texts), strict=True)
        return [drop if predicted == label else math.inf for drop, predicted in pairs]

    def passed(threshold: float, texts: Sequence[str], drops: list[float]) -> list[str | None]:
        return [text if drop >= threshold else None for text, drop in zip(texts, drops, strict=True)]

    dev_drops = wavering(dev.texts)
    thresholds = sorted({-1, *filter(math.isfinite, dev_drops)})
    threshold = tune(victim, dev, thresholds, lambda tried: passed(tried, dev.texts, dev_drops))
    return Guard(lambda texts: passed(threshold, texts, wavering(texts)), (), threshold)
