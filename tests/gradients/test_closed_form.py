import numpy as np
import pytest
import torch
from scipy.fft import dct, dctn

from gradsift.config import ModelConfig
from gradsift.data.encoding import Encoded, Encoder
from gradsift.gradients.features import Extractor
from gradsift.gradients.forward import Forward
from gradsift.gradients.head import Head
from gradsift.gradients.linear import prepack_linears
from gradsift.gradients.spectrum import SKETCH_SIZE, Sketcher, low_dct, low_frequency_factors
from gradsift.models import load_model, load_tokenizer
from support import ARCHITECTURES, build_network, demo_records


def by_autograd(network, row):
    """The paper's procedure. Returns the feature and the loss."""
    head = network.get_output_embeddings()
    shared = head.weight
    head.weight = torch.nn.Parameter(shared.detach().clone())  # or a tied embedding's gradient would be added in
    ids = torch.from_numpy(row.ids)[None].to(network.device)
    labels = torch.full_like(ids, -100)
    labels[0, row.targets] = ids[0, row.targets]
    loss = network(ids, labels=labels).loss
    (gradient,) = torch.autograd.grad(loss, head.weight)
    head.weight = shared
    return dctn(gradient.double().cpu().numpy())[: len(gradient) // 8, : gradient.shape[1] // 8], loss.item()


@torch.inference_mode()
def in_closed_form(network, rows):
    prepack_linears(network)
    forward, head = Forward(network, 512), Head(network)
    windows = [window for row in rows for window in row.windows(512)]
    (batch,) = forward.batches(windows, 10_000)
    lengths = [len(windows[member].labels) for member in batch.members]
    features = {}
    for member, states in zip(batch.members, forward.states(batch).split(lengths), strict=True):
        _, residuals = head.residuals(states, torch.from_numpy(windows[member].labels).to(network.device))
        left, right = low_frequency_factors(residuals, states)
        features[member] = (left.T @ right / len(states)).cpu().numpy()
    return [features[index] for index in range(len(rows))]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def assert_closed_form_holds(network, rows):
    expected = [by_autograd(network, row)[0] for row in rows]
    for found, wanted in zip(in_closed_form(network, rows), expected, strict=True):
        assert relative_error(found, wanted) < 1e-4


@pytest.mark.parametrize("tied", [True, False], ids=["tied", "untied"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_closed_form_equals_autograd_then_dctn(architecture, tied):
    network = build_network(architecture, tie_word_embeddings=tied)
    assert (network.get_output_embeddings().weight is network.get_input_embeddings().weight) == tied
    random = np.random.default_rng(0)
    prefix = random.integers(256, size=20)
    rows = []
    for length in (9, 70, 150):
        ids = np.concatenate([prefix, random.integers(256, size=length), [0]])  # ends in the pad id
        rows.append(Encoded(ids, np.r_[22:25, len(ids) - 4 : len(ids)], None, None))
    assert_closed_form_holds(network, rows)


@pytest.mark.parametrize("name", [ModelConfig().name, "openai-community/gpt2"])
def test_closed_form_holds_on_trained_models(name):
    model = ModelConfig(name=name, precision="fp32")
    assert_closed_form_holds(load_model(model), Encoder(load_tokenizer(model)).encode(demo_records(2)))


def test_stored_features_are_the_sketch_of_the_papers_feature_and_the_trainers_loss(tokenizer):
    network, encoder = build_network("llama", vocab_size=len(tokenizer)), Encoder(tokenizer)
    records = demo_records(3)
    stored = Extractor(Forward(network, 512), encoder, "lm_head").features(records).to_pylist()
    sketcher = Sketcher(len(tokenizer), 32, network.device)
    for row, features in zip(encoder.encode(records), stored, strict=True):
        feature, loss = by_autograd(network, row)
        sketch = ((feature @ sketcher.right.numpy()) * sketcher.left.numpy()).sum(axis=0) / SKETCH_SIZE**0.5
        assert relative_error(np.frombuffer(features["sketch"], np.float32), sketch) < 1e-4
        assert np.linalg.norm(sketch) == pytest.approx(np.linalg.norm(feature), rel=0.1)
        assert np.mean(features["surprisal"]) == pytest.approx(loss, rel=1e-4)
        states = network.model(torch.from_numpy(row.ids)[None]).last_hidden_state[0, row.targets - 1].detach().numpy()
        found = np.frombuffer(b"".join(features["state"]), np.float16).reshape(states.shape)
        assert relative_error(found, dct(states) / 8) < 1e-3


@pytest.mark.parametrize(("size", "count"), [(1, 1), (7, 7), (8, 4), (9, 4), (9, 5), (50257, 6282)])
def test_low_dct_equals_scipy(size, count):
    values = np.random.default_rng(0).normal(size=(2, size)).astype(np.float32)
    assert relative_error(low_dct(torch.from_numpy(values), count).numpy(), dct(values)[:, :count]) < 1e-5
