import errno
import os
import shutil
import stat
import struct

import pytest

from stocktake.cleanup import plans
from stocktake.cleanup.actions.restore_file import FileRestorer
from stocktake.cleanup.actions.restore_search import known_copies
from stocktake.cleanup.context import cleanup_site
from stocktake.cleanup.execute import Journal
from stocktake.cleanup.propose import propose
from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.folder import write as folder_write
from tests.support.jobs import after
from tests.support.places import BucketPlace, FolderPlace
from tests.support.s3 import on
from tests.support.site import found

SOUND = {"sound": b"sound"}


class Docs:
    """A site whose rows know their files' size and checksum. Row 1 is sound."""

    def __init__(self, site, cleanup):
        self.site, self.cleanup = site, cleanup
        self.up, self.backup = FolderPlace(site.folder / "up"), FolderPlace(site.folder / "backup")
        site.sql("CREATE TABLE docs (id serial PRIMARY KEY, path text, bytes int, sum text)")
        self.add("sound", b"sound", here=b"sound")
        self.configure()

    def configure(self, options="checksum = 'sum', backup = 'backup'", column="column = 'path'", root="up"):
        rule = ", ".join(filter(None, [f"root = '{root}'", column, "grace = '0s'", options]))
        self.site.configure(f"registry.docs.files = {{ {rule} }}")

    def add(self, path, content, here=None, backup=None):
        self.site.sql("INSERT INTO docs VALUES (DEFAULT, %s, %s, md5(%s))", [path, len(content), content])
        for place, held in ((self.up, here), (self.backup, backup)):
            if held is not None:
                place.put(path, held)

    def propose(self, condition="phantom", source=None):
        self.site.scan()
        with self.site.store() as store:
            options = None if source is None else {"from": str(source)}
            return propose(store, f"{condition}:docs", "restore", "dev", options=options).id

    def restore(self, *arguments, **options):
        return self.cleanup.apply(self.propose(*arguments, **options))

    def changes(self, plan):
        return {unit.unit: unit.note or unit.change for unit in self.cleanup.do(plans.plan_units, plan, None)}


@pytest.fixture
def docs(site, cleanup):
    return Docs(site, cleanup)


@pytest.fixture
def corrupt(docs):
    docs.add("d/a", b"good", here=b"g00d", backup=b"good")
    return docs.propose("corrupt_file")


@pytest.mark.slow
def test_the_plan_says_what_cannot_come_back_and_how_each_copy_was_proved(site, docs):
    docs.add("fits", b"good", backup=b"good")
    docs.add("older", b"fine", backup=b"gone")
    docs.add("lost", b"good!")
    docs.configure("checksum = 'sum'")
    site.scan()
    site.run("plans propose phantom:docs --action restore --from backup --by dev")
    shown = " ".join(site.run("plans show 1").stdout.split())
    assert "restore fits from the backup" in shown
    assert "proved by checksum" in shown
    assert "has another checksum" in shown
    assert "lost has no known copy" in shown
    docs.cleanup.apply(1)
    assert docs.up.everything() == SOUND | {"fits": b"good"}


@pytest.mark.parametrize(("option", "proof"), [("size = 'bytes', ", "proved by size only"), ("", "not proved")])
def test_a_weaker_proof_is_named(docs, option, proof):
    docs.add("a", b"good", backup=b"g00d")
    docs.configure(f"{option}backup = 'backup'")
    assert proof in docs.changes(docs.propose())["2"]


@pytest.mark.parametrize(("option", "bad"), [("size = 'bytes'", b"go"), ("nonempty = true", b"")])
def test_a_file_of_the_wrong_size_is_replaced_and_kept(docs, option, bad):
    docs.add("a", b"good", here=bad, backup=b"good")
    docs.add("b", b"good", here=bad, backup=bad)
    docs.configure(f"{option}, backup = 'backup'")
    docs.restore("file_mismatch")
    assert docs.up.in_place() == SOUND | {"a": b"good", "b": bad}
    assert docs.up.quarantined() == [("a", bad)]


