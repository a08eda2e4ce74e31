import random
from datetime import UTC, datetime, timedelta

import pytest
from botocore.exceptions import ClientError

from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_store import Content, open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.s3 import copy as s3_copy
from stocktake.integrations.s3 import traits
from stocktake.integrations.s3 import write as s3_write
from stocktake.integrations.s3.bucket import ListedVersion
from stocktake.integrations.s3.write import _version_that_was_moved
from tests.support.jobs import after
from tests.support.places import BucketPlace
from tests.support.s3 import Bucket, on
from tests.support.site import found

KEPT = "up/.stocktake-quarantine/1-token/stray"
LISTS_ITS_PREFIX = ("Allow", "ListBucket", "", {"StringLike": {"s3:prefix": "up/*"}})
MOVES_OBJECTS = ("Allow", "GetObject PutObject DeleteObject", "up/*")


@pytest.fixture
def plan(site, bucket, cleanup):
    bucket.put("up/a", "up/stray")
    site.docs(["a"], [], bucket.config())
    site.scan()
    return cleanup.propose("stray_file:docs", "quarantine", "**")


def folder_in(bucket):
    return QuarantineFolder(open_root(f"s3://{bucket.name}/up", None), "1-token")


@pytest.fixture
def folder(bucket):
    bucket.put("up/stray")
    return folder_in(bucket)


def quarantined(bucket):
    return [path for path, _ in BucketPlace(bucket).quarantined()]


def refuse(folder, operation, status, when=lambda params: True):
    """For answers of stores that cannot be run here."""

    def answer(params, **_):
        if when(params):
            raise ClientError({"Error": {"Code": "No"}, "ResponseMetadata": {"HTTPStatusCode": status}}, operation)

    folder.writer._client.meta.events.register(f"provide-client-params.s3.{operation}", answer)


@pytest.mark.slow
@on("ceph", "swift")
def test_quarantine_and_undo_from_the_command_line(site, bucket):
    odd = ["a//b", "x y+%20", "Bảng giá", "../c", "d\x01e"]
    bucket.put(*(f"up/{key}" for key in [*odd, "a"]))
    site.docs(["a"], [], bucket.config())
    before = bucket.keys()
    site.scan()
    plan_id = site.json("plans propose stray_file:docs --action quarantine --match ** --by ops")["id"]
    site.run(f"plans approve {plan_id} --by ops")
    site.run("worker --drain")
    assert quarantined(bucket) == sorted(odd)
    assert found(site.check()) == {}
    site.run(f"plans undo {plan_id} --by ops")
    site.run("worker --drain")
    assert bucket.keys() == before


@pytest.mark.parametrize("in_parts", [False, True])
def test_an_object_comes_back_as_it_was(bucket, monkeypatch, in_parts):
    body = bytes(range(256)) * 21_000
    if in_parts:
        monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 1000)
        monkeypatch.setattr(s3_copy, "PART_BYTES", 5 * 2**20)
    headers = {"ContentType": "image/png", "CacheControl": "max-age=5", "Metadata": {"by": "x"}}
    bucket.put("up/stray", body=body, Tagging="kind=a%20b", ACL="public-read", **headers)
    folder = folder_in(bucket)
    folder.take("stray")
    folder.give_back("stray")
    restored = bucket.get("up/stray")
    assert restored["Body"].read() == body
    assert ("-" in restored["ETag"]) == in_parts
    assert {name: restored[name] for name in headers} == headers
    tags = bucket.client.get_object_tagging(Bucket=bucket.name, Key="up/stray")["TagSet"]
    assert tags == [{"Key": "kind", "Value": "a b"}]
    assert bucket.is_public("up/stray")


@on("moto")
@pytest.mark.parametrize(
    "settings",
    [
        {"ServerSideEncryption": "AES256", "StorageClass": "STANDARD_IA"},
        {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "a-key"},
    ],
)
def test_a_move_keeps_encryption_and_storage_class(bucket, settings):
    bucket.put("up/stray", **settings)
    folder_in(bucket).take("stray")
    assert settings.items() <= bucket.get(KEPT).items()


