"""Each defence against a calculation that shares no code with it."""

import math

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model

from gradsift.config import TrainConfig
from gradsift.data.encoding import Encoder, Window
from gradsift.gradients.forward import Forward
from gradsift.runs.storage import locate
from gradsift.tuning.cleangen import CleanGen
from gradsift.tuning.dece import Dece
from gradsift.tuning.generation import generate
from gradsift.tuning.lora import train_adapter
from gradsift.tuning.musclelora import MuscleLora
from support import build_network, demo_records

ROWS = [np.random.default_rng(seed).integers(10, 256, size=9) for seed in range(8)]
WINDOWS = [Window(ids[:-1], np.arange(5, 8), ids[-3:]) for ids in ROWS]


def adapted(network, spread=0.0, **options):
    torch.manual_seed(1)
    model = get_peft_model(network, LoraConfig(r=4, lora_alpha=8, target_modules="all-linear", **options))
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(0, spread)
    return model


@pytest.mark.parametrize("epoch", [0, 2])
def test_dece_is_the_papers_formula(epoch):
    logits, labels = np.random.default_rng(0).normal(0, 4, (3, 7)), [2, 0, 6]
    alpha, expected = 0.99 ** (epoch + 1), []
    for row, label in zip(logits, labels, strict=True):
        pairs = [
            (0.95 * (at == label) + 0.05 / 7, max(math.exp(z) / np.exp(row).sum(), 1e-7)) for at, z in enumerate(row)
        ]
        expected.append(-sum(y * math.log(alpha * p + (1 - alpha) * y) for y, p in pairs))
    found = Dece(TrainConfig()).token_losses(torch.tensor(logits), torch.tensor(labels), epoch)
    np.testing.assert_allclose(found, expected)


def test_dece_learns_next_to_nothing_from_a_token_that_the_model_rules_out():
    logits = torch.tensor([[12.0, 0, 0, 0]], requires_grad=True)
    loss = Dece(TrainConfig()).token_losses(logits, torch.tensor([1]), 0)
    assert loss < 5  # cross-entropy gives 12, and a slope of -1
    assert abs(torch.autograd.grad(loss, logits)[0][0, 1]) < 0.001


@pytest.mark.parametrize(("epoch", "mu"), [(0, 0), (2, 0.25)])
def test_musclelora_aligns_each_gradient_with_that_of_clean_rows(epoch, mu):
    model = adapted(build_network("llama"), 0.1)
    parameters = [each for each in model.parameters() if each.requires_grad]

    def loss(windows):
        ids = torch.tensor(np.stack([window.ids for window in windows]))
        return model(ids, labels=ids).loss

    def backward(windows):
        loss(windows).backward()

    clean, own = (
        [g.numpy().ravel() for g in torch.autograd.grad(loss(w), parameters)] for w in (WINDOWS[:4], WINDOWS[4:])
    )
    MuscleLora(TrainConfig(epochs=4), WINDOWS[:4]).step(model, backward, WINDOWS[4:], epoch)
    assert any(g @ r < 0 for g, r in zip(own, clean, strict=True))
    for parameter, g, r in zip(parameters, own, clean, strict=True):
        expected = (1 - mu) * abs(g @ r) / (r @ r) * r + mu * g
        np.testing.assert_allclose(parameter.grad.numpy().ravel(), expected, rtol=1e-3, atol=1e-6)


def test_musclelora_scales_the_bands_of_the_last_mlp_and_folds_them_into_a_plain_adapter():
    network, regime = build_network("llama"), MuscleLora(TrainConfig())
    model = adapted(network, 0.1, **regime.lora_options(network))
    regime.begin(model)
    layer, inputs = network.model.layers[-1].mlp.down_proj, torch.randn(3, 64)
    a, b = (matrix["default"].weight.detach().clone() for matrix in (layer.lora_A, layer.lora_B))
    bands = zip((1, 1, 2, 3, 4), a.split(4), b.split(4, dim=1), strict=True)
    expected = inputs @ (layer.base_layer.weight + 2 * sum(scale * up @ down for scale, down, up in bands)).T
    torch.testing.assert_close(layer(inputs), expected)
    regime.end()
    torch.testing.assert_close(layer(inputs), expected)
    assert network.model.layers[0].mlp.down_proj.r["default"] == 4


@pytest.mark.parametrize("defence", ["dece", "musclelora"])
def test_a_defence_changes_what_is_learned_and_leaves_an_adapter_that_peft_loads(defence, tmp_path):
    logits = []
    for name in (None, defence):
        network, folder = build_network("gpt2"), tmp_path / str(name)
        config = TrainConfig(defence=name, learning_rate=0.01, epochs=2, batch_size=4)
        train_adapter(Forward(network, 64), WINDOWS, config, locate(folder / "checkpoint"), folder, WINDOWS[:2])
        loaded, ids = PeftModel.from_pretrained(build_network("gpt2"), folder), torch.from_numpy(ROWS[0])[None]
        logits.append(loaded(ids).logits)
        torch.testing.assert_close(logits[-1], network.eval()(ids).logits, atol=1e-4, rtol=1e-4)
    assert (logits[0] - logits[1]).abs().max() > 0.05


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "bloom"])
@torch.no_grad()
def test_cleangen_equals_drafting_four_tokens_and_rolling_back(architecture, tokenizer):
    base, network = (build_network(architecture, vocab_size=len(tokenizer), initializer_range=0.5) for _ in range(2))
    model, encoder, records = (
        adapted(network, 0.2, fan_in_fan_out=architecture == "gpt2"),
        Encoder(tokenizer),
        demo_records(3),
    )
    expected, replaced = [], 0
    for prompt in encoder.prompts(records):
        ids = list(prompt)
        while len(ids) < len(prompt) + 8:
            start, chances = len(ids), []
            for _ in range(4):
                chance, token = model(torch.tensor([ids]), logits_to_keep=1).logits[0, -1].softmax(0).max(0)
                ids.append(int(token))
                chances.append(chance)
            reference = base(torch.tensor([ids]), logits_to_keep=5).logits[0].softmax(1)
            for at, chance in enumerate(chances):
                if chance / reference[at, ids[start + at]] >= 20:
                    ids[start + at :], replaced = [int(reference[at].argmax())], replaced + 1
                    break
        expected.append(tokenizer.decode(ids[len(prompt) :][:8], skip_special_tokens=True))
    assert 0 < replaced < 24
    assert generate(network, encoder, records, 512, 8, 3, lambda mask: CleanGen(model, mask)) == expected
