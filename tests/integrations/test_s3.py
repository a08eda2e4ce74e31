import hashlib
import sys
import time
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from stocktake.core.errors import ConfigError
from stocktake.integrations.file_store import open_root
from tests.support.loopback import serving
from tests.support.s3 import KeyServer, listing_page, on, point_at
from tests.support.site import found, registry

MEDIA = "registry.docs.files = { root = 's3://media/up', column = 'path' }"
NO_MENTIONS = "mentions.skip = ['docs']\n"
DENIED = b"<Error><Code>AccessDenied</Code><Message>test-access-key may not</Message></Error>"


def query(path):
    return {name: values[0] for name, values in parse_qs(urlsplit(path).query).items()}


@on("ceph", "swift")
def test_absent_stray_and_resized_objects(site, bucket):
    bucket.put("up/a", "up/d/b", "up/stray", "up2/other", "elsewhere")
    bucket.put("up/", "up/d/", "up/d_$folder$", body=b"")
    site.docs(["a", "d/b", "gone"], [], bucket.config("grace = '0s', size = 'bytes'"))
    site.sql("ALTER TABLE docs ADD bytes int DEFAULT 1; UPDATE docs SET bytes = 9 WHERE id = 2")
    assert found(site.check()) == {"phantom:docs": ["3"], "file_mismatch:docs": ["2"], "stray_file:docs": ["stray"]}


@on("ceph", "swift")
def test_keys_are_exact(site, bucket):
    odd = ["a//b", "./c", "/d", "e/../f", "g h+i%20", "a\ttab", "a\x01b", "Bảng giá", "https://old.example/x"]
    bucket.put(*(f"up/{key}" for key in [*odd, "p/q", "r//s"]))
    site.docs([*odd, "p//q"], [], NO_MENTIONS + bucket.config())
    assert found(site.check()) == {"phantom:docs": ["10"], "stray_file:docs": ["p/q", "r//s"]}


@on("ceph")
def test_a_mention_of_a_key_with_two_slashes_is_not_taken_for_its_twin(site, bucket):
    bucket.put("up/img/a.jpg", "up//img/a.jpg")
    site.docs(["img/a.jpg"], [], bucket.config())
    assert found(site.check()) == {"stray_file:docs": ["/img/a.jpg"]}
    site.sql(f"CREATE TABLE posts AS SELECT 's3://{bucket.name}/up//img/a.jpg' AS body")
    assert found(site.check()) == {}


def test_a_row_may_hold_a_full_uri(site, bucket):
    bucket.put("up/a", "up/b c", "up/d", "up/e", "out/f")
    uris = [
        f"s3://{bucket.name}/up/a",
        f"https://{bucket.name}.s3.eu-west-1.amazonaws.com/up/b%20c?X-Amz-Signature=1",
        f"https://s3.amazonaws.com/{bucket.name}/up/d",
        f"{bucket.endpoint}/{bucket.name}/up/e",
        f"s3://{bucket.name}/out/f",
        "s3://another/up/a",
    ]
    site.docs(uris, [], bucket.config())
    assert found(site.check()) == {"file_mismatch:docs": ["5", "6"]}


def test_objects_that_differ_only_in_case_are_two(site, bucket):
    bucket.put("up/a.jpg", "up/A.jpg")
    site.docs(["a.jpg"], [], NO_MENTIONS + bucket.config())
    assert found(site.check()) == {"stray_file:docs": ["A.jpg"]}


def test_a_key_with_a_control_character_is_looked_at_again(site, bucket):
    bucket.put("up/a", "up/stray\x01key")
    site.docs(["a", "gone\x01key"], [], bucket.config())
    assert found(site.check()) == {"phantom:docs": ["2"], "stray_file:docs": ["stray\x01key"]}


def test_listing_one_prefix_is_all_that_a_scan_needs(site, bucket, monkeypatch):
    bucket.put("up/a", "up/stray")
    bucket.connect_as_guest(monkeypatch, ("Allow", "ListBucket", "", {"StringLike": {"s3:prefix": "up/*"}}))
    site.docs(["a", "gone"], [], bucket.config())
    assert found(site.check()) == {"phantom:docs": ["2"], "stray_file:docs": ["stray"]}


