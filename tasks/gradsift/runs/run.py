"""A run's folder: where each step's artifacts lie, and whether they are current.

    stages/pins.json                       the config, input digests, model revisions and decisions, fixed at ingest
    stages/STEP/FINGERPRINT/               artifacts, then manifest.json, written last
    stages/extract/FINGERPRINT/I-of-N/     the same, per shard
    stages/exports.json                    which step wrote each result at the top of the folder

Every fingerprint follows from the config and the pins, so a stage that runs alone finds its inputs with no
help from a scheduler, and cannot mistake an older run's artifacts for them.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from gradsift.config import Config, ModelConfig
from gradsift.data.decision import Decision
from gradsift.errors import GateBlocked, InputError
from gradsift.pipeline import STAGE_VERSIONS, Shard, Step, graph
from gradsift.runs.documents import FORMAT_VERSION, Document, fingerprint
from gradsift.runs.storage import Location, locate

MANIFEST = "manifest.json"
PINS = "stages/pins.json"
_EXPORTS = "stages/exports.json"


class Pins(Document):
    config: Config
    as_of: datetime
    """The end of the data's interval, or else when it was read."""
    sources: dict[str, str]
    """The SHA-256 of each input file, by address."""
    versions: dict[str, str]
    """What the store called each: an S3 version id or ETag, or a file's time of change."""
    revisions: dict[str, str]
    """The resolved revision of each model, by `model_label`."""
    decisions: list[Decision]
    fingerprints: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Each step's, so that a later version, which would compute others, still finds this run's artifacts."""


class Check(BaseModel):
    """One limit of a gate, named for its config key."""

    name: str
    passed: bool
    actual: float | None
    limit: float
    objection: str
    """What to say if it did not pass."""


class Manifest(Document):
    step: str
    lineage: dict[str, str]
    """The fingerprints of this step and of every step behind it."""
    settings: dict[str, Any]
    files: dict[str, int]
    """The size of each artifact."""
    exports: dict[str, str]
    """The SHA-256 of each result at the top of the run's folder."""
    stats: dict[str, Any]
    columns: dict[str, str]
    """The type of each column of the step's main output."""
    checks: list[Check]
    seconds: float

    @property
    def blocked(self) -> list[str]:
        return [check.objection for check in self.checks if not check.passed]


class _Exports(Document):
    lineages: dict[str, dict[str, str]] = {}  # noqa: RUF012 (pydantic copies defaults)


@dataclass(frozen=True)
class Outcome:
    """What a stage tells its manifest: counts and addresses, never row text."""

    stats: dict[str, Any]
    exports: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)


def model_label(model: ModelConfig) -> str:
    return f"{model.name}@{model.revision}" if model.revision else model.name


def read_pins(root: Location) -> Pins:
    pins = Pins.read(root / PINS)
    if pins is None:
        raise InputError(f"{root}: nothing has been ingested here; run `gradsift ingest` first")
    return pins


def delete_run(root: Location) -> None:
    """Delete all that gradsift wrote in a run's folder. The pins go last, so that a killed deletion is found again."""
    _withdraw(root, lambda _: True)
    for step in {name.partition("/")[0] for name in (root / "stages").files() if "/" in name}:
        (root / f"stages/{step}").delete_folder()
    (root / "stages").delete_folder()


def _withdraw(root: Location, is_unwanted: Callable[[dict[str, str]], bool]) -> None:
    def without(content: bytes | None) -> bytes:
        lineages = _Exports.parse(content, root / _EXPORTS).lineages if content else {}
        for name in [name for name, lineage in lineages.items() if is_unwanted(lineage)]:
            if ".." not in name.split("/") and not name.startswith("/"):
                (root / name).delete()
            del lineages[name]
        return _Exports(lineages=lineages).dump().encode()

    (root / _EXPORTS).update(without)


