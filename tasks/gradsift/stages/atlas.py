"""The report's map: a sample of the kept rows and of each attack's, as points."""

import numpy as np
import pyarrow as pa

from gradsift.detectors import atlas
from gradsift.detectors.types import Corpus, Detection

KEPT_SAMPLE = 2000
ATTACK_SAMPLE = 150
MAP = pa.schema({"group": pa.string(), "x": pa.float32(), "y": pa.float32()})


def draw_map(corpus: Corpus, detection: Detection) -> pa.Table:
    # Records are in order of their hash, so the first are a random draw.
    groups = dict.fromkeys(np.flatnonzero(~detection.quarantined)[:KEPT_SAMPLE].tolist(), "kept")
    attacks = {finding.id: finding.records for finding in detection.findings if finding.remove}
    for name, members in (attacks or {"quarantined": np.flatnonzero(detection.quarantined).tolist()}).items():
        groups |= dict.fromkeys(members[:ATTACK_SAMPLE], name)
    if len(groups) < 3:
        return MAP.empty_table()
    chosen = np.array(sorted(groups))
    sketches: dict[int, np.ndarray] = {}
    for records, part in corpus.features(atlas.COLUMNS):
        wanted = np.isin(records, chosen)
        if wanted.any():
            sketches |= dict(zip(records[wanted].tolist(), atlas.sketch_rows(part.filter(wanted)), strict=True))
    names = [groups[record] for record in chosen.tolist()]
    points = atlas.project(np.stack([sketches[record] for record in chosen.tolist()]), np.array(names))
    return pa.table([names, *points.T], MAP.names).cast(MAP)