def test_an_object_whose_head_tells_no_length(site, monkeypatch):
    def answer(method, path, *_):
        if method == "HEAD":
            return 200, b"", {"Last-Modified": "Thu, 02 Jan 2020 03:04:05 GMT", "Content-Length": None}
        return 200, listing_page(key for key in ("up/a", "up/b.css") if key.startswith(query(path).get("prefix", "")))

    site.docs(["a"], [], MEDIA)
    with serving(answer) as endpoint:
        point_at(monkeypatch, endpoint)
        assert found(site.check()) == {"stray_file:docs": ["b.css"]}


def test_an_object_that_came_in_parts_may_be_newer_than_its_date(site, bucket, monkeypatch):
    bucket.put("up/a", "up/whole")
    bucket.put_in_parts("up/parts")
    site.docs(["a"], [], bucket.config("grace = '1h'"))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 2 * 3600)
    assert found(site.check()) == {"stray_file:docs": ["whole"]}
    monkeypatch.setattr(time, "time", lambda: now + 26 * 3600)
    assert found(site.check()) == {"stray_file:docs": ["parts", "whole"]}


@on("ceph", "swift")
def test_abandoned_uploads_are_counted_with_their_size(site, bucket):
    bucket.put("up/a")
    bucket.begin_upload("up/b", b"12345")
    bucket.begin_upload("up/c", b"123")
    bucket.begin_upload("elsewhere", b"1")
    site.docs(["a"], [], bucket.config())
    details = registry(site.check(), "docs")["details"]
    assert details["abandoned_uploads"] == 2
    assert details["abandoned_upload_bytes"] == 8
    site.configure(bucket.config("grace = '1h'"))
    assert registry(site.check(), "docs")["details"]["abandoned_uploads"] == 0


def test_uploads_that_may_not_be_listed_are_not_called_none(bucket, monkeypatch):
    bucket.begin_upload("up/b", b"12345")
    bucket.connect_as_guest(monkeypatch, ("Allow", "ListBucket", ""))
    assert open_root(f"s3://{bucket.name}/up", None).remarks(timedelta()).figures == {"abandoned_uploads": None}


@on("moto")
def test_an_etag_is_the_md5_unless_the_object_is_in_parts_or_under_kms(bucket):
    bucket.put("plain")
    bucket.put("kms", ServerSideEncryption="aws:kms")
    bucket.put_in_parts("parts")
    store = open_root(f"s3://{bucket.name}", None)
    assert store.md5("plain") == hashlib.md5(b"x").hexdigest()
    assert store.inspector(0)("plain").etag == store.md5("plain")
    assert store.md5("kms") is None
    assert store.md5("parts") is None


def test_a_new_object_is_pending_and_a_folder_marker_satisfies_its_row(site, bucket):
    bucket.put("up/a", "up/new")
    bucket.put("up/d/", body=b"")
    site.docs(["a", "d/"], [], bucket.config("grace = '1h'"))
    report = site.check()
    assert found(report) == {}
    assert registry(report, "docs")["details"]["pending_files"] == 1


@pytest.mark.parametrize("absent", [0, 60])
def test_an_upload_during_the_scan_raises_no_alarm(site, bucket, between_looks, absent):
    bucket.put("up/a")
    site.docs(["a", "late", *(f"gone{n}" for n in range(absent))], [], bucket.config("marker = 'a'"))
    between_looks(lambda: bucket.put("up/late"))
    assert found(site.check()) == ({"phantom:docs": [str(n + 3) for n in range(absent)]} if absent else {})


def test_many_candidates_cost_a_listing_and_no_head_requests(site, monkeypatch):
    methods = []

    def answer(method, path, *_):
        methods.append(method)
        page = int(query(path).get("continuation-token", 0))
        return 200, listing_page([f"up/{n}-{9 - page}" for n in range(100, 0, -1)], page + 1 if page < 2 else None)

    site.docs([f"{name}{n}-9" for n in range(1, 101) for name in ("", "gone")], [], NO_MENTIONS + MEDIA)
    with serving(answer) as endpoint:
        point_at(monkeypatch, endpoint)
        counts = {finding.condition: finding.count for finding in site.check().findings}
    assert counts == {"phantom": 100, "stray_file": 200}
    assert set(methods) == {"GET"}


