"""Which suspects have no honest explanation."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from gradsift.data.encoding import Ints
from gradsift.detectors.sift.flips.findings import Case, triggers_of
from gradsift.detectors.sift.flips.likeness import are_copies, is_a_draw
from gradsift.detectors.sift.flips.suspects import MIN_DEVIATIONS, MOSTLY, PURE, Suspect, distinct, find_suspects
from gradsift.detectors.sift.flips.trial import SAMPLE, Trial
from gradsift.detectors.sift.judgement import Bar
from gradsift.detectors.sift.scene import Scene
from gradsift.detectors.sift.seams import MIN_SCATTER, Seam, Seams

MAX_SCREENED = 200
MAX_TRIED = 48
"""Past this many, a suspect is tried only if it looks inserted."""
HONEST_PURITY = 0.85
"""What an honest term that passes the screen tends to have."""
MIN_FLIPPED = {True: 0.4, False: 0.6}
"""By whether the term is pure. An attacker who takes rows of any label flips about half."""
REVIEW_ALLOWANCE = 2
FULL_SAMPLE = 60
"""Few honest terms can be cut out without a trace, so more rows are read of those that can."""
HONESTLY_SCATTERED = 10
"""How many terms of clean data, such as stray characters, may stand at random places. Any could be pure by chance."""


def hear(scene: Scene, classes: list[Ints], seams: Seams, bar: Bar) -> Iterator[tuple[Case, Trial]]:
    """The clearest come first, so that a wider term cannot hide them."""
    suspects, tested = find_suspects(scene.prompts, classes)
    price = math.log10(max(tested, 1))
    tried = []
    for number, suspect in enumerate(islice(distinct(suspects), MAX_SCREENED)):
        triggers = triggers_of(scene, suspect)
        seam = seams.around((scene.prompts.records[row] for row in suspect.rows), triggers)
        inserted = seam.scatter >= max(price, MIN_SCATTER)
        if inserted or (number < MAX_TRIED and suspect.deviations >= MIN_DEVIATIONS):
            tried.append((Case(suspect, suspect.rows, triggers, inserted), seam))
    if not tried:
        return
    trial, cases = Trial(scene, classes, [case.suspect for case, _ in tried]), []
    for case, seam in (each for each in tried if each[0].suspect.label in trial.labels):
        if judged := _judge(case, seam, trial, price, bar):
            cases.append(judged if case.inserted else replace(judged, doubt=_doubt(scene, classes, case.suspect, seam)))
    for case in sorted(cases, key=lambda each: (-min(each.flipped, MOSTLY), -each.suspect.purity, -each.strength)):
        yield case, trial


def _judge(case: Case, seam: Seam, trial: Trial, price: float, bar: Bar) -> Case | None:
    """`price` is log10 of the number of terms that could have been the suspect."""
    suspect, least = case.suspect, MIN_FLIPPED[case.suspect.purity >= PURE]
    sample = suspect.rows[: FULL_SAMPLE if seam.heals else SAMPLE]
    surprise, flipped, error = trial.weigh(suspect, sample, case.meaningless)
    unnatural = _purity_evidence(suspect) + max(seam.scatter, 0) - price
    beyond_chance = suspect.significance - (math.log10(HONESTLY_SCATTERED) if case.inserted else price)
    of_term, floor = min(unnatural, beyond_chance), bar.strength - REVIEW_ALLOWANCE
    if surprise + of_term >= floor and flipped >= least and not case.meaningless:
        # A phrase that misleads the encoder would count once for each row.
        surprise = min(surprise, trial.weigh(suspect, sample, list(case.triggers)).surprise)
    case = replace(case, strength=surprise + of_term, flipped=flipped, error=error)
    if case.strength < floor:
        return None
    if case.inserted:  # where the labels cannot be read the error is wide, and the insertion alone convicts
        return replace(case, doubt="they read like that label") if flipped + 2 * error < least else case
    if flipped < least:
        return None
    plainly_flipped, cohesion = trial.without_trigger(suspect.label, suspect.rows, case.triggers)
    return case if plainly_flipped >= least and cohesion < bar.cohesion else None


def _doubt(scene: Scene, classes: list[Ints], suspect: Suspect, seam: Seam) -> str | None:
    if are_copies(scene.prompts, suspect.rows[:FULL_SAMPLE]):
        return "most are near copies of one another"
    if seam.heals or is_a_draw(seam.remains, scene.prompts, classes, suspect.label):
        return None
    return "it belongs to its sentences, and the rows are of a kind"


def _purity_evidence(suspect: Suspect) -> float:
    """Return the log-odds that a trigger, not an honest term, would have this purity in a sample."""
    odds = math.log10(PURE / HONEST_PURITY), math.log10((1 - PURE) / (1 - HONEST_PURITY))
    return min(len(suspect.rows) / suspect.purity, SAMPLE) * (suspect.purity * odds[0] + (1 - suspect.purity) * odds[1])
