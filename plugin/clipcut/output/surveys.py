"""Tags and overviews, which are about a whole collection, as text and as files."""

from collections.abc import Sequence
from itertools import combinations
from os import PathLike
from typing import Any

from clipcut.output.records import to_table
from clipcut.output.view import card_of
from clipcut.search.overview import Example, Overview
from clipcut.search.tags import Tags, Value
from clipcut.support import progress
from clipcut.support.files import write_file
from clipcut.support.paths import shortened
from clipcut.support.text import printable
from clipcut.support.threads import in_order

_NONE = "(none)"
_LISTED, _SIDE = 5, 200


def tag_tables(tags: Tags) -> bytes:
    """The counts, and the coverage of each pair of groups."""
    total, rows = max(1, len(tags.ids)), []
    for name, counts in tags.counts().items():
        for value, count in counts.items():
            prompt = name if value is True else value if isinstance(value, str) else None
            labels = f", {tags.labels[prompt]:,} labels" if prompt and tags.labels[prompt] else ""
            status = f"{tags.statuses[prompt]}{labels}" if prompt else ""
            own = {"value": _spelt(value), "rows": f"{count:,}", "share": f"{count / total:.1%}", "status": status}
            rows.append({"tag": name, **own})
    tables = [to_table(rows, list(rows[0]))]
    return b"\n".join(tables + [_coverage(tags, *pair) for pair in combinations(tags.members, 2)])


def _coverage(tags: Tags, first: str, second: str) -> bytes:
    cells, corner = tags.coverage(first, second), f"{first} by {second}"
    rows = [
        {corner: _spelt(one)} | {_spelt(other): f"{cells[one, other]:,}" for other in [*tags.members[second], None]}
        for one in [*tags.members[first], None]
    ]
    empty = [f"{one} and {other}" for (one, other), count in cells.items() if one and other and not count]
    ending = f"No rows for: {'; '.join(empty)}." if empty else "Every combination has rows."
    return to_table(rows, list(rows[0])) + f"{printable(ending)}\n".encode()


def _spelt(value: Value) -> str:
    return _NONE if value is None else "yes" if value is True else "no" if value is False else value


def overview_text(overview: Overview) -> bytes:
    if not overview.sampled:
        return f"{_extent(overview)}\n".encode()
    names = _names([kind.examples[0] for kind in overview.kinds])
    rows = [
        {"share": f"{kind.share:.0%}", "kind": ", ".join(kind.words) or "-", "example": name}
        for kind, name in zip(overview.kinds, names, strict=True)
    ]
    sets = overview.duplicates[:_LISTED]
    copies = [
        f"  {each.count:,} like {name}" for each, name in zip(sets, _names([s.examples[0] for s in sets]), strict=True)
    ]
    oddest = ["The oddest:", *(f"  {name}" for name in _names(overview.oddest[:_LISTED]))] if overview.oddest else []
    lines = ["", _repeats(overview), *copies, "", *oddest]
    return (
        f"{_extent(overview)}\n\n".encode()
        + to_table(rows, list(rows[0]))
        + ("\n".join(lines).rstrip() + "\n").encode()
    )


def save_overview(overview: Overview, path: str | PathLike[str]) -> None:
    """Write `overview` to the HTML file `path`, with its examples' pictures. Raises OSError if that fails."""
    from clipcut.output import html

    def card(example: Example) -> dict[str, Any]:
        return card_of(example.id, example.fields) | {"image": html.row_image(example.fields, _SIDE)}

    def cards(examples: Sequence[Example]) -> list[dict[str, Any]]:
        return list(in_order(card, examples))

    with progress.step("Making thumbnails"):
        page = html.render(
            "overview.html", overview=overview, extent=_extent(overview), repeats=_repeats(overview), cards=cards
        )
    write_file(path, page.encode(errors="backslashreplace"))


def _extent(overview: Overview) -> str:
    text = f"{overview.collection!r} has {overview.total:,} rows" + " that satisfy the filter" * bool(overview.filter)
    text += f", of which {overview.sampled:,} were sampled." if overview.sampled < overview.total else "."
    if overview.words:
        return f"{text} Overall they show: {', '.join(overview.words)}."
    return text + " To get words for them, name their model with --model." * bool(overview.sampled)


def _repeats(overview: Overview) -> str:
    if overview.sampled == overview.total:
        return f"Near-duplicates: {overview.duplicate_share:.1%} of the rows repeat another."
    if overview.duplicates_among == overview.total:
        return f"Near-duplicates: about {overview.duplicate_share:.0%} of the rows repeat another."
    return f"Near-duplicates: at least {overview.duplicate_share:.1%} of the rows repeat another, by the sample."


def _names(examples: Sequence[Example]) -> list[str]:
    return shortened([card_of(each.id, each.fields)["name"] for each in examples])[1]