class Run:
    def __init__(self, config: Config, pins: Pins, root: Location | None = None, as_stored: bool = False) -> None:
        self.config = config
        self.pins = pins
        self.root = root or locate(config.folder)
        self.steps = graph(config)
        self._lineages: dict[str, dict[str, str]] = {}
        for step in self.steps.values():
            behind = {name: value for need in step.needs for name, value in self._lineages[need].items()}
            own = pins.fingerprints[step.name] if as_stored else self._fingerprint(step, behind)
            self._lineages[step.name] = {**behind, step.name: own}

    @classmethod
    def open(cls, config: Config) -> Self:
        """Open the run that the last ingest into its folder began."""
        return cls(config, read_pins(locate(config.folder)))

    def begin(self) -> None:
        """Make this the folder's current run."""
        self.sweep()
        self.pins.fingerprints = {name: self.fingerprint(name) for name in self.steps}
        self.pins.write(self.root / PINS)

    def pinned(self, model: ModelConfig) -> ModelConfig:
        if model_label(model) not in self.pins.revisions:
            raise InputError(f"{self.root}: model {model.name} was not part of the last ingest; run `gradsift ingest`")
        return model.model_copy(update={"revision": self.pins.revisions[model_label(model)]})

    def fingerprint(self, name: str) -> str:
        return self._lineages[name][name]

    def folder(self, name: str, shard: Shard | None = None) -> Location:
        folder = self.root / f"stages/{name}/{self.fingerprint(name)}"
        return folder / str(shard) if shard else folder

    def finished(self, name: str, shard: Shard | None = None) -> Manifest | None:
        """Return the manifest, if it and everything that it lists are in place."""
        folder = self.folder(name, shard)
        manifest = Manifest.read(folder / MANIFEST)
        if manifest is None or not manifest.files.items() <= folder.files().items():
            return None
        exports = ((self.root / export, digest) for export, digest in manifest.exports.items())
        return manifest if all(at.size() is not None and at.digest() == digest for at, digest in exports) else None

    def finished_shards(self, name: str) -> dict[Shard, Manifest]:
        """Return a whole set of finished shards, whatever its size, or nothing."""
        matches = (re.fullmatch(rf"0-of-(\d+)/{MANIFEST}", file) for file in self.folder(name).files())
        for count in sorted(int(match[1]) for match in matches if match):
            shards = (Shard(index, count) for index in range(count))
            done = {shard: manifest for shard in shards if (manifest := self.finished(name, shard))}
            if len(done) == count:
                return done
        return {}

    def manifests(self, name: str) -> list[Manifest]:
        """Return a finished step's manifests, one per shard; none if it is unfinished."""
        if self.steps[name].sharded:
            return list(self.finished_shards(name).values())
        manifest = self.finished(name)
        return [manifest] if manifest else []

    def adopt(self, step: Step, others: Iterable[Location]) -> None:
        """Copy a step that another run has finished with the same fingerprint, if its results all lie in its folder."""
        for other in () if step.sharded else (Run(self.config, self.pins, root) for root in others):
            manifest = other.finished(step.name)
            if manifest and not manifest.exports and not self.finished(step.name):
                for name in (*manifest.files, MANIFEST):
                    (self.folder(step.name) / name).copy_from(other.folder(step.name) / name)

    def check_ready(self, step: Step) -> None:
        for need in step.needs:
            manifests = self.manifests(need)
            if not manifests:
                command = self.steps[need].stage + f" --step {need}" * bool(self.steps[need].variant)
                raise InputError(
                    f"{self.root}: {step.name} needs {need}, which is unfinished, damaged or made with another "
                    f"config; run `gradsift {command}` first"
                )
            self.check_passed(manifests[0])

    def check_passed(self, manifest: Manifest) -> None:
        if manifest.blocked:
            judged = "the drill failed" if self.config.poison else "the gate blocked the adapter"
            opening = "the gate blocked the data" if manifest.step == "gate" else judged
            raise GateBlocked(f"{opening}: {'; '.join(manifest.blocked)}. See {self.root / 'report.html'}")

    def check_gates(self) -> None:
        for name in ("gate", "evaluate"):
            if name in self.steps and (manifest := self.finished(name)):
                self.check_passed(manifest)

    def commit(self, step: Step, shard: Shard | None, outcome: Outcome, seconds: float) -> Manifest:
        folder = self.folder(step.name, shard)
        manifest = Manifest(
            step=step.name,
            lineage=self._lineages[step.name],
            settings=step.settings,
            files={name: size for name, size in folder.files().items() if name != MANIFEST},
            exports={name: (self.root / name).digest() for name in outcome.exports},
            stats=outcome.stats,
            columns=outcome.columns,
            checks=outcome.checks,
            seconds=round(seconds, 2),
        )
        manifest.write(folder / MANIFEST)
        return manifest

    def claim(self, step: str, names: Iterable[str]) -> None:
        """Note results before writing them at the top of the folder, so that `sweep` finds them even after a kill."""
        claimed = dict.fromkeys(names, self._lineages[step])

        def add(content: bytes | None) -> bytes:
            ledger = _Exports.parse(content, self.root / _EXPORTS) if content else _Exports()
            return _Exports(lineages=ledger.lineages | claimed).dump().encode()

        (self.root / _EXPORTS).update(add)

    def sweep(self) -> None:
        """Delete what an earlier input or config left here, and nothing that gradsift did not write."""
        _withdraw(self.root, self._is_stale)
        matches = (re.match(r"([a-z-]+)/([0-9a-f]{16})/", name) for name in (self.root / "stages").files())
        for step, value in {(match[1], match[2]) for match in matches if match}:
            if self._is_stale({step: value}):
                (self.root / f"stages/{step}/{value}").delete_folder()

    def _is_stale(self, lineage: dict[str, str]) -> bool:
        return any(name in self.steps and self.fingerprint(name) != value for name, value in lineage.items())

    def _fingerprint(self, step: Step, behind: dict[str, str]) -> str:
        return fingerprint(
            {
                "format": FORMAT_VERSION,
                "algorithm": [step.name, STAGE_VERSIONS[step.stage]],
                "settings": step.settings,
                "models": [self.pinned(each).model_dump(exclude={"device", "gpus"}) for each in step.models],
                "decisions": [each.model_dump() for each in self.pins.decisions if step.stage == "filter"],
                "inputs": behind or self.pins.sources,
            }
        )
