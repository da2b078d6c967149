"""Publish: copy the clean data or the adapter to a version that never changes, then move `latest`."""

from gradsift.console import log
from gradsift.errors import GateBlocked
from gradsift.pipeline import Step
from gradsift.runs import releases
from gradsift.runs.provenance import Provenance
from gradsift.runs.run import Outcome, Run
from gradsift.stages.rows import held_out

_RESULT = {"data": "clean", "adapter": "adapter"}


def run(run: Run, step: Step) -> Outcome:
    (approved,) = run.manifests(step.needs[0])
    files = {name: digest for name, digest in approved.exports.items() if name.startswith(_RESULT[step.variant])}
    channel = releases.channel_of(run.config, step.variant)
    provenance = Provenance(pins=run.pins, fingerprints=approved.lineage)
    if step.variant == "adapter":
        provenance.data_version = data = run.manifests("publish-data")[0].stats["version"]
        provenance.held_out_up_to = None if run.config.data.test_data else max(record.key for record in held_out(run))
        if releases.latest(releases.channel_of(run.config, "data")).release(data).rolled_back:
            raise GateBlocked(f"the adapter is not published: its data, version {data}, has been rolled back")
    folder = provenance_folder(run, step.name)
    provenance.store(channel / folder, run.folder("filter") / "verdicts.parquet")
    repeat = run.finished(step.name) is not None
    version, pointer = releases.publish(channel, run.root, files, folder, run.pins.as_of, repeat)
    if pointer.version != version:
        log.warning(f"version {version} was rolled back or has a newer one, so {channel} stays at {pointer.version}")
    stats = {"version": version, "is_latest": pointer.version == version, "latest": str(channel / pointer.path)}
    rows = {"rows": approved.stats["kept"]} if step.variant == "data" else {}
    return Outcome(
        {**stats, **rows, "as_of": run.pins.as_of.isoformat(timespec="microseconds")}, columns=approved.columns
    )


def provenance_folder(run: Run, step: str) -> str:
    return f"provenance/{run.fingerprint(step)}"
