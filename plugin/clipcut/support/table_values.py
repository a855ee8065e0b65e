"""Gives a column of typed text its type, so that filters compare it rightly."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from dateutil import parser

from clipcut.errors import InputError
from clipcut.support.numbers import readings_of
from clipcut.support.tables import Quoted
from clipcut.support.text import normalised

Value = str | int | float | bool | None
Values = dict[str, Value]
"""The value of each distinct cell of a column."""

TYPES = ("text", "number", "boolean", "date")

_MISSING = re.compile(
    r"|na|n/a|nan|null|none|-|[+-]?inf(inity)?"
    r"|#[^\W\d][\w/]*[!?]|#n/?[av]|#{3,}|err:\d{3}",  # what a spreadsheet writes where a formula failed
    re.I,
)
_TRUTHS = {"true": True, "false": False}
_ANSWERS = _TRUTHS | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_NAMES_NOT_MEASUREMENTS = re.compile(r"(.*_)?(version|release|build|firmware|revision|serial|code|id)")
_MOSTLY = 0.6
_LIKE_A_NAME = re.compile(r"^[+-]?0\d|(?<![\d.,])\d{19}|e(?![+-]\d\d?$)|[.,]$", re.I)  # 007, a serial number, 12e4, 3.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(,?[ T]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?(\d\d)?)?)?"
_NUMERIC_DATE = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|(?<=/)\d\d){_CLOCK}", re.I)
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_NAMED_DATE = rf"{_DAY}[ -]{_MONTH},?[ -]\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}}"
_PLAIN_DATE = re.compile(rf"(\d{{4}}([/.-])\d\d?\2\d\d?|{_NAMED_DATE}){_CLOCK}", re.I)

logger = logging.getLogger(__name__)


def typed_value(text: str) -> Value:
    """A value that someone typed. It is a number only if that reads back the same, so 1.10 and 007 stay text."""
    number = readings_of(text).get(".")
    if number is not None and str(number) == text:
        return number
    return _TRUTHS.get(text.casefold(), text or None)


def typed_columns(
    columns: Mapping[str, Sequence[str]], where: str, types: Mapping[str, str] | None = None
) -> dict[str, list[Value]]:
    """Each column in the type that `types` states or, without one, that all of its cells have. Empty is None."""
    distinct = {name: {cell for cell in set(cells) if not _MISSING.fullmatch(cell)} for name, cells in columns.items()}
    types = types or {}
    readings = {name: _numbers(cells, is_stated=name in types) for name, cells in distinct.items()}
    shown_marks = {
        mark for name, found in readings.items() if len(found) == 1 and types.get(name) != "text" for mark in found
    }
    typed: dict[str, list[Value]] = {}
    for name, cells in columns.items():
        place, stated = f"{where}, column {name}", types.get(name)
        numbers = _one_reading(readings[name], shown_marks, place) if stated in (None, "number") else None
        if numbers and not stated and _would_lose_a_spelling(name, cells, numbers, place):
            values = None
        elif stated:
            values = _as_stated(stated, distinct[name], numbers, place)
        else:
            values = _looked_up(_TRUTHS, distinct[name]) or numbers or iso_dates(distinct[name], place) or None
            if values is None:
                _warn_if_mostly_numbers(distinct[name], cells, place)
        typed[name] = [str(cell) or None for cell in cells] if values is None else list(map(values.get, cells))
    return typed


def answer_in(cell: str) -> bool | None:
    """Yes or no, in a column that is known to hold one of the two. None for any other cell."""
    return _ANSWERS.get(normalised(cell))


def _as_stated(kind: str, cells: set[str], numbers: Values | None, where: str) -> Values | None:
    """None for text."""
    readers: dict[str, Callable[[set[str]], object]] = {
        "number": lambda some: _numbers(some, is_stated=True),
        "boolean": lambda some: _looked_up(_ANSWERS, some),
        "date": lambda some: all(_NUMERIC_DATE.fullmatch(cell) or _PLAIN_DATE.fullmatch(cell) for cell in some),
    }
    if kind == "text":
        return None
    if not readers[kind](cells) and cells:
        odd = next((cell for cell in sorted(cells) if not readers[kind]({cell})), None)
        raise InputError(f"{where}: {odd!r} is not a {kind}." if odd else f"{where}: it mixes two decimal marks.")
    return numbers if kind == "number" else iso_dates(cells, where) if kind == "date" else _looked_up(_ANSWERS, cells)


def _looked_up(words: Mapping[str, bool], cells: set[str]) -> Values | None:
    return {cell: words[cell.casefold()] for cell in cells} if all(c.casefold() in words for c in cells) else None


def _would_lose_a_spelling(name: str, cells: Sequence[str], numbers: Values, where: str) -> bool:
    """Whether the column's digits are names, such as the versions 1.1 and 1.10, and not measurements."""
    spellings: dict[str, str] = {}
    for cell in sorted(numbers):
        if (first := spellings.setdefault(repr(numbers[cell]), cell)) != cell:
            remedy = f"For measurements, give --type {name}=number."
            logger.warning("%s is text, since %r and %r would be one number. %s", where, first, cell, remedy)
            return True
    marked = numbers if _NAMES_NOT_MEASUREMENTS.fullmatch(name) else (c for c in cells if isinstance(c, Quoted))
    return any(cell in numbers and str(numbers[cell]) != cell for cell in marked)


