"""A share is always of everything."""

from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from stocktake.core.measured import Checked, ContentRead


class Registry(NamedTuple):
    code: str
    details: dict
    has_unknown_files: bool = False


def with_files(code, files, size, *, read=None, watched=None, **more):
    root = {"place": code, "files": files, "bytes": size, "watched": files if watched is None else watched, **more}
    details = {"checked": {"file": files}, "roots": [root]}
    if read:
        figures = {"files": read[0], "files_read": read[0], "bytes": read[1], "bytes_read": read[1]}
        details["content"] = figures | {"oldest_reading": None}
    return Registry(code, details)


def test_files_without_a_checksum_count_towards_the_bytes():
    checked = Checked.of([with_files("docs", 1, 50, read=(1, 50)), with_files("videos", 3, 950)])
    [sentence] = checked.shares()
    assert sentence.startswith("Content: 5% of the bytes (1 of 4 files)")
    assert "no checksum for 3 files" in sentence
    assert not checked.is_complete


def test_there_is_no_share_while_a_root_cannot_be_read():
    checked = Checked.of([with_files("docs", 1, 50, read=(1, 50)), Registry("videos", {}, has_unknown_files=True)])
    assert checked.content.share is None
    assert "%" not in str(checked.content)


def test_a_root_that_two_registries_tell_of_counts_once():
    docs = with_files("docs", 2, 50, read=(2, 50))
    checked = Checked.of([docs, Registry("pages", {"checked": {"link": 1}, "roots": docs.details["roots"]})])
    assert (checked.files, checked.content.share, checked.is_complete) == (2, 1, True)


def test_the_files_whose_loss_would_go_unnoticed_are_told():
    checked = Checked.of([with_files("docs", 67, None, watched=8)])
    assert list(checked.shares()) == ["A rule would notice the loss of 8 of 67 files (11%)."]
    assert not checked.is_complete


def test_mentioned_files_are_given_by_column():
    columns = {"notes.body": {"count": 1, "bytes": 10}, "audit.entry": {"count": 40, "bytes": 2_000_000}}
    [sentence] = Checked.of([with_files("up", 50, None, mentioned_in=columns)]).mentions()
    assert "audit.entry, 40 files (2.0 MB); notes.body, 1 file (10 bytes)" in sentence
    assert "`mentions.skip`" in sentence


@given(st.lists(st.tuples(st.integers(0, 10**12), st.booleans()), min_size=1, max_size=8))
def test_it_is_100_percent_only_when_every_file_was_read(files):
    read = [size for size, was_read in files if was_read]
    total = sum(size for size, _ in files)
    content = ContentRead(sum(read), sum(read), len(read), len(read), None, total, len(files))
    assert ("100%" in str(content)) == (len(read) == len(files))


def test_a_file_whose_checksum_two_registries_have_is_read_once():
    docs = with_files("docs", 10, 100, read=(5, 50), repeated_checksums={"count": 5, "bytes": 50})
    checked = Checked.of([docs, Registry("versions", {"content": docs.details["content"]})])
    assert "50% of the bytes (5 of 10 files)" in str(checked.content)
    assert not checked.is_complete
