from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import ClipcutError
from clipcut.table_values import typed_columns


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
        (["TRUE", "no"], [True, False]),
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
