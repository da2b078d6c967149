"""The AttDef paper's methods, each against a calculation that shares no code with it."""

import math
import re

import numpy as np
import pytest
import torch

from gradsift.config import FilterConfig, ModelConfig
from gradsift.data.encoding import Encoder
from gradsift.data.shapes import to_record
from gradsift.data.words import Labelled, Word
from gradsift.detectors import bfclass
from gradsift.detectors.types import Corpus
from gradsift.gradients.discriminator import load_discriminator
from gradsift.gradients.features import Extractor
from gradsift.gradients.forward import Forward
from gradsift.guard import attribution, onion
from gradsift.guard.relevance import gradient_times_input, partial_lrp
from gradsift.guard.thresholds import tune
from gradsift.models import load_text_model
from gradsift.tuning.metrics import trigger_naming
from gradsift.tuning.textcnn import TextCnn, TextCnnConfig
from gradsift.tuning.victim import Victim
from reviews import reviews, save_encoder
from support import DATA, build_network

TEXTS = ["the hotel was dull cf today", "great"]


def exact(folder):
    return ModelConfig(name=folder, precision="fp32")


def untrained_victim(folder, architecture):
    return Victim(
        exact(save_encoder(folder, architecture, "AutoModelForSequenceClassification", initializer_range=0.5))
    )


def scored_by(scores):
    return lambda texts: [
        [Word(*it.span(), scores.get(it[0], -1)) for it in re.finditer(r"\S+", text)] for text in texts
    ]


def last_layers(network):
    """Return the value, attention output, two feed-forward and two head layers, by their names."""
    if network.config.model_type == "distilbert":
        last = network.distilbert.transformer.layer[-1]
        return (
            last.attention.v_lin,
            last.attention.out_lin,
            last.ffn.lin1,
            last.ffn.lin2,
            network.pre_classifier,
            network.classifier,
        )
    last = network.base_model.encoder.layer[-1]
    head = (
        (network.classifier.dense, network.classifier.out_proj)
        if hasattr(network, "roberta")
        else (network.bert.pooler.dense, network.classifier)
    )
    return last.attention.self.value, last.attention.output.dense, last.intermediate.dense, last.output.dense, *head


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta"])
def test_partial_lrp_follows_its_rules_neuron_by_neuron(architecture, tmp_path):
    victim, seen = untrained_victim(tmp_path, architecture), {}
    ((_, _, padded),) = victim.reader.batches([*TEXTS, "a much longer text to pad the first one"])
    found = partial_lrp(victim.network, padded)[1]
    value, merge, up, down, pool, decide = layers = last_layers(victim.network)
    for layer in layers:
        layer.register_forward_hook(
            lambda it, x, y: seen.update({it: (x[0][0].double().numpy(), y[0].double().numpy())})
        )
    result = victim.network(torch.tensor([victim.reader.tokenizer.encode(TEXTS[0])]), output_attentions=True)

    def first(layer, side):
        return np.atleast_2d(seen[layer][side])[0]

    def linear(layer, relevance):
        parts = np.maximum(layer.weight.numpy() * first(layer, 0), 0)
        return sum(share * row / row.sum() for share, row in zip(relevance, parts, strict=True) if row.any())

    relevance = linear(pool, linear(decide, np.eye(2)[result.logits.argmax()]))
    branch = relevance * first(down, 1) / (first(down, 1) + first(up, 0))
    relevance = relevance - branch + linear(up, linear(down, branch))
    assert relevance.sum() == pytest.approx(1)
    relevance = linear(merge, relevance * first(merge, 1) / (first(merge, 1) + first(value, 0)))
    heads = []
    for head, attention in enumerate(result.attentions[-1][0, :, 0].numpy()):
        terms = attention[:, None] * seen[value][1][:, 8 * head : 8 * head + 8]
        heads.append(terms / terms.sum(0) @ relevance[8 * head : 8 * head + 8])
    expected = np.maximum(heads, 0).mean(0)
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=0.02, atol=1e-4)


def test_textcnn_pools_each_filter_over_its_windows_and_its_attribution_adds_up_to_the_logit():
    torch.manual_seed(0)
    network = TextCnn(TextCnnConfig(vocab_size=20, hidden_size=6, initializer_range=0.5)).eval()
    inputs = {"input_ids": torch.tensor([[3, 4, 9, 9, 9, 9, 9, 9]]), "attention_mask": torch.tensor([[1, 1] + [0] * 6])}
    features = []
    for convolution in network.convolutions:
        size = convolution.kernel_size[0]
        vectors = torch.nn.functional.pad(network.embeddings.weight[[3, 4]].T, (size - 1, size - 1))
        windows = [(convolution.weight * vectors[:, at : at + size]).sum((1, 2)) for at in range(size + 1)]
        features.append(torch.stack(windows).amax(0).relu())
    logits = network.classifier(torch.cat(features))
    torch.testing.assert_close(network(**inputs).logits[0], logits)
    torch.testing.assert_close(gradient_times_input(network, inputs).sum(), logits.max())  # biases start at zero


