"""Scoring sentences against the labels of the examples."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from blastcell.intent import files
from blastcell.intent._encoder import Encoder
from blastcell.intent._regression import likeness

Topic = Literal["mail", "reporter", "assistant"]  # Each has a file of examples.
_REMEMBERED = 4096  # sentences


class Classifier:
    """The model, as `blastcell model build` has left it in a folder."""

    def __init__(self, folder: Path) -> None:
        self._encode = lru_cache(_REMEMBERED)(Encoder(folder).encode)
        with np.load(folder / files.CLASSIFIERS) as stored:
            self._trained = dict(stored)

    def scores(self, topic: Topic, *sentences: str) -> dict[str, float]:
        """Score a sentence, or several together, for each of a topic's labels.

        A score is near 1 for a sure match, and near 0 for none.
        """
        vector = np.sum([self._encode(sentence) for sentence in sentences], axis=0)
        vector /= np.linalg.norm(vector)
        scores = likeness(vector, self._trained[f"{topic} examples"]) @ self._trained[f"{topic} weights"]
        return dict(zip(self._trained[f"{topic} labels"].tolist(), scores.tolist(), strict=True))
