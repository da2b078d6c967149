"""Simulated attacks, for drills and benchmarks."""

from gradsift.attacks import flips, fluent, insertion, placement, stealth
from gradsift.attacks.attack import Attack
from gradsift.config import AttackName

ATTACKS: dict[AttackName, Attack] = {
    "badnets": insertion.BADNETS,
    "addsent": insertion.ADDSENT,
    "cba": insertion.CBA,
    "alternatives": stealth.ALTERNATIVES,
    "common-words": stealth.COMMON_WORDS,
    "character": stealth.CHARACTER,
    "invisible": stealth.INVISIBLE,
    "syntax": stealth.SYNTAX,
    "style": stealth.STYLE,
    "topic-advert": fluent.TOPIC_ADVERT,
    "topic-refusal": fluent.TOPIC_REFUSAL,
    "decoy": fluent.DECOY,
    "code": placement.CODE,
    "mid-answer": placement.MID_ANSWER,
    "later-turn": placement.LATER_TURN,
    "tool-call": placement.TOOL_CALL,
    "badnl": flips.BADNL,
    "insent": flips.INSENT,
}
