"""Scoring sentences against the labels of the examples."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blastcell.intent import files
from blastcell.intent._encoder import Encoder
from blastcell.intent._regression import likeness

Topic = Literal["mail", "reporter", "assistant"]  # Each has a file of examples.
Vector = NDArray[np.float32]
_MAX_THREADS = 4


class Classifier:
    """The model, as `blastcell model build` has left it in a folder."""

    def __init__(self, folder: Path) -> None:
        self._encoder = Encoder(folder)
        with np.load(folder / files.CLASSIFIERS) as stored:
            self._trained = dict(stored)

    def encode(self, sentences: Iterable[str]) -> list[Vector]:
        """Return a vector for each sentence. The threads that share the work have ended when this returns."""
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS)) as threads:
            return list(threads.map(self._encoder.encode, sentences))

    def scores(self, topic: Topic, *vectors: Vector) -> dict[str, float]:
        """Score a sentence's vector, or those of several sentences together, for each of a topic's labels.

        A score is near 1 for a sure match, and near 0 for none.
        """
        vector = np.sum(vectors, axis=0)
        vector /= np.linalg.norm(vector)
        scores = likeness(vector, self._trained[f"{topic} examples"]) @ self._trained[f"{topic} weights"]
        return dict(zip(self._trained[f"{topic} labels"].tolist(), scores.tolist(), strict=True))
