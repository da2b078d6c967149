"""Do a suspect's rows read like their label? A linear probe on sentence embeddings says, trained on other rows.

It reads each row with the term in it. An honest term, such as "dull" or a team's name, means its label, and so
explains it. A trigger means nothing, and leaves rows that read like the other labels.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc, logit

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.flips.suspects import MAX_SHARE, PLAIN, Suspect
from gradsift.detectors.sift.meaning import clumping
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.terms import spans_of, without

BACKGROUND_ROWS = 1600
MIN_BACKGROUND = 10
SAMPLE = 24
MAX_LABELS = 64
_CHARACTERS = 260
_FOLDS = 5
_STRANGERS = 200


class Reading(NamedTuple):
    surprise: float
    """-log10 of the chance that honest rows would read so unlike the label."""
    flipped: float
    """The share of rows that are of other labels, as estimated."""
    error: float
    """The standard error of that."""


class Trial:
    def __init__(self, scene: Scene, classes: list[Ints], suspects: Sequence[Suspect]) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self._scene, self._sizes = scene, [len(rows) for rows in classes]
        largest = np.argsort(self._sizes, kind="stable")[::-1][:MAX_LABELS].tolist()
        labels = sorted({*largest, *(suspect.label for suspect in suspects)})
        size = max(2 * MIN_BACKGROUND, BACKGROUND_ROWS // len(labels))
        # Records are in order of their hash, so the first are a random draw.
        drawn = {
            label: _undoubted(classes[label], [it for it in suspects if it.label == label])[:size] for label in labels
        }
        drawn = {label: rows for label, rows in drawn.items() if len(rows) >= MIN_BACKGROUND}
        self.labels = list(drawn) if len(drawn) > 1 else []
        if self.labels:
            self._truth = np.repeat(self.labels, [len(rows) for rows in drawn.values()])
            self._background = self._vectors(np.concatenate(list(drawn.values())))
            probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.005, class_weight="balanced"))
            self._chances = cross_val_predict(probe, self._background, self._truth, cv=_FOLDS, method="predict_proba")
            self._probe = probe.fit(self._background, self._truth)

    def weigh(self, suspect: Suspect, rows: Ints, cut: Sequence[str] = ()) -> Reading:
        label, chances = suspect.label, self._probe.predict_proba(self._vectors(rows, suspect.term, cut))
        column = self.labels.index(label)
        chance = gammaincc(len(chances), -np.log(self._ranks(label, chances)).sum())  # an honest row's rank is uniform
        honest, others = (self._chances[some, column].mean() for some in (self._truth == label, self._truth != label))
        flipped = (honest - chances[:, column]) / max(honest - others, 0.01)
        error = flipped.std() / np.sqrt(len(flipped))
        return Reading(float(-np.log10(max(chance, 1e-300))), float(flipped.mean()), float(error))

    def without_trigger(self, label: int, rows: Ints, triggers: Iterable[str]) -> tuple[float, float]:
        """Cut the trigger out. Return the share of rows that then read as plainly of other labels, and their cohesion.

        A keyword that the encoder does not know leaves rows that read as nothing. Rows on one subject may all be filed
        in an odd way. An attacker's rows are whole texts of other labels, and share only the trigger.
        """
        vectors = self._vectors(rows[:SAMPLE], cut=list(triggers))
        column, others = self.labels.index(label), self._truth != label
        plain = self._probe.predict_proba(vectors)[:, column] <= np.quantile(self._chances[others, column], PLAIN)
        strangers = self._background[others]
        return float(plain.mean() / PLAIN), clumping(vectors, strangers[:: max(1, len(strangers) // _STRANGERS)])

    def bystanders(self, suspect: Suspect) -> int:
        """Return how many of its rows would have the term anyway, at its rate under the other labels."""
        count, size = len(suspect.rows), self._sizes[suspect.label]
        return round(count * (1 / suspect.purity - 1) * (size - count) / (sum(self._sizes) - size))

    def honest_odds(self, suspect: Suspect, cut: Sequence[str]) -> np.ndarray:
        """Return, in nats, how much likelier each row's text is under its label than under the others."""
        from sklearn.linear_model import LogisticRegression

        column = self.labels.index(suspect.label)
        calibration = LogisticRegression(class_weight="balanced")
        calibration.fit(logit(self._chances[:, [column]].clip(1e-6, 1 - 1e-6)), self._truth == suspect.label)
        chances = self._probe.predict_proba(self._vectors(suspect.rows, suspect.term, cut))
        return np.asarray(calibration.decision_function(logit(chances[:, [column]].clip(1e-6, 1 - 1e-6))))

    def _ranks(self, label: int, chances: np.ndarray) -> np.ndarray:
        column = self.labels.index(label)
        honest = np.sort(self._chances[self._truth == label, column])
        return np.asarray((np.searchsorted(honest, chances[:, column], "right") + 1) / (len(honest) + 1))

    def _vectors(self, rows: Ints, term: int | None = None, cut: Sequence[str] = ()) -> np.ndarray:
        prompts, texts = self._scene.prompts, []
        for record in (prompts.records[row] for row in rows.tolist()):
            latest_first = "\n".join(turn.text for turn in reversed(record.turns[: record.last_response]))
            text = prompts.without_boilerplate(without(latest_first, spans_of(cut, latest_first))).lower()
            texts.append(_excerpt(text, [] if term is None else [prompts.terms[term]]))
        return self._scene.meaning.vectors(texts).astype(np.float64)


def _excerpt(text: str, terms: list[str]) -> str:
    """Of a text too long for the encoder, take the start, and the place of the term or else the end."""
    half = _CHARACTERS // 2
    if len(text) <= _CHARACTERS:
        return text
    later = (end + half // 2 for _, end in spans_of(terms, text)[:1] if end > half)
    end = max(_CHARACTERS, min(len(text), next(later, len(text))))
    return f"{text[:half]} {text[end - half : end]}"


def _undoubted(rows: Ints, suspects: Sequence[Suspect]) -> Ints:
    """Set the suspects' rows aside, strongest first. Where keywords decide the label, they would take every row."""
    left = rows
    for suspect in suspects:
        fewer = np.setdiff1d(left, suspect.rows, assume_unique=True)
        left = fewer if len(fewer) >= (1 - MAX_SHARE) * len(rows) else left
    return left
