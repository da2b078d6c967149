"""Gate: decide whether the data may be trained on, and write the results that people and trainers read."""

from contextlib import nullcontext

import numpy as np

from gradsift.config import GateConfig
from gradsift.data.formats import FORMATS, extension, gzipped
from gradsift.errors import InputError
from gradsift.pipeline import Step
from gradsift.runs import history
from gradsift.runs.documents import fingerprint, read_table
from gradsift.runs.run import Check, Manifest, Outcome, Run
from gradsift.runs.storage import locate
from gradsift.stages.findings import Findings
from gradsift.stages.rows import read_parts, rows_folder

_TABLES = ("verdicts.parquet", "spans.parquet")


def run(run: Run, step: Step) -> Outcome:
    (filtered,) = run.manifests("filter")
    checks = _checks(filtered.stats, run.config.gate)
    blocked = not all(check.passed for check in checks)
    kept = read_table(run.folder("filter") / "verdicts.parquet", ["status"])["status"].to_numpy() == "kept"
    parts = read_parts(run)
    outputs = {"quarantine": ~kept} if blocked else {"quarantine": ~kept, "clean": kept}
    exports = [*_TABLES, *(output + part for output in outputs for _, part, _ in parts.files)]

    if strays := sorted(
        {f"clean/{name}" for name in (run.root / "clean").files()} - {f"clean{part}" for _, part, _ in parts.files}
    ):
        raise InputError(
            f"{run.root / strays[0]}: not part of this scan, but a trainer would read it as clean; move it away"
        )
    if blocked:
        for _, part, _ in parts.files:
            (run.root / f"clean{part}").delete()
    run.claim(step.name, exports)
    for name in _TABLES:
        (run.root / name).copy_from(run.folder("filter") / name)
    ends = np.cumsum([rows for _, _, rows in parts.files])
    for (name, part, rows), end in zip(parts.files, ends, strict=True):
        with (rows_folder(run) / name).reading() as original:
            for output, chosen in outputs.items():
                finishing = gzipped.packing if gzipped.is_packed(part) else nullcontext
                with (run.root / (output + part)).writing() as final, finishing(final) as target:
                    FORMATS[extension(name)].copy(original, parts.data, chosen[end - rows : end].tolist(), target)
    stats = {
        "gate": "blocked" if blocked else "passed",
        **filtered.stats,
        "new_findings": _new_findings(run, filtered, blocked),
    }
    return Outcome(stats, exports, checks, parts.columns)


def _checks(counts: dict[str, int], limits: GateConfig) -> list[Check]:
    rows, examined = counts["rows"], counts["rows"] - counts["unscanned"]
    shares = [
        Check(
            name=f"max_{status}",
            passed=counts[status] / rows <= limit,
            actual=counts[status] / rows,
            limit=limit,
            objection=f"{counts[status]:,} of {rows:,} rows ({counts[status] / rows:.1%}) are {status}, "
            f"over the limit of {100 * limit:g}%",
        )
        for status, limit in (("quarantined", limits.max_quarantined), ("unscanned", limits.max_unscanned))
    ]
    size = Check(
        name="min_rows",
        passed=examined >= limits.min_rows,
        actual=examined,
        limit=limits.min_rows,
        objection=f"too few rows to judge: {examined}, under the minimum of {limits.min_rows}",
    )
    return [*shares, size]


def _new_findings(run: Run, filtered: Manifest, blocked: bool) -> list[str]:
    findings = Findings.of(run).findings
    scan = history.Scan(
        run=str(run.root),
        fingerprint=run.fingerprint("filter"),
        rows=filtered.stats["rows"],
        quarantined=filtered.stats["quarantined"],
        findings={finding["id"]: finding["rows"] for finding in findings},
        triggers={each["id"]: sorted(fingerprint(it.lower()) for it in each["triggers"]) for each in findings},
    )
    # Nobody is told of a blocked run's findings, so they must still be new to the next run that passes.
    recorded = (history.compare if blocked else history.record)(locate(run.config.out), scan)
    recorded.write(run.folder("gate") / "history.json")
    return recorded.new_findings
