"""What every use of the transformers Trainer has in common."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import TrainerCallback, TrainingArguments


def training_arguments(scratch: str, device: torch.device, dtype: torch.dtype, **options: Any) -> Any:
    arguments = TrainingArguments(
        output_dir=scratch,
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16 and device.type == "cuda",
        use_cpu=device.type == "cpu",
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    # Given several GPUs the Trainer would use DataParallel, which multiplies the batch and cannot split a trie.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


class EachStep(TrainerCallback):  # type: ignore[misc]
    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance

    def on_step_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        torch.manual_seed(args.seed + state.global_step)  # dropout then needs no saved generator to resume exactly

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)
