"""Fits the weights that `oneira.search.classifier` reads."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from examples import Example, embed
from scipy import sparse
from scipy.special import softmax

from oneira.search.classifier import cues

HIDDEN = 128
EPOCHS = 20
BATCH = 1024
DROPOUT = 0.2
CUE_RATE = 0.05
CUE_DECAY = 0.02
LAYER_DECAY = 0.15
CUES_KEPT = 0.5  # the share with the largest weights: the rest only make the file larger


def fit(examples: Sequence[Example], classes: Sequence[str]) -> dict[str, np.ndarray]:
    """The arrays of a `Classifier`."""
    known, matrix = _cue_matrix([example.text for example in examples])
    right = np.array([[name in example.label.split() for name in classes] for example in examples])
    weights = np.array([example.weight for example in examples], np.float32)
    vectors = embed([example.text for example in examples])
    arrays = {"classes": np.array(classes)}
    for name, inputs in (("full", vectors), ("keyword", vectors[:, :0])):
        fitted = _network(matrix, inputs, right, weights)
        sizes = np.ptp(fitted["weights"], axis=1)
        kept = sizes > np.quantile(sizes, 1 - CUES_KEPT)
        fitted |= {"known": known[kept], "weights": fitted["weights"][kept]}
        arrays |= {f"{name}_{key}": value for key, value in fitted.items()}
    return arrays


def save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    small = {k: v.astype(np.float16) if v.dtype.kind == "f" else v for k, v in arrays.items()}
    np.savez_compressed(path, allow_pickle=False, **small)


def descend(values: dict[str, np.ndarray], gradients: Callable, rates: dict, steps: int) -> None:
    """Adam, in place, at rates that fall to zero."""
    mean, spread = ({key: np.zeros_like(v) for key, v in values.items()} for _ in range(2))
    for step in range(1, steps + 1):
        pace = (1 - step / (steps + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for key, gradient in gradients(**values).items():
            mean[key] += 0.1 * (gradient - mean[key])
            spread[key] += 0.01 * (gradient**2 - spread[key])
            values[key] -= rates[key] * pace * mean[key] / (np.sqrt(spread[key]) + 1e-6)


def _cue_matrix(texts: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
    """The cues that at least two texts have, and which texts have them."""
    found = [cues(text) for text in texts]
    sizes = np.array([len(each) for each in found])
    known, columns, counts = np.unique(
        np.concatenate(found), return_inverse=True, return_counts=True
    )
    rows = np.repeat(np.arange(len(texts)), sizes)
    matrix = sparse.csr_array((sizes[rows] ** -0.5, (rows, columns)), dtype=np.float32)
    return known[counts > 1], matrix[:, counts > 1]


def _network(
    matrix: sparse.csr_array, vectors: np.ndarray, right: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Maximises the summed chance of each example's right classes."""
    random = np.random.default_rng(0)
    units, classes = HIDDEN if vectors.size else 0, right.shape[1]
    values = {
        "weights": np.zeros((matrix.shape[1], classes)),
        "bias": np.zeros(classes),
        "hidden": random.normal(0, 0.3, (vectors.shape[1], units)),
        "hidden_bias": np.zeros(units),
        "output": random.normal(0, 0.1, (units, classes)),
    }
    values = {key: value.astype(np.float32) for key, value in values.items()}

    def kept(shape):
        return (random.random(shape, np.float32) > DROPOUT) / np.float32(1 - DROPOUT)

    def gradients(weights, bias, hidden, hidden_bias, output):
        rows = next(batches)
        some, inputs, share = matrix[rows], vectors[rows], len(rows) / len(right)
        some.data *= kept(some.data.shape)
        inner = inputs @ hidden + hidden_bias
        active = (inner > 0) * kept(inner.shape)
        inner *= active
        scores = some @ weights + bias + inner @ output
        wanted = softmax(np.where(right[rows], scores, -np.inf), axis=1)
        error = (softmax(scores, axis=1) - wanted) * counts[rows, None]
        inner_error = error @ output.T * active
        return {
            "weights": some.T @ error + share * CUE_DECAY * weights,
            "bias": error.sum(0),
            "hidden": inputs.T @ inner_error + share * LAYER_DECAY * hidden,
            "hidden_bias": inner_error.sum(0),
            "output": inner.T @ error + share * LAYER_DECAY * output,
        }

    parts = len(right) // BATCH + 1
    orders = (random.permutation(len(right)) for _ in range(EPOCHS))
    batches = (rows for order in orders for rows in np.array_split(order, parts))
    descend(values, gradients, dict.fromkeys(values, 0.02) | {"weights": CUE_RATE}, EPOCHS * parts)
    return values
