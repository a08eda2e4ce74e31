"""Peak memory and time of a whole `stocktake check` process over a million objects, and a million points.

moto and Qdrant's local mode cannot hold a million entries cheaply, so light stand-ins on loopback generate the pages.
They share the machine with the check and add no network delay: the memory carries over to a real service, the time
does not. Run as `python -m benchmarks.sources [SIZE [WORD]]`, where WORD picks the cases whose name holds it.
"""

import hashlib
import json
import os
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg

from benchmarks import measure
from stocktake.demo.cluster import private_cluster
from tests.support.loopback import serving
from tests.support.s3 import KeyServer, environment

LIMIT_MB = 300
FAULTS = 1000

SCHEMA = """
CREATE TABLE docs AS SELECT md5(n::text)::uuid AS id, n, 'media/2024/' || md5(n::text)::uuid || '.jpg' AS path,
                            1 AS bytes, 1 AS rev FROM generate_series(0, {last}) AS n;
ALTER TABLE docs ADD PRIMARY KEY (id);
VACUUM ANALYZE docs
"""
EMBEDDINGS = """
DROP TABLE IF EXISTS embeddings;
CREATE TABLE embeddings AS SELECT n AS id, md5(n::text)::uuid AS doc, 1 AS rev
                           FROM generate_series({first}, {last}) AS n;
ALTER TABLE embeddings ADD PRIMARY KEY (id);
VACUUM ANALYZE embeddings
"""
# Without a marker, a bucket that lacks nearly all of its files would be taken for the wrong one.
FILES = "registry.docs.files = { root = 's3://bench/up', column = 'path', size = 'bytes', marker = '.here' }"
MIRROR = "registry.docs.mirror = {{ {place}, key = 'doc', version = {{ column = 'rev', mirror = 'rev' }} }}"


def key(number):
    return str(uuid.UUID(bytes=hashlib.md5(str(number).encode()).digest()))


def bucket_of(numbers):
    return KeyServer(sorted(["up/.here", *(f"up/media/2024/{key(number)}.jpg" for number in numbers)]))


def collection_of(numbers, payload_of=lambda number: {"doc": key(number), "rev": 1}):
    """A point's id ends in its position, so that it is as long as a real one and can still be looked up."""

    def point(position, fields):
        payload = {name: value for name, value in payload_of(numbers[position]).items() if name in (fields or ())}
        return {"id": f"{key(-1 - position)[:-8]}{position:08x}", "payload": payload}

    def answer(_method, _path, _headers, body):
        request = json.loads(body)
        fields = request["with_payload"]
        if "ids" in request:
            result = [point(int(point_id[-8:], 16), fields) for point_id in request["ids"]]
        else:
            start = int((request.get("offset") or "0")[-8:], 16)
            end = min(start + request["limit"], len(numbers))
            following = point(end, ())["id"] if end < len(numbers) else None
            result = {"points": [point(each, fields) for each in range(start, end)], "next_page_offset": following}
        return 200, json.dumps({"result": result, "status": "ok"}).encode()

    return answer


def execute(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements.split(";"):
            connection.execute(statement)


def check(url, config, variables, *words):
    private = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "QDRANT_API_KEY": ""}
    urls = {"STOCKTAKE_DATABASE_URL": url, "STOCKTAKE_STORE_URL": url, "no_proxy": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stocktake.toml").write_text(config)
        return measure.run([measure.STOCKTAKE, "check", "--format", "json", *words], folder, private | urls | variables)


def check_bucket(url, numbers):
    with serving(bucket_of(numbers)) as endpoint:
        return check(url, FILES, environment(endpoint))


def check_collection(url, numbers):
    with serving(collection_of(numbers)) as endpoint:
        return check(url, MIRROR.format(place=f"qdrant = '{endpoint}', collection = 'kb'"), {})


def check_table(url, numbers):
    execute(url, EMBEDDINGS.format(first=numbers[0], last=numbers[-1]))
    return check(url, MIRROR.format(place="table = 'embeddings'"), {})


SOURCES = {
    "S3 objects": (check_bucket, ("phantom", "stray_file")),
    "Qdrant points": (check_collection, ("unindexed", "ghost")),
    "table points": (check_table, ("unindexed", "ghost")),
}


def main(size=1_000_000, word=""):
    size = int(size)
    # The source is shifted against the rows, so that as many entries are missing from it as are left over in it.
    # A hundred still match, since a source in which nothing does is unverifiable.
    shifts = {"healthy": 0, f"{FAULTS:,} wrong": FAULTS, "nearly all wrong": size - 100}
    with private_cluster() as cluster:
        execute(cluster.url(), SCHEMA.format(last=size - 1))
        for source, (run, conditions) in SOURCES.items():
            for state, shift in shifts.items():
                if word in (name := f"{size:,} {source}, {state}"):
                    done = run(cluster.url(), range(shift, size + shift))
                    figure = f"{done.seconds:.1f} s and {done.megabytes:.0f} MB"
                    measure.report(name, figure, f"under {LIMIT_MB} MB", done.megabytes < LIMIT_MB)
                    counts = {found["condition"]: found["count"] for found in json.loads(done.stdout)["findings"]}
                    assert counts == (dict.fromkeys(conditions, shift) if shift else {}), counts


if __name__ == "__main__":
    main(*sys.argv[1:])
