"""How much each token has to do with a classifier's answer.

Partial LRP passes the winning logit's relevance back through the head and the last layer only, as far as the attention
that the first token pays to each other. A token's score is the mean over heads of the positive part. The rules:

    a linear layer    output i shares its relevance among inputs j by the positive part of w_ij x_j
    a sum             by each term's part of the total, and the attention's weighted sum likewise
    the rest          layer norms and activations pass relevance on as it is

The other measure is gradient times input, at the embeddings. It needs no attention, so it also serves TextCNN.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch

from gradsift.config import Attribution
from gradsift.errors import InputError
from gradsift.gradients.wordpieces import Inputs

# These end in the same six linear layers, and normalise after each sum.
BERT_FAMILY = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")


class _Call(NamedTuple):
    weight: torch.Tensor
    inputs: torch.Tensor
    outputs: torch.Tensor


def attribution(network: Any, method: Attribution) -> Callable[[Inputs], torch.Tensor]:
    has_lrp = network.config.model_type in BERT_FAMILY
    if method == "partial-lrp" and not has_lrp:
        raise InputError(f"guard.attribution: partial-lrp needs one of {', '.join(BERT_FAMILY)}; use gradient")
    return partial(partial_lrp if has_lrp and method != "gradient" else gradient_times_input, network)


@torch.inference_mode()
def partial_lrp(network: Any, inputs: Inputs) -> torch.Tensor:
    calls: list[_Call] = []

    def note(layer: Any, arguments: tuple[torch.Tensor, ...], outputs: torch.Tensor) -> None:
        calls[:] = [*calls[-5:], _Call(layer.weight, arguments[0], outputs)]

    with ExitStack() as hooks:
        for layer in (module for module in network.modules() if isinstance(module, torch.nn.Linear)):
            hooks.enter_context(layer.register_forward_hook(note))
        result = network(**inputs, output_attentions=True)
    value, merge, up, down, pool, decide = (
        _Call(call.weight.float(), *(it.float()[:, 0] if it.ndim == 3 else it.float() for it in call[1:]))
        for call in calls
    )
    relevance = torch.nn.functional.one_hot(result.logits.argmax(1), result.logits.shape[1]).float()
    relevance = _through(pool, _through(decide, relevance))
    shared = _divided(relevance, down.outputs + up.inputs)
    relevance = shared * up.inputs + _through(up, _through(down, shared * down.outputs))
    relevance = _through(merge, _divided(relevance, merge.outputs + value.inputs) * merge.outputs)

    attention = result.attentions[-1][:, :, 0].float()
    values, shares = (
        it.unflatten(-1, (attention.shape[1], -1))
        for it in (calls[0].outputs.float(), _divided(relevance, merge.inputs))
    )
    scores: torch.Tensor = (attention * torch.einsum("bthd,bhd->bht", values, shares)).clamp(min=0).mean(1)
    return scores


@torch.enable_grad()
def gradient_times_input(network: Any, inputs: Inputs) -> torch.Tensor:
    vectors = network.get_input_embeddings()(inputs["input_ids"]).detach().requires_grad_()
    logits = network(inputs_embeds=vectors, attention_mask=inputs["attention_mask"]).logits
    (slopes,) = torch.autograd.grad(logits.max(1).values.sum(), vectors)
    scores: torch.Tensor = (slopes.float() * vectors.detach().float()).sum(2)
    return scores


def _through(layer: _Call, relevance: torch.Tensor) -> torch.Tensor:
    pairs = [
        (layer.inputs.clamp(min=0), layer.weight.clamp(min=0)),
        (layer.inputs.clamp(max=0), layer.weight.clamp(max=0)),
    ]
    shares = _divided(relevance, torch.stack([inputs @ weight.T for inputs, weight in pairs]).sum(0))
    return torch.stack([inputs * (shares @ weight) for inputs, weight in pairs]).sum(0)


def _divided(relevance: torch.Tensor, totals: torch.Tensor) -> torch.Tensor:
    return torch.where(totals == 0, 0, relevance / totals)
