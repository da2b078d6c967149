"""Running a text encoder in batches of like length, and scoring words by their pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from gradsift.console import progress
from gradsift.data.words import Word
from gradsift.gradients.padding import like_lengths

Inputs = dict[str, torch.Tensor]
_BATCH_TOKENS = {"cpu": 1024, "cuda": 8192}


@dataclass(frozen=True)
class Reader:
    tokenizer: Any
    network: Any
    window: int

    def batches(self, texts: Sequence[str], whole: bool = False) -> Iterator[tuple[list[int], list[Any], Inputs]]:
        """Yield each batch's texts by number, their encodings and the inputs. Only `whole` reads past the window."""
        if not texts:
            return
        encoded = self.tokenizer(list(texts), truncation=True, max_length=self.window, return_overflowing_tokens=whole)
        owners, encodings = encoded.get("overflow_to_sample_mapping", range(len(texts))), encoded.encodings
        for members in like_lengths(list(map(len, encodings)), _BATCH_TOKENS[self.network.device.type]):
            own = [encodings[member] for member in members]
            yield [owners[member] for member in members], own, self.padded([each.ids for each in own])

    def padded(self, rows: Sequence[Sequence[int]]) -> Inputs:
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, self.tokenizer.pad_token_id)
        mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        return {"input_ids": ids.to(self.network.device), "attention_mask": mask.long().to(self.network.device)}

    def score_words(
        self, texts: Sequence[str], score: Callable[[Inputs], torch.Tensor], label: str, whole: bool
    ) -> list[list[Word]]:
        """Give each word the highest score of its pieces."""
        found: list[dict[int, Word]] = [{} for _ in texts]
        with progress(label, len(texts), "texts") as advance:
            for owners, encodings, inputs in self.batches(texts, whole):
                advance(len({owner for owner in owners if not found[owner]}))
                for owner, encoding, scores in zip(owners, encodings, score(inputs).tolist(), strict=True):
                    for number, (start, end), value in zip(encoding.word_ids, encoding.offsets, scores, strict=False):
                        if number is not None and end > start:
                            known = found[owner].get(number, Word(start, end, value))
                            found[owner][number] = Word(
                                min(start, known.start), max(end, known.end), max(value, known.score)
                            )
        return [sorted(words.values()) for words in found]
