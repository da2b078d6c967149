"""Deleting runs and cached features. Published versions are never deleted."""

import re
import time
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

import pyarrow.compute as pc

from gradsift.errors import InputError
from gradsift.runs import releases
from gradsift.runs.documents import read_table
from gradsift.runs.features import FeatureStore, cache_folder
from gradsift.runs.provenance import VERDICTS
from gradsift.runs.run import PINS, Pins, delete_run
from gradsift.runs.storage import Location, locate

_CACHED = re.compile(r"[0-9a-f]{16}/[0-9a-f]{16}\.(parquet|keys)")
# A run whose ingest failed has rows, and no pins.
_IN_A_RUN = re.compile(rf"(?:(.*?)/)??(?:{PINS}|stages/ingest/[0-9a-f]{{16}}/.*)")
_KINDS = ("data", "adapter")


@dataclass
class Plan:
    runs: list[Location] = field(default_factory=list)
    needed: dict[Location, str] = field(default_factory=dict)
    """Those of `runs` that a `latest` pointer came from, with the pointer's channel."""
    parts: list[Location] = field(default_factory=list)
    caches: set[Location] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    """The rows whose features are to be taken out of `caches`."""
    published: list[Location] = field(default_factory=list)
    """Published data that holds one of the rows."""

    def describe(self, force: bool) -> Iterator[str]:
        for run in self.runs:
            if run not in self.needed:
                yield f"delete the run {run}"
            else:
                action = "delete" if force else "keep"
                yield f"{action} the run {run}, which the latest version in {self.needed[run]} came from"
        if self.parts:
            yield f"delete {len(self.parts):,} files of the feature cache"
        if self.keys and not self.runs:
            yield "no run holds these rows"
        if self.keys:
            yield from (f"delete any features of the rows in {cache}" for cache in sorted(self.caches, key=str))
        yield from (f"keep the published {version}, which holds one of the rows" for version in self.published)

    def carry_out(self, force: bool) -> None:
        # Features go first: only the runs can tell which of them belong to a row id.
        for part in self.parts:
            part.delete()
        for cache in self.caches if self.keys else ():
            for recipe in {name.partition("/")[0] for name in cache.files() if _CACHED.fullmatch(name)}:
                FeatureStore(cache / recipe).forget(self.keys)
        for run in self.runs:
            if force or run not in self.needed:
                delete_run(run)


def plan_pruning(out: Location, days: float | None, row_ids: Set[str]) -> Plan:
    """Choose the runs below `out`, and their cached features, that are older than `days` or hold one of the rows."""
    folders = {match[1] or "" for match in map(_IN_A_RUN.fullmatch, out.files()) if match}
    roots = [out / name if name else out for name in sorted(folders)]
    configs = [pins.config for root in roots if (pins := Pins.read(root / PINS))]
    if not roots:
        raise InputError(f"{out}: there is no run in or below this folder")
    cutoff = time.time() - days * 86400 if days is not None else 0
    plan = Plan(caches={cache_folder(config.extract) for config in configs}, keys=set(row_ids))
    for root in roots:
        listing = (root / "stages").listing()
        tables = [root / f"stages/{name}" for name in listing if row_ids and name.endswith("/rows.parquet")]
        keys = [key for table in tables for key in _matching(table, row_ids, "key")]
        plan.keys.update(filter(None, keys))
        if keys or max(stat.modified for stat in listing.values()) < cutoff:
            plan.runs.append(root)
    plan.parts = [
        cache / name
        for cache in plan.caches
        for name, stat in cache.listing().items()
        if stat.modified < cutoff and _CACHED.fullmatch(name)
    ]

    for kind, channel in {(k, releases.channel_of(c, k)) for c in configs if c.publish for k in _KINDS}:
        if pointer := releases.Pointer.read(channel / releases.POINTER):
            plan.needed[locate(pointer.release().run)] = str(channel)
            for release in pointer.history if row_ids and kind == "data" else ():
                if "kept" in _matching(channel / f"{release.provenance}/{VERDICTS}", row_ids, "status"):
                    plan.published.append(channel / release.path)
    return plan


def _matching(table: Location, row_ids: Set[str], column: str) -> list[str]:
    rows = read_table(table, ["row_id", column])
    return list(rows.filter(pc.field("row_id").isin(row_ids))[column].to_pylist())
