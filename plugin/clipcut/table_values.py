"""Gives a column of typed text its type, so that filters compare it rightly."""

import re
from collections.abc import Sequence
from datetime import datetime

from dateutil import parser

from clipcut.errors import InputError

Value = str | int | float | bool | None

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,17})")  # 007 is a name
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(,?[ T]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?(\d\d)?)?)?"
_NUMERIC_DATE = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|(?<=/)\d\d){_CLOCK}", re.I)
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_NAMED_DATE = rf"{_DAY}[ -]{_MONTH},?[ -]\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}}"
_PLAIN_DATE = re.compile(rf"(\d{{4}}([/.-])\d\d?\2\d\d?|{_NAMED_DATE}){_CLOCK}", re.I)


def typed_column(cells: Sequence[str], where: str) -> list[Value]:
    """Booleans, numbers or ISO 8601 dates if every cell is one, else text. An empty cell is None."""
    distinct = {cell for cell in cells if cell.casefold() not in _MISSING}
    values = _truths(distinct) or _numbers(distinct, where) or _dates(distinct, where)
    return [values.get(cell) if values else cell or None for cell in cells]


def _truths(cells: set[str]) -> dict[str, Value] | None:
    return {cell: _TRUTHS[cell.casefold()] for cell in cells} if all(c.casefold() in _TRUTHS for c in cells) else None


def _numbers(cells: set[str], where: str) -> dict[str, Value] | None:
    """Tries a decimal point, then a decimal comma. Groups of three may be marked by the other, a space or '."""
    readings = []
    for decimal, group in (".,", ",."):
        mark = rf"[{group} '\u00a0\u202f]"
        whole = rf"(0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}({mark}\d{{3}})+|(?=[{decimal}]))"
        form = re.compile(rf"[+\-\u2212]?{whole}([{decimal}]\d+)?([eE][+-]\d\d?)?")
        if all(form.fullmatch(cell) for cell in cells):
            plain = {cell: re.sub(mark, "", cell).replace(decimal, ".").replace("\u2212", "-") for cell in cells}
            readings.append(
                {cell: int(text) if _WHOLE.fullmatch(text) else float(text) for cell, text in plain.items()}
            )
    if len(readings) == 2 and (unclear := next((cell for cell in sorted(cells) if "," in cell), None)):
        raise InputError(f"{where}: {unclear!r} may be thousands or a decimal. Write it as 1234 or 1.234.")
    return dict(readings[0]) if readings else None


def _dates(cells: set[str], where: str) -> dict[str, Value] | None:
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
