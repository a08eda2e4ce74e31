from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.detect.mirrors.keys import canonical, same_version, spelled
from stocktake.integrations.payload import parse_path, values_at


@given(st.uuids())
def test_all_spellings_of_a_uuid_meet(value):
    assert {canonical(text) for text in (str(value), value.hex.upper(), value.urn, f"{{{value}}}")} == {value.hex}


@given(st.integers(-(2**53), 2**53))
def test_all_spellings_of_an_integer_meet(value):
    spellings = (value, float(value), Decimal(value), f"{value}.00", f" {value:+021} ")
    assert {canonical(spelled(spelling)) for spelling in spellings} == {str(value)}


@given(st.text(), st.text())
def test_any_text_can_be_compared(one, other):
    assert canonical(canonical(one)) == canonical(one)
    assert same_version(one, other, numeric=False, row_step=Decimal(1)) == (one == other)


@pytest.mark.parametrize(
    ("row", "point", "same"),
    [
        ("1.10", "1.1", False),
        ("2024-03-01T12:00:00.9996+00:00", "2024-03-01T12:00:01.000Z", True),
        ("2024-03-01T12:00:00.5", "2024-03-01 12:00:00 UTC", True),
        ("2024-03-01T12:00:00.123456+00:00", "1709294400.123456", True),
        ("2024-03-01T12:00:00.123456+00:00", "1709294400123456000", True),
        ("1709294400", "2024-03-01T12:00:00.700Z", True),
        ("2024-03-01", "2024-03-01T00:00:00Z", True),
        ("2024-03-01T12:00:01+00:00", "2024-03-01T12:00:00.500Z", False),
        ("2024-03-01T12:00:01+00:00", "2024-03-01T12:00:00Z", False),
        ("2024-03-01T12:00:00+07:00", "2024-03-01T12:00:00Z", False),
        ("2024-03-01T12:00:00", "2024-13-45", False),
        ("1709294400", "1709294400000", False),
    ],
)
def test_versions(row, point, same):
    assert same_version(row, point, numeric=False, row_step=Decimal("1e-6")) == same


@pytest.mark.parametrize(
    ("path", "values"),
    [
        ("a", [1, "x"]),
        ("a[1]", ["x"]),
        ("a[9]", []),
        ('"b.c"', [0]),
        ("b.c", ["true"]),
        ("b", []),
        ("z", [r"\x00\ud800"]),
    ],
)
def test_payload_paths(path, values):
    payload = {"a": [1, "x", None, ""], "b.c": 0, "b": {"c": True}, "z": "\0\ud800"}
    assert values_at(payload, parse_path(path)) == values
