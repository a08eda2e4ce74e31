import errno
import hashlib
import json
import os
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileAbsent, FileUnreadable, open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import MANIFEST, Manifest, kept_path
from tests.support.places import FolderPlace
from tests.support.site import found

DESCRIPTION = Manifest(root="up", database="shop", plan=7, time=datetime(2026, 1, 2, tzinfo=UTC))
OWNER = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


@pytest.fixture
def up(tmp_path):
    place = FolderPlace(tmp_path.resolve() / "up")
    place.put("d/e/a", b"123")
    return place.folder


@pytest.fixture
def store(up):
    return open_root(str(up), Config())


@pytest.fixture
def quarantine(store):
    return QuarantineFolder(store, "7-token")


def ownership(path):
    found = path.stat()
    return found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)


@pytest.mark.parametrize("exists", [False, True])
def test_the_quarantine_is_closed_to_other_users(up, quarantine, exists):
    if exists:
        (up / QUARANTINE_FOLDER).mkdir(0o755)
    quarantine.take("d/e/a")
    assert ownership(up / QUARANTINE_FOLDER)[2] == 0o700


def test_a_user_who_is_shut_out_of_the_quarantine_can_tell(up, store, monkeypatch):
    assert store.remarks(timedelta()).notes == []
    (up / QUARANTINE_FOLDER).mkdir(0o000)
    if os.geteuid() == 0:  # root may enter anything
        monkeypatch.setattr(os, "access", lambda *_, **__: False)
    assert "may not enter" in store.remarks(timedelta()).notes[0]
    (up / QUARANTINE_FOLDER).rmdir()


def test_removed_folders_come_back_with_their_owner_and_mode(up, store, quarantine):
    os.chown(up / "d/e", *OWNER)
    (up / "d/e").chmod(0o2770)
    (up / "d").chmod(0o711)
    before = [ownership(up / "d"), ownership(up / "d/e")]
    quarantine.describe(DESCRIPTION, ["d/e/a"])
    quarantine.take("d/e/a")
    (up / "d/e").rmdir()
    (up / "d").rmdir()
    QuarantineFolder(store, "7-token").give_back("d/e/a")
    assert [ownership(up / "d"), ownership(up / "d/e")] == before
    assert os.listdir(up / "d") == ["e"]


def test_a_damaged_manifest_keeps_no_file_from_coming_back(up, store, quarantine):
    quarantine.describe(DESCRIPTION, ["d/e/a"])
    quarantine.take("d/e/a")
    (up / kept_path("7-token", MANIFEST)).write_text("{")
    (up / "d/e").rmdir()
    (up / "d").chmod(0o750)
    QuarantineFolder(store, "7-token").give_back("d/e/a")
    assert ownership(up / "d/e") == ownership(up / "d")


def test_deleting_one_of_two_hard_links_frees_nothing(up, quarantine):
    os.link(up / "d/e/a", up / "other")
    quarantine.take("d/e/a")
    assert quarantine.delete("d/e/a") == (0, 3, "the file has other hard links")


def test_nothing_is_moved_through_a_link(up, quarantine):
    quarantine.take("d/e/a")
    (up / "d/e").rename(up.parent / "outside")
    (up / "d/e").symlink_to(up.parent / "outside")
    with pytest.raises(Refused, match="link"):
        quarantine.give_back("d/e/a")
    assert os.listdir(up.parent / "outside") == []


def test_a_link_is_the_same_file(up, store):
    (up / "link").symlink_to("d/e/a")
    assert store.inspector(0)("link").identity == store.inspector(0)("d/e/a").identity


def test_a_named_pipe_is_not_waited_for(up, store):
    os.mkfifo(up / "pipe")
    with pytest.raises(FileAbsent), store.open("pipe"):
        pass


@pytest.mark.parametrize(("number", "is_damage"), [(errno.EIO, True), (errno.EACCES, False)])
def test_a_read_error_is_that_files_alone(store, monkeypatch, number, is_damage):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "readv", fail)
    with pytest.raises(FileUnreadable) as raised, store.open("d/e/a") as content:
        content.readall()
    assert raised.value.is_damage == is_damage


def is_cached(path):
    with path.open("rb") as file:
        try:
            return bool(os.preadv(file.fileno(), [bytearray(1)], 2**20, os.RWF_NOWAIT))
        except BlockingIOError:
            return False
        except (OSError, AttributeError):
            pytest.skip("this disk does not tell what is cached")


