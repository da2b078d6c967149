"""How well a clustering method's features set its two groups apart: the silhouette score, and the plot."""

from collections.abc import Set

import numpy as np

from gradsift.detectors.plane import to_plane
from gradsift.report.plot import plot_features
from gradsift.runs.documents import read_table
from gradsift.runs.run import Run
from gradsift.stages.rows import rows_with_status

PLOT = "features.png"


def measure_separation(run: Run, step: str, poisoned: Set[int]) -> float | None:
    """Return the silhouette of the verdicts on the plane, as the paper's Table 4 does, and write the plot."""
    from sklearn.metrics import silhouette_score

    table = read_table(run.folder("filter") / "points.parquet")
    points, rows = np.array(table["point"].to_pylist()), table["row"].to_numpy()
    plane = points if points.shape[1] == 2 else to_plane(points, run.config.filter.neighbours)
    quarantined = np.isin(rows, list(rows_with_status(run, "quarantined")))
    silhouette = float(silhouette_score(plane, quarantined)) if 0 < quarantined.sum() < len(rows) else None
    run.claim(step, [PLOT])
    with (run.root / PLOT).writing() as path:
        plot_features(plane, {"poisoned": np.isin(rows, list(poisoned)), "removed": quarantined}, silhouette, path)
    return silhouette
