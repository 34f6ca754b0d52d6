"""Keeps an index in step with the store. The index is only a cache, in memory and on disk."""

import json
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from zlib import crc32

import numpy as np

from oneira.background import Chores
from oneira.errors import OneiraError, StoreError
from oneira.search import notes
from oneira.search.embedder import Embedder
from oneira.search.index import Index
from oneira.search.passages import of_message
from oneira.store import disk, transcripts, vectors
from oneira.store.database import digest
from oneira.store.rows import Rows, State
from oneira.store.workspace import Workspace, decode

log = logging.getLogger("oneira")

FORMAT = 1  # of the file on disk; count it up when passages, terms or rows change
MAX_CACHED_ROWS = 250_000  # over all spaces, beside the one in use: about 600 MB
_BATCH = 64

_embedding = Chores("oneira-embedding")


@dataclass
class _Seen:
    """How far the index has followed the store."""

    revision: int = 0
    epoch: str = ""
    files: dict[str, tuple[int | None, int]] = field(default_factory=dict)  # stamp and checksum
    problems: dict[str, str] = field(default_factory=dict)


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
            return self._follow(state or self.rows.state())
        except BaseException:
            self._index = None  # half a change may have been applied
            raise

    def embed_soon(self) -> None:
        self._closed = False
        if self.embedder.ready(0) or not self.embedder.problem:
            _embedding.soon(self._embed_in_background)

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
            if self._unsaved <= min(self.size // 20, 2000):
                return
            seen = json.dumps([self._signature(), asdict(self._seen)]).encode()
            with suppress(StoreError), disk.replacing(self.path) as file:
                arrays = self._index.pack() | {"seen": np.frombuffer(seen, np.uint8)}
                np.savez(file, allow_pickle=False, **arrays)
            self._unsaved = 0
            if self.rows.state().epoch != self._seen.epoch:  # it may hold what was just forgotten
                self.path.unlink(missing_ok=True)

    def discard(self) -> None:
        """Drop the index, here and on disk. The next call builds it from the store."""
        with self._lock, disk.explained():
            disk.sweep(self.path)
            self.path.unlink(missing_ok=True)
            self._index = None

    def _signature(self) -> list[object]:
        return [FORMAT, self.embedder.name]

    def _load(self, state: State) -> Index:
        self._unsaved = 0
        # Whatever is wrong with the file, the answer is the same: build the index again.
        with suppress(Exception), self.path.open("rb") as file, np.load(file) as arrays:
            signature, seen = json.loads(arrays["seen"].tobytes())
            self._seen = _Seen(**seen)
            same = signature == self._signature() and self._seen.epoch == state.epoch
            if same and self._seen.revision <= state.revision:
                return Index.unpack(arrays)
        self._seen = _Seen(epoch=state.epoch)
        return Index()

    def _follow(self, state: State) -> Index:
        if state.epoch != self._seen.epoch or state.revision < self._seen.revision:
            state = self.rows.state()  # the caller's may be older than what another thread saw
        if self._seen.revision == 0 and self._index:
            self._seen.epoch = state.epoch  # a space has no epoch before its first row
        replaced = state.epoch != self._seen.epoch or state.revision < self._seen.revision
        if self._index is None or replaced:
            self._index = self._load(state)
        index, seen = self._index, self._seen
        changed = state.revision > seen.revision
        if changed and index.waiting:
            self._set_vectors(index, vectors.since(self.rows, self.embedder.name, seen.revision))
        new = self._follow_files(index) if changed or self.rows.database.is_local else []
        if changed:
            new += index.add(
                passage
                for m in transcripts.between(self.rows, seen.revision, state.revision)
                for passage in of_message(m.session, m.number, m.role, m.speaker, m.at, m.text)
            )
            seen.revision = state.revision
        if new:
            self._unsaved += len(new)
            self._set_vectors(index, vectors.named(self.rows, self.embedder.name, new))
        if len(index.passages) > 1000 + 1.25 * len(index.row_of):
            self._index = Index.unpack(index.pack())
        return self._index

    def _follow_files(self, index: Index) -> list[str]:
        stamps, files, problems = self.workspace.stamps(), self._seen.files, self._seen.problems
        for name in files.keys() - stamps.keys():
            index.remove((True, name))
            problems.pop(name, None)
            del files[name]
            self._unsaved += 1
        new = []
        for name, stamp in sorted(stamps.items()):
            old_stamp, old_checksum = files.get(name, (None, None))
            if stamp is not None and stamp == old_stamp:
                continue
            text = self._read(name)
            files[name] = stamp, crc32(text.encode())
            if files[name][1] != old_checksum:
                index.remove((True, name))
                new += index.add(notes.passages(name, text))
        return new

    def _read(self, name: str) -> str:
        """One unreadable file is reported, and does not stop the rest."""
        known = self._seen.problems.pop(name, None)
        try:
            return decode(name, self.workspace.read(name) or b"")
        except OneiraError as error:
            if not self.rows.database.is_local and isinstance(error, StoreError):
                raise
            self._seen.problems[name] = str(error)
            if known != str(error):
                log.warning("left out of memory: %s", error)
            return ""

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
        loaded = self.embedder.ready(0.2)
        with self._backlog:
            if self._closed:
                return
            if loaded:
                with self._lock:
                    self._caught_up()
            if not loaded or self._embed_batch():
                self.embed_soon()
            else:
                self.save()


_catalogs: OrderedDict[object, Catalog] = OrderedDict()
_opening = threading.Lock()


def open_catalog(rows: Rows, workspace: Workspace, embedder: Embedder) -> Catalog:
    """The process's one catalog of a space. The least recently used make room for new ones."""
    key = (rows, workspace, embedder)
    with _opening:
        if key not in _catalogs:
            cost = sum(catalog.size + 100 for catalog in _catalogs.values())
            while cost > MAX_CACHED_ROWS and len(_catalogs) > 1:
                cost -= _catalogs.popitem(last=False)[1].size + 100
            _catalogs[key] = Catalog(rows, workspace, embedder)
        _catalogs.move_to_end(key)
        return _catalogs[key]
