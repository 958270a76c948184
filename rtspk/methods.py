"""Every method, by its name in the settings."""

import importlib

from rtspk.config import Config
from rtspk.encoders.base import Method
from rtspk.scoring.neural import NETWORKS, Neural

PAPERS = {  # imported on demand, so that a run loads only its own
    "fuzzy": "neighbours.Fuzzy",
    "knn": "neighbours.Knn",
    "knn-condensed": "neighbours.KnnCondensed",
    "knn-fcm": "neighbours.KnnFcm",
    "vq": "codebooks.Vq",
    "gmm": "gmm.Gmm",
    "choquet": "codebooks.Choquet",
}


def create(config: Config) -> Method:
    if config.method in NETWORKS:
        return Neural(config.method)
    module, name = PAPERS[config.method].split(".")
    return getattr(importlib.import_module(f"rtspk.papers.{module}"), name)(config)
