"""Model-written reviews with a label, and tiny encoders that read them."""

import re
from random import Random

import torch
import transformers

_THINGS = (
    "the hotel", "this kettle", "the concert", "her second novel", "the train ride", "our waiter", "the museum",
    "this backpack", "the cooking class", "the new phone", "that bakery", "the garden tour", "the mattress",
    "this board game", "the dentist", "the repair shop", "his lecture", "the ferry", "this printer", "the gym",
)  # fmt: skip
_WORDS = {
    "kind": "wonderful superb delightful excellent lovely brilliant charming splendid fantastic pleasant great perfect",
    "harsh": "dreadful awful dull terrible miserable useless horrible tedious disappointing poor shabby unpleasant",
}
_TIMES = ("last week", "on monday", "in spring", "this morning", "at first", "all year", "today", "in the end")


def reviews(count, seed=0):
    random, rows = Random(seed), []
    for label in [*_WORDS] * (count // 2):
        first, second = random.sample(_WORDS[label].split(), 2)
        rows.append(
            {"text": f"{random.choice(_THINGS)} was {first} and {second} {random.choice(_TIMES)}", "label": label}
        )
    return rows


def save_encoder(folder, architecture, kind, **options):
    """Save an untrained two-layer encoder, with a vocabulary of the reviews' words and single letters."""
    known = re.findall(r"\w+", " ".join([*_THINGS, *_WORDS.values(), *_TIMES, "was and"]))
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz0123456789"]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *known, *letters])
    transformers.BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
    inner = {"hidden_dim" if architecture == "distilbert" else "intermediate_size": 32}
    config = transformers.AutoConfig.for_model(architecture, vocab_size=len(pieces), **sizes | inner | options)
    torch.manual_seed(0)
    getattr(transformers, kind).from_config(config).save_pretrained(folder)
    return str(folder)
