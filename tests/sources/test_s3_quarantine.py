import pytest
from botocore.exceptions import ClientError

from stocktake.errors import Refused, Unreadable
from stocktake.integrations.s3 import copy as s3_copy
from stocktake.integrations.s3 import write as s3
from stocktake.integrations.s3.read import S3Store
from stocktake.integrations.s3.write import S3Vault
from tests.support.site import found

KEPT = ".stocktake-quarantine/1-token/stray"


@pytest.fixture
def stray(site, bucket, plan):
    bucket.put("up/a", "up/stray")
    site.docs(["a"], [], bucket.config())
    plan.propose("stray_file:docs", "quarantine")


@pytest.fixture
def vault(bucket):
    bucket.put("up/stray")
    return S3Vault(S3Store(f"s3://{bucket.name}/up"))


def quarantined(bucket):
    return [key.split("/", 3)[3] for key in bucket.keys() if ".stocktake-quarantine" in key]  # noqa: SIM118


def refuse(vault, operation, status, when=lambda params: True):
    def answer(params, **_):
        if when(params):
            raise ClientError({"Error": {"Code": "No"}, "ResponseMetadata": {"HTTPStatusCode": status}}, operation)

    vault._client.meta.events.register(f"provide-client-params.s3.{operation}", answer)


def test_quarantine_and_undo_from_the_command_line(site, bucket):
    odd = ["a//b", "x y+%20", "Bảng giá", "../c"]
    bucket.put("up/a", *(f"up/{key}" for key in odd))
    site.docs(["a"], [], bucket.config())
    before = bucket.keys()
    site.scan()
    plan_id = site.json("plans propose stray_file:docs --action quarantine --by ops")["id"]
    site.run(f"plans approve {plan_id} --by ops")
    site.run("worker --drain")
    assert (quarantined(bucket), len(bucket.keys()), found(site.check())) == (sorted(odd), 5, {})
    site.run(f"plans undo {plan_id} --by ops")
    site.run("worker --drain")
    assert bucket.keys() == before


@pytest.mark.parametrize("in_parts", [False, True])
def test_undo_restores_an_object_as_it_was(site, bucket, plan, monkeypatch, in_parts):
    body = bytes(range(256)) * 21_000
    if in_parts:
        monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 1000)
        monkeypatch.setattr(s3_copy, "PART_BYTES", 5 * 2**20)
    traits = {
        "ContentType": "image/png",
        "CacheControl": "max-age=5",
        "Metadata": {"by": "x"},
        "StorageClass": "STANDARD_IA",
    }
    bucket.put("up/stray", body=body, Tagging="kind=a%20b", ACL="public-read", **traits)
    site.docs([], [], bucket.config())
    plan.propose("stray_file:docs", "quarantine")
    assert plan.apply() == {"stray": "done"}
    assert plan.undo() == {"stray": "restored"}
    restored, about = bucket.get("up/stray"), {"Bucket": bucket.name, "Key": "up/stray"}
    assert restored["Body"].read() == body
    assert ("-" in restored["ETag"]) == in_parts
    assert {name: restored[name] for name in traits} == traits
    assert bucket.client.get_object_tagging(**about)["TagSet"] == [{"Key": "kind", "Value": "a b"}]
    assert "AllUsers" in str(bucket.client.get_object_acl(**about)["Grants"])


@pytest.mark.usefixtures("stray")
class TestAPlan:
    def test_skips_an_object_that_gained_a_row(self, site, bucket, plan):
        site.sql("INSERT INTO docs (path) VALUES (%s)", [f"s3://{bucket.name}/up/stray"])
        assert (plan.apply(), quarantined(bucket)) == ({"stray": "skipped"}, [])

    def test_leaves_an_object_that_is_overwritten_during_the_move(self, bucket, plan):
        plan.after(s3, "copy_object", lambda: bucket.put("up/stray", body=b"y"))
        assert (plan.apply(), quarantined(bucket)) == ({"stray": "failed"}, [])
        assert bucket.get("up/stray")["Body"].read() == b"y"

    @pytest.mark.parametrize("step", [(s3, "copy_object"), (S3Vault, "move")])
    def test_is_finished_after_a_kill(self, bucket, plan, step):
        plan.apply_and_die_after(*step)
        assert (plan.work(), quarantined(bucket), len(bucket.keys())) == ({"stray": "done"}, ["stray"], 2)

    def test_is_undone_after_a_kill(self, bucket, plan):
        plan.apply_and_die_after(s3, "copy_object")
        assert (plan.undo(), bucket.keys()) == ({"stray": "restored"}, ["up/a", "up/stray"])

    def test_undo_overwrites_nothing_newer(self, bucket, plan):
        plan.apply()
        bucket.put("up/stray", body=b"y")
        assert (plan.undo(), quarantined(bucket)) == ({"stray": "done"}, ["stray"])
        assert bucket.get("up/stray")["Body"].read() == b"y"


def test_a_half_done_move_is_recognised_though_the_etags_differ(bucket, vault, monkeypatch):
    monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 0)
    head = bucket.client.head_object(Bucket=bucket.name, Key="up/stray")
    s3_copy.copy_object(bucket.client, bucket.name, "up/stray", f"up/{KEPT}", head)
    assert bucket.get(f"up/{KEPT}")["ETag"] != head["ETag"]
    vault.move("stray", KEPT)
    assert bucket.keys() == [f"up/{KEPT}"]


def test_a_store_without_conditional_requests(bucket, vault):
    refuse(vault, "CopyObject", 501, lambda params: "IfNoneMatch" in params)
    refuse(vault, "DeleteObject", 501, lambda params: "IfMatch" in params)
    vault.move("stray", KEPT)
    assert bucket.keys() == [f"up/{KEPT}"]


@pytest.mark.parametrize(("operation", "error"), [("CopyObject", Unreadable), ("DeleteObject", Refused)])
def test_a_denied_move_changes_nothing(bucket, vault, operation, error):
    refuse(vault, operation, 403, lambda params: operation == "CopyObject" or params["Key"] == "up/stray")
    with pytest.raises(error):
        vault.move("stray", KEPT)
    assert bucket.keys() == ["up/stray"]


def test_a_role_that_may_delete_nothing_never_finishes_a_move(bucket, vault):
    refuse(vault, "DeleteObject", 403)
    for _ in range(2):
        with pytest.raises(Unreadable):
            vault.move("stray", KEPT)
    assert bucket.get("up/stray")["Body"].read() == b"x"


def test_a_failed_copy_in_parts_leaves_no_upload(bucket, vault, monkeypatch):
    monkeypatch.setattr(s3_copy, "LARGEST_SINGLE_COPY", 0)
    refuse(vault, "UploadPartCopy", 500)
    with pytest.raises(Unreadable):
        vault.move("stray", KEPT)
    assert (bucket.keys(), bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")) == (
        ["up/stray"],
        None,
    )


def test_a_key_that_would_grow_too_long_stays(vault):
    with pytest.raises(Refused, match="1,024 bytes"):
        vault.move("stray", KEPT + "x" * 1000)