def _warn_if_mostly_numbers(distinct: set[str], cells: Sequence[str], where: str) -> None:
    some = [cell for cell in cells[:: len(cells) // 1000 + 1] if cell in distinct]
    if some and sum(bool(_numbers({cell})) for cell in some) >= _MOSTLY * len(some):
        odd = next((repr(cell) for cell in sorted(distinct) if not _numbers({cell})), "its two decimal marks")
        logger.warning("%s is text, because of %s. Filters cannot compare it with numbers.", where, odd)


def _numbers(cells: set[str], is_stated: bool = False) -> dict[str, Values]:
    """The cells' values under each decimal mark that fits them all."""
    by_mark: dict[str, Values] = {".": {}, ",": {}}
    for cell in cells:
        found = {} if not is_stated and _LIKE_A_NAME.search(cell) else readings_of(cell)
        by_mark = {mark: values for mark, values in by_mark.items() if mark in found}
        if not by_mark:
            break
        for mark, values in by_mark.items():
            values[cell] = found[mark]
    return by_mark


def _one_reading(readings: dict[str, Values], shown_marks: set[str], where: str) -> Values | None:
    """1.200 and 1,200 follow the decimal mark that other columns show. Without one, a point is a decimal point."""
    if len(readings) < 2:
        return next(iter(readings.values()), None)
    if len(shown_marks) == 1:
        return readings[next(iter(shown_marks))]
    if unclear := next((cell for cell in sorted(readings["."]) if "," in cell), None):
        raise InputError(f"{where}: {unclear!r} may be thousands or a decimal. Write it as 1234 or 1.234.")
    return readings["."]


def iso_dates(cells: set[str], where: str) -> Values | None:
    """Each cell's date in ISO 8601, if all are dates."""
    numeric = [match for cell in sorted(cells) if (match := _NUMERIC_DATE.fullmatch(cell))]
    if len(numeric) + sum(bool(_PLAIN_DATE.fullmatch(cell)) for cell in cells) < len(cells):
        return None
    day_first = any(match[2] == "." or int(match[1]) > 12 for match in numeric)
    month_first = any(int(match[3]) > 12 for match in numeric)
    unclear = next((match[0] for match in numeric if int(match[1]) != int(match[3])), None)
    if unclear and day_first == month_first:
        raise InputError(f"{where}: cannot tell day from month in {unclear!r}. Write dates as 2026-03-31.")
    values: Values = {}
    for cell in cells:
        try:
            moment = _moment(cell, day_first and bool(_NUMERIC_DATE.fullmatch(cell)))
        except (ValueError, OverflowError):
            raise InputError(f"{where}: {cell!r} is not a real date.") from None
        values[cell] = moment.isoformat() if ":" in cell else moment.date().isoformat()
    return values


def _moment(cell: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(cell)  # a hundred times faster, for a column with a time for every frame
    except ValueError:
        return parser.parse(cell, dayfirst=day_first)
