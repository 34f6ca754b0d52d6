"""Refit the ranker, and report its scores on what each fit did not see.

    python training/ranker.py DATA [--folds FOLDER]

DATA holds `histories/` and `messages/`. The fit on all of it goes to
`src/oneira/search/ranker.npz`. With `--folds`, five fits that each leave a fifth out go to FOLDER,
for `benchmarks/recall.py --folds`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from ranker_lessons import FOLDS, Lesson, Teacher

from oneira.search.network import SOFTNESS, WEIGHTS, Network

MEMBERS, WIDTH = 4, 28  # small networks, averaged into one
EPOCHS, BATCH, RATE = 14, 160, 0.02
DECAY = (0.0003, 0.003, 0, 0.003, 0)  # in the order of `Network`'s weights
THRIFT = 0.7  # of two passages as likely to answer, the shorter leaves room for more
CALIBRATION = 0.45  # how much the scores count beside the order


def _odds(score: np.ndarray) -> np.ndarray:
    return np.log(score / (1 - score))


def fit(lessons: list[Lesson]) -> Network:
    """One loss for both jobs: answers lead their list, and each score keeps within its aim."""
    names = list(lessons[0].signals)
    tables = [np.array([one.signals[name] for name in names], np.float32).T for one in lessons]
    whole = np.concatenate(tables)
    mean, spread = whole.mean(axis=0), whole.std(axis=0) + 0.05
    tables = [(table - mean) / spread for table in tables]
    aims = [_aims(lesson) for lesson in lessons]
    members = [_member(tables, aims, seed) for seed in range(MEMBERS)]
    linear, hidden, hidden_bias, output, bias = zip(*members, strict=True)
    linear, hidden = np.mean(linear, axis=0) / spread, np.hstack(hidden) / spread[:, None]
    return Network(
        np.array(names),
        linear,
        hidden,
        np.concatenate(hidden_bias) - mean @ hidden,
        np.concatenate(output) / MEMBERS,
        np.mean(bias, axis=0) - mean @ linear,
    )


def _aims(lesson: Lesson) -> np.ndarray:
    lengths = np.clip([len(passage.text) for passage in lesson.passages], 80, 300)
    return np.column_stack([[aim[1:] for aim in lesson.aims], np.log(lengths)]).astype(np.float32)


def _member(tables: list[np.ndarray], aims: list[np.ndarray], seed: int) -> list[np.ndarray]:
    """Adam, with a rate that falls to nothing."""
    random, count = np.random.default_rng(seed), tables[0].shape[1]
    hidden, output = (
        random.normal(0, 0.5 / count**0.5, (count, WIDTH)),
        random.normal(0, 0.1, WIDTH),
    )
    start = [np.zeros(count), hidden, np.zeros(WIDTH), output, np.zeros(1)]
    weights = [part.astype(np.float32) for part in start]
    speed, power = [0.0] * len(weights), [0.0] * len(weights)
    batches = [
        batch
        for _ in range(EPOCHS)
        for batch in np.array_split(random.permutation(len(tables)), len(tables) // BATCH)
    ]
    for step, batch in enumerate(batches, 1):
        slopes = _slopes(weights, [tables[n] for n in batch], [aims[n] for n in batch])
        for n, slope in enumerate(slopes):
            slope += DECAY[n] * weights[n]
            speed[n] = 0.9 * speed[n] + 0.1 * slope
            power[n] = 0.99 * power[n] + 0.01 * slope**2
            move = speed[n] / (1 - 0.9**step) / (np.sqrt(power[n] / (1 - 0.99**step)) + 1e-8)
            weights[n] -= RATE * (1 - step / len(batches)) * move
    return weights


def _slopes(weights, tables: list[np.ndarray], aims: list[np.ndarray]) -> list[np.ndarray]:
    linear, hidden, hidden_bias, output, bias = weights
    table, (low, high, weight, answers, cost) = np.concatenate(tables), np.concatenate(aims).T
    sizes = [len(one) for one in tables]
    starts = np.cumsum([0, *sizes[:-1]])

    def each(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.repeat(reduce.reduceat(values, starts), sizes)

    active = np.maximum(table @ hidden + hidden_bias, 0)
    odds = table @ linear + active @ output + bias
    chances = np.exp(odds + THRIFT * cost - each(np.maximum, odds))
    found = each(np.add, answers)
    order = (found > 0) * chances / each(np.add, chances) - answers / np.maximum(found, 1)
    excess = odds / SOFTNESS - np.clip(odds / SOFTNESS, _odds(low), _odds(high))
    slope = (order + CALIBRATION * weight * np.clip(excess, -1, 1)) / len(tables)
    back = np.outer(slope, output) * (active > 0)
    return [slope @ table, table.T @ back, back.sum(axis=0), slope @ active, slope.sum()[None]]


def report(lessons: list[Lesson], folds: list[Network]) -> None:
    """For each kind of passage, the best score that one of that kind got from a query."""
    best = defaultdict(list)
    for lesson in lessons:
        scores = folds[lesson.fold].scores(lesson.signals)
        kinds = np.array([aim.name for aim in lesson.aims])
        for kind in set(kinds) - {"unknown", "not evidence"}:
            best[lesson.group, kind].append(scores[kinds == kind].max())
    print(f"{'queries':22}{'passage':15}{'count':>6}{'mean':>7}{'>= 0.8':>8}{'< 0.3':>7}")
    for (group, kind), found in sorted(best.items()):
        scores = np.array(found)
        shares = f"{np.mean(scores >= 0.8):8.2f}{np.mean(scores < 0.3):7.2f}"
        print(f"{group:22}{kind:15}{len(scores):6}{scores.mean():7.2f}{shares}")


def save(path: Path, fits: dict[str, Network]) -> None:
    arrays = {f"{n}.{part}": a for n, one in fits.items() for part, a in one._asdict().items()}
    np.savez_compressed(path, allow_pickle=False, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path)
    options = parser.parse_args()
    whole, folds = {}, {}
    for name in ("hybrid", "keywords"):
        lessons = Teacher(options.data, hybrid=name == "hybrid").lessons()
        whole[name] = fit(lessons)
        if options.folds:
            folds[name] = [fit([x for x in lessons if x.fold != n]) for n in range(FOLDS)]
            print(f"\n{name}, cross-validated")
            report(lessons, folds[name])
    save(WEIGHTS, whole)
    if options.folds:
        options.folds.mkdir(parents=True, exist_ok=True)
        for n in range(FOLDS):
            save(options.folds / f"{n}.npz", {name: fits[n] for name, fits in folds.items()})


if __name__ == "__main__":
    main()
