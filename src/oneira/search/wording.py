"""What the words of a text give away, in any language that `words.json` has."""

import re
from collections.abc import Sequence

from oneira.search.terms import UNSPACED, WORDS, terms

_COUNTED_CUES = ("self", "doer", "you", "time", "change")
_SUBSTANCE = ("numbers", "names", "content", "long_words", "past")
TRAITS = (*_COUNTED_CUES, *_SUBSTANCE, "asks", "ends_asking", "only_asks")


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(terms(word)[-1] for word in words.split())


CUES = {name: _vocabulary(words) for name, words in WORDS["cues"].items()}
# A state is asked about with one word, and changed with another: "live" and "moved".
UPDATES = {
    state: _vocabulary(events)
    for states, events in WORDS["updates"].items()
    for state in _vocabulary(states)
}
_FUNCTION_WORDS = [_vocabulary(words) for words in WORDS["function"].values()]
_ANY_FUNCTION_WORD = frozenset[str]().union(*_FUNCTION_WORDS)

_SENTENCE = re.compile(r".+?(?:[.!?؟]+['\")*]*(?:\s+|$)|[。！？।]+|\n+|$)", re.S)
_QUESTION = re.compile(r"[?？؟][\s!'\")*]*$")
_WH = "(?:what|when|where|which|who|why|how)"
_NOUNS = r"(?:(?!(?:i|we|you|he|she|they|it|my|our|the|a)\b)\w+ ){1,3}"
_IS, _DO = "(?:is|are|was|were|am|has|have)", "(?:do|does|did)"
_UNMARKED = re.compile(
    rf"(?:\w+(?: \w+)?[,:] (?!which|who))?(?:by )?(?:remind me(?: of|:? {_WH})"
    rf"|{_WH}(?:['’]?s (?:my|the|our)| {_IS}| (?:{_NOUNS})?{_DO})|(?:how|which) {_NOUNS}{_IS})"
    r"\b[^!,]*$",
    re.IGNORECASE,
)
_HASTY_CHARS = 160
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"[a-z,] ['\"]?[A-Z][a-z]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_HIRAGANA = re.compile("[\u3040-\u309f]")  # mostly endings and particles


def sentences(text: str) -> list[str]:
    """They add up to `text`."""
    return _SENTENCE.findall(text)


def questions(text: str) -> str:
    """The sentences of `text` that end in a question mark or, typed in haste, begin as one."""
    if len(text) > _HASTY_CHARS and not any(mark in text for mark in "?？؟"):
        return ""
    return "".join(s for s in sentences(text) if _QUESTION.search(s) or _UNMARKED.match(s))


def traits(text: str, words: Sequence[str], asked: str) -> list[int]:
    """A small count for each of `TRAITS`, from a text, its terms and its `questions`."""
    distinct = set(words)
    unmarked = bool(words) and words[0] in CUES["asking"] and text[-1].isalnum()
    counts = [
        *(len(distinct & CUES[cue]) for cue in _COUNTED_CUES),
        len(_NUMBER.findall(text)) + len(distinct & CUES["number"]),
        len(_NAME.findall(text)),
        len(distinct - _ANY_FUNCTION_WORD),
        sum(len(word) > 7 for word in distinct),
        text.count("ed "),
        bool(asked),
        bool(asked) and text.endswith(asked[-20:]),
        len(asked) > 0.75 * len(text) or unmarked,
    ]
    return [min(count, 40) for count in counts]


def language(words: Sequence[str]) -> int:
    """The number of the language whose function words fit best; English, when none does."""
    found = _ANY_FUNCTION_WORD.intersection(words)
    counts = [len(found & known) for known in _FUNCTION_WORDS]
    return counts.index(max(counts))


def subject(words: Sequence[str]) -> dict[str, float]:
    """The terms that say what a text is about, each with how much of a word it is."""
    # One language's function words are another's nouns: "die", "son", "door".
    function = _FUNCTION_WORDS[language(words)]
    shares = {}
    for word in words:
        if not _UNSPACED.match(word):
            if word not in function:
                shares[word] = 1.0
        elif function.isdisjoint(word):
            shares[word] = 0.1 if _HIRAGANA.search(word) else 0.3 * len(word)
    return shares


def is_follow_up(text: str) -> bool:
    """Whether a message leaves its subject to the turns before: "and the second one?"."""
    words = terms(text)
    own = subject(words)
    size = sum(own[word] for word in own.keys() - CUES["pointing"] - CUES["ordinal"])
    if not words or size > 2:
        return False
    asks = bool(questions(text)) or words[0] in CUES["asking"]
    return (
        words[0] in CUES["continuing"]
        or not CUES["pointing"].isdisjoint(words)
        or (asks and size == 0)
    )
