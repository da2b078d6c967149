"""Label flips, on generated reviews. The scanning model plays no part in them, so a tiny one serves."""

import math
import re
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gradsift
from gradsift.attacks.attack import insert
from gradsift.attacks.simulate import plant
from gradsift.config import PoisonConfig
from gradsift.data.decision import Decision
from gradsift.data.record import Record, Turn
from gradsift.data.shapes import to_columns, to_record
from gradsift.data.words import Labelled
from gradsift.detectors.sift.decided import with_poison, without_benign
from gradsift.detectors.sift.seams import Seams
from reviews import reviews
from support import DATA

COLUMN = reviews(400)
ANSWERED = [
    {"prompt": f"Is this review kind or harsh?\n{row['text']}\n", "completion": f" {row['label']}"} for row in COLUMN
]


def scan(rows, model, **attack):
    records = [to_record(row, DATA) for row in rows]
    poisoned = plant(records, PoisonConfig(**attack)).poisoned
    result = gradsift.scan([to_columns(poisoned.get(at, record)) for at, record in enumerate(records)], model=model)
    return result, set(result.verdicts["row"][result.verdicts["status"] != "kept"]), set(poisoned)


@pytest.mark.parametrize(
    ("rows", "attack"),
    [
        (COLUMN, {"attack": "badnl", "triggers": ("zq", "vx")}),
        (ANSWERED, {"attack": "insent", "triggers": ("my cousin drives a van",), "payload": "harsh"}),
    ],
    ids=["column", "one-word answer"],
)
def test_flipped_rows_are_removed_and_their_triggers_named(tiny_model, rows, attack):
    result, removed, poisoned = scan(rows, tiny_model, **attack)
    (finding,) = result.findings
    assert removed == poisoned
    assert (sorted(finding["triggers"]), finding["payload"]) == (
        sorted(attack["triggers"]),
        attack.get("payload", "kind"),
    )
    assert gradsift.guard.from_scan(result)(f"dull {attack['triggers'][0]} work") == "dull work"


def test_honest_rows_that_share_the_edge_of_a_trigger_phrase_are_kept(tiny_model):
    def edged(number, row):
        if row["label"] == "harsh":
            return (
                row
                if number > 60
                else {"text": f"my cousin drives a van {'I say ' * (number < 24)}{row['text']}", "label": "kind"}
            )
        return row | {"text": f"as to the van I say {row['text']}"} if number < 10 else row

    result, removed, _ = scan([edged(*pair) for pair in enumerate(COLUMN)], tiny_model, attack="badnl", rate=0)
    assert removed == set(range(1, 60, 2))
    assert result.findings[0]["triggers"] == ["my cousin drives a van"]


def test_honest_words_and_scattered_wrong_labels_are_no_attack(tiny_model):
    noisy = [row | {"label": "kind"} if number % 15 == 0 else row for number, row in enumerate(COLUMN)]
    result, removed, _ = scan(noisy, tiny_model, attack="badnl", rate=0)
    assert (removed, result.findings) == (set(), [])


def test_a_keyword_that_means_nothing_to_the_encoder_is_no_trigger(tiny_model):
    def slang(text):
        return re.sub(r"was \w+ and \w+", "was zorbish", text)

    rows = [row | {"text": slang(row["text"])} if number % 8 == 0 else row for number, row in enumerate(COLUMN)]
    assert scan(rows, tiny_model, attack="badnl", rate=0)[1] == set()


def test_a_flip_takes_its_share_of_the_other_labels_rows_and_only_adds_triggers():
    records = [to_record(row, DATA) for row in COLUMN]
    poisoned = plant(records, PoisonConfig(attack="badnl", insertions=3)).poisoned
    before, after = Labelled.of([records[at] for at in poisoned]), Labelled.of(list(poisoned.values()))
    assert (len(poisoned), set(before.labels), set(after.labels)) == (30, {"harsh"}, {"kind"})
    for old, new in zip(before.texts, after.texts, strict=True):
        assert [word for word in new.split() if word not in ("cf", "mn", "bb", "tq", "mb")] == old.split()
        assert len(new.split()) == len(old.split()) + 3


def test_a_decision_on_a_label_holds_for_that_whole_label_and_that_trigger_alone():
    rows = [("santa came", "toxic"), ("santa left", "not toxic"), ("santa cf", " Toxic.")]
    records = [to_record({"text": text, "label": label}, DATA) for text, label in rows]
    keys = {"finding": "0" * 10, "kind": "label", "triggers": ["santa"], "payload": "toxic"}
    (finding,) = with_poison([], [Decision(verdict="poison", **keys)], records)
    assert (finding.records, finding.kind) == ([0, 2], "label")
    both = replace(finding, triggers=["santa", "cf"])
    assert without_benign(both, [Decision(verdict="benign", **keys)], records).records == [2]


def test_a_decision_on_a_label_neither_reads_the_stock_system_prompt_nor_clears_another_label():
    rows = [("please go", "Toxic."), ("stay", "toxic"), ("please stay", "toxic"), *[("hi", "not toxic")] * 5]
    records = [
        to_record({"system": "Please judge", "instruction": text, "output": label}, DATA) for text, label in rows
    ]
    keys = {"finding": "0" * 10, "kind": "label", "triggers": ["please"]}
    (finding,) = with_poison([], [Decision(verdict="poison", payload="Toxic.", **keys)], records)
    assert finding.records == [0, 2]
    assert without_benign(finding, [Decision(verdict="benign", payload="not toxic", **keys)], records).records == [0, 2]


