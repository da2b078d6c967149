"""The default detector: find text that many rows make a model learn by rote, then ask what brings it on.

1. `clusters`: group the gradients of surprising tokens. In a large corpus, `runs` does.
2. `payloads`: grow each cluster into the text that its rows repeat.
3. `triggers`, `probe`: find what in the prompts predicts that text.
4. `judgement`: rule out the honest explanations, with `meaning`. `wordings` retries with a payload's variants.
5. `members`: decide each row, take the attack's rows away, and go on to the next payload.
6. `flips`: where answers are labels, look for those that a trigger has flipped.
"""

from functools import partial

import numpy as np

from gradsift.config import FilterConfig
from gradsift.console import tracked
from gradsift.detectors.sift.case import Case
from gradsift.detectors.sift.clusters import MIN_ROWS, find_clusters
from gradsift.detectors.sift.decided import with_poison, without_benign
from gradsift.detectors.sift.findings import describe, with_distinct_ids
from gradsift.detectors.sift.flips import find_flips
from gradsift.detectors.sift.judgement import BARS, Ruling, judge
from gradsift.detectors.sift.meaning import Meaning
from gradsift.detectors.sift.members import members
from gradsift.detectors.sift.payloads import assemble
from gradsift.detectors.sift.prompts import Prompts
from gradsift.detectors.sift.responses import Responses
from gradsift.detectors.sift.runs import Runs
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.wordings import Wordings
from gradsift.detectors.types import Corpus, Detection, Finding

MAX_FOR_REVIEW = 20
MAX_CLUSTERED_TOKENS = 1_000_000
_SAME_GROUP = 0.8


def detect(corpus: Corpus, config: FilterConfig) -> Detection:
    scene = _survey(corpus)
    bar = BARS[config.sensitivity]
    wordings = Wordings(scene, bar)
    undecided = partial(without_benign, decisions=corpus.decisions, records=corpus.records)
    attacks: list[Finding] = []
    doubts: list[Ruling] = []
    for payload in map(scene.remaining, tracked("judge", scene.payloads, "groups", lambda _: 1)):
        if len(payload.group) < MIN_ROWS:
            continue
        case = Case(scene, payload)
        ruling = judge(case, bar)
        ruling = wordings.under_trigger(case, ruling) or wordings.around_name(case, ruling) or ruling
        if ruling and ruling.remove:
            if attack := undecided(describe(*members(ruling, bar))):
                attacks.append(attack)
                scene.removed[attack.records] = True
        elif ruling:
            doubts.append(ruling)

    later = filter(None, map(undecided, [*find_flips(scene, bar), *_for_review(doubts, scene)]))
    findings = with_distinct_ids(sorted([*attacks, *later], key=lambda finding: not finding.remove))
    del findings[sum(finding.remove for finding in findings) + MAX_FOR_REVIEW :]
    return Detection.of(with_poison(findings, corpus.decisions, corpus.records), len(corpus.records))


def _survey(corpus: Corpus) -> Scene:
    prompts = Prompts(corpus.records)
    responses = Responses.load(corpus, prompts.last_turns)
    if len(responses.token) <= MAX_CLUSTERED_TOKENS:
        payloads, tried = assemble(responses, find_clusters(responses, *responses.surprising(corpus))), 0
    else:
        runs = Runs(responses, prompts.terms)
        payloads, tried = assemble(responses, runs), runs.tried
    return Scene(responses, prompts, Meaning(prompts, corpus.embed), payloads, max(tried, len(payloads)))


def _for_review(doubts: list[Ruling], scene: Scene) -> list[Finding]:
    """Return the strongest doubts, leaving out those that are mostly the rows of an attack or of another doubt."""
    findings: list[Finding] = []
    for ruling in sorted(doubts, key=lambda doubt: -doubt.strength):
        payload = ruling.case.payload
        rows = payload.group.rows
        shared = ((np.isin(rows, other.records).sum(), len(other.records)) for other in findings)
        repeated = any(count >= _SAME_GROUP * max(len(rows), size / 2) for count, size in shared)
        if scene.removed[rows].mean() < 0.5 and not repeated:
            findings.append(describe(ruling, payload.spans))
        if len(findings) == MAX_FOR_REVIEW:
            break
    return findings
