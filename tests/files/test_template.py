import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.errors import ConfigError
from stocktake.files.template import Template, literal, parse_source, source_text
from stocktake.files.wildcards import fits


@pytest.mark.parametrize(
    ("text", "value", "path"),
    [
        ("{v[0:2]}/{v[2:]}", "abcdef", "ab/cdef"),
        ("{v[-2:]}/{v[0]}/{v[-1]}/{v[:-1]}", "abc", "bc/a/c/ab"),
        ("{v:07}.webp", "12", "0000012.webp"),
        ("{v:02}", "12345", "12345"),
        ("{v:09|groups(3)}", "1234", "000/001/234"),
        ("{v:09|groups(3)}", "11122233344", "111/222/333"),
        ("{v:06[0:3]}", "1234", "001"),
        ("{v|div(1000)}/{v|mod(100):02}", "12305", "12/05"),
        ("{v|md5[0]}/{v|md5[0:2]}/{v}", "Example.jpg", "a/a9/Example.jpg"),
        ("{v|sha256[0:2]}/{v|sha1[0:2]}", "1", "6b/35"),
        ("{v|folder}small/{v|name|stem}.{v|ext|lower}", "a.b/c.tar.GZ", "a.b/small/c.tar.gz"),
        ("{v|folder}x/{v|stem}-{v|ext}", ".env", "x/.env-"),
        ("{v|up(2)}/x", "s3://a/b/c/d.json", "s3://a/b/x"),
        ("{v|up(2)}/x", "/c/d.json", None),
        ("{v|stem}", "a.b/c", "a.b/c"),
        ("{v|nodash|upper}", "ab-cd", "ABCD"),
        ("{v|dashed}", "0123456789abcdef" * 2, "01234567-89ab-cdef-0123-456789abcdef"),
        ("{v:%Y/%m/%d}", "2024-02-29T23:30:00-02:00", "2024/03/01"),
        ("{v:%Y/%-m}", "2024-02-29", "2024/2"),
        ("{v:%Y%m%d}", "1709249400000", "20240229"),
        ("{{{v}}}{*}", "*", "{*}*"),
        ("a/{v}", "", None),
        ("a/{v}", None, None),
        ("{v|div(10)}", "ten", None),
        ("{v:%Y}", "infinity", None),
    ],
)
def test_a_value_makes_a_path(text, value, path):
    template = Template.parse(text)
    assert template.render({("v",): value}) == path
    assert template.render_all({("v",): [value or ""] * 2}) == [path or ""] * 2


def test_rows_without_a_path_keep_their_place_among_the_others():
    template = Template.parse("{a|div(2)}/{b}")
    assert template.render_all({("a",): ["2", "", "8"], ("b",): ["x", "y", "z"]}) == ["1/x", "", "4/z"]
    assert template.render_all({("a",): ["2", "odd", "8"], ("b",): ["x", "y", ""]}) == ["1/x", "", ""]


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("*/{v}", "x/a", True),
        ("*/{v}", "x/y/a", False),
        ("*/{v}", "a", False),
        ("**/{v}", "a", True),
        ("**/{v}", "x/y/a", True),
        ("**/{v}", "xa", False),
        ("{v}/**", "a/x/y", True),
        ("{v}/**", "ab/x", False),
        ("{v}.*", "a.png", True),
    ],
)
def test_a_wildcard_stays_within_a_folder_unless_it_is_doubled(text, path, expected):
    template = Template.parse(text)
    assert fits(template.render({("v",): "a"}), path) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a/{id", r"character 3 .*never closed"),
        ("{a/{id}", r"character 1 .*never closed"),
        ("id}", r"character 3 .*never opened"),
        ("{id}/{}", r"character 6 .*name is missing"),
        ("{id|lowr}", "Did you mean 'lower'"),
        ("{id|div(0)}", "above zero"),
        ("{id[a]}", "no slice"),
        ("{id:7}", "neither a width"),
        ("{id:%Q}", "neither a width"),
        ("***/{id}", "wildcard"),
        ("logo.png", "names no column"),
    ],
)
def test_a_mistake_is_pointed_at(text, message):
    with pytest.raises(ConfigError, match=message):
        Template.parse(text)


@settings(max_examples=100, derandomize=True)
@given(text=st.text('a{}*/."', max_size=6), source=st.lists(st.text('a.{}"|[ :', min_size=1, max_size=4), min_size=1))
def test_any_text_and_any_name_can_be_written(text, source):
    source = tuple(source)
    template = Template.parse(f"{literal(text)}{{{source_text(source)}}}{literal(text)}")
    assert template.render({source: "v"}) == f"{text}v{text}"
    assert parse_source(source_text(source)) == source
