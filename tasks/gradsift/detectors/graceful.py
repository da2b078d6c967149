"""GraCeFul as published (Wu et al., COLING 2025): split the rows in two by gradient, and drop the smaller part.

It has no outcome for clean data, and always removes something.
"""

import numpy as np

from gradsift.config import Clustering, FilterConfig
from gradsift.detectors.types import Corpus, Detection

COMPONENTS = 32
MAX_CLUSTERED = 20_000
"""Average linkage holds two copies of all pairwise distances: 3 GB at this size."""


def detect(corpus: Corpus, config: FilterConfig) -> Detection:
    """In a larger corpus, cluster a sample, and give each other row to the cluster that it is nearer on average."""
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler, normalize

    distinct = len(corpus.records)
    if distinct < 3:
        return Detection(np.zeros(distinct), np.zeros(distinct, dtype=bool))
    # Records are in order of their hash, so the first are a random draw.
    sampled = max(3, int(np.searchsorted(np.cumsum(corpus.copies), MAX_CLUSTERED, "right")))
    copies = np.minimum(corpus.copies[:sampled], MAX_CLUSTERED // 3)
    sketches = corpus.first_sketches(sampled).repeat(copies, axis=0)

    pca = PCA(min(COMPONENTS, sampled - 1), svd_solver="arpack", random_state=0)
    reduce = make_pipeline(pca, FunctionTransformer(np.float64), StandardScaler())
    points = reduce.fit_transform(sketches)
    clusters = _split(points, config.clustering)
    smaller = clusters == np.bincount(clusters).argmin()
    # The paper has no score. This one is the mean cosine with the smaller cluster, less that with the larger.
    units = normalize(points)
    direction, scores = units[smaller].mean(axis=0) - units[~smaller].mean(axis=0), np.empty(distinct)
    for records, part in corpus.sketches() if sampled < distinct else ():
        scores[records] = normalize(reduce.transform(part)) @ direction

    first_copies = np.cumsum(copies) - copies
    scores[:sampled] = units[first_copies] @ direction
    quarantined = np.append(smaller[first_copies], scores[sampled:] > 0)
    reasons = dict.fromkeys(np.flatnonzero(quarantined).tolist(), "in the smaller of two gradient clusters")
    return Detection(scores, quarantined, reasons, points=points[first_copies])


def _split(points: np.ndarray, clustering: Clustering) -> np.ndarray:
    from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering

    algorithms = {
        "hierarchical": AgglomerativeClustering(2, metric="cosine", linkage="average"),
        "kmeans": KMeans(2, n_init=10, random_state=0),
        "spectral": SpectralClustering(2, gamma=1 / points.shape[1], random_state=0),
    }
    return np.asarray(algorithms[clustering].fit_predict(points))
