"""Kernel ridge regression over sentence vectors.

A sentence that is like none of the examples scores near zero for every label, which is the right default for a text
that may be about anything.
"""

import numpy as np

from blastcell.intent._encoder import Vectors

_SHARPNESS = 3.0
_RIDGE = 0.15


def likeness(vectors: Vectors, examples: Vectors) -> Vectors:
    """Return the kernel: 1 for equal vectors, and near 0 for unrelated ones."""
    return np.asarray(np.exp(_SHARPNESS * (vectors @ examples.T - 1)), np.float32)


def fit(examples: Vectors, targets: Vectors) -> Vectors:
    """Return the weight of each example for each label. `targets` has a 1 where an example has the label."""
    regularised = likeness(examples, examples) + _RIDGE * np.eye(len(examples))
    return np.linalg.solve(regularised, targets).astype(np.float32)