@on("moto")
def test_a_manifest_is_encrypted_as_the_objects_are(site, bucket, cleanup):
    bucket.put("up/a", "up/stray", ServerSideEncryption="aws:kms", SSEKMSKeyId="a-key")
    site.docs(["a"], [], bucket.config())
    site.scan()
    cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "**"))
    assert [bucket.get(key).get("SSEKMSKeyId") for key in bucket.keys()] == ["a-key"] * 3  # noqa: SIM118


@on("moto")
def test_an_object_stays_if_its_copy_would_not_be_encrypted(bucket):
    bucket.put("up/stray", ServerSideEncryption="AES256")
    folder = folder_in(bucket)
    refuse(folder, "CopyObject", 501, lambda params: "ServerSideEncryption" in params)
    with pytest.raises(Refused, match="encrypt"):
        folder.take("stray")
    assert bucket.keys() == ["up/stray"]


@on("moto")
def test_a_storage_class_that_the_store_reports_and_does_not_take(bucket):
    bucket.put("up/stray", StorageClass="STANDARD_IA")
    folder = folder_in(bucket)
    refuse(folder, "CopyObject", 400, lambda params: "StorageClass" in params)
    folder.take("stray")
    assert bucket.keys() == [KEPT]


@on("ceph", "swift")
@pytest.mark.parametrize("largest_single_copy", [0, 10**9])
def test_an_object_that_came_in_parts_is_moved(bucket, monkeypatch, largest_single_copy):
    monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", largest_single_copy)
    bucket.put_in_parts("up/stray", b"parts")
    folder = folder_in(bucket)
    folder.take("stray")
    assert bucket.keys() == [KEPT]
    folder.give_back("stray")
    assert BucketPlace(bucket).everything() == {"stray": b"parts"}


@on("ceph", "swift")
def test_a_large_file_is_written_in_parts(bucket, monkeypatch):
    monkeypatch.setattr(s3_copy, "UPLOAD_PART_BYTES", 5 * 2**20)
    body = random.Random(1).randbytes(5 * 2**20 + 1)
    bucket.begin_upload(KEPT, b"left by a worker that was killed")
    folder_in(bucket).writer.write(KEPT.removeprefix("up/"), Content.of(body))
    assert bucket.read(KEPT) == body
    assert bucket.get(KEPT)["ETag"].endswith('-2"')
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)


def test_one_refused_object_fails_alone(site, bucket, cleanup, monkeypatch):
    bucket.put("up/a", "up/locked", "up/secret", "up/stray")
    bucket.put("up/own-key", SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)
    denials = [("Deny", "DeleteObject", "up/locked"), ("Deny", "GetObject", "up/secret")]
    bucket.connect_as_guest(monkeypatch, LISTS_ITS_PREFIX, MOVES_OBJECTS, *denials)
    site.docs(["a"], [], bucket.config())
    site.scan()
    plan = cleanup.apply(cleanup.propose("stray_file:docs", "quarantine", "**"))
    assert cleanup.states(plan) == {"locked": "failed", "own-key": "failed", "secret": "failed", "stray": "done"}
    assert quarantined_keys(bucket) == ["stray"]
    cleanup.undo(plan)
    assert bucket.keys() == ["up/a", "up/locked", "up/own-key", "up/secret", "up/stray"]


def quarantined_keys(bucket):
    return [key.split("/", 3)[3] for key in bucket.keys() if key.count(".stocktake-quarantine") == 1]  # noqa: SIM118


