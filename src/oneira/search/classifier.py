"""A small fitted classifier of short texts, from their wording and, if known, their vector."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from oneira.search.embedder import Vectors
from oneira.search.terms import fold

Arrays = Mapping[str, NDArray[Any]]

# Unlike search terms, these keep what tells a text's kind: endings, order and punctuation.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963])+|0|[?!.:\"`\n]")
_PLAIN = str.maketrans("؟。।“”«»", '?..""""', "'’¿¡")
_MAX_CHARS = 600


def cues(text: str) -> NDArray[np.uint32]:
    """Hashes of the words, their beginnings and endings, their pairs, and the length."""
    plain = re.sub(r"\d+", "0", fold(text[:_MAX_CHARS]).translate(_PLAIN))
    tokens = _TOKEN.findall(plain)
    pairs = [f"{a} {b}" for a, b in pairwise(["^", *tokens, "$"])]
    triples = [
        a + b + c for a, b, c in zip(tokens, tokens[1:], tokens[2:], strict=False) if len(b) == 1
    ]
    found = {crc32(cue.encode()) for cue in (*pairs, *triples, f"#{len(tokens).bit_length()}")}
    found.update(*map(_word_cues, tokens))
    return np.fromiter(found, np.uint32, len(found))


@lru_cache(maxsize=20_000)
def _word_cues(word: str) -> tuple[int, ...]:
    parts = [f"{word[:4]}-", f"-{word[-3:]}", f"-{word[-2:]}"] if len(word) > 3 else []
    return tuple(crc32(cue.encode()) for cue in (word, *parts))


@dataclass(frozen=True)
class Fit:
    """Linear in the cues, plus one hidden layer over the vector."""

    known: NDArray[np.uint32]  # the cues that have weights, sorted
    weights: Vectors
    bias: Vectors
    hidden: Vectors  # no rows in a keyword-only fit
    hidden_bias: Vectors
    output: Vectors

    def chances(self, found: NDArray[np.uint32], vector: Vectors | None) -> Vectors:
        at = np.searchsorted(self.known[:-1], found)
        scores = self.weights[at[self.known[at] == found]].sum(0) / len(found) ** 0.5 + self.bias
        if vector is not None:
            scores += np.maximum(vector @ self.hidden + self.hidden_bias, 0) @ self.output
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())


class Classifier:
    """Two fits of the same classes: one reads the built-in model's vector, one does without."""

    def __init__(self, arrays: Arrays) -> None:
        self.classes: list[str] = arrays["classes"].tolist()
        self._full, self._keyword = (
            Fit(*(arrays[f"{fit}_{field.name}"] for field in fields(Fit)))
            for fit in ("full", "keyword")
        )

    def chances(self, text: str, vector: Vectors | None = None) -> dict[str, float]:
        fit = self._keyword if vector is None else self._full
        return dict(zip(self.classes, fit.chances(cues(text), vector).tolist(), strict=True))


@cache
def classifier(path: Path) -> Classifier:
    return Classifier(weights(path))


@cache
def weights(path: Path) -> Arrays:
    """A file of fitted arrays. They are stored at half precision, in which arithmetic is slow."""
    with np.load(path) as file:
        return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in file.items()}
