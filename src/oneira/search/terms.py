"""Text as the terms that keyword search compares."""

import json
import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import Stemmer

WORDS = json.loads(Path(__file__).with_name("words.json").read_bytes())
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+[+#]*)")
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652]")
_FORMS = dict(pair.split(":") for pair in WORDS["forms"].split())  # what no stemmer knows
# A query and its answer must be stemmed alike, so the script decides, not the language.
_STEMMERS = [
    (re.compile(letters), Stemmer.Stemmer(language))
    for letters, language in [("[а-я]", "russian"), ("[\u0621-\u064a]", "arabic"), ("", "english")]
]
STEMMER_VERSION: str = Stemmer.version()  # another one may cut words differently
_stemming = threading.Lock()


def fold(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare)


def terms(text: str) -> list[str]:
    """Stems; and in scripts without spaces, characters and their pairs."""
    found: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        found += [_stem(word)] if word else [*run, *map("".join, pairwise(run))]
    return found


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    stemmer = next(stemmer for letters, stemmer in _STEMMERS if letters.match(word))
    with _stemming:
        return str(stemmer.stemWord(_FORMS.get(word, word)))
