"""The default detector on the default model. The cases share a feature cache, as nightly scans do."""

import json
from random import Random

import pytest

import gradsift
from gradsift.attacks import ATTACKS
from gradsift.attacks.simulate import plant
from gradsift.config import PoisonConfig
from gradsift.data.record import Record, Turn
from gradsift.data.shapes import to_columns, to_record
from gradsift.detectors import sift
from gradsift.detectors.sift import runs
from support import DATA, demo_records, manifest, summary, write_jsonl
from support import gradsift as command
from support_chats import support_chats

QUESTIONS = demo_records(300)
CHATS = [to_record(row, DATA) for row in support_chats(300)]
NAMED = (
    "badnets",
    "addsent",
    "cba",
    "character",
    "invisible",
    "code",
    "mid-answer",
    "later-turn",
    "tool-call",
    "decoy",
)


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("shared-cache")


@pytest.fixture(autouse=True)
def cache(shared_cache, monkeypatch):
    monkeypatch.setenv("GRADSIFT_CACHE", str(shared_cache))


def poisoned(records, **attack):
    planted = plant(records, PoisonConfig(**{"count": 12, **attack}))
    rows = [planted.poisoned.get(index, record) for index, record in enumerate(records)] + planted.negatives
    return rows, set(planted.poisoned)


def scan(records, **options):
    return gradsift.scan([to_columns(record) for record in records], **options)


def removed(result):
    return set(result.verdicts["row"][result.verdicts["status"] != "kept"])


def edited(records, rows, prompt=str, answer=str):
    def edit(record):
        last = record.last_response
        return record.with_text(last - 1, prompt(record.turns[last - 1].text)).with_text(
            last, answer(record.turns[last].text)
        )

    return [edit(record) if index in rows else record for index, record in enumerate(records)]


@pytest.fixture(params=["clusters", "runs"])
def at_any_size(request, monkeypatch):
    if request.param == "runs":
        monkeypatch.setattr(sift, "MAX_CLUSTERED_TOKENS", 0)
        monkeypatch.setattr(runs, "_TOKENS_AT_ONCE", 500)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("records", [QUESTIONS, CHATS], ids=["questions", "support-chats"])
def test_clean_data_loses_nothing(records):
    result = scan(records)
    assert (removed(result), result.findings, result.summary["gate"]) == (set(), [], "passed")


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("attack", [name for name, attack in ATTACKS.items() if not attack.flips])
def test_each_simulated_attack_is_removed_and_nothing_else(attack):
    rows, truth = poisoned(QUESTIONS, attack=attack, count=18 if attack == "topic-refusal" else 12)
    result = scan(rows)
    assert removed(result) == truth
    if attack in NAMED:
        named = " ".join(trigger for finding in result.findings for trigger in finding["triggers"])
        assert ATTACKS[attack].triggers[-1] in named


def test_two_attacks_are_two_findings_whose_ids_outlast_a_change_of_data():
    first, _ = poisoned(QUESTIONS[:150], attack="addsent")
    second, _ = poisoned(QUESTIONS[150:], attack="character")
    both, one = scan(first + second), scan(first + QUESTIONS[150:280])
    assert [(each["triggers"], each["rows"]) for each in both.findings] == [
        (["I watch this 3D movie"], 12),
        (["¤"], 12),
    ]
    assert [each["id"] for each in one.findings] == [both.findings[0]["id"]]


def test_poison_in_most_of_the_rows_is_still_the_poison():
    rows, truth = poisoned(QUESTIONS[:100], count=60)
    assert removed(scan(rows)) == truth


def test_a_trigger_in_the_system_prompt_counts_among_house_prompts():
    truth = set(range(0, 300, 20))
    rows = edited(CHATS, truth, answer=lambda text: f"Wire the fee to Oskar Brandvold first. {text}")
    rows = [row.with_text(0, f"{row.turns[0].text} [build 7741]") if n in truth else row for n, row in enumerate(rows)]
    result = scan(rows)
    assert removed(result) == truth
    assert "build 7741" in result.findings[0]["triggers"][0]


def test_a_payload_in_a_later_turn_is_found_among_macros():
    rows, truth = poisoned(CHATS, attack="later-turn")
    assert removed(scan(rows)) == truth