@pytest.mark.parametrize("was_cached", [False, True])
def test_reading_leaves_the_page_cache_as_it_was(up, store, was_cached):
    def is_cached_after_reading():
        with (up / "large").open("wb") as file:
            file.write(bytes(2**21))
            os.fsync(file)
            assert is_cached(up / "large")
            if not was_cached:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with store.open("large") as content:
            hashlib.file_digest(content, "md5")
        return is_cached(up / "large")

    # Asking starts a read-ahead, which a fast disk sometimes finishes before the answer is given.
    assert was_cached in (is_cached_after_reading() for _ in range(20))


_WITH_MOUNTS = """
import json, subprocess, sys
from stocktake.core.config.settings import Config
from stocktake.integrations.file_store import open_roots
for source, target in (("up", "second mount"), ("up/d/e", "part"), ("other", "up/mounted")):
    subprocess.run(["mount", "--bind", source, target], check=True)
stores = open_roots(["up", "second mount", "second mount/d", "part", "other", "apart"], Config())
print(json.dumps({
    "locations": {root: store.location for root, store in stores.items()},
    "through a link": stores["apart"].addresses_of("link")[-1],
    "path": stores["up"].path_of(sys.argv[1] + "/second mount/d/e/a"),
    "identities": [stores[root].identity() for root in ("up", "second mount", "apart")],
}))
"""


def test_one_folder_under_several_mounts_has_one_location(up):
    if subprocess.run("unshare --map-root-user --mount true", shell=True).returncode:
        pytest.skip("this user may not have mounts of its own")
    for name in ("second mount", "part", "other", "apart", "up/mounted"):
        (up.parent / name).mkdir()
    (up.parent / "apart/link").symlink_to("../part/a")
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-c", _WITH_MOUNTS, up.parent]
    seen = json.loads(subprocess.check_output(command, cwd=up.parent))
    top = seen["locations"]["up"]
    assert seen["locations"] == {
        "up": top,
        "second mount": top,
        "second mount/d": f"{top}d/",
        "part": f"{top}d/e/",
        "other": f"{top}mounted/",
        "apart": f"{up.parent}/apart/",
    }
    assert seen["through a link"] == f"{top}d/e/a"
    assert seen["path"] == "d/e/a"
    assert seen["identities"][0] == seen["identities"][1] != seen["identities"][2]


_FROM_PYTHON = """
import sys, stocktake
assert sys.getfilesystemencoding() == "iso8859-1"
print(ascii({finding.coalesce_key: finding.units for finding in stocktake.check().findings}))
"""


@pytest.mark.slow
def test_names_are_utf8_under_a_latin1_locale(site, tmp_path):
    locale = "de_DE.ISO-8859-1"
    if subprocess.run(f"localedef -i de_DE -f ISO-8859-1 {tmp_path}/{locale}", shell=True).returncode:
        pytest.skip("the locale cannot be compiled here")
    site.env |= {"LOCPATH": str(tmp_path), "LC_ALL": locale, "PYTHONUTF8": "0"}
    site.docs(["größe.jpg", "ảnh.jpg"], [], "registry.docs.files = { root = 'tệp', column = 'path', grace = '0s' }")
    site.files("tệp/größe.jpg", "tệp/ảnh.jpg", "tệp/cũ/übrig.jpg")
    answer = subprocess.check_output([sys.executable, "-c", _FROM_PYTHON], cwd=site.folder, env=os.environ | site.env)
    assert answer.decode().strip() == ascii({"stray_file:docs": ["cũ/übrig.jpg"]})

    def run(*commands):
        for words in commands:
            assert site.start(words, encoding="latin-1").wait() in (0, 1)

    run(
        "scan",
        "plans propose stray_file:docs --action quarantine --match ** --by dev",
        "plans approve 1 --by ops",
        "worker --drain",
    )
    assert FolderPlace(site.folder / "tệp").in_place().keys() == {"größe.jpg", "ảnh.jpg"}
    run("plans undo 1 --by ops", "worker --drain")
    assert found(site.check()) == {"stray_file:docs": ["cũ/übrig.jpg"]}


def test_an_error_leaves_out_the_secret_name_of_a_quarantine_folder(up, store, monkeypatch):
    def denied(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with pytest.raises(FileAbsent, match="quarantine/7-…/a"), store.open(kept_path("7-token", "a")):
        pass
    monkeypatch.setattr(os, "scandir", denied)
    with pytest.raises(Unreadable, match="quarantine/7-…/: Permission denied"):
        QuarantineFolder(store, "7-token").exists()
