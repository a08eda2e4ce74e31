import os
from datetime import timedelta
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.core import packing, units
from stocktake.core.config.values import parse_duration
from stocktake.core.text import csv_lines, printable
from stocktake.core.units import Units, file_path, file_unit

awkward_names = st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3", b"\xa9", b"a"])).map(b"".join)


@given(awkward_names | st.binary().filter(lambda name: b"\0" not in name))
def test_a_file_unit_is_valid_text_and_gives_its_path_back(name):
    unit = file_unit(os.fsdecode(name))
    assert os.fsencode(file_path(unit.encode().decode())) == name


def test_an_ordinary_backslash_is_left_alone():
    assert file_unit("a\\b") == "a\\b"


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), unique=True), st.randoms())
def test_units_do_not_depend_on_order_even_when_cut(names, random):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MAX_UNITS": 4, "_RUN": 3}.items():
            patch.setattr(units, name, value)
        first, second = Units.of(names), Units.of(random.sample(names * 2, len(names) * 2))
        fewer = Units.of(names[1:])
        assert [first.names[index] for index in range(len(first.names))] == second.names[:]
    assert (first.count, first.digest()) == (len(names), second.digest())
    assert first.is_cut == (len(names) > 4)
    assert not names or fewer.digest() != first.digest()


def test_whole_numbers_sort_by_value():
    assert Units.of(["10", "9", "100", "9"]).names[:] == ["9", "10", "100"]


def test_a_repeated_unit_keeps_each_of_its_details_once():
    units = Units.detailed([("2", "b"), ("1", ""), ("2", "a"), ("2", "b")])
    assert list(units) == [("1", ""), ("2", "b; a")]
    assert units.digest() == Units.of(["1", "2"]).digest()


class Sample(NamedTuple):
    name: str
    size: int
    age: float
    is_new: bool


texts = st.text(st.characters(min_codepoint=1), max_size=3)


@given(st.lists(st.builds(Sample, texts, st.integers(), st.floats(allow_nan=False), st.booleans())))
def test_containers_return_what_went_in_packed_or_not(records):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_LOOSE_FIELDS", 7)
        patch.setattr(packing, "_UNCOMPRESSED_FIELDS", 17)
        in_order, split = packing.Packed(Sample), packing.Buckets(Sample)
        for record in records:
            in_order.extend([record])
            split.extend([(record.name, record)])
    assert list(in_order) == records
    assert in_order.column("size")[:] == [record.size for record in records]
    assert sorted(split) == sorted(records)
    assert sorted(split.drain()) == sorted(records)


@pytest.mark.parametrize("text", ["90m", "90 min", "1h30m", "1 hour 30 minutes", "1.5h", " 5400 S "])
def test_durations_as_people_write_them(text):
    assert parse_duration(text) == timedelta(minutes=90)


@pytest.mark.parametrize("value", [10, "10", "10M", "1,5h", "-1h", "soon", True, "1m" * 500])
def test_ambiguous_durations_are_refused(value):
    with pytest.raises(ValueError, match=r"length of time|minutes or months"):
        parse_duration(value)


def test_text_stays_text():
    assert printable("Huế\x1b[2J\n\u202e") == "Huế\\x1b[2J\\n\\u202e"
    assert list(csv_lines([["=1+1", " @x", "-5", "-a", "a,b"]])) == ["'=1+1,' @x,-5,'-a,\"a,b\"\r\n"]
    assert list(csv_lines([["a;=1+1"]])) == ['"a;=1+1"\r\n']
