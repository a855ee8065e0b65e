"""Gives a column of typed text its type, so that filters compare it rightly."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import datetime

from dateutil import parser

from clipcut.errors import InputError

Value = str | int | float | bool | None

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,17})")  # 007 is a name
_NEGATIVE = re.compile(r"^(?:\u2212(.*)|\((.*)\)|(.*)-)$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(,?[ T]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?(\d\d)?)?)?"
_NUMERIC_DATE = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|(?<=/)\d\d){_CLOCK}", re.I)
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_NAMED_DATE = rf"{_DAY}[ -]{_MONTH},?[ -]\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}}"
_PLAIN_DATE = re.compile(rf"(\d{{4}}([/.-])\d\d?\2\d\d?|{_NAMED_DATE}){_CLOCK}", re.I)


def typed_columns(columns: Mapping[str, Sequence[str]], where: str) -> dict[str, list[Value]]:
    """Each column as booleans, numbers or ISO 8601 dates if all of its cells are, else as text. Empty is None."""
    distinct = {name: {cell for cell in cells if cell.casefold() not in _MISSING} for name, cells in columns.items()}
    readings = {name: _numbers(cells) for name, cells in distinct.items()}
    shown_marks = {mark for found in readings.values() if len(found) == 1 for mark in found}
    typed = {}
    for name, cells in columns.items():
        place = f"{where}, column {name}"
        numbers = _one_reading(readings[name], shown_marks, place)
        values = _truths(distinct[name]) or numbers or iso_dates(distinct[name], place)
        typed[name] = [values.get(cell) if values else cell or None for cell in cells]
    return typed


def _truths(cells: set[str]) -> dict[str, Value] | None:
    return {cell: _TRUTHS[cell.casefold()] for cell in cells} if all(c.casefold() in _TRUTHS for c in cells) else None


def _numbers(cells: set[str]) -> dict[str, dict[str, Value]]:
    """The cells' values under each decimal mark that fits them all. The other mark, a space or ' may group digits."""
    readings = {}
    for decimal, group in (".,", ",."):
        mark = rf"[{group} ']"
        whole = rf"(0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}({mark}\d{{3}})+|(?=[{decimal}]))"
        form = re.compile(rf"[+-]?{whole}([{decimal}]\d+)?([eE][+-]\d\d?)?")
        values: dict[str, Value] = {}
        for cell in cells:
            signed = _NEGATIVE.sub(r"-\1\2\3", unicodedata.normalize("NFKC", cell))
            if not form.fullmatch(signed) or not any(map(str.isdigit, signed)):
                break
            text = re.sub(mark, "", signed).replace(decimal, ".")
            values[cell] = int(text) if _WHOLE.fullmatch(text) else float(text)
        else:
            readings[decimal] = values
    return readings


def _one_reading(readings: dict[str, dict[str, Value]], shown_marks: set[str], where: str) -> dict[str, Value] | None:
    """1.200 and 1,200 follow the decimal mark that other columns show. Without one, a point is a decimal point."""
    if len(readings) < 2:
        return next(iter(readings.values()), None)
    if len(shown_marks) == 1:
        return readings[next(iter(shown_marks))]
    if unclear := next((cell for cell in sorted(readings["."]) if "," in cell), None):
        raise InputError(f"{where}: {unclear!r} may be thousands or a decimal. Write it as 1234 or 1.234.")
    return readings["."]


def iso_dates(cells: set[str], where: str) -> dict[str, Value] | None:
    """Each cell's date in ISO 8601, if all are dates."""
    numeric = [match for cell in sorted(cells) if (match := _NUMERIC_DATE.fullmatch(cell))]
    if len(numeric) + sum(bool(_PLAIN_DATE.fullmatch(cell)) for cell in cells) < len(cells):
        return None
    day_first = any(match[2] == "." or int(match[1]) > 12 for match in numeric)
    month_first = any(int(match[3]) > 12 for match in numeric)
    unclear = next((match[0] for match in numeric if int(match[1]) != int(match[3])), None)
    if unclear and day_first == month_first:
        raise InputError(f"{where}: cannot tell day from month in {unclear!r}. Write dates as 2026-03-31.")
    values: dict[str, Value] = {}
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
