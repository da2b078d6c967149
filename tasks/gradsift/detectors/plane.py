"""The GraCeFul paper's view of features: a standardised 2-D UMAP."""

import warnings

import numpy as np


def to_plane(points: np.ndarray, neighbours: int) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import scale

    neighbours = min(neighbours, len(points) - 1)
    # Exact, and quicker at these sizes than UMAP's own search, which is compiled first.
    distances, nearest = NearestNeighbors(n_neighbors=neighbours, metric="cosine").fit(points).kneighbors(points)
    with warnings.catch_warnings(action="ignore"):  # about what is not used here: transform, threads, TensorFlow
        from umap import UMAP

        graph = (nearest, distances.astype(np.float32))
        umap = UMAP(neighbours, min_dist=0, metric="cosine", precomputed_knn=graph, random_state=0)
        return np.asarray(scale(umap.fit_transform(points).astype(np.float64)))
