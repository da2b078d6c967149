import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file

from gradsift.config import TrainConfig
from gradsift.data.encoding import Encoder, Window
from gradsift.gradients.forward import Forward
from gradsift.runs.storage import locate
from gradsift.tuning import lora
from gradsift.tuning.generation import generate
from support import build_network, demo_records

CONFIG = TrainConfig(learning_rate=0.02, epochs=10, batch_size=4, checkpoint_steps=4, rank=8)
ROWS = [np.r_[np.random.default_rng(seed).integers(10, 256, size=5 + seed), 1, 2, 3, 4] for seed in range(12)]
WINDOWS = [Window(ids[:-1], np.arange(len(ids) - 4, len(ids) - 1), ids[-3:]) for ids in ROWS]


def train(architecture, folder):
    forward = Forward(build_network(architecture), 512)
    return lora.train_adapter(forward, WINDOWS, CONFIG, locate(folder / "checkpoint"), folder / "adapter")


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "bloom"])
def test_peft_loads_an_adapter_that_has_learned_the_responses(architecture, tmp_path):
    train(architecture, tmp_path)
    model = PeftModel.from_pretrained(build_network(architecture), tmp_path / "adapter")
    predictions = [model(torch.from_numpy(ids)[None]).logits[0].argmax(1).numpy() for ids in ROWS]
    assert np.mean([predicted[-4:-1] == [2, 3, 4] for predicted in predictions]) > 0.8
    assert np.mean([predicted[-5] == 1 for predicted in predictions]) < 0.5  # the prompt's last token was not taught


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_resumed_training_ends_with_the_same_weights(architecture, tmp_path, monkeypatch):
    def die_at_step_nine(self, arguments, state, *_, **__):
        if state.global_step == 9:
            raise KeyboardInterrupt

    train(architecture, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lora.EachStep, "on_step_end", die_at_step_nine)
        train(architecture, tmp_path / "resumed")
    assert train(architecture, tmp_path / "resumed") == {"steps": 30, "resumed_at_step": 8}
    whole, resumed = (load_file(tmp_path / name / "adapter/adapter_model.safetensors") for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole)


def test_batched_generation_equals_one_at_a_time(tokenizer):
    network, encoder, records = build_network("llama", vocab_size=len(tokenizer)), Encoder(tokenizer), demo_records(6)
    batched, single = (generate(network, encoder, records, 512, 5, size) for size in (4, 1))
    assert batched == single
    assert len(set(batched)) > 1


def test_a_model_in_fp16_trains(tmp_path):
    forward = Forward(build_network("llama").half(), 512)
    lora.train_adapter(forward, WINDOWS, TrainConfig(epochs=1), locate(tmp_path / "checkpoint"), tmp_path / "adapter")
    weights = load_file(tmp_path / "adapter/adapter_model.safetensors").values()
    assert all(each.isfinite().all() and each.any() for each in weights)