def test_the_workflow_proposes_it_only_with_a_backup_and_not_again_after_an_undo(docs, cleanup):
    docs.add("a", b"good", backup=b"good")
    docs.up.put("moved", b"good")
    docs.configure("checksum = 'sum'")
    cleanup.scan()
    assert cleanup.pending() == []
    docs.add("b", b"other", backup=b"other")
    docs.configure()
    cleanup.scan()
    assert cleanup.pending() == [("restore", "phantom:docs", 2)]
    cleanup.undo(cleanup.apply())
    assert cleanup.pending() == []


def test_a_detail_says_where_a_copy_is(site, docs):
    docs.add("a", b"1", backup=b"1")
    docs.add("b", b"22")
    docs.up.put(".stocktake-quarantine/7-secret/b", b"22")
    docs.add("c", b"333", here=b"xxx", backup=b"333")
    docs.add("d", b"4444", backup=b"too long")
    docs.configure("checksum = 'sum', size = 'bytes', backup = 'backup'")
    details = {unit.name: unit.detail for finding in site.check().findings for unit in finding.unit_set}
    assert "a copy is in the backup" in details["2"]
    assert "a copy is in the quarantine of plan 7" in details["3"]
    assert "secret" not in details["3"]
    assert "a copy is in the backup" in details["4"]
    assert "copy" not in details["5"]


def phantom_of(site):
    [phantom] = [finding for finding in site.check().findings if finding.condition == "phantom"]
    return phantom.unit_set.first(1)[0].detail, phantom.next_action


@pytest.mark.parametrize(
    ("option", "held", "says"),
    [("", b"", "is empty"), ("checksum = 'sum', ", b"g00d", "has another checksum"), ("", None, "cannot be read")],
)
def test_a_report_names_no_copy_where_the_backup_is_of_no_use(site, docs, option, held, says):
    docs.add("a", b"good", backup=held)
    docs.configure(f"{option}backup = 'backup'")
    detail, advice = phantom_of(site)
    assert says in detail
    assert "a copy" not in detail
    assert "A copy is known" not in advice
    assert "Name a backup" not in advice


def test_a_report_does_not_vouch_for_a_file_that_it_has_not_read(site, docs):
    docs.add("a", b"good", backup=b"g00d")
    site.configure(f"verify.budget = '8B'\n{(site.folder / 'stocktake.toml').read_text()}")
    detail, advice = phantom_of(site)
    assert "has not been read yet" in detail
    assert "There may be a copy of 1 file" in advice


def test_a_report_passes_over_the_bad_file_that_a_restore_replaced(site, docs, corrupt):
    docs.cleanup.apply(corrupt)
    (docs.up.folder / "d/a").unlink()
    for option in ("checksum = 'sum', ", ""):
        docs.configure(f"{option}backup = 'backup'")
        assert "a copy is in the backup" in phantom_of(site)[0]


def test_a_report_offers_no_namesake(site, docs):
    docs.add("customers/2/passport.jpg", b"anna")
    docs.up.put("customers/9/passport.jpg", b"bert")
    docs.configure("")
    detail, advice = phantom_of(site)
    assert "customers/9" not in detail
    assert "Name a backup" in advice


def test_the_first_copy_that_fits_is_taken_and_stays(docs):
    docs.add("d/a", b"good", backup=b"g00d")
    docs.up.put(".stocktake-quarantine/9-token/d/a", b"bad!")
    docs.up.put(".stocktake-quarantine/3-token/d/a", b"good")
    plan = docs.restore()
    assert "quarantine of plan 3" in docs.changes(plan)["2"]
    assert docs.up.in_place() == SOUND | {"d/a": b"good"}
    assert docs.up.quarantined() == [("d/a", b"bad!"), ("d/a", b"good")]


def test_a_file_that_moved_is_found_by_its_checksum(docs):
    docs.add("a", b"good")
    docs.up.put("elsewhere/renamed", b"good")
    docs.restore()
    assert docs.up.in_place() == SOUND | {"a": b"good", "elsewhere/renamed": b"good"}


