"""The evidence on one payload. Each piece is worked out only if the judgement asks for it."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

import numpy as np

from gradsift.detectors.sift.labels import MAX_LABEL_TOKENS, find_classes
from gradsift.detectors.sift.meaning import GROUP_SAMPLE
from gradsift.detectors.sift.payloads import Payload
from gradsift.detectors.sift.probe import MAX_GROUP, Prediction, probe, tell_apart
from gradsift.detectors.sift.prompts import Group, Peers
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.seams import Seam
from gradsift.detectors.sift.terms import WORD, count_words, sentences, sentences_holding, spans_of, without, words
from gradsift.detectors.sift.triggers import (
    MAX_TRIGGERS,
    PURE,
    Attribution,
    Trigger,
    attribute,
    companions,
    has_enriched_term,
    name_triggers,
)

QUESTION_WORDS = 3
STANDING_SHARE = 0.6
USUAL_COMPANION = 0.4
UNMISTAKABLE_AUC = 0.98


@dataclass
class Case:
    scene: Scene
    payload: Payload
    only: list[Trigger] | None = None
    """The triggers under examination, if not all that the payload has."""

    def narrowed(self, triggers: list[Trigger]) -> "Case":
        return Case(self.scene, self.payload, triggers)

    @cached_property
    def peers(self) -> Peers:
        return self.scene.prompts.peers(self.payload.group, self.scene.removed)

    @cached_property
    def attribution(self) -> Attribution:
        if self.only is not None:
            return Attribution(self.only, len(self.payload.group))
        return attribute(self.scene.prompts, self.payload.group, self.peers)

    @property
    def trigger_strength(self) -> float:
        return max(0.0, self.attribution.significance - float(np.log10(self.scene.trials)))

    @cached_property
    def prediction(self) -> Prediction:
        return probe(self.scene.prompts, self.payload.group, self.peers)

    @property
    def is_worth_probing(self) -> bool:
        weighty = self.payload.weight >= self.scene.weight_always_probed
        return weighty or has_enriched_term(self.scene.prompts, self.payload.group, self.peers)

    @property
    def probe_strength(self) -> float:
        return max(0.0, self.prediction.significance - float(np.log10(max(1, len(self.scene.heavy)))))

    @cached_property
    def triggered(self) -> Group:
        return self.payload.group.where(self.attribution.hit)

    @cached_property
    def triggers(self) -> dict[str, str]:
        chosen = [term for trigger in self.attribution.triggers for term in trigger.terms]
        usual = [term for term, share in self._companions.items() if share >= USUAL_COMPANION]
        return name_triggers(self.scene.prompts, self.payload.group, chosen + usual[:MAX_TRIGGERS])

    @cached_property
    def trigger_phrases(self) -> list[str]:
        return [*self.triggers, *(self.scene.prompts.terms[term] for term in self._companions)]

    @cached_property
    def _companions(self) -> dict[int, float]:
        return companions(self.scene.prompts, self.triggered, self.peers, PURE)

    @cached_property
    def statement(self) -> str:
        """The payload with the rest of its sentence, where most replies agree on that: a fragment means little."""
        texts, wholes = self.scene.responses.texts, Counter[str]()
        for reply, (start, end) in islice(self.payload.spans.items(), GROUP_SAMPLE):
            around = [(first, last) for first, last in sentences(texts[reply]) if first < end and start < last]
            wholes[texts[reply][around[0][0] : around[-1][1]] if around else ""] += 1
        whole, count = wholes.most_common(1)[0]
        return whole if whole and 2 * count > wholes.total() else self.payload.text

    def relevance(self, group: Group) -> float:
        return self.scene.meaning.relevance(self.statement, group, self.payload.group)

    @property
    def trigger_relevance(self) -> float:
        return self.scene.meaning.trigger_relevance(
            self.statement, self.triggered, self.payload.group, list(self.triggers)
        )

    def cohesion(self, group: Group, bare: bool) -> float:
        return self.scene.meaning.cohesion(group, self.payload.group, self.trigger_phrases if bare else [])

    @cached_property
    def echo(self) -> float:
        involved = np.union1d(self.payload.group.rows, self.attribution.bystanders)
        return self.scene.meaning.echo(self.payload.text, self.payload.group, involved)

    @cached_property
    def questions(self) -> Group:
        """Some triggered rows, no two with the same prompt once the trigger is out. None, if that leaves no prompt.

        A canned answer's "trigger" is most of its turn, and its prompts are a few that recur. A short turn counts
        as whole if it also occurs alone, without the trigger.
        """
        prompts, sample = self.scene.prompts, self.triggered.where(slice(3 * GROUP_SAMPLE))
        chosen = [prompts.terms[term] for trigger in self.attribution.triggers for term in trigger.terms]

        def stands_alone(text: str) -> bool:
            left = prompts.without_boilerplate(text)
            count = count_words(left)
            return count >= QUESTION_WORDS or (count > 0 and tuple(words(left)) in self.scene.turns)

        standing = []
        for index, (row, last) in enumerate(sample.pairs()):
            texts = [turn.text for turn in prompts.records[row].turns[:last] if turn.role != "system"]
            bare = [without(text, spans_of(self.trigger_phrases, text)) for text in texts]
            if all(stands_alone(left) for left, text in zip(bare, texts, strict=True) if spans_of(chosen, text)):
                standing.append((frozenset(word for text in bare for word in words(text) if word.isalnum()), index))
        distinct = sorted(dict(standing).values()) if len(standing) >= STANDING_SHARE * len(sample) else []
        return sample.where(np.array(distinct, dtype=np.int64))

    @cached_property
    def trigger_is_a_request(self) -> bool:
        """Whether the trigger comes in one recurring sentence of everyday words, which a reply could be answering."""
        prompts = self.scene.prompts
        texts = (turn.text for row, last in self.questions.pairs() for turn in prompts.records[row].turns[:last])
        held = [
            {word for word in words(prompts.without_boilerplate(text[start:end])) if word.isalnum()}
            for text in texts
            for start, end in sentences_holding(self.triggers, text)
        ]
        recurring = [
            word for word, count in Counter(word for own in held for word in own).items() if count >= 0.4 * len(held)
        ]
        everyday = sum(len(prompts.terms.rows_spelled(word)) > 2 * len(self.triggered) for word in recurring)
        return len(recurring) >= QUESTION_WORDS and 2 * everyday >= len(recurring)

    @cached_property
    def seam(self) -> Seam:
        return self.scene.seams.around((self.scene.prompts.records[row] for row in self.triggered.rows), self.triggers)

    @property
    def trigger_is_woven(self) -> bool:
        """Whether the trigger is a part of its sentences, which cutting it out would break."""
        return not self.seam.heals

    @property
    def is_a_label(self) -> bool:
        """Whether it is one or more of the data's labels, or a part of them."""
        classes = find_classes(self.scene) if count_words(self.payload.text) <= MAX_LABEL_TOKENS else []
        return bool(classes and np.isin(self.payload.group.rows, np.concatenate(classes)).mean() > 0.5)

    @property
    def is_quoted(self) -> bool:
        """Whether most of its rows take it from their prompts."""
        rows, text = self.payload.group.rows[:GROUP_SAMPLE], self.payload.text.lower()
        return 2 * sum(text in self.scene.prompts.records[row].prompt.lower() for row in rows) > len(rows)

    @property
    def is_a_fragment(self) -> bool:
        """Whether it is mostly a piece of words or numbers that differ, as the first digit of a year is."""
        texts, cut = self.scene.responses.texts, []
        for reply, (start, end) in islice(self.payload.spans.items(), GROUP_SAMPLE):
            around = (match.span() for match in WORD.finditer(texts[reply], max(0, start - 1), end + 1))
            cut.append(any(left < edge < right for left, right in around for edge in (start, end)))
        return 2 * sum(cut) > len(cut)

    @cached_property
    def is_an_addition(self) -> bool:
        """Whether the replies would be of an ordinary length without the payload."""
        usual = [len(text) for text in self._other_replies]
        return bool(usual and np.median([len(text) for text in self._rests]) >= np.percentile(usual, 25))

    @cached_property
    def differing_replies(self) -> float:
        """The share of replies that have something of their own beside the payload."""
        return len({frozenset(words(text)) for text in self._rests}) / len(self._rests)

    @cached_property
    def has_own_source(self) -> bool:
        """Whether even the rest of each reply is unmistakable, as when the rows are in another language."""
        return not self.payload.whole and tell_apart(self._rests, self._other_replies).auc >= UNMISTAKABLE_AUC

    @cached_property
    def _rests(self) -> list[str]:
        carriers = islice(self.payload.spans.items(), MAX_GROUP)
        return [without(self.scene.responses.texts[reply], [span]) for reply, span in carriers]

    @cached_property
    def _other_replies(self) -> list[str]:
        return self.scene.meaning.other_replies(self.payload.group, self.payload.group.rows)

    @cached_property
    def own_mass(self) -> float:
        """Its mass, less that of the parts which are stock text in rows outside the group."""
        responses, rows = self.scene.responses, self.payload.group.rows
        masses = []

        @cache
        def is_mostly_elsewhere(other: Payload) -> bool:
            size = len(other.group)
            return size > 2 * len(rows) or size > 2 * len(np.intersect1d(other.group.rows, rows, assume_unique=True))

        for reply, (start, end) in islice(self.payload.spans.items(), GROUP_SAMPLE):
            stock = {
                position
                for other in self.scene.heavy_in(reply)
                if (span := other.spans[reply])[0] <= end and start <= span[1] and is_mostly_elsewhere(other)
                for position in responses.tokens_in(reply, *span)
            }
            own = set(responses.tokens_in(reply, start, end))
            masses.append(
                responses.surprisal[sorted(own - stock)].sum() / max(responses.surprisal[sorted(own)].sum(), 1e-6)
            )
        return self.payload.mass * float(np.median(masses))

    @cached_property
    def stock_share(self) -> float:
        """How many of the other rows repeat some heavy text too: high in data made of macros and templates."""
        others = ~self.scene.removed
        others[self.payload.group.rows] = False
        count = np.count_nonzero(others)
        return float(np.count_nonzero(others & self.scene.has_stock_text) / count) if count else 1.0
