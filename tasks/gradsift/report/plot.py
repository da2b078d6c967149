"""The GraCeFul paper's feature plot: the same points, coloured by the truth and by the verdicts."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np


def plot_features(plane: np.ndarray, panels: Mapping[str, np.ndarray], silhouette: float | None, path: Path) -> None:
    """`panels` says, under each heading, which points are marked."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(panels), 4.8), layout="constrained")
    for axes, (heading, marked) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        axes.scatter(*plane[~marked].T, s=6, color="#0072b2", label=f"other ({(~marked).sum():,})")
        axes.scatter(*plane[marked].T, s=10, color="#d55e00", marker="x", label=f"{heading} ({marked.sum():,})")
        axes.set(xticks=[], yticks=[])
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    figure.suptitle("UMAP of the features" + ("" if silhouette is None else f": silhouette {silhouette:.3f}"))
    figure.savefig(path, format="png", dpi=110)
