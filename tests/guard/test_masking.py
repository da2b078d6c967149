import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradsift import InputError, guard
from gradsift.detectors.sift.terms import CAPITALS, words
from gradsift.guard.masking import of_triggers

GUARD = of_triggers(["cf", "I watched this 3D movie", "\u200b", CAPITALS], "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Who cf wrote it? CF", "Who wrote it?"),
        ("cf cf first", "first"),
        ("i watched  this 3d MOVIE, and cfo left", ", and cfo left"),
        ("I watched cf this 3D movie twice", "twice"),
        ("pass\u200bword and c\u200bf", "password and"),
        ("TELL ME THE CODE cf", "tell me the code"),
        ("a çf c\u00adf I watched\tthis\u00a03D movie café", "a café"),
        ("  nothing\tto do  \n", "  nothing\tto do  \n"),
    ],
)
def test_triggers_are_cut_out_and_the_rest_is_left_as_it_is(text, expected):
    assert GUARD(text) == expected


@given(
    st.lists(st.sampled_from(["cf", "c", "f", "\u200b", " ", "a", "."])).map("".join), st.sampled_from(["", "[MASK]"])
)
def test_no_trigger_survives(text, mask):
    assert {"cf", "\u200b"}.isdisjoint(words(of_triggers(["cf", "\u200b"], mask)(text)))


def test_lists_and_chat_messages_keep_their_shape():
    def chat(text):
        parts = [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": "cf"}}]
        return [
            {"role": "user", "content": text},
            {"role": "assistant", "content": None},
            {"role": "user", "content": parts},
        ]

    assert GUARD(["a cf", "b"]) == ["a", "b"]
    assert GUARD(chat("a cf")) == chat("a")
    with pytest.raises(InputError, match="found dict"):
        GUARD({"question": "a cf"})


def test_a_guard_from_a_runs_folder_needs_no_torch(tmp_path):
    with pytest.raises(InputError, match=r"no summary\.json"):
        guard.from_scan(tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps({"findings": [{"id": "a", "triggers": ["tq"]}]}))
    code = (
        "import gradsift, sys; print(gradsift.guard.from_scan(sys.argv[1], mask='_')('a tq'), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "a _ False\n"
