import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut.errors import InputError
from clipcut.support.numbers import count, number, readings_of


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_is_read_under_any_decimal_and_grouping_mark(value, marks):
    text = f"{value:,}".translate(str.maketrans(".,", marks))
    assert readings_of(text) == {marks[0]: float(value)}
    assert number(text, "it") == float(value)


@pytest.mark.parametrize(("text", "value"), [("1.234", 1.234), ("0,125", 0.125), ("40 %", 0.4), ("1e-3", 0.001)])
def test_a_single_value(text, value):
    assert number(text, "it") == value


@pytest.mark.parametrize("text", ["", "-", ".", "1,234", "nan", "1e999", "1_0", "1.2.3", "9" * 5000])
def test_what_is_unclear_or_no_number_is_refused(text):
    with pytest.raises(InputError, match="speed"):
        number(text, "speed")


def test_a_count_has_thousands_and_no_decimals():
    assert [count(text, "it") for text in ("1.234", "1,234", "1\u202f234", "12.0")] == [1234, 1234, 1234, 12]
    with pytest.raises(InputError, match="must be a count"):
        count("1.5", "it")
