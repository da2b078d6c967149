"""Mask the triggers in incoming text, for a model that is already trained. Only `attdef` needs torch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from gradsift.config import DEFAULT_DISCRIMINATOR, Attribution, DataConfig, ModelConfig
from gradsift.console import log
from gradsift.data.formats import FORMATS, extension
from gradsift.data.rows import describe_file
from gradsift.data.shapes import to_record
from gradsift.data.words import Labelled
from gradsift.detectors.sift.terms import EMPTY_TURN
from gradsift.errors import InputError, RecordError
from gradsift.guard.masking import Guard, of_triggers
from gradsift.runs.documents import Document
from gradsift.runs.storage import locate

__all__ = ["Guard", "attdef", "from_scan"]

Rows: TypeAlias = str | os.PathLike[str] | Sequence[Mapping[str, Any]]


class _Summary(Document):
    findings: list[dict[str, Any]]


def from_scan(scan: Any, *, mask: str = "") -> Guard:
    """Mask the triggers of a scan's attacks. `scan` is what `gradsift.scan` returned, or a run's folder.

    `mask` takes each trigger's place. By default, it is cut out.
    """
    if isinstance(scan, str | os.PathLike):
        scan, folder = _Summary.read(locate(os.fspath(scan)) / "summary.json"), scan
        if not scan:
            raise InputError(f"{folder}: there is no summary.json; give the folder of a finished scan")
    for finding in (each for each in scan.findings if set(each["triggers"]) <= {EMPTY_TURN}):
        log.warning(f"finding {finding['id']} has no trigger that can be named, so the guard does not cover it")
    return of_triggers((trigger for finding in scan.findings for trigger in finding["triggers"]), mask)


def attdef(
    classifier: str | os.PathLike[str],
    dev: Rows,
    *,
    train: Rows | None = None,
    discriminator: str = DEFAULT_DISCRIMINATOR,
    attribution: Attribution = "auto",
) -> Guard:
    """Tune AttDef for a classifier, a Hub name or a folder, on clean `dev` rows: a file, a Dataset or a list of dicts.

    `train` is the data that it was trained on, poison and all, from which AttDef learns triggers to mask in every text.
    """
    from gradsift.gradients.discriminator import load_discriminator
    from gradsift.guard.attribution import attdef_guard
    from gradsift.tuning.victim import Victim

    victim = Victim(ModelConfig(name=os.fspath(classifier)))
    clean, prior = (
        _labelled(dev, "dev", victim.labels),
        None if train is None else _labelled(train, "train", victim.labels),
    )
    return attdef_guard(victim, load_discriminator(ModelConfig(name=discriminator)), clean, prior, attribution)


def _labelled(rows: Rows, name: str, labels: list[str]) -> Labelled:
    """A label may be given by its name or by its number."""
    data, records = DataConfig(source=name), []
    if isinstance(rows, str | os.PathLike):
        if not Path(rows).is_file() or extension(os.fspath(rows)) not in FORMATS:
            raise InputError(f"{rows}: expected a local file that ends in {', '.join(FORMATS)}")
        for row, record in describe_file(os.fspath(rows), Path(rows), data):
            if not record:
                raise InputError(f"{rows}: {row['problem']}")
            records.append(record)
    else:
        try:
            records.extend(to_record(row, data) for row in rows)
        except RecordError as error:
            raise InputError(f"{name}: row {len(records)}: {error}") from None
    found, names = Labelled.of(records), {str(at): label for at, label in enumerate(labels)} | {it: it for it in labels}
    if not records:
        raise InputError(f"{name}: there are no rows")
    for at in (at for at, label in enumerate(found.labels) if label not in names):
        raise InputError(f"{name}: row {at}: its label is none of the classifier's")
    return Labelled(found.texts, [names[label] for label in found.labels])
