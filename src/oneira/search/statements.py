"""What kind of thing a text says. `training/statements.py` fits the weights."""

from pathlib import Path
from typing import Literal, cast

from oneira.search.classifier import classifier
from oneira.search.embedder import Vectors

# A standing fact is about the speaker, and stays true: an allergy, a taste, a habit, a rule.
Kind = Literal["standing", "fact", "question", "request", "chatter"]

WEIGHTS = Path(__file__).with_suffix(".npz")


def chances(text: str, vector: Vectors | None = None) -> dict[Kind, float]:
    """They sum to 1. `vector` is the built-in model's; without it, the wording alone decides."""
    return cast(dict[Kind, float], classifier(WEIGHTS).chances(text, vector))
