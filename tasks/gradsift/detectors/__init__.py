"""Detectors: pure functions from features and text to verdicts. They know no trigger, payload or truth."""

from collections.abc import Callable

from gradsift.config import FilterConfig, Method
from gradsift.detectors import bfclass, cube, graceful, sift
from gradsift.detectors.types import Corpus, Detection

DETECTORS: dict[Method, Callable[[Corpus, FilterConfig], Detection]] = {
    "sift": sift.detect,
    "graceful": graceful.detect,
    "cube": cube.detect,
    "bfclass": bfclass.detect,
}