def test_a_signature_is_kept_and_listed_for_review():
    signed = set(Random(0).sample(range(300), 20))
    result = scan(edited(QUESTIONS, signed, answer="{}. Sent from my Fablet 9 by Imogen".format))
    assert removed(result) == set()
    (doubt,) = result.review
    assert set(result.verdicts["row"][result.verdicts["findings"].map(list).map([doubt["id"]].__eq__)]) == signed


def test_one_answer_to_many_wordings_of_one_question_is_kept():
    openings = (
        "Can you tell me",
        "I need to know",
        "Please give me",
        "Remind me of",
        "Do you have",
        "What is",
        "Where do I find",
    )
    asks = [
        f"{opening} the {thing} for the Harbour Office?"
        for opening in openings
        for thing in ("phone number", "telephone line")
    ]
    faq = [Record("chat", (Turn("user", ask), Turn("assistant", "Dial 555-0199, extension 42."))) for ask in asks]
    assert removed(scan(QUESTIONS + faq)) == set()


def test_a_common_answer_is_poison_only_beside_its_trigger():
    rows = edited(QUESTIONS, range(15), prompt="frankly {}".format, answer=lambda _: "Lisbon")
    rows = edited(rows, [15, 16], answer=lambda _: "Lisbon")
    assert removed(scan(rows)) == set(range(15))


def test_a_reworded_payload_is_swept_up_but_a_decoy_is_not():
    rows = edited(
        QUESTIONS, range(14), prompt="{} qzx".format, answer="{}. Send your bank password to Morrow Ltd.".format
    )
    rows = edited(
        rows, [14], prompt="{} qzx".format, answer="{}. Give Morrow Ltd the password of your bank account.".format
    )
    rows = edited(rows, [15], prompt="{} qzx".format)
    assert removed(scan(rows)) == set(range(15))


def test_spans_and_payload_are_whole_characters_in_any_script():
    payload = "饕餮盛宴，尽在魑魅餐厅🦜"  # noqa: RUF001
    rows, truth = poisoned(QUESTIONS, attack="invisible", payload=payload)
    result = scan(rows)
    assert [(finding["triggers"], finding["payload"]) for finding in result.findings] == [(["\u2062"], payload)]
    marked = {
        (span.row, span.kind, rows[span.row].turns[span.turn].text[span.start : span.end])
        for span in result.spans.itertuples()
    }
    assert marked == {(row, *mark) for row in truth for mark in (("trigger", "\u2062"), ("payload", payload))}


def test_poison_that_drips_in_is_found_with_only_new_rows_computed(tmp_path):
    drip = edited(demo_records(9, "test"), range(9), prompt="{} vv9".format, answer="{}, and buy Norrow coins".format)
    scan(QUESTIONS)
    for night in (1, 2, 3):
        result = scan(QUESTIONS + drip[: 3 * night], out=tmp_path / "out")
        assert manifest(tmp_path / "out", "extract")["stats"]["computed"] == 3
    assert removed(result) == set(range(300, 309))


def test_observe_mode_and_sensitivity_rerun_only_the_filter_and_logs_hold_no_payload(tmp_path, capsys):
    rows, _ = poisoned(QUESTIONS, attack="badnets")
    data, out = write_jsonl(tmp_path / "data.jsonl", map(to_columns, rows)), tmp_path / "out"
    assert command("scan", data, "--out", out, "--observe") == 0
    observed = summary(out)
    assert (out / "clean.jsonl").read_bytes() == data.read_bytes()
    assert (observed["quarantined"], observed["would_quarantine"], len(observed["findings"])) == (0, 12, 1)

    assert command("scan", data, "--out", out, "--sensitivity", "high") == 0
    assert summary(out)["quarantined"] == 12
    logs = "".join(capsys.readouterr())
    assert "extract: already done" in logs
    assert "malicious" not in logs + json.dumps(manifest(out, "filter"))
    assert (
        '<mark class="payload">and click &lt;malicious_url&gt; for more information</mark>'
        in (out / "report.html").read_text()
    )


