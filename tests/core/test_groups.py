import hashlib
import shlex
import tomllib
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core import groups
from stocktake.core.groups import Member, groups_of
from stocktake.detect.files.ignored import compile_globs


def counts(paths, **options):
    return {group["glob"]: group["count"] for group in groups_of(map(Member, paths), **options)}


def md5(number):
    return hashlib.md5(b"%d" % number).hexdigest()


def test_ten_years_of_leftovers_become_a_screenful():
    paths = [f"photos/{2015 + n % 10}/{n % 12 + 1:02}/IMG {n}.jpg" for n in range(4000)]
    paths += [f"cache/{md5(n)[:2]}/{md5(n)[2:4]}/{md5(n)}" for n in range(3000)]
    paths += [f"people/{'abcdefghijklmnopqrstuvwxyz'[n % 26] * (n // 26 + 5)}/me.png" for n in range(200)]
    paths += [f"albums/album{n}/cover.jpg" for n in range(100)]
    paths += ["albums/defaults/cover.jpg", "logo.svg"]
    assert list(counts(paths).items()) == [
        ("photos/*/*/*.jpg", 4000),
        ("cache/*/*/" + "?" * 32, 3000),
        ("people/*/*.png", 200),
        ("albums/album*/*.jpg", 100),
        ("/*.svg", 1),
        ("albums/defaults/*.jpg", 1),
    ]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a/1/x.jpg", "a/22/x.jpg", "a/default/x.jpg"], {"a/[0-9]*/*.jpg": 2, "a/default/*.jpg": 1}),
        (["a.pdf", "d/b.pdf"], {"/*.pdf": 1, "d/*.pdf": 1}),
        (["d/11", "d/12", "d/11.jpg", "d/x/y"], {"d/??": 2, "d/*.jpg": 1, "d/x/y": 1}),
        (["a.pdf", "b.pdf", "c.pdf/1.png"], {"/[ab]*.pdf": 2, "c.pdf/*.png": 1}),
        (["25", "26"], {"/[0-9]*": 2}),
        ([str(UUID(md5(n))) for n in range(9)], {"/????????-????-????-????-????????????": 9}),
        (["how-to-3", "how-to-41", "handbook"], {"/how-to-*": 2, "/handbook": 1}),
        (["https://example.org/1", "https://example.org/2"], {"https://example.org/[0-9]*": 2}),
    ],
)
def test_a_wildcard_is_as_plain_as_its_neighbours_allow(paths, expected):
    assert counts(paths) == expected


WORDS = ["1", "2", "12", "a1", "ab", "2021-03", "v1", "v2", "x", "x.pdf", "1.pdf", "y.png", ".env", "1.2", md5(1)]
WORDS += ["*", "[a]", "!a", "#", "a b ", "a\\", "?1", "é", "z\udce9", "z\udce8.pdf"]
NAMES = st.one_of(st.sampled_from(WORDS), st.text("ab1.-", min_size=1, max_size=3).filter(lambda n: n.strip(".")))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sets(st.lists(NAMES, min_size=1, max_size=3).map("/".join), min_size=1, max_size=30))
def test_the_globs_share_out_the_members_exactly(paths):
    taken = []
    for group in groups_of(map(Member, paths)):
        glob = shlex.split(groups.command(group, "stray_file:docs", "quarantine"))[7]
        assert tomllib.loads(groups.ignore_line(group)) == {"ignore": [glob]}
        own = list(filter(compile_globs([glob]).match_file, paths))
        assert len(own) == group["count"], glob
        taken += own
    assert sorted(taken) == sorted(paths)


def test_a_group_has_its_figures_and_its_sentence():
    members = [Member(f"invoices/{n}.pdf", 150_000, 86400 * n, is_abandoned=False) for n in range(8)]
    members += [Member("d/7.pdf", 5, 0, is_abandoned=True), Member("d/default.pdf", 5, 0, is_abandoned=False)]
    invoices, docs = groups_of(members, referred=["d/1.pdf", "invoices/1.txt", "invoices/x/1.pdf"])
    assert groups.sentence(invoices) == "invoices/*.pdf: 8 unexplained, 1.2 MB; no row refers to any file like them"
    assert groups.sentence(docs) == "d/*.pdf: 1 abandoned, 1 unexplained, 10 bytes; rows refer to other files like them"
    assert (groups.dates(invoices), invoices["example"]) == ("1970-01-01 to 1970-01-08", "invoices/0.pdf")


def test_a_root_is_never_a_wildcard_and_is_no_part_of_the_ignore_line():
    found = groups_of(map(Member, ["/srv/1/a.jpg", "/srv/2/d/b.jpg"]), roots=["/srv/1/", "/srv/2/"])
    assert {group["glob"]: groups.ignore_line(group) for group in found} == {
        "srv/1/*.jpg": 'ignore = ["/*.jpg"]',
        "srv/2/d/*.jpg": 'ignore = ["d/*.jpg"]',
    }
