"""LoRA through the transformers Trainer, with the loss on responses only."""

import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from transformers import PrinterCallback, Trainer, set_seed
from transformers.pytorch_utils import Conv1D

from gradsift.config import TrainConfig, TrainingDefence
from gradsift.console import progress
from gradsift.data.encoding import Window
from gradsift.gradients.forward import Forward
from gradsift.gradients.linear import prepack_linears
from gradsift.runs.storage import Location
from gradsift.tuning.arguments import EachStep, training_arguments
from gradsift.tuning.checkpoint import Checkpoint
from gradsift.tuning.dece import Dece
from gradsift.tuning.musclelora import MuscleLora
from gradsift.tuning.regime import Regime

REGIMES: dict[TrainingDefence | None, type[Regime]] = {None: Regime, "dece": Dece, "musclelora": MuscleLora}


def train_adapter(
    forward: Forward,
    windows: Sequence[Window],
    config: TrainConfig,
    checkpoint_at: Location,
    adapter: Path,
    dev: Sequence[Window] = (),
    revision: str | None = None,
) -> dict[str, Any]:
    """Train, resuming from the checkpoint if there is one, and save the adapter in the folder `adapter`."""
    set_seed(config.seed)
    network, regime = forward.network, REGIMES[config.defence](config, dev)
    transposed = any(isinstance(module, Conv1D) for module in network.modules())
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        revision=revision,
        r=config.rank,
        lora_alpha=config.alpha,
        target_modules="all-linear",
        fan_in_fan_out=transposed,
        **regime.lora_options(network),
    )
    prepack_linears(network)
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0  # it would regularise weights that are frozen, and is slow on a CPU
    model = get_peft_model(network, lora)
    regime.begin(model)
    epoch_steps = math.ceil(len(windows) / config.batch_size)
    steps = math.ceil(config.epochs * epoch_steps)
    with tempfile.TemporaryDirectory(prefix="gradsift-") as scratch:
        checkpoint = Checkpoint(checkpoint_at, config.checkpoint_steps)
        resume_from = checkpoint.unpack(model, Path(scratch))
        with progress("train", steps - checkpoint.resumed_step, "steps") as advance:
            trainer = _ResponseTrainer(
                forward,
                regime,
                epoch_steps,
                model=model,
                args=_arguments(config, network, scratch, steps),
                train_dataset=windows,
                callbacks=[checkpoint, EachStep(advance)],
            )
            with disable_input_dtype_casting(model, active=trainer.args.bf16):  # autocast would only undo that cast
                trainer.train(resume_from_checkpoint=resume_from)
    regime.end()
    model.peft_config["default"].target_modules = sorted(model.peft_config["default"].target_modules)
    model.save_pretrained(adapter, save_embedding_layers=False)
    return {"steps": steps, "resumed_at_step": checkpoint.resumed_step}


def _arguments(config: TrainConfig, network: Any, scratch: str, steps: int) -> Any:
    return training_arguments(
        scratch,
        network.device,
        network.dtype,
        per_device_train_batch_size=config.batch_size // config.processes,
        ddp_find_unused_parameters=config.processes > 1 and _has_experts(network),
        max_steps=steps,
        learning_rate=config.learning_rate,
        seed=config.seed,
    )


def _has_experts(network: Any) -> bool:
    """A batch may route no token to an expert, whose adapter then gets no gradient."""
    return any("expert" in name for name, _ in network.named_modules())


class _ResponseTrainer(Trainer):  # type: ignore[misc]
    def __init__(self, forward: Forward, regime: Regime, epoch_steps: int, **options: Any) -> None:
        super().__init__(data_collator=lambda windows: {"windows": windows}, **options)
        self._forward, self._regime, self._epoch_steps = forward, regime, epoch_steps
        self.model_accepts_loss_kwargs = False  # the loss is already a mean over rows
        self.remove_callback(PrinterCallback)

    @property
    def _epoch(self) -> int:
        return int(self.state.global_step // self._epoch_steps)

    def training_step(self, model: Any, inputs: dict[str, list[Window]], *more: Any) -> torch.Tensor:
        plain = super().training_step
        return self._regime.step(
            model, lambda windows: plain(model, {"windows": windows}, *more), inputs["windows"], self._epoch
        )

    def compute_loss(self, model: Any, inputs: dict[str, list[Window]], *_: Any, **__: Any) -> torch.Tensor:
        """Average over each row's response tokens, then over rows. Logits are computed nowhere else."""
        (batch,) = self._forward.batches(inputs["windows"], sys.maxsize)
        with self._forward.running(batch):
            logits = model(**batch.inputs, use_cache=False).logits[0]
        rows = [inputs["windows"][member].labels for member in batch.members]
        labels = torch.from_numpy(np.concatenate(rows)).to(logits.device)
        losses = self._regime.token_losses(logits.float(), labels, self._epoch)
        return torch.stack([row.mean() for row in losses.split([len(row) for row in rows])]).mean()
