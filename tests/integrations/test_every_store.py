"""What every file store must do. A new one joins by being named in `places.KINDS`."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_store import Content, FileAbsent, FileFacts, open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import Manifest, kept_path, quarantine_names, quarantined_files, read_manifest
from tests.support.places import new_place
from tests.support.site import found

FILES = {"a": b"1", "d/e/größe ảnh+%20.jpg": b"22", "d/empty": b"", "x\ty": b"333"}
MANIFEST = Manifest(root="up", database="shop", plan=7, time=datetime(2026, 1, 2, tzinfo=UTC))


@pytest.fixture
def store(place):
    for path, content in FILES.items():
        place.put(path, content)
    return open_root(place.root, Config())


@pytest.fixture
def quarantine(store):
    return QuarantineFolder(store, "7-token")


def test_a_listing_has_every_file_and_only_true_sizes(store):
    listed = dict(store.listing(may_skip=lambda _: False))
    assert listed.keys() == FILES.keys()
    assert all(size in ("", str(len(FILES[path]))) for path, size in listed.items())


def test_a_part_can_be_listed(store):
    assert sorted(store.files_under("d/")) == ["d/e/größe ảnh+%20.jpg", "d/empty"]
    assert store.folders_in("d/") == ["e"]
    assert list(store.files_under("absent/")) == []
    assert store.folders_in("absent/") == []


@pytest.mark.parametrize("expected", [1, 10**6])
def test_a_look_tells_files_apart_and_knows_an_absent_one(store, expected):
    inspect = store.inspector(expected)
    assert {path: inspect(path).size for path in FILES} == {path: len(content) for path, content in FILES.items()}
    assert len({inspect(path).identity for path in FILES}) == len(FILES)
    assert [inspect(path) for path in ("absent", "d", "a/b", "x" * 2000)] == [None] * 4


def test_content_is_read_in_threads(place, store):
    files = FILES | {"large": random.Random(1).randbytes(700_000)}
    place.put("large", files["large"])

    def digest(path):
        with store.open(path) as content:
            assert content.facts == store.inspector(1)(path)
            return hashlib.file_digest(content, "sha256").digest()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(digest, files)) == [hashlib.sha256(content).digest() for content in files.values()]


@pytest.mark.parametrize("path", ["absent", "d"])
def test_opening_what_is_no_file(store, path):
    with pytest.raises(FileAbsent), store.open(path):
        pass


def test_a_missing_marker_is_unreadable(store):
    store.require_mounted("a")
    with pytest.raises(Unreadable):
        store.require_mounted("absent")


def test_files_go_to_the_quarantine_and_come_back_without_a_trace(place, store, quarantine):
    quarantine.describe(MANIFEST, FILES)
    for path in FILES:
        quarantine.take(path)
    assert place.in_place() == {}
    assert place.quarantined() == sorted(FILES.items())
    for path in FILES:
        QuarantineFolder(store, "7-token").give_back(path)
    quarantine.drop_if_empty()
    assert place.everything() == FILES
    assert quarantine_names(store) == []


def test_a_quarantine_folder_describes_itself(store, quarantine):
    quarantine.describe(MANIFEST, ["d/empty"])
    quarantine.take("d/empty")
    quarantine.drop_if_empty()
    assert quarantine_names(store) == ["7-token"]
    assert list(quarantined_files(store, "7-token")) == ["d/empty"]
    assert replace(read_manifest(store, "7-token"), folders={}) == MANIFEST


def test_a_folder_of_the_first_release_has_no_manifest_and_still_works(place, store):
    place.put(kept_path("12-old", "new/folder/b"), b"b")
    place.put(kept_path("9-older", "c"), b"c")
    assert quarantine_names(store) == ["12-old", "9-older"]
    assert read_manifest(store, "12-old") is None
    QuarantineFolder(store, "12-old").give_back("new/folder/b")
    assert place.in_place() == FILES | {"new/folder/b": b"b"}


def test_a_move_overwrites_nothing(place, quarantine):
    quarantine.take("a")
    place.put("a", b"2")
    with pytest.raises(Refused, match="another file"):
        quarantine.give_back("a")
    with pytest.raises(Refused, match="another file"):
        quarantine.take("a")
    assert place.in_place()["a"] == b"2"
    assert place.quarantined() == [("a", b"1")]


def test_moving_an_absent_file_is_refused(quarantine):
    with pytest.raises(Refused):
        quarantine.take("absent")


def test_a_deletion_says_what_it_freed_and_may_be_repeated(place, quarantine):
    quarantine.take("x\ty")
    assert quarantine.delete("x\ty") == (3, 0, "")
    assert quarantine.delete("x\ty") == (0, 0, "")
    assert place.quarantined() == []


def test_a_write_that_breaks_off_leaves_what_was_there(place, quarantine):
    parts = iter([b"half"])

    def read_into(buffer):
        for part in parts:
            buffer[: len(part)] = part
            return len(part)
        raise Unreadable("the source went away")

    path = kept_path("7-token", "b")
    quarantine.writer.write(path, Content.of(b"old"))
    with pytest.raises(Unreadable):
        quarantine.writer.write(path, Content(read_into, FileFacts(8, 0, 0)))
    assert place.quarantined() == [("b", b"old")]
    quarantine.writer.write(path, Content.of(b"new"))
    assert place.quarantined() == [("b", b"new")]


def test_a_scan_a_quarantine_and_its_undo(site, cleanup, place):
    place.put("a", b"1")
    place.put("d/stray", b"2")
    site.docs(["a", "gone"], [], f"registry.docs.files = {{ root = '{place.root}', column = 'path', grace = '0s' }}")
    assert found(site.scan()) == {"phantom:docs": ["2"], "stray_file:docs": ["d/stray"]}
    plan = cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "**"))
    assert place.in_place() == {"a": b"1"}
    cleanup.undo(plan)
    assert place.everything() == {"a": b"1", "d/stray": b"2"}


@pytest.mark.parametrize("backup_kind", ["folder", "same kind"])
def test_a_restore_and_its_undo(request, site, cleanup, place, backup_kind):
    kind = request.node.callspec.params["place"]
    backup = new_place(request, kind if backup_kind == "same kind" else "folder", "backup")
    check_restore_and_undo(site, cleanup, place, backup)


def test_a_folder_is_restored_from_it(request, site, cleanup, place):
    check_restore_and_undo(site, cleanup, new_place(request, "folder", "site"), place)


def check_restore_and_undo(site, cleanup, root, backup):
    good = {"sound": b"one", "d/größe ảnh.jpg": b"two", "rotten": b"three"}
    damaged = {"sound": b"one", "rotten": b"thr33"}
    for place, files in ((root, damaged), (backup, good)):
        for path, content in files.items():
            place.put(path, content)
    rule = f"root = '{root.root}', column = 'path', checksum = 'sum', backup = '{backup.root}', grace = '0s'"
    site.docs(good, [], f"verify.budget = '1MB'\nregistry.docs.files = {{ {rule} }}")
    site.sql("ALTER TABLE docs ADD sum text")
    for path, content in good.items():
        site.sql("UPDATE docs SET sum = encode(sha256(%s), 'hex') WHERE path = %s", [content, path])
    site.scan()
    plans = [cleanup.apply(cleanup.propose(f"{issue}:docs", "restore")) for issue in ("phantom", "corrupt_file")]
    assert root.in_place() == good
    assert root.quarantined() == [("rotten", b"thr33")]
    assert set(cleanup.issues().values()) == {"resolved"}
    for plan in plans:
        cleanup.undo(plan)
    assert root.everything() == damaged
    assert backup.everything() == good