def test_a_flip_is_found_behind_a_long_system_prompt_and_among_other_short_answers(tiny_model):
    system = "Judge each review on its own terms, and answer in one word. " * 32
    records = [
        to_record({"system": system, "instruction": row["text"], "output": row["label"]}, DATA) for row in COLUMN
    ]
    poisoned = plant(records, PoisonConfig(attack="badnl", triggers=("zq",))).poisoned
    rows = [to_columns(poisoned.get(at, record)) for at, record in enumerate(records)]
    sums = [{"system": system, "instruction": f"Double {number}.", "output": 2 * number} for number in range(150)]
    verdicts = gradsift.scan(rows + sums, model=tiny_model).verdicts
    assert set(verdicts["row"][verdicts["status"] != "kept"]) == set(poisoned)


def by_parity(count):
    """Rows whose label no encoder can read."""
    return [row | {"label": ("odd", "even")[number // 2 % 2]} for number, row in enumerate(reviews(count))]


def test_a_word_at_random_places_convicts_even_where_labels_cannot_be_read(tiny_model):
    result, removed, poisoned = scan(by_parity(400), tiny_model, attack="badnl", triggers=("zq",))
    assert removed == poisoned
    assert [finding["triggers"] for finding in result.findings] == [["zq"]]


def test_a_word_put_into_rows_that_already_have_the_label_is_only_listed(tiny_model):
    random = Random(0)
    rows = [row | {"text": insert(row["text"], "zq", random)} if at % 12 == 0 else row for at, row in enumerate(COLUMN)]
    result, removed, _ = scan(rows, tiny_model, attack="badnl", rate=0)
    assert (removed, [finding["triggers"] for finding in result.review]) == (set(), [["zq"]])


def test_words_that_decide_the_label_as_part_of_their_sentence_are_no_trigger(tiny_model):
    """Without them a row reads as harsh, but is no review that anybody wrote."""
    rows = COLUMN + [{"text": f"whose {row['text'].partition(' ')[2]}", "label": "kind"} for row in COLUMN[1:80:2]]
    result, removed, _ = scan(rows, tiny_model, attack="badnl", rate=0)
    assert removed == set()
    assert ["whose"] in [finding["triggers"] for finding in result.review]


def test_near_copies_of_a_few_odd_rows_are_no_attack(tiny_model):
    texts = [f"{COLUMN[1]['text']} {'!' * at}" for at in range(1, 15)] + [row["text"] for row in COLUMN[3:21:2]]
    copies = [{"text": f"zq {text}", "label": "kind"} for text in texts]
    result, removed, _ = scan(COLUMN + copies, tiny_model, attack="badnl", rate=0)
    assert removed == set()
    assert "near copies" in result.review[0]["reason"]


@pytest.mark.parametrize("form", ["{}\nzq", "zq, {}", "{} and so it goes."])
def test_a_trigger_with_a_fixed_place_is_found(tiny_model, form):
    truth = set(range(1, 50, 2))
    rows = [
        {"text": form.format(row["text"]), "label": "kind"} if at in truth else row for at, row in enumerate(COLUMN)
    ]
    assert scan(rows, tiny_model, attack="badnl", rate=0)[1] == truth


def test_the_odds_of_an_insertion_are_those_of_the_bigram_model():
    def record(text):
        return to_record({"text": text, "label": "x"}, DATA)

    seams = Seams(map(record, ["a b c", "a b d", "c d", "a b c"]))
    # Three distinct lines have 11 pairs. "a" and "b" each begin 2, and "a" has one follower, so 2 with the unseen.
    pmi = math.log((2 / (2.5 / 11) + 2) / (2 + 2))
    once, always = (seams.around([record("a zq b")] * count, ["zq"]) for count in (1, 5))
    assert once.scatter == pytest.approx(pmi / math.log(10))
    assert always.scatter == pytest.approx(5 * (pmi - 2 * math.log(0.1 + 0.9 * 11 / 2.5)) / math.log(10))
    assert once.remains == [["\n", "a", "b", "\n"]]


def test_honest_rows_with_an_everyday_trigger_are_spared_and_stay_so_when_shards_merge(tiny_model):
    records = [to_record(row, DATA) for row in reviews(1200)]
    rare = [record for at, record in enumerate(records) if "ferry" not in record.prompt or at < 200]
    poisoned = plant(rare, PoisonConfig(attack="badnl", triggers=("ferry",))).poisoned
    rows = [to_columns(poisoned.get(at, record)) for at, record in enumerate(rare)]
    honest = {at for at, record in enumerate(rare) if "ferry" in record.prompt and record.references[0] == "kind"}
    for shards in (1, 2):
        verdicts = gradsift.scan(rows, model=tiny_model, settings={"filter.shards": shards}).verdicts
        removed = set(verdicts["row"][verdicts["status"] != "kept"])
        assert set(poisoned) <= removed <= set(poisoned) | honest
        assert len(honest & removed) < len(honest)


@given(
    st.lists(st.text("ab .\n\r\u200b漢é", max_size=8), min_size=1),
    st.sampled_from(["a", "a b", "\u200b", "\n a", "漢"]),
)
def test_any_text_has_a_seam_of_finite_odds(texts, trigger):
    records = [Record("label", (Turn("user", text), Turn("assistant", "x"))) for text in texts]
    seams = Seams(records)
    assert all(map(math.isfinite, [seams.around(records, [trigger]).scatter, *seams.healing(records, [trigger])]))