def test_a_role_that_may_delete_nothing_never_finishes_a_move(bucket, monkeypatch):
    bucket.put("up/stray")
    bucket.connect_as_guest(monkeypatch, LISTS_ITS_PREFIX, ("Allow", "GetObject PutObject", "up/*"))
    for _ in range(2):
        with pytest.raises(Unreadable, match="denied"):
            folder_in(bucket).take("stray")
    assert bucket.read("up/stray") == b"x"


def test_a_plan_skips_an_object_that_gained_a_row(site, bucket, cleanup, plan):
    site.sql("INSERT INTO docs (path) VALUES (%s)", [f"s3://{bucket.name}/up/stray"])
    assert cleanup.states(cleanup.apply(plan)) == {"stray": "skipped"}
    assert quarantined(bucket) == []


@on("ceph", "swift")
@pytest.mark.parametrize("step", [(traits, "grants"), (s3_write, "copy_object")])
def test_an_object_that_is_overwritten_during_the_move_stays(bucket, folder, monkeypatch, step):
    after(monkeypatch, *step, lambda: bucket.put("up/stray", body=b"y"))
    with pytest.raises(Refused, match="changed"):
        folder.take("stray")
    assert BucketPlace(bucket).everything() == {"stray": b"y"}


@on("ceph", "swift")
def test_an_object_that_arrives_during_an_undo_stays(bucket, folder, monkeypatch):
    folder.take("stray")
    after(monkeypatch, traits, "grants", lambda: bucket.put("up/stray", body=b"y"))
    with pytest.raises(Refused, match="another file"):
        folder.give_back("stray")
    assert bucket.read("up/stray") == b"y"
    assert bucket.read(KEPT) == b"x"


@pytest.mark.parametrize("step", [(s3_write, "copy_object"), (s3_write.S3Writer, "move")])
def test_a_plan_is_finished_after_a_kill(bucket, cleanup, plan, step):
    cleanup.apply_and_die_after(*step)
    cleanup.resume(plan)
    assert cleanup.states(plan) == {"stray": "done"}
    assert BucketPlace(bucket).in_place().keys() == {"a"}
    assert quarantined(bucket) == ["stray"]


def test_a_plan_is_undone_after_a_kill(bucket, cleanup, plan):
    cleanup.apply_and_die_after(s3_write, "copy_object")
    cleanup.undo(plan)
    assert cleanup.states(plan) == {"stray": "restored"}
    assert bucket.keys() == ["up/a", "up/stray"]


def test_a_half_done_move_is_recognised_though_the_etags_differ(bucket, folder):
    bucket.put_in_parts(KEPT)
    folder.take("stray")
    assert bucket.keys() == [KEPT]


def test_a_failed_copy_in_parts_leaves_no_upload(bucket, folder, monkeypatch):
    monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 0)
    refuse(folder, "UploadPartCopy", 500)
    with pytest.raises(Refused):
        folder.take("stray")
    assert bucket.keys() == ["up/stray"]
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)


def test_a_refusal_after_the_copy_leaves_no_copy(bucket, folder, monkeypatch):
    monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 0)
    bucket.put("up/stray", Tagging="kind=a")
    refuse(folder, "PutObjectTagging", 403)
    with pytest.raises(Refused):
        folder.take("stray")
    assert bucket.keys() == ["up/stray"]


def test_a_delete_that_may_yet_happen_keeps_the_copy(bucket, folder):
    refuse(folder, "DeleteObject", 500, lambda params: params["Key"] == "up/stray")
    with pytest.raises(Unreadable):
        folder.take("stray")
    assert bucket.keys() == [KEPT, "up/stray"]


def test_a_key_that_would_grow_too_long_stays(folder):
    with pytest.raises(Refused, match="1,024 bytes"):
        folder.take("x" * 1000)


