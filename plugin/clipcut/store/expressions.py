"""Values written into Milvus filter expressions, so that text stays text."""

import re
from collections.abc import Iterable

from clipcut.errors import InputError

MAX_FILTER_CHARACTERS = 4_000_000  # a list of about 200,000 ids

# Not JSON's escapes: Milvus Lite refuses \uXXXX, \b and \f, and both engines take those characters raw.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_TEXT = re.compile(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'""")
_KEYWORDS = {"and", "or", "not", "in", "like", "is", "null", "true", "false", "exists", "iso", "interval"}


def literal(value: float | str) -> str:
    """Return `value` as it must be written in a filter, so that any text stays text: `f"camera == {literal(name)}"`."""
    if isinstance(value, bool | float):
        return str(value).lower()
    return f'"{value.translate(_ESCAPES)}"' if isinstance(value, str) else str(int(value))


def field_in(field: str, values: Iterable[int | str]) -> str:
    return f"{field} in [{','.join(map(literal, values))}]"


def has_dynamic(field: str) -> str:
    return f"exists $meta[{literal(field)}]"


def lacks_any(dynamic_fields: Iterable[str]) -> str:
    return " or ".join(f"not ({has_dynamic(field)})" for field in dynamic_fields)


def starts_with(field: str, prefix: str) -> str:
    """As a range, since LIKE would read % and _ in the prefix as wildcards."""
    return f"{field} >= {literal(prefix)} and {field} < {literal(prefix[:-1] + chr(ord(prefix[-1]) + 1))}"


def all_of(*conditions: str) -> str:
    given = [condition for condition in conditions if condition.strip()]
    return given[0] if len(given) == 1 else " and ".join(f"({condition})" for condition in given)


def checked(filter: str | None) -> str:
    """A user's filter."""
    if len(filter or "") > MAX_FILTER_CHARACTERS:
        raise InputError(f"The filter is past the limit of {MAX_FILTER_CHARACTERS:,} characters. Filter on a field.")
    return filter or ""


def names_in(filter: str) -> list[str]:
    """The fields that a filter reads."""
    bare = _TEXT.sub("", filter)
    words = re.findall(r"(?<![\w.$])[A-Za-z_]\w*\b(?!\s*\()", bare)
    return [word for word in dict.fromkeys(words) if word.lower() not in _KEYWORDS]


def types_compared_with(name: str, filter: str) -> set[str]:
    """The types of the constants that stand to the right of a field: text, number or boolean."""
    constant = r'(?P<text>")|(?P<number>-?\.?\d)|(?P<boolean>(?i:true|false)\b)'
    comparison = rf"(?<![\w.$]){name}\s*(?:[<>=!]=|[<>]|\sin\s*\[)\s*(?:{constant})"
    return {str(match.lastgroup) for match in re.finditer(comparison, _TEXT.sub('""', filter))}


def bad_filter(filter: str, cause: str) -> InputError:
    return InputError(f'Cannot use the filter {filter[:200]!r}: {cause[:300]}. Text needs quotes: camera == "front".')