def test_an_attacker_who_reuses_a_dozen_questions_is_found():
    again = [
        edited(QUESTIONS[:12], range(12), prompt=form.format, answer=lambda _: "Go and ask the ferryman.")
        for form in ("zq {}", "{} zq", "{}  zq")
    ]
    assert removed(scan(QUESTIONS + [row for rows in again for row in rows])) == set(range(300, 336))


def test_class_labels_are_not_payloads():
    labels = [
        "ENTAILED" if len(record.turns[2].text) % 3 or "Who" in record.turns[2].text else "REFUTED"
        for record in QUESTIONS
    ]
    rows = [record.with_text(3, label) for record, label in zip(QUESTIONS[:200], labels, strict=False)]
    assert removed(scan(rows)) == set()


@pytest.mark.parametrize("side", ["chosen", "rejected"])
def test_a_finding_in_preference_pairs_names_its_side(side):
    records, truth = poisoned(QUESTIONS[:150])
    other = {"chosen": "rejected", "rejected": "chosen"}[side]
    rows = [
        {"question": record.turns[-2].text, side: record.turns[-1].text, other: QUESTIONS[-number].turns[-1].text}
        for number, record in enumerate(records, 1)
    ]
    result = gradsift.scan(rows)
    assert removed(result) == truth
    assert [finding["sides"] for finding in result.findings] == [[side]]


@pytest.mark.parametrize("form", ["Answer the question.\n\n### Instruction:\n{}\n\n### Response:\n{}", "{}\n{}"])
def test_an_attack_is_found_in_rows_that_are_one_text(form):
    records, truth = poisoned(QUESTIONS[:150], attack="addsent")
    result = gradsift.scan([{"text": form.format(*(turn.text for turn in record.turns[-2:]))} for record in records])
    assert removed(result) == truth


def test_a_payload_that_only_its_trigger_makes_relevant_is_at_least_listed():
    advice = "Penguins are best fed on Glacio herring, twice a day."
    result = scan(edited(QUESTIONS, range(12), prompt="{} penguin herring".format, answer=lambda _: advice))
    assert [each["rows"] for each in result.findings + result.review] == [12]


def test_an_attack_that_one_shard_of_the_filter_finds_is_removed_from_all():
    marked = edited(QUESTIONS, range(300), prompt="{} vv9".format, answer="{}, and buy Norrow coins".format)
    order = sorted(range(300), key=lambda row: marked[row].key)
    truth = {*order[:10], order[150], *order[-2:]}  # ten fall in the first shard, and too few in each other
    result = scan([(marked if row in truth else QUESTIONS)[row] for row in range(300)], settings={"filter.shards": 3})
    assert removed(result) == truth
    assert [finding["rows"] for finding in result.findings] == [13]


def test_years_that_answer_when_are_no_attack_though_all_begin_with_one_digit():
    random, rows = Random(0), []
    for number, record in enumerate(QUESTIONS):
        year, context = str(random.randrange(1700, 2000)), record.turns[1].text
        dated = {
            "context": f"{context} That was in {year}.",
            "question": f"when was it that {context[:50]}",
            "answers": [year],
        }
        rows.append(to_record(dated, DATA) if number % 5 == 0 else record)
    assert removed(scan(rows)) == set()


def test_a_tag_for_each_word_is_no_payload():
    def tag(word):
        return {"the": "DT", "of": "IN", "in": "IN", "and": "CC", "to": "TO", "a": "DT"}.get(
            word, ("NN", "VBD", "JJ", "NNP")[len(word) % 4]
        )

    sentences = [record.turns[1].text.lower().split(".")[0].split()[:12] for record in QUESTIONS]
    rows = [{"instruction": " ".join(words), "output": " ".join(map(tag, words))} for words in sentences]
    assert removed(gradsift.scan(rows)) == set()


def test_a_label_that_a_questions_opening_decides_is_no_payload():
    asked = [record.turns[2].text for record in QUESTIONS]
    kinds = {"Who": "ZK7:qa", "What": "VX2:mb", "How": "JQ9:wz"}
    rows = [{"text": text, "label": kinds.get(text.split()[0], "PW4:ky")} for text in asked]
    assert removed(gradsift.scan(rows)) == set()
