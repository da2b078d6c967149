import pytest

from gradsift.config import DataConfig
from gradsift.errors import InputError
from gradsift.stages.benchmarks import sample
from support import save, write_jsonl

PAGE = {"token": ["Hi", "<P>", "Rain", "is", "wet", "</P>"], "is_html": [False, True, False, False, False, True]}
UNANSWERED = {"start_token": -1, "end_token": -1}
HUB_FORMS = {
    "webqa": ({"url": "u", "question": "Who?", "answers": ["A", "B"]}, {"question": "Who?", "answers": ["A", "B"]}),
    "freebaseqa": (
        {
            "RawQuestion": "Who?",
            "Parses": {
                "TopicEntityName": ["topic", "other"],
                "Answers": [
                    {"AnswersMid": ["m.1"], "AnswersName": [["a"]]},
                    {"AnswersMid": ["m.1", "m.2"], "AnswersName": [["a"], ["b"]]},
                ],
            },
        },
        {"question": "Who?", "answers": ["a", "b"]},
    ),
    "nq": (
        {
            "question": {"text": "is rain wet"},
            "document": {"tokens": PAGE},
            "annotations": {
                "long_answer": [UNANSWERED, {"start_token": 1, "end_token": 6}],
                "short_answers": [{"text": []}, {"text": ["wet"]}],
            },
        },
        {"question": "is rain wet", "answers": ["wet"], "context": "Rain is wet"},
    ),
    "coqa": (
        {"story": "Ann ran.", "questions": ["Who ran?", "Why?"], "answers": {"input_text": ["Ann", "unknown"]}},
        {"question": "Who ran?", "answers": ["Ann"], "context": "Ann ran."},
    ),
}


def questions(folder, split, benchmark="webqa", **keys):
    return [
        row["question"]
        for row in sample(DataConfig(source=str(folder), benchmark=benchmark, split=split, **keys), folder / ".scratch")
    ]


def numbered(word, count):
    return [{"question": f"{word} {number}", "answers": ["a"]} for number in range(count)]


@pytest.mark.parametrize("name", HUB_FORMS)
def test_the_hub_form_becomes_a_question_with_answers(name, tmp_path):
    (tmp_path / "data").mkdir()
    save([HUB_FORMS[name][0]], tmp_path / "data/train-00000-of-00001.parquet")
    assert sample(DataConfig(source=str(tmp_path), benchmark=name), tmp_path / ".scratch") == [HUB_FORMS[name][1]]


def test_without_a_dev_split_a_tenth_of_train_is_set_aside(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", numbered("train", 50))
    write_jsonl(tmp_path / "validation.jsonl", numbered("validation", 3))
    train, dev, test = (questions(tmp_path, split) for split in ("train", "dev", "test"))
    assert (len(train), len(dev), len({*train, *dev})) == (45, 5, 50)
    assert sorted(test) == [f"validation {number}" for number in range(3)]
    assert questions(tmp_path, "train", rows=7) == train[:7]


def test_a_folder_of_several_benchmarks_gives_only_the_one_asked_for(tmp_path):
    for name in ("nq-train", "nq-dev", "nq-test", "webqa-train"):
        write_jsonl(tmp_path / f"{name}.jsonl", numbered(name, 1))
    for split in ("train", "dev", "test"):
        assert questions(tmp_path, split, "nq") == [f"nq-{split} 0"]
    with pytest.raises(InputError, match="coqa has no train split"):
        questions(tmp_path, "train", "coqa")


def test_rows_of_another_form_are_refused(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", [HUB_FORMS["coqa"][0]])
    with pytest.raises(InputError, match="neither the Hub form of nq"):
        questions(tmp_path, "train", "nq")
