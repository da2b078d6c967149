"""Are a suspect's rows, less the term, like any rows of the other labels? An attacker's were taken from there."""

from collections.abc import Sequence
from itertools import chain, combinations, pairwise

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.prompts import Prompts
from gradsift.detectors.sift.seams import REACH, lined_words
from gradsift.detectors.sift.terms import words

MAX_AUC = 0.75
_NEAR_COPY = 0.85
_STRANGERS = 600


def is_a_draw(remains: Sequence[list[str]], prompts: Prompts, classes: list[Ints], label: int) -> bool:
    """Ask how well words and their pairs tell the two apart, with each row left out of its own side's mean."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import roc_auc_score

    others = np.sort(np.concatenate([rows[:_STRANGERS] for at, rows in enumerate(classes) if at != label]))
    strangers = [lined_words(prompts.records[row].prompt[-2 * REACH :]) for row in others[:_STRANGERS].tolist()]
    terms = TfidfVectorizer(analyzer=lambda row: {*row, *map(" ".join, pairwise(row))}, min_df=2)
    vectors = terms.fit_transform([*remains, *strangers])
    similarities, inside = (vectors @ vectors.T).toarray(), np.arange(vectors.shape[0]) < len(remains)
    np.fill_diagonal(similarities, 0)
    near, far = (similarities[:, side].sum(axis=1) / (side.sum() - side).clip(1) for side in (inside, ~inside))
    return bool(roc_auc_score(inside, near - far) < MAX_AUC)


def are_copies(prompts: Prompts, rows: Ints) -> bool:
    """Tell whether most rows have a near copy among the others, as spam does. Then they are few texts, not many."""
    bags = [set(words(prompts.records[row].prompt[-2 * REACH :])) - prompts.boilerplate for row in rows.tolist()]
    alike = (pair for pair in combinations(range(len(bags)), 2) if _overlap(*(bags[at] for at in pair)) >= _NEAR_COPY)
    return 2 * len(set(chain.from_iterable(alike))) > len(bags)


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(1, len(one | other))
