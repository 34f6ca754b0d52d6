"""The fitted weights that turn a passage's signals into a score."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from oneira.search.shortlist import Numbers

Fit = Literal["hybrid", "keywords"]

WEIGHTS = Path(__file__).with_name("ranker.npz")
SOFTNESS = 1.7  # the ranking's odds are much steeper than scores should be


class Network(NamedTuple):
    """A linear model, corrected by one hidden layer."""

    names: Numbers
    linear: Numbers
    hidden: Numbers
    hidden_bias: Numbers
    output: Numbers
    bias: Numbers

    def scores(self, signals: Mapping[str, Numbers]) -> Numbers:
        table = np.array([signals[name] for name in self.names.tolist()], np.float32).T
        hidden = (table[:, None] @ self.hidden)[:, 0]  # row by row, which wakes no BLAS thread
        correction = np.maximum(hidden + self.hidden_bias, 0) @ self.output
        odds = (table @ self.linear + correction + self.bias) / SOFTNESS
        return np.asarray(1 / (1 + np.exp(-odds.astype(float))))


def networks() -> dict[Fit, Network]:
    return _read(WEIGHTS)


@cache
def _read(path: Path) -> dict[Fit, Network]:
    fits: list[Fit] = ["hybrid", "keywords"]
    with np.load(path) as arrays:
        return {
            fit: Network(*(arrays[f"{fit}.{part}"] for part in Network._fields)) for fit in fits
        }
