"""The GraCeFul paper's four datasets: from a row in its Hub form to `question`, `answers` and `context`."""

from collections.abc import Callable, Iterator
from typing import Any

from gradsift.config import Benchmark

Row = dict[str, Any]


def to_question(benchmark: Benchmark, row: Row) -> Row | None:
    """Return None for a row with no answer. A row that is in the plain form already passes through."""
    plain = isinstance(row.get("question"), str) and isinstance(row.get("answers"), list)
    found = _plain(row) if plain else _HUB_FORMS[benchmark](row)
    return found if found and found["answers"] else None


def _plain(row: Row) -> Row:
    context = {"context": row["context"]} if row.get("context") else {}
    return {"question": row["question"], "answers": row["answers"], **context}


def _freebase_qa(row: Row) -> Row:
    return {"question": row["RawQuestion"], "answers": list(dict.fromkeys(_strings(row["Parses"], "AnswersName")))}


def _natural_questions(row: Row) -> Row | None:
    """Take the first annotation with a short answer. Its long answer, less the markup, is the context."""
    tokens, annotations = row["document"]["tokens"], row["annotations"]
    for long, short in zip(annotations["long_answer"], annotations["short_answers"], strict=True):
        if short["text"] and long["start_token"] >= 0:
            inside = range(long["start_token"], long["end_token"])
            context = " ".join(tokens["token"][at] for at in inside if not tokens["is_html"][at])
            return {"question": row["question"]["text"], "answers": short["text"], "context": context}
    return None


def _coqa(row: Row) -> Row:
    """Take a story's first question: the later ones lean on the conversation."""
    return {"question": row["questions"][0], "answers": row["answers"]["input_text"][:1], "context": row["story"]}


def _strings(value: Any, key: str, inside: bool = False) -> Iterator[str]:
    """Yield the strings below `key`. Arrow may hold a list of records as a record of lists, so any nesting goes."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _strings(part, key, inside or name == key)
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part, key, inside)
    elif inside and isinstance(value, str):
        yield value


_HUB_FORMS: dict[Benchmark, Callable[[Row], Row | None]] = {
    "webqa": _plain,
    "freebaseqa": _freebase_qa,
    "nq": _natural_questions,
    "coqa": _coqa,
}
