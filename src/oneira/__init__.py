"""The memory of an AI assistant."""

from importlib import import_module

# Not `typing.TYPE_CHECKING`: a host's hook imports this package on every prompt.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from oneira.dreaming.candidates import Candidate
    from oneira.errors import OneiraError
    from oneira.memory import Memory
    from oneira.messages import Message
    from oneira.recall.outcome import Recall
    from oneira.search.passages import Hit

__all__ = ["Candidate", "Hit", "Memory", "Message", "OneiraError", "Recall"]

_MODULES = {
    "Candidate": "dreaming.candidates",
    "Hit": "search.passages",
    "Memory": "memory",
    "Message": "messages",
    "OneiraError": "errors",
    "Recall": "recall.outcome",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'oneira' has no attribute {name!r}")
    return getattr(import_module(f"oneira.{_MODULES[name]}"), name)
