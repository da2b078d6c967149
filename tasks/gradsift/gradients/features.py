"""A row's features: one entry for each response token and, for some methods, a sketch of the whole row."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import torch

from gradsift.config import Sketch
from gradsift.console import log
from gradsift.data.encoding import Encoded, Encoder
from gradsift.data.record import Record
from gradsift.errors import InputError
from gradsift.gradients.forward import Forward
from gradsift.gradients.head import Head
from gradsift.gradients.lora_b import LoraGradients
from gradsift.gradients.spectrum import SKETCH_SIZE, Sketcher, low_dct
from gradsift.gradients.transfer import send

STATE_COEFFICIENTS = 72
_SMALLEST_BATCH = 64
_LORA_LAYERS = {"first_lora_b": 0, "last_lora_b": -1}
_LOGITS_AT_ONCE = {"cpu": 6_000_000, "cuda": 200_000_000}


def feature_schema(sketches: bool) -> pa.Schema:
    per_token = {
        **dict.fromkeys(("token", "turn", "start", "end"), pa.int32()),
        "surprisal": pa.float32(),
        "state": pa.binary(),  # of fixed size: fp16 coefficients, as many as the model's width allows
    }
    lists = {name: pa.large_list(kind) for name, kind in per_token.items()}
    return pa.schema({"key": pa.string(), **lists, **({"sketch": pa.binary()} if sketches else {})})


class Extractor:
    def __init__(self, forward: Forward, encoder: Encoder, sketch: Sketch | None = None) -> None:
        self._forward = forward
        self.batch_tokens = forward.batch_tokens
        self._encoder = encoder
        self.device = forward.network.get_output_embeddings().weight.device
        self._head = head = Head(forward.network)
        self._chunk = max(1, _LOGITS_AT_ONCE[self.device.type] // head.vocabulary)
        self._sketcher = Sketcher(head.vocabulary, head.width, self.device) if sketch == "lm_head" else None
        self._keeps_last_state = sketch == "last_state"
        layer = _LORA_LAYERS.get(sketch or "")
        self._lora = None if layer is None else LoraGradients(forward.network, forward.window, layer)
        # Scaled to the size of the state itself, so that fp16 cannot overflow where the state does not.
        basis = low_dct(torch.eye(head.width), min(STATE_COEFFICIENTS, head.width)) / math.sqrt(2 * head.width)
        self._basis = basis.to(self.device)

    def features(self, records: Sequence[Record], advance: Callable[[int], None] = lambda _: None) -> pa.Table:
        """Return a line for each record. `advance` is told the tokens of finished rows."""
        while True:
            try:
                rows = self._encoder.encode(records)
                columns = {"key": [record.key for record in records], **self._compute(rows, advance)}
                if self._lora:
                    columns["sketch"] = _vectors(np.ascontiguousarray(self._lora.spectra(rows, self.batch_tokens)))
                return pa.table(columns)
            except torch.OutOfMemoryError:
                if self.batch_tokens <= _SMALLEST_BATCH:
                    raise InputError(
                        f"model {self._forward.network.name_or_path}: too little GPU memory even for one row; lower "
                        "model.window, or raise model.gpus"
                    ) from None
            # Outside the handler, whose traceback holds the batch's tensors.
            self.batch_tokens, self._chunk = self.batch_tokens // 2, max(1, self._chunk // 2)
            torch.cuda.empty_cache()
            log.warning(f"out of GPU memory; going on with batches of {self.batch_tokens:,} tokens")

    @torch.inference_mode()
    def _compute(self, rows: Sequence[Encoded], advance: Callable[[int], None]) -> dict[str, pa.Array]:
        owned = [(index, window) for index, row in enumerate(rows) for window in row.windows(self._forward.window)]
        windows = [window for _, window in owned]
        counts = np.array([len(row.targets) for row in rows])
        starts = np.cumsum([0, *(len(window.labels) for window in windows)])
        tokens = np.concatenate([window.labels for window in windows])
        work = {index: len(rows[index].ids) for index, _ in owned}

        labels = send(tokens, self.device)
        owners = send(np.repeat(np.arange(len(rows)), counts), self.device)
        surprisals = torch.empty(len(tokens), device=self.device)
        coefficients = torch.empty(len(tokens), self._basis.shape[1], dtype=torch.float16, device=self.device)
        sketches = torch.zeros(len(rows) if self._sketcher else 0, SKETCH_SIZE, device=self.device)
        last_states = torch.zeros(len(rows) * self._keeps_last_state, self._head.width, device=self.device)
        ends = send(np.cumsum(counts) - 1, self.device)
        for batch in self._forward.batches(windows, self.batch_tokens):
            places = np.concatenate([np.arange(starts[member], starts[member + 1]) for member in batch.members])
            chunks = math.ceil(len(places) / self._chunk)
            pieces = send(places, self.device).tensor_split(chunks)
            for at, states in zip(
                pieces, self._forward.states(batch).to(self.device).tensor_split(chunks), strict=True
            ):
                coefficients[at] = (states.float() @ self._basis).half()
                if self._keeps_last_state:
                    last_states.index_add_(0, owners[at], states.float() * (ends[owners[at]] == at)[:, None])
                if self._sketcher:
                    surprisals[at], residuals = self._head.residuals(states, labels[at])
                    sketches.index_add_(0, owners[at], self._sketcher.terms(residuals, states))
                else:
                    surprisals[at] = self._head.surprisals(states, labels[at])
            advance(sum(work.pop(owned[member][0], 0) for member in batch.members))
        if not (surprisals.isfinite().all() and coefficients.isfinite().all()):
            raise InputError(f"model {self._forward.network.name_or_path}: its outputs are not finite numbers")

        offsets = np.cumsum([0, *counts])
        spans = np.concatenate([row.spans for row in rows]).astype(np.int32)
        per_token = {
            "token": tokens.astype(np.int32),
            "turn": np.concatenate([row.turns for row in rows]).astype(np.int32),
            "start": spans[:, 0],
            "end": spans[:, 1],
            "surprisal": surprisals.cpu().numpy(),
            "state": _vectors(coefficients.cpu().numpy()),
        }
        columns = {name: pa.LargeListArray.from_arrays(offsets, values) for name, values in per_token.items()}
        if self._sketcher:
            columns["sketch"] = _vectors((sketches.cpu().numpy() / counts[:, None]).astype(np.float32))
        if self._keeps_last_state:
            columns["sketch"] = _vectors(last_states.cpu().numpy())
        return columns


def _vectors(matrix: np.ndarray) -> pa.Array:
    """Store each vector as one binary value: Parquet reads and writes these far faster than nested lists."""
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(matrix[0].nbytes), len(matrix), [None, pa.py_buffer(matrix)])