@on("ceph", "swift", "moto")
class TestAVersionedBucket:
    @pytest.fixture
    def folder(self, bucket):
        bucket.keep_versions()
        bucket.put("up/stray", body=b"123")
        return folder_in(bucket)

    def test_a_purge_frees_the_copy_and_the_version_that_was_moved(self, bucket, folder):
        bucket.put("up/stray2")
        folder.take("stray")
        assert folder.delete("stray") == (3, 0, "")
        assert bucket.versions() == ["up/stray2"]
        assert bucket.keys() == ["up/stray2"]

    def test_a_purge_leaves_older_versions_hidden_and_says_so(self, bucket, folder):
        bucket.put("up/stray", body=b"12345")
        folder.take("stray")
        assert folder.delete("stray") == (5, 3, "the bucket keeps earlier versions under the original key")
        assert bucket.versions() == ["up/stray"]
        assert bucket.keys() == []

    def test_a_purge_spares_a_new_object_of_the_same_name(self, bucket, folder):
        folder.take("stray")
        bucket.put("up/stray", body=b"new")
        folder.delete("stray")
        assert BucketPlace(bucket).everything() == {"stray": b"new"}

    def test_an_undo_leaves_no_version_in_the_quarantine(self, bucket, folder):
        folder.take("stray")
        folder.give_back("stray")
        assert set(bucket.versions()) == {"up/stray"}


def test_a_purge_that_may_not_delete_versions_says_that_it_freed_nothing(bucket, monkeypatch):
    bucket.keep_versions()
    bucket.put("up/stray", body=b"123")
    bucket.connect_as_guest(monkeypatch, LISTS_ITS_PREFIX, MOVES_OBJECTS)
    folder = folder_in(bucket)
    folder.take("stray")
    deletion = folder.delete("stray")
    assert deletion.freed == 0
    assert deletion.still_held == 3
    assert "denied" in deletion.reason
    assert bucket.keys() == []


def test_a_version_written_in_the_second_of_the_move_is_not_taken_for_the_moved_one():
    bad, good, copy = (ListedVersion("a", name, 4, 100, False, False, etag) for name, etag in ("1x", "2y", "3x"))
    assert _version_that_was_moved([good, bad], copy) == bad


@pytest.mark.parametrize("lock", ["retention", "legal hold", "default retention", "none"])
def test_an_object_is_not_doubled_under_object_lock(bucket, lock):
    bucket = Bucket(bucket.server, ObjectLockEnabledForBucket=True)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    options = {
        "retention": {"ObjectLockMode": "GOVERNANCE", "ObjectLockRetainUntilDate": tomorrow},
        "legal hold": {"ObjectLockLegalHoldStatus": "ON"},
    }
    bucket.put("up/stray", **options.get(lock, {}))
    if lock == "default retention":
        settings = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}}
        bucket.client.put_object_lock_configuration(Bucket=bucket.name, ObjectLockConfiguration=settings)
    if lock == "none":
        folder_in(bucket).take("stray")
        assert bucket.keys() == [KEPT]
        return
    with pytest.raises(Refused, match=r"Object Lock|legal hold"):
        folder_in(bucket).take("stray")
    assert bucket.versions() == bucket.keys() == ["up/stray"]


@on("moto")
def test_an_archived_object_moves_only_once_it_is_readable_and_can_then_come_back(bucket):
    bucket.put("up/stray", StorageClass="GLACIER")
    folder = folder_in(bucket)
    with pytest.raises(Refused, match="archived"):
        folder.take("stray")
    bucket.client.restore_object(Bucket=bucket.name, Key="up/stray", RestoreRequest={"Days": 1})
    folder.take("stray")
    assert bucket.get(KEPT).get("StorageClass", "STANDARD") == "STANDARD"
    folder.give_back("stray")
    assert BucketPlace(bucket).everything() == {"stray": b"x"}


def test_a_file_is_written_where_content_md5_is_not_taken(bucket, folder):
    refuse(folder, "PutObject", 501, lambda params: "ContentMD5" in params)
    folder.writer.write(KEPT.removeprefix("up/"), Content.of(b"new"))
    assert bucket.read(KEPT) == b"new"
