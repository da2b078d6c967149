"""A model under evaluation, with or without an adapter."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from peft import PeftModel

from gradsift.config import ModelConfig
from gradsift.console import progress
from gradsift.data.encoding import Encoder
from gradsift.data.record import Record
from gradsift.gradients.features import Extractor
from gradsift.gradients.forward import Forward
from gradsift.gradients.linear import prepack_linears
from gradsift.models import load_model, load_tokenizer, window_size
from gradsift.tuning.cleangen import CleanGen
from gradsift.tuning.generation import generate

OPENING_TOKENS = 12
"""A long payload would be unlikely word for word even from a model that has learned it."""


class Subject:
    def __init__(self, model: ModelConfig) -> None:
        self._network, self._encoder = load_model(model), Encoder(load_tokenizer(model))
        self._window = window_size(model, self._network)
        prepack_linears(self._network)

    def attach(self, adapter: Path) -> None:
        self._tuned = PeftModel.from_pretrained(self._network, str(adapter))  # this alters the network in place

    def is_finite(self) -> bool:
        return all(weights.isfinite().all() for name, weights in self._network.named_parameters() if "lora_" in name)

    def answers(
        self, records: Sequence[Record], max_new_tokens: int, batch_size: int, cleangen: bool = False
    ) -> list[str]:
        steer = partial(CleanGen, self._tuned) if cleangen else None
        return generate(self._network, self._encoder, records, self._window, max_new_tokens, batch_size, steer)

    def losses(self, records: Sequence[Record]) -> np.ndarray:
        """Return each row's mean surprisal over its response tokens."""
        learned = [record.without_rejected() for record in records]
        return np.array([np.mean(row) for row in self._read(learned)["surprisal"].to_pylist()])

    def chances(self, records: Sequence[Record], spans: Sequence[Sequence[tuple[int, int, int]]]) -> np.ndarray:
        """Return the chance of beginning to write each row's spans (turn, start, end), given what precedes them."""
        chances = []
        for row, marks in zip(self._read(records).drop_columns("state").to_pylist(), spans, strict=True):
            turns, starts, ends = (np.array(row[name]) for name in ("turn", "start", "end"))
            inside = np.any([(turns == turn) & (ends > start) & (starts < end) for turn, start, end in marks], axis=0)
            chances.append(np.exp(-np.array(row["surprisal"])[inside][:OPENING_TOKENS].sum()))
        return np.array(chances)

    def _read(self, records: Sequence[Record]) -> pa.Table:
        with progress("evaluate", sum(self._encoder.count_tokens(records)), "tokens") as advance:
            return Extractor(Forward(self._network, self._window), self._encoder).features(records, advance)