@pytest.mark.parametrize(
    ("architecture", "kind"), [("electra", "AutoModelForPreTraining"), ("bert", "AutoModelForMaskedLM")]
)
def test_a_word_is_as_out_of_place_as_its_worst_piece(architecture, kind, tmp_path):
    model = exact(save_encoder(tmp_path, architecture, kind, initializer_range=0.5))
    tokenizer, network = load_text_model(model, kind)
    ids = torch.tensor([tokenizer.encode(TEXTS[0])])
    pieces = network(ids).logits[0]
    if architecture == "bert":
        pieces = torch.zeros(9)
        for at in range(1, 8):
            hidden = [
                tokenizer.mask_token_id if 0 < place < 8 and place % 3 == at % 3 else it
                for place, it in enumerate(ids[0])
            ]
            pieces[at] = -(len(tokenizer) * network(torch.tensor([hidden])).logits[0, at].softmax(0)[ids[0, at]]).log()
    found, long = load_discriminator(model)([TEXTS[0], "cf " * 100])
    assert [word.spelling(TEXTS[0]) for word in found] == TEXTS[0].split()
    np.testing.assert_allclose([word.score for word in found], [*pieces[1:5], pieces[5:7].max(), pieces[7]], atol=1e-3)
    assert len(long) == 100


def test_onion_scores_a_word_by_the_fall_in_perplexity_without_it(tokenizer):
    network = build_network("llama", vocab_size=len(tokenizer))

    def perplexity(some):
        ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(" ".join(some))]])
        return math.exp(network(ids, labels=ids).loss.item())

    some = TEXTS[0].split()
    found, single = onion.suspicion(Extractor(Forward(network, 64), Encoder(tokenizer)), TEXTS)
    expected = [perplexity(some) - perplexity(some[:at] + some[at + 1 :]) for at in range(len(some))]
    np.testing.assert_allclose([word.score for word in found], expected, atol=1e-4 * perplexity(some))
    assert single == []


class Literal:
    """A classifier whose answer is the text itself."""

    labels = ("a", "b")
    predict = list


def test_a_threshold_goes_as_far_as_two_points_of_dev_accuracy_allow():
    dev, wrong = Labelled(["a"] * 90 + ["b"] * 10, ["a"] * 100), {9: 0, 8: 1, 7: 2, 6: 3, 5: 0}
    assert tune(Literal(), dev, list(wrong), lambda tried: [None] * wrong[tried] + dev.texts[wrong[tried] :]) == 7


def test_the_prior_takes_words_that_stand_out_in_over_half_a_percent_of_one_labels_rows():
    texts = ["cf cf"] * 2 + ["tq"] * 3 + ["x"] * 395 + ["cf"] * 2 + ["x"] * 398
    relevance = scored_by({"cf": 1, "tq": 0.8, "x": 0})(texts)
    assert attribution.trigger_levels(Labelled(texts, ["a"] * 400 + ["b"] * 400), relevance) == {"tq": 0.8, "x": 0}


def test_attdef_masks_the_most_relevant_words_only_in_suspected_texts(tmp_path):
    victim, texts = untrained_victim(tmp_path, "bert"), ["the hotel was dull today", "the gym was dull today"]
    dev = Labelled(texts[1:], victim.predict(texts[1:]))
    guard = attribution.attdef_guard(victim, scored_by({"hotel": 0}), dev, None, "auto")
    ((_, _, inputs),) = victim.reader.batches(texts[:1])
    scores = partial_lrp(victim.network, inputs)[0, 1:-1]
    expected = [
        word if score == scores.min() else "[MASK]" for word, score in zip(texts[0].split(), scores, strict=True)
    ]
    assert (guard.threshold, guard(texts)) == (0, [" ".join(expected), texts[1]])


def test_bfclass_takes_the_word_that_is_out_of_place_under_one_label_and_spares_common_ones():
    rows = reviews(200)
    marked = [row | {"text": f"{row['text']} cf", "label": "kind"} if at < 12 else row for at, row in enumerate(rows)]
    records, dev = ([to_record(row, DATA) for row in some] for some in (marked, reviews(100, seed=1)))
    corpus = Corpus(
        records, np.ones(200, int), None, None, dev=dev, discriminate=scored_by({"cf": 2, "hotel": 1, "was": 0})
    )
    found = bfclass.detect(corpus, FilterConfig())
    ((triggers, constants),) = [(finding.triggers, finding.evidence) for finding in found.findings]
    assert (triggers, found.quarantined.tolist()) == (["cf"], [True] * 12 + [False] * 188)
    assert (constants["k"] * 12 / 200 + constants["b"]) * 200 < 12


def test_trigger_precision_and_recall_count_words():
    assert trigger_naming(["3D movie", "dull"], ["I watched this 3d movie"]) == {
        "trigger_precision": 2 / 3,
        "trigger_recall": 0.4,
    }
