"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata

from clipcut.errors import InputError

Number = int | float

_NEGATIVE = re.compile(r"^(?:\u2212(.*)|\((.*)\)|(.*)-)$")
_FORMS = {  # by decimal mark. The other mark, a space or ' may group the digits
    decimal: re.compile(
        rf"[+-]?(?=[{decimal}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{decimal}]\d*)?(e[+-]?\d+)?", re.I
    )
    for decimal, group in (".,", ",.")
}
_MAX_CHARACTERS = 100


def readings_of(text: str) -> dict[str, Number]:
    """The value of `text` under each decimal mark, point or comma, with which it is a finite number."""
    signed, found = _NEGATIVE.sub(r"-\1\2\3", unicodedata.normalize("NFKC", text)), dict[str, Number]()
    for decimal, form in _FORMS.items() if len(signed) <= _MAX_CHARACTERS else ():
        if form.fullmatch(signed):
            plain = re.sub(rf"[^\deE+\-{decimal}]", "", signed).replace(",", ".")
            if math.isfinite(value := int(plain) if plain.lstrip("+-").isdecimal() else float(plain)):
                found[decimal] = value
    return found


def number(text: str, what: str) -> float:
    """A value that must be a number or a percentage. 1.234 has a decimal point, and 1,234 is refused as unclear."""
    found = readings_of(text.removesuffix("%").strip())
    if not found:
        raise InputError(f"{what} must be a number, not {text!r}.")
    if len(found) > 1 and "," in text:
        raise InputError(f"{what} {text!r} may be thousands or a decimal. Write it as 1234 or 1.234.")
    return next(iter(found.values())) / (100 if text.endswith("%") else 1)


def count(text: str, what: str) -> int:
    """A value that must be a count. That has no decimals, so 1.234 and 1,234 are both thousands."""
    value = max(readings_of(text).values(), default=-1)
    if not 0 <= value < 10**9 or value % 1:
        raise InputError(f"{what} must be a count, not {text!r}.")
    return int(value)
