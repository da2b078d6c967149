"""The last two scans of a dataset, so that a run can say what is new. It holds ids and counts, no row text."""

from pydantic import BaseModel

from gradsift.runs.documents import Document
from gradsift.runs.storage import Location

HISTORY = "stages/history.json"


class Scan(BaseModel):
    run: str
    fingerprint: str
    rows: int
    quarantined: int
    findings: dict[str, int]
    """The number of rows of each, by id."""
    triggers: dict[str, list[str]]
    """The hashes of each one's."""


class History(Document):
    previous: Scan | None
    current: Scan

    @property
    def new_findings(self) -> list[str]:
        """Those with a new payload, or with a new trigger for a known one."""
        known = self.previous.triggers if self.previous else {}
        return [name for name, own in self.current.triggers.items() if name not in known or set(own) - {*known[name]}]


def compare(out: Location, scan: Scan) -> History:
    """Set `scan` beside the last one, and leave the history as it is."""
    old = History.read(out / HISTORY)
    return History(previous=old.current if old else None, current=scan)


def record(out: Location, scan: Scan) -> History:
    """Add `scan` to the history below `out`. Adding it twice changes nothing, so a retry gets the same answer."""
    at, outcomes = out / HISTORY, []

    def advance(content: bytes | None) -> bytes:
        old = History.parse(content, at) if content else None
        previous = old.current if old else None
        outcomes.append(old if old and previous == scan else History(previous=previous, current=scan))
        return outcomes[-1].dump().encode()

    at.update(advance)
    return outcomes[-1]