@pytest.mark.parametrize("option", ["", "size = 'bytes'", "checksum = 'sum'"])
def test_a_namesake_is_no_copy(docs, option):
    docs.add("customers/2/passport.jpg", b"anna")
    docs.up.put("customers/9/passport.jpg", b"bert")
    docs.configure(option)
    with pytest.raises(Refused, match=r"no known copy\. Name a backup"):
        docs.propose()


@pytest.mark.parametrize("is_configured", [False, True])
@pytest.mark.parametrize(("condition", "here"), [("phantom", None), ("corrupt_file", b"g00d")])
def test_a_backup_is_searched_by_checksum_under_any_name(docs, is_configured, condition, here):
    docs.add("d/a", b"good", here=here)
    docs.backup.put("a", b"evil")
    docs.backup.put("rescued/0001.bin", b"good")
    docs.configure("checksum = 'sum', backup = 'backup'" if is_configured else "checksum = 'sum'")
    plan = docs.restore(condition, source=None if is_configured else docs.backup.root)
    assert "rescued/0001.bin in the backup" in docs.changes(plan)["2"]
    assert docs.up.in_place() == SOUND | {"d/a": b"good"}


@pytest.mark.parametrize("place", ["up", "backup"])
def test_a_quarantine_is_searched_by_checksum_and_its_name_stays_secret(docs, place):
    docs.add("a", b"good")
    getattr(docs, place).put(".stocktake-quarantine/3-hunter2/renamed", b"good")
    change = docs.changes(docs.restore())["2"]
    assert "quarantine" in change
    assert "hunter2" not in change
    assert docs.up.in_place() == SOUND | {"a": b"good"}


@pytest.mark.parametrize(("copied_at", "is_said"), [(1000, True), (3000, False)])
def test_a_plan_says_when_the_bad_file_is_newer_than_its_copy(docs, copied_at, is_said):
    docs.add("a", b"draft", here=b"draft, and a day of work", backup=b"draft")
    os.utime(docs.up.folder / "a", (2000, 2000))
    os.utime(docs.backup.folder / "a", (copied_at, copied_at))
    plan = docs.propose("corrupt_file")
    assert ("newer" in docs.changes(plan)["2"]) == is_said
    assert ("newer" in docs.cleanup.do(plans.find_plan, plan).description) == is_said


def test_an_empty_file_in_a_backup_is_no_copy_and_the_advice_knows_of_the_backup(docs):
    docs.add("a", b"good", backup=b"")
    docs.configure("backup = 'backup'")
    with pytest.raises(Refused, match=r"is empty\. The configured backup was searched"):
        docs.propose()


def test_which_rows_have_a_known_copy(site, docs):
    docs.add("a", b"same path", backup=b"same path")
    docs.add("b", b"another name")
    docs.backup.put("renamed", b"another name")
    docs.add("c", b"lost", backup=b"l0st")

    def known():
        with site.store() as store, cleanup_site(store) as surveyed:
            return known_copies(surveyed, "docs", ["2", "3", "4"])

    site.scan()
    assert known().keys() == {"2", "3"}
    shutil.rmtree(docs.backup.folder)
    assert "could not be searched" in known()["4"]


def test_an_undo_says_what_became_of_each_file(docs, cleanup):
    docs.add("a", b"good", backup=b"good")
    plan = docs.restore()
    cleanup.undo(plan)
    assert docs.changes(plan) == {"2": "a is missing again"}
    plan = docs.propose()
    cleanup.apply_and_die_after(FileRestorer, "fetch")
    cleanup.undo(plan)
    assert docs.changes(plan) == {"2": "no copy had been put in place"}


def test_a_template_with_a_wildcard_gets_the_path_of_its_copy(docs):
    docs.add("a", b"good")
    docs.up.put("2024/sound", b"sound")
    docs.backup.put("2025/a", b"good")
    docs.configure(column="template = '*/{path}'")
    docs.restore()
    assert docs.up.in_place()["2025/a"] == b"good"


