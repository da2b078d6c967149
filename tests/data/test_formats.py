import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradsift.data.encoding import Encoder
from gradsift.data.formats import FORMATS, json_array
from gradsift.data.record import Record
from gradsift.data.rows import index_rows
from gradsift.errors import InputError
from support import DATA, GENERATED_ROW, save

ROWS = st.lists(GENERATED_ROW, min_size=1)
GOOD = b'{"prompt": "q", "completion": "a"}\n'


@pytest.fixture
def index(tmp_path, tokenizer):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return pa.Table.from_batches(index_rows([(name, tmp_path / name)], DATA, Encoder(tokenizer))).to_pydict()

    return read


@pytest.mark.parametrize("suffix", FORMATS)
@given(rows=ROWS, random=st.randoms())
def test_a_copy_holds_exactly_the_chosen_rows(tmp_path_factory, suffix, rows, random):
    original, copy = (tmp_path_factory.getbasetemp() / (name + suffix) for name in ("original", "copy"))
    save(rows, original)
    chosen = [random.random() < 0.5 for _ in rows]
    FORMATS[suffix].copy(original, DATA, chosen, copy)
    assert [entry.row for entry in FORMATS[suffix].read(original, DATA)] == rows
    assert [entry.row for entry in FORMATS[suffix].read(copy, DATA)] == [
        r for r, c in zip(rows, chosen, strict=True) if c
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"\xef\xbb\xbfprompt,completion\r\n\r\nq,a\r\n,\r\n"),
        ("a.csv", b"Export of May\n\n Prompt ;COMPLETION;\nq;a;\n"),
        ("a.csv", b'prompt, completion\nq, "a"\n'),
        ("a.tsv", b"prompt\tcompletion\nq\ta"),
        ("a.jsonl", b"\xef\xbb\xbf\r\n" + GOOD + b"\r\n"),
        ("a.json", GOOD),
        ("a.json", b"\xef\xbb\xbf [" + GOOD + b"]"),
    ],
)
def test_files_as_people_save_them_read_alike(index, name, content):
    assert [Record.from_json(text).turns for text in index(name, content)["record"]] == [
        (("user", "q"), ("assistant", "a"))
    ]


@pytest.mark.parametrize(("name", "row"), [("a.csv", "Which one; text"), ("a.tsv", "Hello, text")])
def test_a_lone_text_column_loses_no_row(index, name, row):
    assert index(name, f"text\nfirst\n{row}\nlast\n".encode())["problem"] == [None] * 3


def test_quotation_marks_in_unquoted_tsv_are_text(index):
    rows = index("a.tsv", b'sentence\tlabel\n"so" good\t1\n"never closed\t0\n')
    assert [Record.from_json(text).turns[0].text for text in rows["record"]] == ['"so" good', '"never closed']


@given(rows=ROWS, size=st.integers(1, 40))
def test_an_array_reads_alike_wherever_the_buffer_ends(tmp_path_factory, rows, size):
    path = tmp_path_factory.getbasetemp() / "pieces.json"
    path.write_text(json.dumps([*rows, 12345, None, -1.5e10], indent=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_array, "_READ_AT_ONCE", size)
        assert [entry.row for entry in json_array.read(path, DATA)] == json.loads(path.read_text())


def test_an_oversized_line_is_copied_whole(tmp_path):
    long = b'{"prompt": "' + b"a" * (2**24 + 2**21) + b'"}\n'
    (tmp_path / "a.jsonl").write_bytes(GOOD + long + GOOD)
    FORMATS[".jsonl"].copy(tmp_path / "a.jsonl", DATA, [False, True, False], tmp_path / "b.jsonl")
    assert (tmp_path / "b.jsonl").read_bytes() == long


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"prompt": "q", "comp', "not valid JSON"),
        (b'{"prompt": "\xff", "completion": "a"}', "not UTF-8"),
        (b'{"prompt": "\\ud800", "completion": "a"}', "surrogate"),
        (b'{"prompt": "q", "completion": "evil", "completion": "a"}', "same key twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"prompt": "q", "completion": "a", "x": ' + b"[" * 100 + b"]" * 100 + b"}", "over 100 levels"),
        (b'{"prompt": "q", "completion": "' + b"a" * 2**24 + b'"}', "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_record_is_set_aside_with_its_line(index, line, cause):
    rows = index("a.jsonl", GOOD + b"\n" + line + b"\n" + GOOD)
    assert [key is None for key in rows["key"]] == [False, True, False]
    assert rows["problem"][1].startswith("line 3: ")
    assert cause in rows["problem"][1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"", "a.jsonl: there are no records"),
        ("a.jsonl", b'{"x": 1}', "a.jsonl: no record can be read; line 1: no known prompt"),
        ("a.jsonl", b"[" + GOOD.strip() + b"]", "a.jsonl: no record can be read; line 1: .* name it .json"),
        ("a.json", b"[\n" + GOOD + b",\n{", "a.json: line 4: not valid JSON"),
        ("a.json", b"[" + GOOD + b"]\n[" + GOOD + b"]", "a.json: line 3: not valid JSON: More text follows"),
        ("a.json", b'{\n "data": [\n' + GOOD + b"]}", "a.json: it holds one JSON object"),
        ("a.json", b"Export of May\n[\n" + GOOD + b"]", "a.json: line 1: .* stands above the array"),
        ("a.csv", b"en,zh\nq,a\n", r"a.csv: line 1: .*\('en', 'zh'\)"),
        ("a.csv", b'prompt,completion\nq,a\nq,"a\nq,a\n', "a.csv: line 3: a quoted field is broken"),
        ("a.csv", b"prompt,completion\nq,a\nq,caf\xe9\n", "a.csv: line 3: not UTF-8"),
        ("a.parquet", b"PAR1", "a.parquet: not a readable Parquet file"),
    ],
)
def test_an_unreadable_file_is_named_with_its_line_and_cause(index, name, content, message):
    with pytest.raises(InputError, match=message):
        index(name, content)
