"""What the replying model already sees, and so is not repeated back to it."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from oneira.messages import BLOCK_TAG, clean
from oneira.redaction import REDACTED
from oneira.search.index import Index, Mask
from oneira.search.passages import Match, Passage


class Seen:
    """Compares with stored text without cleaning all of a long history again on every turn."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts

    def holds(self, passage: Passage) -> bool:
        if passage.role is None:
            return False
        if passage.is_piece or REDACTED in passage.text:
            return max(passage.text.split(REDACTED), key=len) in self._joined
        return passage.text in self._messages

    def others(self, matches: Iterable[Match]) -> list[Match]:
        return [match for match in matches if not self.holds(match.passage)]

    def without_incoming(self, index: Index, visible: Mask, session: str) -> Mask:
        """`visible`, less the message being answered, for a host that records it first."""
        own = np.flatnonzero(index.rows["source"] == index.sources.get((False, session), -1))
        last = index.passages[own[-1]] if len(own) else None
        if last is None or last.role != "user" or not Seen(self._texts[-1:]).holds(last):
            return visible
        visible = visible.copy()
        for row in own[::-1]:
            if index.passages[row].unit != last.unit:
                break
            visible[row] = False
        return visible

    @cached_property
    def _messages(self) -> set[str]:
        return {
            clean(text)
            if f"<{BLOCK_TAG}>" in text
            else unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()
            for text in self._texts
        }

    @cached_property
    def _joined(self) -> str:
        return "\0".join(self._messages)
