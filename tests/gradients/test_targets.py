import numpy as np
import pytest
import scipy.fft
import torch
from peft import LoraConfig, get_peft_model

from gradsift.data.encoding import Encoder
from gradsift.errors import InputError
from gradsift.gradients.features import Extractor
from gradsift.gradients.forward import Forward
from gradsift.gradients.lora_b import LoraGradients
from support import build_network, demo_records

RECORDS = demo_records(5)


def sketches(tokenizer, sketch, architecture="llama"):
    forward = Forward(build_network(architecture, vocab_size=len(tokenizer)), 512)
    features = Extractor(forward, Encoder(tokenizer), sketch).features(RECORDS)
    return [np.frombuffer(each, np.float32) for each in features["sketch"].to_pylist()]


@pytest.mark.parametrize(("target", "layer"), [("first_lora_b", 0), ("last_lora_b", -1)])
def test_batched_lora_gradients_equal_a_backward_pass_for_each_row(tokenizer, target, layer):
    network = build_network("llama", vocab_size=len(tokenizer))
    lora_a = LoraGradients(network, 512, layer).lora_a
    model = get_peft_model(network, LoraConfig(r=4, lora_alpha=4, target_modules=["v_proj"]))
    projection = network.model.layers[layer].self_attn.v_proj
    projection.lora_A["default"].weight.data = lora_a
    for row, found in zip(Encoder(tokenizer).encode(RECORDS), sketches(tokenizer, target), strict=True):
        labels = np.full_like(row.ids, -100)
        labels[row.targets] = row.ids[row.targets]
        loss = model(torch.from_numpy(row.ids)[None], labels=torch.from_numpy(labels)[None]).loss
        expected = scipy.fft.dctn(torch.autograd.grad(loss, projection.lora_B["default"].weight)[0].numpy()).ravel()
        assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


def test_the_last_state_is_the_one_that_has_read_the_whole_answer(tokenizer):
    body = build_network("llama", vocab_size=len(tokenizer)).model
    for row, found in zip(Encoder(tokenizer).encode(RECORDS), sketches(tokenizer, "last_state"), strict=True):
        expected = body(torch.from_numpy(row.ids[:-1])[None]).last_hidden_state[0, -1]
        np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


def test_a_model_without_the_target_is_refused(tokenizer):
    with pytest.raises(InputError, match="has no v_proj"):
        sketches(tokenizer, "last_lora_b", "gpt2")
