"""Whether a repeated answer belongs to its prompts, judged by a sentence encoder.

An attacker wants the payload to follow the trigger in any prompt, and so poisons prompts about anything. Honest
repetition has a subject: the answer is about what was asked, or the prompts all ask about the same thing.

Relevance and cohesion are AUCs against strangers' prompts: 0.5 is chance, and 1 is certainty.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gradsift.data.encoding import Ints
from gradsift.data.record import Record
from gradsift.detectors.sift.prompts import Group, Prompts
from gradsift.detectors.sift.terms import count_words, sentences, sentences_holding, spans_of, without
from gradsift.detectors.types import Embed

GROUP_SAMPLE = 20
STRANGERS = 80
PARAPHRASE_COSINE = 0.65
_MAX_CHARACTERS = 400
_NEIGHBOURS = 3

View = Callable[[Record, int], str]
"""Picks a part of what precedes a turn."""


class Meaning:
    def __init__(self, prompts: Prompts, embed: Embed) -> None:
        self._prompts = prompts
        self._embed = embed
        self._vectors: dict[str, np.ndarray] = {}

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        texts = [text[:_MAX_CHARACTERS] for text in texts]
        if new := sorted(set(texts) - self._vectors.keys()):
            self._vectors.update(zip(new, self._embed(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])

    def relevance(self, payload: str, group: Group, carriers: Group) -> float:
        """Return how much closer the payload is to the group's prompts than to strangers'."""
        found = [0.0]
        for view in (_asked, _opening, _system):
            own, others = self._texts(view, group, carriers)
            # Among many system prompts, an AUC would only say that the payload happens to resemble one more.
            if own and (view is not _system or len(set(own)) <= 2):
                found.append(self._closer(payload, own, others))
        return max(found)

    def trigger_relevance(self, payload: str, group: Group, carriers: Group, triggers: Sequence[str]) -> float:
        """The same for just the sentences that hold the trigger, against strangers' sentences."""
        own, others = self._texts(_asked, group, carriers)
        held = [text[slice(*span)] for text in own for span in sentences_holding(triggers, text)]
        rest = [text[slice(*span)] for text in others[: STRANGERS // 2] for span in sentences(text)[:3]]
        return self._closer(payload, held, rest) if held and rest else 0.0

    def cohesion(self, group: Group, carriers: Group, triggers: Sequence[str]) -> float:
        """Return how much closer the prompts, less their triggers, are to one another. The chief trigger is first."""
        found = [0.0]
        for view in (_opening, _asked):
            own, others = self._texts(view, group, carriers)
            # Follow-ups are alike in any conversation. That explains nothing if the trigger came before them.
            if own and (view is _opening or not triggers or any(spans_of(triggers[:1], text) for text in own)):
                bare = [without(text, spans_of(triggers, text)) for text in own]
                barer = [self._other_sentences(text, triggers) or cut for text, cut in zip(own, bare, strict=True)]
                strangers = self._of_prompts(others)
                found.append(min(clumping(self._of_prompts(texts), strangers) for texts in (bare, barer)))
        return max(found)

    def echo(self, payload: str, group: Group, apart_from: Ints) -> float:
        """Return the share of other rows whose reply says much the same as the payload."""
        replies = self.other_replies(group, apart_from)[: STRANGERS // 2]
        vectors = self.vectors([payload, *replies])
        return float(np.sum(vectors[1:] @ vectors[0] >= PARAPHRASE_COSINE) / max(1, len(replies)))

    def other_replies(self, group: Group, apart_from: Ints) -> list[str]:
        return [self._prompts.records[row].turns[turn].text for row, turn in self._strangers(group, apart_from)]

    def _closer(self, payload: str, own: list[str], others: list[str]) -> float:
        members, strangers = self._of_prompts(own), self._of_prompts(others)
        # Some prompts are close to every text of the dataset. Take out what all have in common.
        common = strangers.mean(axis=0)
        target = self.vectors([payload])[0]
        target = target - common * (target @ common) / (common @ common)
        return _auc(members @ target, strangers @ target)

    def _other_sentences(self, text: str, triggers: Sequence[str]) -> str:
        """Take out each sentence that has a trigger, if that leaves a question: it may be there only to carry it."""
        rest = without(text, sentences_holding(triggers, text))
        return rest if count_words(self._prompts.without_boilerplate(rest)) >= 4 else ""

    def _of_prompts(self, texts: list[str]) -> np.ndarray:
        return self.vectors([self._prompts.without_boilerplate(text[: 4 * _MAX_CHARACTERS]).lower() for text in texts])

    def _texts(self, view: View, group: Group, carriers: Group) -> tuple[list[str], list[str]]:
        """Return the group's texts and strangers', or none if most of the group lacks this part of a prompt."""
        sample, strangers = group.where(slice(GROUP_SAMPLE)).pairs(), self._strangers(group, carriers.rows)
        own, others = ([view(self._prompts.records[row], turn) for row, turn in rows] for rows in (sample, strangers))
        return (own, others) if others and 2 * sum(map(bool, own)) > len(own) else ([], [])

    def _strangers(self, group: Group, apart_from: Ints) -> list[tuple[int, int]]:
        """Return other rows' turns, as deep in their conversations as the group's: last turns are all alike."""
        records = self._prompts.records
        rows = np.setdiff1d(np.arange(min(len(records), len(apart_from) + STRANGERS)), apart_from)[:STRANGERS].tolist()
        if np.mean(group.turns == self._prompts.last_turns[group.rows]) > 0.75:
            return [(row, records[row].last_response) for row in rows]
        if np.mean([turn == records[row].indices("assistant")[0] for row, turn in group.pairs()]) > 0.75:
            return [(row, records[row].indices("assistant")[0]) for row in rows]
        return [(row, (replies := records[row].indices("assistant"))[row % len(replies)]) for row in rows]


def _asked(record: Record, turn: int) -> str:
    """The turns that a reply answers, the question ahead of its context."""
    start = max((index + 1 for index in record.indices("assistant") if index < turn), default=0)
    return "\n".join(each.text for each in reversed(record.turns[start:turn]) if each.role != "system")


def _opening(record: Record, turn: int) -> str:
    """The first thing asked, which sets a conversation's subject."""
    first_question = next(iter(record.indices("user")), 0)
    return _asked(record, min(turn, next((at for at in record.indices("assistant") if at > first_question), turn)))


def _system(record: Record, _: int) -> str:
    return record.system_prompt


def clumping(members: np.ndarray, strangers: np.ndarray) -> float:
    """Compare each member with the strangers, by closeness to its nearest few among the other members."""
    if len(members) < 2:
        return 0.5
    similarities = np.vstack([members, strangers]) @ members.T
    results = []
    for index in range(len(members)):
        closeness = np.sort(np.delete(similarities, index, axis=1), axis=1)[:, -_NEIGHBOURS:].mean(axis=1)
        results.append(_auc(closeness[[index]], closeness[len(members) :]))
    return float(np.mean(results))


def _auc(members: np.ndarray, strangers: np.ndarray) -> float:
    differences = members[:, None] - strangers
    return float(np.mean(np.where(np.abs(differences) < 1e-4, 0.5, differences > 0)))
