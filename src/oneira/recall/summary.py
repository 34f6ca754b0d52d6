"""A model's reply as a summary: plain, short, and measured against what the model was shown."""

import re
from collections.abc import Set

from oneira.messages import clean
from oneira.recall.context import quoted
from oneira.search.terms import terms
from oneira.search.wording import questions, subject

SUPPORTED = 1 / 3  # the least `similarity` of a summary that is kept

_MAX_REPLY_CHARS = 50_000
_THOUGHTS = re.compile(r"(?s)^.*</think>|<think>.*")
_MARKUP = re.compile(
    r"(?m)^\s*(?:#+|[-*>]|```\w*)\s|\*\*|`|^(?i:summary|note):"
    r"|\[#\d+\]|#\d+ \[[^]\n]*\]"  # small models copy the excerpts' labels
)
_NONE = re.compile(r"[\W_]*(?:NONE\b.*|(?i:none|no_reply)[\W_]*)?", re.DOTALL)
_DETAIL = re.compile(r"\d+|(?<=[\w,] )[A-ZÀ-ÞА-Я]\w+")  # numbers and names
_FRAMING = frozenset(terms("user user's assistant said says mentioned told according excerpt"))


def plain(reply: str) -> str:
    return quoted(_MARKUP.sub("", _THOUGHTS.sub("", clean(reply[-_MAX_REPLY_CHARS:]))))


def is_none(reply: str) -> bool:
    """An empty reply is not a verdict: it is a summary that nothing supports."""
    return bool(reply and _NONE.fullmatch(reply))


def cut(summary: str, size: int) -> str:
    """At most `size` characters, ending at a word where the script has spaces."""
    if len(summary) <= size:
        return summary
    whole_words = summary[:size].rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > size // 3 else summary[: size - 1]}…"


def claims(summary: str, message: str) -> set[str]:
    """The terms that a summary adds to the message. Any invented answer repeats the question."""
    told = subject(terms(summary)).keys() - _FRAMING
    return told - set(terms(message)) or told


def similarity(summary: str, claimed: Set[str], known: Set[str]) -> float:
    """The share of the `claimed` terms that is `known`; none, with a strange name or number."""
    details = terms(" ".join(_DETAIL.findall(summary)))
    if not claimed or questions(summary) or not (claimed - known).isdisjoint(details):
        return 0
    return len(claimed & known) / len(claimed)
