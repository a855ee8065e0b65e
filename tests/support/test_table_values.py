from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import ClipcutError
from clipcut.support.table_values import typed_columns, typed_value
from clipcut.support.tables import read_rows


def typed_column(cells, where):
    return typed_columns({"a": cells}, where)["a"]


@pytest.mark.parametrize(("speed", "frames"), [("12,5", "1.200"), ("12.5", "1,200")])
def test_other_columns_settle_the_decimal_mark(speed, frames):
    assert typed_columns({"speed": [speed], "frames": [frames]}, "") == {"speed": [12.5], "frames": [1200]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "", "N/A"], [1, -20, None, None]),
        (["1.5", "1,234.5", ".5", "1E+3"], [1.5, 1234.5, 0.5, 1000.0]),
        (["1,5", "1.234,5", "1 000"], [1.5, 1234.5, 1000]),
        (["1.234", "2"], [1.234, 2]),
        (["(1.5)", "2-", "\u22123", "\uff14"], [-1.5, -2, -3, 4]),
        (["007", "8"], ["007", "8"]),
        (["TRUE", "false"], [True, False]),
        (["NO", "no"], ["NO", "no"]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
        (["12.50", "-0.00", "0.00"], [12.5, 0, 0]),
        (["60", "#DIV/0!", "#NAME?", "#WERT!", "Err:502", "inf"], [60, None, None, None, None, None]),
        (["#1", "#ff0000"], ["#1", "#ff0000"]),
        (["front", "none", "3", ""], ["front", "none", "3", None]),
        (["1.2.3", "12e4"], ["1.2.3", "12e4"]),
        (["3/31/2026 7:05 PM", "4/1/2026 0:00"], ["2026-03-31T19:05:00", "2026-04-01T00:00:00"]),
    ],
)
def test_columns_get_their_type(cells, values):
    assert typed_column(cells, "") == values


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1))),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_any_spelling_of_dates_gives_iso(days, spelling):
    days = [*days, date(2026, 3, 31)]
    assert typed_column([day.strftime(spelling) for day in days], "") == [day.isoformat() for day in days]


@pytest.mark.parametrize(
    ("cell", "cause"), [("01/02/2026", "day from month"), ("1,234", "thousands"), ("31.02.2026", "real")]
)
def test_an_unclear_value_is_not_guessed(cell, cause):
    with pytest.raises(ClipcutError, match=cause):
        typed_column([cell], "here")


@given(st.text("0123456789.-+e, ", min_size=1, max_size=6) | st.sampled_from(["NO", "yes", "NA", "none", "nan", "1_0"]))
def test_a_typed_value_reads_back_as_it_was_typed(text):
    assert str(typed_value(text)) == text


@given(st.lists(st.from_regex(r"[+-]?[0-9]{1,2}(\.[0-9]{1,2})?", fullmatch=True), min_size=1, unique=True))
def test_two_cells_never_become_one_value(cells):
    assert len(set(map(repr, typed_column(cells, "")))) == len(cells)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('path,a\nx,"1.10"', "1.10"),
        ('path,a\nx,"12"', 12),
        ('path,a\nx,"1,10"', 1.1),  # it needs its quotes
        ('"path","a"\n"x","1.10"', 1.1),  # so has every cell
        ('"path","version"\n"x","1.10"', "1.10"),
        ('path,b,a\nx,"two\nlines","1.10"', "1.10"),
    ],
)
def test_quotes_keep_a_spelling_where_they_say_something(tmp_path, text, value):
    (table := tmp_path / "a.csv").write_text(text)
    ((_, row),) = read_rows(table, ["path"])
    name, cell = row.popitem()
    assert typed_columns({name: [cell]}, "")[name] == [value]


def test_a_stated_type_holds_or_names_the_cell_that_breaks_it(caplog):
    columns = {
        "a": ["1.1", "1.10", "n/a"],
        "b": ["Yes", "0", ""],
        "c": ["31.03.2026", "", ""],
        "d": ["1,234", "NA", ""],
    }
    assert list(typed_columns(columns, "", {"a": "number", "b": "boolean", "c": "date", "d": "text"}).values()) == [
        *([1.1, 1.1, None], [True, False, None], ["2026-03-31", None, None], ["1,234", "NA", None])
    ]
    assert typed_columns({"a": ["007"]}, "", {"a": "number"}) == {"a": [7]}
    speeds = {"speed": ["1", "2", "3", "4", "fast"]}
    with pytest.raises(ClipcutError, match="'fast' is not a number"):
        typed_columns(speeds, "", {"speed": "number"})
    assert typed_columns(speeds, "") == speeds
    assert "is text, because of 'fast'" in caplog.text
