"""Fits that each leave some public data out: `python training/folds.py DATA_FOLDER OUT_FOLDER`.

`benchmarks/gate.py --folds OUT_FOLDER` then judges each message with a fit that never saw its set,
and each preference with one that never saw its topic.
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

if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    for number, without in enumerate(FOLDS):
        folder = out / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "without.json").write_text(json.dumps(without))
        for model in (gate, statements, preferences):
            classifier.save(folder / model.WEIGHTS.name, model.fit(Public(data, without)))
