"""Text as unit vectors, from the built-in model or from an OpenAI-compatible endpoint."""

import atexit
import json
import logging
import os
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from oneira.background import fork_safe_lock
from oneira.config import Settings
from oneira.config.providers import endpoint
from oneira.config.schema import DEFAULT_EMBEDDING
from oneira.errors import ConfigError
from oneira.redaction import redact

log = logging.getLogger("oneira")

Vectors = NDArray[np.float32]

REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
PATIENCE_S = 8.0  # how long after loading began a search still waits for the model
RETRY_S = 60.0  # how long search stays on keywords after a failure
_MAX_TOKENS = 126
_FEW = 2  # texts, for which threads do not pay

# A program does not wait for a download before it ends, but would crash inside native code.
_opening = fork_safe_lock()
atexit.register(_opening.acquire, timeout=10)


class Embedder(ABC):
    """Never raises: without vectors, search goes on with keywords, and `problem` says why."""

    name: str
    problem: str | None = None
    _retry_at = 0.0

    @property
    def is_built_in(self) -> bool:
        """The fitted weights that read a vector know this model alone."""
        return self.name == DEFAULT_EMBEDDING

    @property
    def is_resting(self) -> bool:
        """Whether it has just failed, and is not tried again yet."""
        return time.monotonic() < self._retry_at

    def ready(self, wait: float | None = None) -> bool:
        """Whether `embed` is worth calling. Waits `wait` seconds for a model to load, or fully."""
        return not self.is_resting

    def embed(self, texts: Sequence[str], timeout: float = 60) -> Vectors | None:
        if not self.ready(0):
            return None
        try:
            vectors = self._embed(texts, timeout)
        except Exception as error:
            self._failed(error)
            return None
        self.problem = None
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))

    @abstractmethod
    def _embed(self, texts: Sequence[str], timeout: float) -> Vectors: ...

    def _failed(self, error: Exception) -> None:
        reason = redact(str(error)).partition("\n")[0]
        if self.problem is None:
            log.warning("searching by keyword alone: %s is unavailable (%s)", self.name, reason)
        self.problem = f"{self.name} is unavailable: {reason}"
        self._retry_at = time.monotonic() + RETRY_S


class NoEmbedder(Embedder):
    name = "none"
    problem = 'oneira.embedding.model is "none"'
    _retry_at = float("inf")

    def _embed(self, texts: Sequence[str], timeout: float) -> Vectors:
        raise ConfigError(self.problem)


class BuiltInEmbedder(Embedder):
    name = DEFAULT_EMBEDDING

    def __init__(self) -> None:
        self._loaded = False
        self._loader: threading.Thread | None = None
        self._starting = threading.Lock()
        self._began = 0.0

    def ready(self, wait: float | None = None) -> bool:
        if not (self._loaded or self.is_resting):
            with self._starting:
                if not (self._loaded or (self._loader and self._loader.is_alive())):
                    self._began = time.monotonic()
                    self._loader = threading.Thread(target=self._load, daemon=True)
                    self._loader.start()
            # A first download can take minutes, and must not hold up every reply meanwhile.
            patience = max(0.0, self._began + PATIENCE_S - time.monotonic())
            assert self._loader
            self._loader.join(None if wait is None else min(wait, patience))
        return self._loaded and not self.is_resting

    def _load(self) -> None:
        try:
            folder = _model_folder()
            with _opening:
                self._open(folder)
            self._loaded, self.problem = True, None
        except Exception as error:
            self._failed(error)

    def _open(self, folder: Path) -> None:
        import onnxruntime
        from sentencepiece import SentencePieceProcessor

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short: one a core is faster
        self._pieces = SentencePieceProcessor(model_file=str(folder / "pieces.model"))
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._encoder = onnxruntime.InferenceSession(folder / "encoder.onnx", options)

    def _embed(self, texts: Sequence[str], timeout: float) -> Vectors:
        # One text a run, so that a text's vector never depends on what it was batched with.
        if len(texts) > _FEW:
            # No pool starts once the interpreter has begun to end.
            with suppress(RuntimeError), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
                return np.stack(list(pool.map(self._one, texts)))
        return np.stack([self._one(text) for text in texts])

    def _one(self, text: str) -> Vectors:
        # The model's table is SentencePiece's, shifted by one for <s>, </s> and <unk>.
        pieces = [piece + 1 if piece else 3 for piece in self._pieces.encode(text)[:_MAX_TOKENS]]
        words = self._words[[0, *pieces, 2]].astype(np.float32)
        return np.asarray(self._encoder.run(None, {"words": words[None]})[0][0])


def _model_folder() -> Path:
    """The runnable model, in the Hugging Face cache. The first call downloads and builds it."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    folder = Path(HF_ASSETS_CACHE, "oneira", f"minilm-{REVISION[:8]}-int8")
    if not folder.is_dir():
        from oneira.search.graph import build

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.is_dir():
                draft = Path(scratch, "model")
                draft.mkdir()
                build(DEFAULT_EMBEDDING, REVISION, draft)
                draft.rename(folder)
    return folder


class EndpointEmbedder(Embedder):
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._settings = settings

    def _embed(self, texts: Sequence[str], timeout: float) -> Vectors:
        from urllib.request import Request, urlopen

        to = endpoint(self._settings, self.name)
        body = json.dumps({"model": to.model, "input": list(texts)}).encode()
        request = Request(f"{to.base_url}/embeddings", body, {"Content-Type": "application/json"})
        if to.key:
            request.add_unredirected_header("Authorization", f"Bearer {to.key}")
        with urlopen(request, timeout=timeout) as response:
            data = sorted(json.load(response)["data"], key=lambda entry: entry["index"])
        return np.array([entry["embedding"] for entry in data], np.float32).reshape(len(texts), -1)


_embedders: dict[tuple[str, str], Embedder] = {}


def open_embedder(settings: Settings) -> Embedder:
    """The process's one embedder for these settings."""
    name = settings.oneira.embedding.model
    key = name, repr(settings.models.providers.get(name.partition("/")[0]))
    if key not in _embedders:
        own = {"none": NoEmbedder, DEFAULT_EMBEDDING: BuiltInEmbedder}.get(name)
        _embedders.setdefault(key, own() if own else EndpointEmbedder(name, settings))
    return _embedders[key]
