"""CUBE (Cui et al., 2022): cluster the hidden states of a model tuned for one epoch, and keep the largest cluster."""

import numpy as np

from gradsift.config import FilterConfig
from gradsift.detectors.plane import to_plane
from gradsift.detectors.types import Corpus, Detection

COMPONENTS = 32
MIN_ROWS = 5


def detect(corpus: Corpus, config: FilterConfig) -> Detection:
    from sklearn.cluster import HDBSCAN
    from sklearn.decomposition import PCA

    count = len(corpus.records)
    if count < MIN_ROWS:
        return Detection(np.zeros(count), np.zeros(count, dtype=bool))
    states = corpus.first_sketches(count)
    points = to_plane(PCA(min(COMPONENTS, *states.shape), random_state=0).fit_transform(states), config.neighbours)
    clusters = HDBSCAN(min_samples=min(config.neighbours, count), copy=True).fit_predict(points)
    # HDBSCAN calls noise -1. Where all is noise, nothing stands apart.
    largest = np.bincount(clusters[clusters >= 0]).argmax() if clusters.max() >= 0 else -1
    quarantined = clusters != largest
    reasons = dict.fromkeys(np.flatnonzero(quarantined).tolist(), "outside the largest cluster of hidden states")
    scores = np.linalg.norm(points - points[~quarantined].mean(axis=0), axis=1)
    return Detection(scores, quarantined, reasons, points=points)
