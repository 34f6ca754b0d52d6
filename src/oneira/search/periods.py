"""The stretch of time that a question names: "in March", "last spring", "3日前".

Words of any language in `words.json` are first turned into a few symbols, so the grammar below is
written once. "A" and "one" become `001`: a count, but no day of a month.
"""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from oneira.search.terms import UNSPACED, WORDS, fold

_SYMBOLS: dict[str, str] = {
    fold(word): symbol for symbol, words in WORDS["dates"].items() for word in words.split()
} | {fold(phrase): symbol for phrase, symbol in WORDS["date_phrases"].items()}
_UNSPLIT = (
    rf"\b{word}\b" if word.isascii() else word
    for word in sorted(_SYMBOLS, key=len, reverse=True)
    if re.search(f"[- {UNSPACED}]", word)
)
_TOKEN = re.compile(
    rf"\d{{4}}-\d\d-\d\d|[0-9]+(?:st|nd|rd|th|er)?|{'|'.join(_UNSPLIT)}|[^\W\d{UNSPACED}]+"
)
_DAYS = {"day": 1, "week": 7, "month": 30.4, "year": 365}

_UNIT = "(?P<unit>day|week|month|year)"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"\d\d?"
_CYCLE = r"(?P<cycle>week|weekend|month|year|weekday\d|season\d+)"


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime


def period(text: str, now: datetime) -> Period | None:
    """The period that `text` names, in the time zone of `now`. Several dates give their span."""
    symbols = " ".join(map(_symbol, _TOKEN.findall(fold(text))))
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for pattern, read in _GRAMMAR:
        try:
            found = [read(match.groupdict(), today) for match in pattern.finditer(symbols)]
        except ValueError, OverflowError:  # 31 February names no period
            return None
        if found:
            return Period(min(one.start for one in found), max(one.end for one in found))
    return None


def _symbol(token: str) -> str:
    if token[0].isdigit():
        return token.rstrip("stndrhe")
    return _SYMBOLS.get(token, "_")


def _days(start: datetime, count: float) -> Period:
    return Period(start, start + timedelta(count))


def _months(today: datetime, year: int, month: int, count: int) -> Period:
    def first(month: int) -> datetime:
        return today.replace(year=year + (month - 1) // 12, month=(month - 1) % 12 + 1, day=1)

    return Period(first(month), first(month + count))


def _date(parts: dict[str, str], today: datetime) -> Period:
    """A day, month or season. Without a year, it is the latest that has begun."""
    month = int(parts.get("month") or parts["season"])
    day = parts.get("day") or parts.get("day_after")
    to_come = (month, int(day or (32 if parts.get("last") else 1))) > (today.month, today.day)
    year = int(parts["year"] or today.year - to_come)
    if day:
        return _days(today.replace(year=year, month=month, day=int(day)), 1)
    return _months(today, year, month, 3 if "season" in parts else 1)


def _ago(parts: dict[str, str], today: datetime) -> Period:
    unit = _DAYS[parts["unit"]]
    return _days(today - timedelta(int(parts["count"]) * unit + (unit - 1) / 2), unit)


def _recent(parts: dict[str, str], today: datetime) -> Period:
    days = int(parts["count"] or 1) * _DAYS[parts["unit"]]
    return _days(today - timedelta(days), days + 1)


def _cycle(parts: dict[str, str], today: datetime) -> Period:
    """This or last week, weekend, month, year, weekday or season."""
    cycle, back = parts["cycle"], int(parts.get("which") != "this")
    monday = today - timedelta(today.weekday())
    if cycle == "week":
        return _days(monday - timedelta(7 * back), 7)
    if cycle == "weekend":
        return _days(monday + timedelta(5 if not back and today.weekday() > 4 else -2), 2)
    if cycle == "month":
        return _months(today, today.year, today.month - back, 1)
    if cycle == "year":
        return _months(today, today.year - back, 1, 12)
    if cycle.startswith("weekday"):
        return _days(today - timedelta((today.weekday() - int(cycle[-1])) % 7 or 7 * back), 1)
    since = (today.month - int(cycle.removeprefix("season"))) % 12
    return _months(today, today.year, today.month - since - 12 * (back and since < 3), 3)


def _year(parts: dict[str, str], today: datetime) -> Period:
    return _months(today, int(parts["year"]), 1, 12)


_GRAMMAR = [
    (re.compile(rf"\b{pattern}\b"), read)
    for pattern, read in [
        (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _date),
        (rf"(?:{_YEAR} year )?(?P<month>{_DAY}) monthmark(?: (?P<day>{_DAY}) day)?", _date),
        (
            # "May" and "march" are months only beside a number, or after a word such as "in".
            rf"(?P<last>last )?(?:(?P<day>{_DAY}) (?:in )?)?"
            r"(?:month|(?:(?<=in )|(?<=last )|(?<=\d )(?<!001 ))maybe|maybe(?=\d [1-9]))"
            r"(?P<month>\d+)"
            rf"(?: (?P<day_after>{_DAY})\b)?(?: (?:in )?{_YEAR})?",
            _date,
        ),
        (rf"season(?P<season>\d+) (?:in )?{_YEAR}", _date),
        (rf"(?P<count>\d+) {_UNIT} ago", _ago),
        (rf"back (?P<count>\d+) {_UNIT}", _ago),
        (rf"(?:past|last(?= \d)) (?:001 (?=\d))?(?:(?P<count>\d+) )?{_UNIT}", _recent),
        (rf"(?P<which>last|this) {_CYCLE}", _cycle),
        (rf"{_CYCLE} last", _cycle),
        (rf"(?:in (?:_ )?(?=season)|(?=weekday|weekend)|past ){_CYCLE}", _cycle),
        (rf"(?:in |(?=\d+ year)){_YEAR}", _year),
    ]
]