def test_rows_that_share_a_file(docs):
    for _ in range(2):
        docs.add("a", b"good", here=b"g00d", backup=b"good")
    plan = docs.restore("corrupt_file")
    assert docs.cleanup.states(plan) == {"2": "done", "3": "done"}
    docs.cleanup.undo(plan)
    assert docs.cleanup.states(plan) == {"2": "restored", "3": "restored"}
    assert docs.up.everything() == SOUND | {"a": b"g00d"}


def test_a_file_that_is_right_for_another_row_is_not_replaced(docs):
    docs.add("a", b"old", backup=b"old")
    docs.add("a", b"new", here=b"new")
    with pytest.raises(Refused, match="all the rows"):
        docs.propose("corrupt_file")


def test_a_restored_file_is_like_its_neighbours(docs):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    docs.add("d/neighbour", b"1", here=b"1")
    docs.add("d/new/a", b"good", backup=b"good")
    (docs.backup.folder / "d/new/a").chmod(0o400)
    for path, mode in (("d", 0o2750), ("d/neighbour", 0o640)):
        os.chown(docs.up.folder / path, *owner)
        (docs.up.folder / path).chmod(mode)
    docs.restore()
    for path, mode in (("d/new", 0o2750), ("d/new/a", 0o640)):
        facts = (docs.up.folder / path).stat()
        assert (facts.st_uid, facts.st_gid) == owner
        assert stat.S_IMODE(facts.st_mode) == mode


