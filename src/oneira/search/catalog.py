"""Keeps an index in step with the store. The index is only a cache, in memory and on disk."""

import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from zlib import crc32

import numpy as np

from oneira.background import Chores, after_fork, fork_safe_lock, weakly
from oneira.errors import OneiraError, StoreError
from oneira.search import notes, twins
from oneira.search.embedder import Embedder
from oneira.search.index import Index
from oneira.search.passages import Passage, of_message
from oneira.search.terms import STEMMER_VERSION
from oneira.store import disk, transcripts, vectors
from oneira.store.database import digest
from oneira.store.rows import Rows, State
from oneira.store.workspace import Workspace, decode

log = logging.getLogger("oneira")

FORMAT = 3  # of the file on disk; count it up when passages, terms or rows change
MAX_CACHED_BYTES = 400_000_000  # of all spaces' indexes, beside the one in use
_EMPTY_BYTES = 20_000  # of a catalog whose index holds nothing
_BATCH = 64

_TURN_S = 1.0  # of embedding for one space, before the others have their turn

# After a pause, so that a command that only writes has ended before the model loads.
_embedding = Chores("oneira-embedding", delay=0.05)


@dataclass
class _Seen:
    """How far the index has followed the store."""

    revision: int = 0
    epoch: str = ""
    stamps: dict[str, int | None] = field(default_factory=dict)  # these three by file name
    checksums: dict[str, int] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    def is_outdated(self, state: State) -> bool:
        """Whether messages may have been removed or replaced. A new space has no epoch yet."""
        return self.revision > state.revision or (self.revision > 0 and self.epoch != state.epoch)


