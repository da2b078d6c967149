"""Which rows are a classification task: those whose answer is one of a closed set of short ones."""

from collections import defaultdict

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.scene import Scene

MAX_LABEL_TOKENS = 12
MIN_CLASS_ROWS = 20
CLOSED = 0.8
PROMINENT = 0.03
"""Answers to trivia are short too, and some recur. So classes must hold most short answers, or each a good share."""


def find_classes(scene: Scene) -> list[Ints]:
    """Return the rows of each label, or nothing. Rows that an earlier finding removed are left out."""
    responses, by_answer = scene.responses, defaultdict(list)
    last = responses.turn == scene.prompts.last_turns[responses.record]
    short = last & (np.diff(responses.first_token) <= MAX_LABEL_TOKENS) & ~scene.removed[responses.record]
    bounds = zip(responses.first_token[:-1][short].tolist(), responses.first_token[1:][short].tolist(), strict=True)
    for row, (first, end) in zip(responses.record[short].tolist(), bounds, strict=True):
        by_answer[responses.token[first:end].tobytes()].append(row)
    by_label: dict[str, list[int]] = defaultdict(list)
    for rows in (rows for rows in by_answer.values() if len(rows) > 1):
        by_label[as_label(label_of(scene, rows[0]))] += rows
    classes = [np.sort(rows) for label, rows in sorted(by_label.items()) if label and len(rows) >= MIN_CLASS_ROWS]
    if sum(map(len, classes)) < CLOSED * short.sum():
        classes = [rows for rows in classes if len(rows) >= PROMINENT * short.sum()]
    return classes if len(classes) > 1 else []


def as_label(answer: str) -> str:
    return answer.strip().lower().rstrip(".")


def label_of(scene: Scene, row: int) -> str:
    record = scene.prompts.records[row]
    return record.turns[record.last_response].text.strip()
