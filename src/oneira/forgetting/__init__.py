"""Forgetting a passage, a conversation or a whole space, and taking a space away."""

from oneira.forgetting.exporting import export
from oneira.forgetting.marks import ERASED, marks_in, without
from oneira.forgetting.removal import Forgotten, erase, forget, forget_conversation
from oneira.forgetting.traces import owe, sweep, sweep_home

__all__ = [
    "ERASED",
    "Forgotten",
    "erase",
    "export",
    "forget",
    "forget_conversation",
    "marks_in",
    "owe",
    "sweep",
    "sweep_home",
    "without",
]