def test_in_a_tree_of_folders_the_nearest_files_are_the_neighbours(docs):
    docs.add("store/ab/1", b"1", here=b"1")
    docs.add("store/cd/2", b"good", backup=b"good")
    (docs.up.folder / "store/ab/1").chmod(0o600)
    docs.restore()
    assert stat.S_IMODE((docs.up.folder / "store/cd/2").stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give the neighbour to another user")
@pytest.mark.parametrize(
    ("mode", "has_acl", "state"), [(0o660, False, "failed"), (0o660, True, "done"), (0o644, False, "done")]
)
def test_no_file_is_restored_that_the_site_could_not_read(docs, monkeypatch, mode, has_acl, state):
    def not_permitted(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    docs.add("a", b"good", backup=b"good")
    os.chown(docs.up.folder / "sound", 1234, 5678)
    (docs.up.folder / "sound").chmod(mode)
    if has_acl:  # as after `setfacl -m d:u:1234:rwx`: the owner, that user, the group, the mask and the others
        entries = [(1, 7, -1), (2, 7, 1234), (4, 0, -1), (16, 7, -1), (32, 0, -1)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        os.setxattr(docs.up.folder, "system.posix_acl_default", acl)
    monkeypatch.setattr(os, "chown", not_permitted)
    assert docs.cleanup.states(docs.restore()) == {"2": state}


@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
@pytest.mark.parametrize(("link", "target"), [("d", "../outside"), ("d/a", "../../outside/a")])
def test_nothing_is_written_through_a_link(site, docs, when, link, target):
    def make_link():
        (site.folder / "outside").mkdir()
        (docs.up.folder / link).parent.mkdir(exist_ok=True)
        (docs.up.folder / link).symlink_to(target)

    docs.add("d/a", b"good", backup=b"good")
    if when == "before the plan":
        make_link()
        with pytest.raises(Refused, match="symbolic link"):
            docs.propose()
    else:
        plan = docs.propose()
        make_link()
        assert docs.cleanup.states(docs.cleanup.apply(plan)) == {"2": "failed"}
    assert os.listdir(site.folder / "outside") == []


def test_a_path_outside_the_root_is_not_restored(site, docs):
    docs.add("../outside", b"good")
    site.write("backup/outside", "good")
    with pytest.raises(Refused, match="no file that a copy could mend"):
        docs.propose("file_mismatch")


@pytest.mark.parametrize(
    ("source", "says"),
    [("absent", "does not exist"), ("up/d", "inside the root"), ("up", "inside the root"), (".", "holds none")],
)
def test_a_bad_source_is_named(site, docs, source, says):
    docs.add("a", b"good", backup=b"good")
    (site.folder / "up/d").mkdir()
    with pytest.raises(Refused, match=says):
        docs.propose(source=site.folder / source)


def test_a_backup_that_is_not_mounted_is_named(docs):
    docs.add("a", b"good")
    docs.backup.folder.rmdir()
    with pytest.raises(Refused, match="The backup could not be searched"):
        docs.propose()


@pytest.mark.parametrize(
    ("change", "state", "content"),
    [
        (lambda docs: docs.up.put("d/a", b"newer"), "skipped", b"newer"),
        (lambda docs: docs.site.sql("UPDATE docs SET sum = md5('g00d') WHERE id = 2"), "skipped", b"g00d"),
        (lambda docs: docs.site.sql("DELETE FROM docs WHERE id = 2"), "skipped", b"g00d"),
    ],
)
@pytest.mark.parametrize("while_copying", [False, True])
def test_the_second_look(docs, corrupt, monkeypatch, change, state, content, while_copying):
    if while_copying:
        after(monkeypatch, FileRestorer, "fetch", lambda: change(docs))
    else:
        change(docs)
    assert docs.cleanup.states(docs.cleanup.apply(corrupt)) == {"2": state}
    assert docs.up.everything() == SOUND | {"d/a": content}


@pytest.mark.parametrize("option", ["checksum = 'sum', ", ""])
def test_a_copy_that_has_changed_since_the_plan_is_not_used(docs, option):
    docs.add("a", b"good", backup=b"good")
    docs.configure(f"{option}backup = 'backup'")
    plan = docs.propose()
    docs.backup.put("a", b"g00d")
    assert docs.changes(docs.cleanup.apply(plan)) == {"2": "its copy has changed since the plan was made"}
    assert docs.up.everything() == SOUND


def test_a_file_that_the_site_writes_at_the_last_moment_stays(docs, corrupt, monkeypatch):
    after(monkeypatch, QuarantineFolder, "take", lambda: docs.up.put("d/a", b"newer"))
    assert docs.cleanup.states(docs.cleanup.apply(corrupt)) == {"2": "failed"}
    assert docs.up.in_place()["d/a"] == b"newer"
    assert docs.up.quarantined() == [("d/a", b"g00d")]


@pytest.mark.parametrize("upload", [b"edit", b"good"])
def test_an_undo_leaves_a_file_that_the_site_has_written_since(docs, corrupt, upload):
    docs.cleanup.apply(corrupt)
    (docs.up.folder / "d/a").write_bytes(upload)
    docs.cleanup.undo(corrupt)
    assert docs.cleanup.states(corrupt) == {"2": "done"}
    assert docs.up.in_place()["d/a"] == upload


def test_an_undo_knows_a_later_upload_also_after_a_resumed_restore(docs, corrupt):
    docs.cleanup.apply_and_die_after(FileRestorer, "put_in_place")
    docs.cleanup.resume(corrupt)
    (docs.up.folder / "d/a").write_bytes(b"good")
    docs.cleanup.undo(corrupt)
    assert docs.up.in_place()["d/a"] == b"good"


def test_a_plan_that_is_killed_after_skipping_its_last_unit_leaves_no_copy_behind(docs, cleanup, corrupt):
    cleanup.apply_and_die_after(FileRestorer, "fetch")
    docs.site.sql("UPDATE stocktake.plan_units SET state = 'skipped'")
    cleanup.resume(corrupt)
    assert docs.up.everything() == SOUND | {"d/a": b"g00d"}


@pytest.mark.parametrize(("condition", "here"), [("phantom", None), ("corrupt_file", b"g00d")])
def test_a_restore_is_undone_after_its_root_was_copied_to_a_new_disk(site, docs, condition, here):
    docs.add("d/a", b"good", here=here, backup=b"good")
    before = docs.up.everything()
    plan = docs.restore(condition)
    docs.up.folder.rename(site.folder / "old disk")
    shutil.copytree(site.folder / "old disk", docs.up.folder, copy_function=shutil.copy)
    docs.cleanup.undo(plan)
    assert docs.up.everything() == before


def test_an_undo_keeps_the_last_good_copy(docs, corrupt):
    docs.cleanup.apply(corrupt)
    shutil.rmtree(docs.backup.folder)
    docs.cleanup.undo(corrupt)
    assert docs.up.in_place()["d/a"] == b"g00d"
    assert docs.up.quarantined() == [("d/a", b"good")]


@pytest.mark.slow
def test_the_bad_file_can_be_purged_and_an_undo_then_keeps_the_good_one(site, docs, corrupt):
    docs.cleanup.apply(corrupt)
    site.run("plans purge --older-than 0s --replaced --yes --by ops")
    assert docs.up.everything() == SOUND | {"d/a": b"good"}
    docs.cleanup.undo(corrupt)
    assert docs.changes(corrupt) == {"2": "the file that it replaced has been purged"}
    assert docs.up.everything() == SOUND | {"d/a": b"good"}


@pytest.mark.parametrize("then", ["resume", "undo"])
@pytest.mark.parametrize(
    "step",
    [
        (Journal, "intend"),
        (FileRestorer, "fetch"),
        (QuarantineFolder, "describe"),
        (QuarantineFolder, "take"),
        (os, "link"),
        (FileRestorer, "put_in_place"),
    ],
    ids=lambda step: step[1],
)
def test_a_killed_worker_leaves_no_half_file_and_loses_nothing(docs, cleanup, corrupt, step, then):
    cleanup.apply_and_die_after(*step)
    assert docs.up.in_place().get("d/a") in (b"g00d", b"good", None)
    getattr(cleanup, then)(corrupt)
    if then == "undo":
        assert docs.up.everything() == SOUND | {"d/a": b"g00d"}
        return
    assert cleanup.states(corrupt) == {"2": "done"}
    assert docs.up.in_place() == SOUND | {"d/a": b"good"}
    assert docs.up.quarantined() == [("d/a", b"g00d")]
    assert not [path for path in docs.up.everything() if "incoming" in path]


@pytest.mark.parametrize("call", [(os, "fsync"), (folder_write, "_make_folder")], ids=lambda call: call[1])
def test_a_full_disk_leaves_nothing_behind_and_the_plan_goes_on_later(docs, cleanup, monkeypatch, call):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    docs.add("d/a", b"good", backup=b"good")
    plan = docs.propose()
    with monkeypatch.context() as patch:
        patch.setattr(*call, full)
        with pytest.raises(Unreadable, match="No space"):
            cleanup.apply(plan)
    assert docs.up.everything() == SOUND
    cleanup.resume(plan)
    assert docs.up.everything() == SOUND | {"d/a": b"good"}


@pytest.fixture
def objects(docs, bucket):
    bucket.put("up/sound", body=b"sound")
    docs.configure(root=f"s3://{bucket.name}/up")
    return BucketPlace(bucket)


@on("ceph", "swift")
def test_an_earlier_version_that_fits_comes_from_behind_a_delete_marker(site, docs, bucket, objects):
    bucket.keep_versions()
    bucket.put("up/a", body=b"good", ContentType="text/x-good", Metadata={"by": "x"})
    bucket.put("up/a", body=b"g00d")
    bucket.delete("up/a")
    docs.add("a", b"good")
    [phantom] = site.check().findings
    assert "earlier version" in phantom.unit_set.first(1)[0].detail
    plan = docs.restore()
    assert objects.everything() == SOUND | {"a": b"good"}
    assert bucket.get("up/a")["ContentType"] == "text/x-good"
    assert bucket.get("up/a")["Metadata"] == {"by": "x"}
    assert bucket.versions() == ["up/a"] * 3 + ["up/sound"]
    docs.cleanup.undo(plan)
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_many_deleted_objects_each_say_that_a_version_is_left(site, docs, bucket, objects, monkeypatch):
    monkeypatch.setattr("stocktake.files.copies._FEW", 0)
    bucket.keep_versions()
    bucket.put("up/a", body=b"good")
    bucket.delete("up/a")
    docs.add("a", b"good")
    docs.add("b", b"lost")
    [phantom] = site.check().findings
    assert ["earlier version" in unit.detail for unit in phantom.unit_set] == [True, False]
    assert docs.cleanup.states(docs.restore()) == {"2": "done"}


def test_a_key_does_not_lead_out_of_a_backup_in_a_folder(site, docs, objects):
    docs.add("../secret", b"good")
    site.write("secret", "good")
    with pytest.raises(Refused, match="no known copy"):
        docs.propose()


def test_a_restored_object_is_public_only_if_all_its_neighbours_are(docs, bucket, objects):
    bucket.put("up/open/1", "up/open/2", "up/mixed/1", ACL="public-read")
    bucket.put("up/mixed/2")
    docs.add("open/a.pdf", b"good", backup=b"good")
    docs.add("mixed/a.pdf", b"good", backup=b"good")
    docs.restore()
    assert bucket.is_public("up/open/a.pdf")
    assert not bucket.is_public("up/mixed/a.pdf")
    assert bucket.get("up/open/a.pdf")["ContentType"] == "application/pdf"


@pytest.mark.parametrize("step", [(FileRestorer, "fetch"), (QuarantineFolder, "take")], ids=lambda step: step[1])
def test_a_restore_in_a_bucket_is_finished_after_a_kill(docs, cleanup, objects, step):
    docs.add("a", b"good", backup=b"good")
    objects.put("a", b"g00d")
    plan = docs.propose("corrupt_file")
    cleanup.apply_and_die_after(*step)
    cleanup.resume(plan)
    assert objects.in_place() == SOUND | {"a": b"good"}
    assert objects.quarantined() == [("a", b"g00d")]


@pytest.mark.slow
def test_a_full_bucket_leaves_no_object_and_the_plan_goes_on_later(docs, cleanup, bucket, objects):
    docs.add("a", b"good" * 2000, backup=b"good" * 2000)
    plan = docs.propose()
    quota = ("radosgw-admin", "quota", "--quota-scope=bucket", f"--bucket={bucket.name}")
    bucket.server.run(*quota, "set", "--max-size=1K")
    bucket.server.run(*quota, "enable")
    with pytest.raises(Unreadable, match="full"):
        cleanup.apply(plan)
    assert objects.everything() == SOUND
    bucket.server.run(*quota, "disable")
    cleanup.resume(plan)
    assert objects.in_place().keys() == {"sound", "a"}


def test_a_purge_keeps_a_replaced_file_that_its_row_has_come_to_want(site, docs):
    docs.add("a", b"old", here=b"new", backup=b"old")
    docs.restore("corrupt_file")
    site.sql("UPDATE docs SET sum = md5('new') WHERE path = 'a'")
    assert "Kept 1 file (the file that replaced it does not fit its row)" in docs.cleanup.purge(replaced=True)
    site.sql("UPDATE docs SET sum = md5('old') WHERE path = 'a'")
    assert "Deleted 1 file" in docs.cleanup.purge(replaced=True)


def test_the_good_copy_of_a_corrupt_file_is_not_quarantined(docs, cleanup):
    docs.add("a", b"good", here=b"evil")
    docs.up.put("elsewhere", b"good")
    docs.up.put("stray", b"junk")
    docs.site.scan()
    assert cleanup.states(cleanup.propose("stray_file:docs", "quarantine", "**")) == {"stray": "planned"}


def test_only_a_person_has_the_strays_searched_for_a_moved_file(docs, cleanup):
    docs.add("users/7/passport", b"seven")
    docs.up.put("users/9/passport", b"nine")
    docs.backup.put("other", b"")
    docs.configure("backup = 'backup'")
    cleanup.scan()
    assert cleanup.pending() == []


def test_an_ignored_file_or_a_link_is_not_taken_for_a_moved_file(site, docs):
    docs.add("photos/cat", b"large")
    docs.add("photos/key", b"public")
    docs.up.put("cache/cat", b"small")
    os.symlink(site.write("secret"), site.folder / "up/key")
    docs.configure("ignore = ['cache/']")
    with pytest.raises(Refused, match="No file can be restored"):
        docs.propose()


@pytest.mark.parametrize("name", ["a", "link"])
def test_a_file_that_another_row_comes_to_vouch_for_is_not_replaced(site, docs, cleanup, name):
    docs.add("a", b"old", here=b"new", backup=b"old")
    plan = docs.propose("corrupt_file")
    os.symlink("a", site.folder / "up/link")
    docs.add(name, b"new")
    assert cleanup.states(cleanup.apply(plan)) == {"2": "skipped"}
    assert (site.folder / "up/a").read_bytes() == b"new"


def test_a_file_that_was_just_written_is_not_replaced(site, docs):
    docs.add("a", b"old", backup=b"old")
    site.write("up/a", "new", age=0)
    site.configure("registry.docs.files = { root = 'up', column = 'path', checksum = 'sum', backup = 'backup' }")
    with pytest.raises(Refused, match="within the grace period"):
        docs.propose("corrupt_file")


def test_a_replaced_file_stays_as_private_as_it_was(docs):
    docs.add("a", b"good", here=b"g00d", backup=b"good")
    for name in "bcd":
        docs.add(name, name.encode(), here=name.encode())
    (docs.up.folder / "a").chmod(0o600)
    assert docs.cleanup.states(docs.restore("corrupt_file")) == {"2": "done"}
    assert stat.S_IMODE((docs.up.folder / "a").stat().st_mode) == 0o600


def test_a_file_that_the_site_writes_at_the_last_moment_stays_even_with_the_copys_bytes(docs, monkeypatch):
    def write_first(restorer):
        docs.up.put("a", b"good")
        put_in_place(restorer)

    docs.add("a", b"good", backup=b"good")
    put_in_place = FileRestorer.put_in_place
    monkeypatch.setattr(FileRestorer, "put_in_place", write_first)
    assert docs.cleanup.states(docs.restore()) == {"2": "failed"}
    assert (docs.up.folder / "a").read_bytes() == b"good"


@pytest.mark.parametrize("rule", ["column = 'path'", "template = '*/{name}'"])
def test_an_undo_leaves_a_file_that_a_newer_row_shares(site, docs, rule):
    docs.add("d/a", b"good", backup=b"good")
    docs.add("d/b", b"other", backup=b"other")
    plan = docs.restore()
    site.sql("CREATE TABLE posts AS SELECT 2 id, 'd/a' path, 'a' AS name; ALTER TABLE posts ADD PRIMARY KEY (id)")
    site.configure(f"{(site.folder / 'stocktake.toml').read_text()}\nregistry.posts.files = {{ root = 'up', {rule} }}")
    docs.cleanup.undo(plan)
    assert docs.cleanup.states(plan) == {"2": "done", "3": "restored"}
    assert docs.up.in_place() == SOUND | {"d/a": b"good"}


def test_a_link_to_a_restored_file_does_not_keep_the_bad_one(site, docs, corrupt):
    docs.cleanup.apply(corrupt)
    os.symlink("d/a", site.folder / "up/link")
    assert "Deleted 1 file" in docs.cleanup.purge(replaced=True)


@pytest.mark.parametrize("may_read_version_acls", [False, True])
def test_an_earlier_version_does_not_come_back_private(docs, bucket, objects, monkeypatch, may_read_version_acls):
    bucket.keep_versions()
    bucket.put("up/a", body=b"good", ACL="public-read")
    bucket.delete("up/a")
    docs.add("a", b"good")
    actions = "GetObject PutObject DeleteObject GetObjectVersion GetObjectAcl PutObjectAcl"
    actions += " GetObjectVersionAcl" if may_read_version_acls else ""
    bucket.connect_as_guest(monkeypatch, ("Allow", "ListBucket ListBucketVersions", ""), ("Allow", actions, "up/*"))
    plan = docs.restore()
    if may_read_version_acls:
        assert bucket.is_public("up/a")
    else:
        assert "allow s3:GetObjectVersionAcl" in docs.changes(plan)["2"]
        assert bucket.keys() == ["up/sound"]