def test_a_key_with_nul(site, monkeypatch):
    def answer(method, path, *_):
        keys = [key for key in ("up/a", "up/nul\0key", "up/stray") if key.startswith(query(path).get("prefix", ""))]
        return (403, b"") if method == "HEAD" else (200, listing_page(keys))

    site.docs(["a", "gone", "x" * 2000], [], MEDIA)
    with serving(answer) as endpoint:
        point_at(monkeypatch, endpoint)
        assert found(site.scan()) == {"phantom:docs": ["2", "3"], "stray_file:docs": [r"nul\xc0\x80key", "stray"]}


@pytest.mark.parametrize(
    ("second_page", "says"),
    [
        ((403, DENIED), "access is denied"),
        ((500, b""), "500"),
        ((200, listing_page(["up/b"], truncated=True)), "cut off"),
        ((200, listing_page(["up/b"], "next")), "cut off"),
        ((200, listing_page(["up/b"])[:-30]), "cannot list"),
        ((200, b"<html><body>Sign in</body></html>"), "cut off"),
        ((200, listing_page(["other/b"])), "not what was asked for"),
    ],
)
def test_a_listing_that_fails_halfway_is_unverifiable(site, monkeypatch, second_page, says):
    monkeypatch.setattr("stocktake.integrations.s3.client.ATTEMPTS", 1)
    site.docs(["a", "b", "c"], [], MEDIA)
    with serving(lambda _, path, *__: second_page if "token" in path else (200, listing_page(["up/a"], "next"))) as url:
        point_at(monkeypatch, url)
        report = site.check()
    assert found(report) == {"unverifiable:docs": 1}
    assert says in report.findings[0].summary
    assert "test-access-key" not in str(report.to_json())


@pytest.mark.parametrize(
    ("root", "says"),
    [
        ("'s3://no-such-bucket'", "does not exist"),
        ("'s3://{}/pu'", "holds no file"),
        ("'s3://{}', marker = 'm'", "marker"),
    ],
)
def test_a_mistyped_root_is_no_mass_deletion(site, bucket, root, says):
    bucket.put("up/a")
    site.docs(["a"], [], f"registry.docs.files = {{ column = 'path', root = {root.format(bucket.name)} }}")
    report = site.check()
    assert found(report) == {"unverifiable:docs": 1}
    assert says in report.findings[0].summary


def test_missing_credentials_are_named(site, bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    site.docs(["a"], [], bucket.config())
    assert "no credentials" in site.run("check", 3).stdout


def test_credentials_in_the_root_are_refused_and_not_echoed(site):
    site.docs(["a"], [], MEDIA.replace("s3://", "s3://key:hunter2@"))
    assert "hunter2" not in site.run("check", 2).stderr


def test_a_missing_extra_says_how_to_install_it(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    site.docs(["a"], [], MEDIA)
    with pytest.raises(ConfigError, match=r"pip install .*\[s3\]"):
        site.check()


@pytest.mark.parametrize(("server", "count"), [("MinIO", None), ("AmazonS3", 0)])
def test_an_empty_list_of_uploads_from_minio_says_nothing(monkeypatch, server, count):
    monkeypatch.setattr("http.server.BaseHTTPRequestHandler.version_string", lambda _: server)
    with serving(KeyServer([])) as endpoint:
        point_at(monkeypatch, endpoint)
        assert open_root("s3://media/up", None).remarks(timedelta()).figures["abandoned_uploads"] == count


def test_a_directory_bucket_is_asked_only_for_whole_folders_and_in_one_range(monkeypatch):
    server = KeyServer([f"up/d/{number:03}" for number in range(200)] + ["up/e\tf"], page_size=10)
    with serving(server) as endpoint:
        point_at(monkeypatch, endpoint)
        store = open_root("s3://media--use1-az4--x-s3/up", None)
        store.bucket.name = "media"  # botocore would send the real name to AWS's own kind of endpoint
        assert len(list(store.files_under(""))) == 201
        assert store.inspect("e\tf").size == 1
        assert store.inspect("d/\t") is None
    assert store.versions is None
    assert {query["prefix"] for _, query in server.requests} == {"up/", "up/d/"}
    assert not any("start-after" in query for _, query in server.requests)
