"""Fits that each leave some public data out: `python training/folds.py DATA_FOLDER OUT_FOLDER`.

`benchmarks/gate.py --folds OUT_FOLDER` then judges each message with a fit that never saw its set,
and each preference with one that never saw its topic. With `--folds OUT_FOLDER/half`, the fit saw
the other half of each set of messages, and every preference.
"""

import json
import sys
from pathlib import Path

import classifier
import gate
import preferences
import statements
from examples import Public

# Sets of one origin stay together, as do the topics of one family, such as `travel_hotel`.
FOLDS = [
    ["longmemeval", "longmemeval-pooled", "massive", "travel", "education"],
    ["locomo", "clinc-open", "self-instruct", "entertain", "pet", "professional"],
    ["memorybank-en", "memorybank-zh", "xquad", "mgsm", "lifestyle", "shop"],
]


def write(folder: Path, public: Public, judged: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "without.json").write_text(json.dumps(judged))
    for model in (gate, statements, preferences):
        classifier.save(folder / model.WEIGHTS.name, model.fit(public))


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    for number, without in enumerate(FOLDS):
        write(out / str(number), Public(data, without), without)
    write(out / "half" / "0", Public(data, halved=True), [name for fold in FOLDS for name in fold])
