"""Refit the fast lane's match by meaning: `python training/preferences.py DATA_FOLDER`."""

import sys
from pathlib import Path

import classifier
import numpy as np
import statements
from examples import DATA, Public, embed, table
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from oneira.recall.preferences import WEIGHTS

STEEPNESS = 12.0  # log odds for each unit of similarity
DECAY = 0.9
STEPS = 60
# For `openness`: advice, an impersonal message, a question about the past, and any message.
OPENNESS = np.array([1.5, -3.0, -1.0, -4.7])
SIEVE_KEEPS = 0.99


def projection(pairs: list[list[str]]) -> np.ndarray:
    """Turns a request's vector towards the preferences of its topic, and away from others."""
    topics, preferences, requests = zip(*pairs, strict=True)
    wanted, asked = embed(list(preferences)), embed(list(requests))
    # Another preference of the same topic is neither right nor wrong.
    ignored = np.equal.outer(topics, topics) & ~np.eye(len(pairs), dtype=bool)
    start = STEEPNESS * np.eye(wanted.shape[1], dtype=np.float32)
    values = {"change": np.zeros_like(start)}

    def gradients(change):
        odds = np.where(ignored, -np.inf, asked @ (start + change) @ wanted.T)
        error = softmax(odds, axis=1) + softmax(odds, axis=0) - 2 * np.eye(len(pairs), dtype="f4")
        return {"change": asked.T @ error @ wanted + DECAY * change}

    classifier.descend(values, gradients, {"change": 0.05}, STEPS)
    return start + values["change"]


def sieve(public: Public) -> np.ndarray:
    """A plane that nearly all standing facts are above, and most other messages below."""
    examples = [e for e in statements.examples(public) if e.label != "standing fact"]
    vectors = embed([example.text for example in examples])
    standing = np.array([example.label == "standing" for example in examples])
    plane = LogisticRegression(class_weight="balanced").fit(vectors, standing).coef_[0]
    return np.append(plane, -np.quantile(vectors[standing] @ plane, 1 - SIEVE_KEEPS))


def fit(public: Public) -> dict:
    return {
        "projection": projection(table(DATA / "preferences.tsv") + public.pairs()),
        "openness": OPENNESS,
        "sieve": sieve(public),
    }


if __name__ == "__main__":
    classifier.save(WEIGHTS, fit(Public(Path(sys.argv[1]))))