class Catalog:
    def __init__(self, rows: Rows, workspace: Workspace, embedder: Embedder) -> None:
        self.rows = rows
        self.workspace = workspace
        self.embedder = embedder
        self._index: Index | None = None
        self._seen = _Seen()
        self._unsaved = 0
        self._lock = threading.RLock()
        self._backlog = threading.Lock()  # so that `sync` and the background do no work twice
        self._closed = False
        self._chore = weakly(self._embed_in_background)  # once dropped, it waits for its next use
        self.weight = 0  # as it was last counted against `MAX_CACHED_BYTES`

    @property
    def path(self) -> Path:
        return self.rows.database.home / "index" / f"{self.rows.space}.npz"

    @property
    def size(self) -> int:
        return len(self._index.passages) if self._index else 0

    @property
    def problems(self) -> list[str]:
        """What is wrong with each file that could not be read."""
        return list(self._seen.problems.values())

    @contextmanager
    def fresh(self, state: State | None = None) -> Iterator[Index]:
        """The index, up to date, for one thread at a time. `state` saves asking for it again."""
        with self._lock:
            index = self._caught_up(state)
            # What was just written gets its vectors now. A backlog is left to the background.
            if 0 < len(index.waiting) <= _BATCH and self.embedder.is_built_in:
                self._embed_batch()
            if index.waiting:
                self.embed_soon()
            yield index

    def _caught_up(self, state: State | None = None) -> Index:
        try:
            index = self._follow(state or self.rows.state())
        except BaseException:
            self._index = None  # half a change may have been applied
            raise
        if index.weight > 1.05 * self.weight:
            growth, self.weight = index.weight - self.weight, index.weight
            _make_room(growth)
        return index

    def embed_soon(self) -> None:
        self._closed = False
        if not self.embedder.is_resting:
            _embedding.soon(self._chore)

    def sync(self, progress: Callable[[int], object] = lambda waiting: None) -> None:
        """Index everything. `progress` hears how many passages still wait for a vector."""
        loaded = self.embedder.ready()
        with self._backlog:
            with self._lock:
                waiting = len(self._caught_up().waiting)
            while waiting and loaded:
                progress(waiting)
                waiting = self._embed_batch()
        self.save()

    def close(self) -> None:
        """Write nothing more into the home, until the catalog is next used."""
        self._closed = True  # or the background would take the lock again at once
        with self._backlog:
            self._closed = True
            self.save()

    def save(self) -> None:
        """Spare the next process the work, once there is enough of it."""
        with self._lock:
            if not (self._index and self.rows.database.is_local):
                return
            if self._unsaved <= self.size // 25:
                return
            seen = json.dumps([self._signature(), vars(self._seen)]).encode()
            with suppress(StoreError), disk.replacing(self.path) as file:
                arrays = self._index.pack() | {"seen": np.frombuffer(seen, np.uint8)}
                np.savez(file, allow_pickle=False, **arrays)
            self._unsaved = 0
            if self.rows.state().epoch != self._seen.epoch:  # it may hold what was just forgotten
                self.path.unlink(missing_ok=True)

    def scrub(self) -> None:
        """Leave nothing on disk of what the store no longer holds."""
        with self._lock:
            self._delete_file()
            self._unsaved = len(self._caught_up().row_of)
            self.save()

    def discard(self) -> None:
        """Drop the index, here and on disk. The next call builds it from the store."""
        with self._lock:
            self._delete_file()
            self._index = None

    def _delete_file(self) -> None:
        with disk.explained():
            disk.sweep(self.path)
            self.path.unlink(missing_ok=True)

    def _signature(self) -> list[object]:
        return [FORMAT, STEMMER_VERSION, self.embedder.name]

    def _load(self, state: State) -> Index:
        self._unsaved = 0
        # Whatever is wrong with the file, the answer is the same: build the index again.
        with suppress(Exception), self.path.open("rb") as file, np.load(file) as arrays:
            signature, seen = json.loads(arrays["seen"].tobytes())
            if signature == self._signature():
                self._seen = _Seen(**seen)
                return Index.unpack(arrays)
        self._seen = _Seen(epoch=state.epoch)
        return Index()

    def _follow(self, state: State) -> Index:
        index = self._index = self._index or self._load(state)
        seen, new = self._seen, list[str]()
        if seen.is_outdated(state):
            state = self.rows.state()  # the caller's may be older than what another thread saw
        replaced = seen.is_outdated(state)
        changed = replaced or state.revision > seen.revision
        if replaced:
            new += self._compare_conversations(index, state)
        elif changed:
            if index.waiting:
                found = vectors.since(self.rows, self.embedder.name, seen.revision)
                self._set_vectors(index, found)
            new += index.add(self._said(seen.revision, state.revision))
        seen.epoch, seen.revision = state.epoch, state.revision
        if changed or self.rows.database.is_local:
            new += self._follow_files(index)
        if new:
            self._unsaved += len(new)
            self._set_vectors(index, vectors.named(self.rows, self.embedder.name, new))
        if len(index.passages) > 1000 + 1.25 * len(index.row_of):
            self._index = Index.unpack(index.pack())
        return self._index

    def _said(self, after: int, until: int) -> Iterable[Passage]:
        for m in transcripts.between(self.rows, after, until):
            yield from of_message(m.session, m.number, m.role, m.speaker, m.at, m.text)

    def _compare_conversations(self, index: Index, state: State) -> list[str]:
        """After a forget or a restore. Reading every message costs far less than indexing it."""
        stored = {name: list[Passage]() for is_file, name in index.sources if not is_file}
        for passage in self._said(0, state.revision):
            stored.setdefault(passage.source, []).append(passage)
        for name, said in stored.items():
            index.replace((False, name), said)
        if not self.rows.database.is_local:  # rows' numbers, too, may have been given out anew
            self._seen.stamps = dict.fromkeys(self._seen.stamps)
        self._unsaved += len(index.row_of)
        return list(index.waiting)

    def _follow_files(self, index: Index) -> list[str]:
        stamps, seen = self.workspace.stamps(), self._seen
        if stamps == seen.stamps and None not in stamps.values():
            return []
        for name in seen.stamps.keys() - stamps.keys():
            index.replace((True, name), [])
            seen.problems.pop(name, None)
            seen.checksums.pop(name, None)
            self._unsaved += 1
        known, seen.stamps = seen.stamps, stamps
        stale = [name for name, stamp in stamps.items() if not stamp or stamp != known.get(name)]
        self._unsaved += sum(stamps[name] is not None for name in stale)
        return [key for name in sorted(stale) for key in self._follow_file(index, name)]

    def _follow_file(self, index: Index, name: str) -> list[str]:
        """One unreadable file is reported, and does not stop the rest."""
        seen, passages = self._seen, []
        try:
            data = self.workspace.read(name) or b""
            checksum, old = crc32(data), seen.checksums.get(name)
            seen.checksums[name] = checksum
            if checksum == old:
                return []
            passages = notes.passages(name, decode(name, data))
            seen.problems.pop(name, None)
        except OneiraError as error:
            if isinstance(error, StoreError) and not self.rows.database.is_local:
                raise
            seen.checksums.pop(name, None)
            if seen.problems.get(name) != str(error):
                log.warning("left out of memory: %s", error)
            seen.problems[name] = str(error)
        return index.replace((True, name), [twins.timed(index, passage) for passage in passages])

    def _set_vectors(self, index: Index, found: dict[str, bytes]) -> None:
        before = len(index.waiting)
        index.set_vectors(found)
        self._unsaved += before - len(index.waiting)

    def _embed_batch(self) -> int:
        """Embed the newest passages that wait. Returns how many still do."""
        with self._lock:
            index = self._index or self._caught_up()
            epoch = self._seen.epoch
            newest = islice(reversed(index.waiting.values()), _BATCH)
            texts = [index.passages[rows[0]].wording for rows in newest]
        made = self.embedder.embed(texts) if texts else None
        if made is None:
            return 0
        new = {digest(t): v.astype("<f2").tobytes() for t, v in zip(texts, made, strict=True)}
        with self._lock:
            index = self._index or index
            self._set_vectors(index, new)
        try:
            vectors.save(self.rows, self.embedder.name, new, epoch)
        except StoreError as error:
            log.warning("new vectors were not stored: %s", error)
        return len(index.waiting)

    def _embed_in_background(self) -> None:
        if self._closed:
            return
        loaded, end = self.embedder.ready(0.2), time.monotonic() + _TURN_S
        with self._backlog:
            if loaded and not self._closed:
                with self._lock:
                    self._caught_up()
                while not self._closed and time.monotonic() < end:
                    if not self._embed_batch():
                        self.save()
                        return
            if not self._closed:
                self.embed_soon()


_catalogs: OrderedDict[object, Catalog] = OrderedDict()
_unweighed = 0  # bytes
_opening = fork_safe_lock()
after_fork(_catalogs.clear)


def open_catalog(rows: Rows, workspace: Workspace, embedder: Embedder) -> Catalog:
    """The process's one catalog of a space."""
    key = (rows, workspace, embedder)
    with _opening:
        if catalog := _catalogs.get(key):
            _catalogs.move_to_end(key)
            return catalog
        catalog = _catalogs[key] = Catalog(rows, workspace, embedder)
    _make_room(_EMPTY_BYTES)
    return catalog


def _make_room(growth: int) -> None:
    """Drop the catalogs that were used longest ago. Weighing thousands is not done every time."""
    global _unweighed
    with _opening:
        _unweighed += growth
        if _unweighed < MAX_CACHED_BYTES / 100:
            return
        _unweighed = 0
        weights = [catalog.weight + _EMPTY_BYTES for catalog in _catalogs.values()][:-1]
        excess = sum(weights) - MAX_CACHED_BYTES
        for weight in weights:
            if excess <= 0:
                break
            _catalogs.popitem(last=False)
            excess -= weight
