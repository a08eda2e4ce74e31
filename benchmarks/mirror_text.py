"""`check` of a million points with `text`: a table beside a hand-written join in psql, and a Qdrant stand-in.

Each row has four chunks of 264 characters. The stand-in's memory carries over to a real server; its time does not.
Run as `python -m benchmarks.mirror_text [POINTS [WORD]]`, where WORD picks the cases whose name holds it.
"""

import hashlib
import json
import sys
from functools import partial

from benchmarks import measure
from benchmarks.sources import LIMIT_MB, check, collection_of, execute
from stocktake.demo.cluster import private_cluster
from tests.support.loopback import serving

CHUNKS = 4
EDITED = 1000
SCHEMA = r"""
CREATE TABLE chunks AS
    SELECT gen_random_uuid()::text AS id, n, jsonb_build_object('source', 'docs/' || n / 4) AS meta,
           '{{1,0}}'::real[] AS embedding,
           (SELECT string_agg(md5(n || '-' || word), ' ' ORDER BY word) || '.' FROM generate_series(1, 8) word) AS chunk
    FROM generate_series(0, {last}) AS n;
CREATE TABLE docs AS SELECT n / 4 AS id, string_agg(chunk, E'\n\n' ORDER BY n) AS body FROM chunks GROUP BY 1;
ALTER TABLE chunks ADD PRIMARY KEY (id);
ALTER TABLE docs ADD PRIMARY KEY (id);
VACUUM ANALYZE
"""
EDIT = f"UPDATE docs SET body = left(body, -9) WHERE id < {EDITED}; VACUUM ANALYZE docs"
MIRROR = "registry.docs.mirror = {{ {}, strip_prefix = 'docs/', text = {{ column = 'body', mirror = 'chunk' }} }}"
TABLE = MIRROR.format("table = 'chunks', key = 'meta.source', vector = 'embedding'")

# The quickest join that we could write for the same questions: ghosts, unindexed rows, and absent or doubled chunks.
# It does not ignore spacing, which would make it several times slower.
BY_HAND = """
SELECT count(*) FROM (
    SELECT FROM docs FULL JOIN (SELECT substr(meta ->> 'source', 6)::int AS id, chunk FROM chunks
                                WHERE embedding IS NOT NULL) AS points USING (id)
    GROUP BY id, strpos(body, chunk) HAVING coalesce(strpos(body, chunk), 0) = 0 OR count(*) > 1
) AS faults
"""


def payload(number):
    words = (hashlib.md5(f"{number}-{word}".encode()).hexdigest() for word in range(1, 9))
    return {"source": f"docs/{number // CHUNKS}", "chunk": " ".join(words) + "."}


def expect_stale(done, count):
    counts = {found["condition"]: found["count"] for found in json.loads(done.stdout)["findings"]}
    assert counts == ({"stale_index": count} if count else {}), counts
    return done


def by_hand(url, count):
    done = measure.run(["psql", "-XAt", url, "-c", BY_HAND])
    assert int(done.stdout) == count, done.stdout + done.stderr
    return done


def measure_table(url, name, stale):
    contenders = {"psql": partial(by_hand, url, stale), "stocktake": lambda: expect_stale(check(url, TABLE, {}), stale)}
    measure.report_ratio(name, measure.in_turn(contenders, rounds=3), 2, LIMIT_MB)


def measure_collection(url, name, points, stale, *words):
    with serving(collection_of(range(points), payload)) as endpoint:
        done = check(url, MIRROR.format(f"qdrant = '{endpoint}', collection = 'kb', key = 'source'"), {}, *words)
    expect_stale(done, stale)
    figure = f"{done.seconds:.1f} s and {done.megabytes:.0f} MB"
    measure.report(name, figure, f"under {LIMIT_MB} MB", done.megabytes < LIMIT_MB)


def main(points=1_000_000, word=""):
    points = int(points)
    with private_cluster() as cluster:
        url = cluster.url()
        execute(url, SCHEMA.format(last=points - 1))
        if word in (name := f"{points:,} table points with text, healthy"):
            measure_table(url, name, 0)
        if word in (name := f"{points:,} Qdrant points with text, healthy, within the default budget"):
            measure_collection(url, name, points, 0)
        execute(url, EDIT)
        if word in (name := f"{points:,} table points with text, {EDITED:,} rows edited"):
            measure_table(url, name, EDITED)
        if word in (name := f"{points:,} Qdrant points with text, {EDITED:,} rows edited, --deep"):
            measure_collection(url, name, points, EDITED, "--deep")


if __name__ == "__main__":
    main(*sys.argv[1:])
