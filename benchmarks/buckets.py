"""A whole `check` of a distant bucket, beside one `rclone lsf` of it. It needs rclone on the PATH.

A stand-in on loopback answers each request after 100 ms. Run as `python -m benchmarks.buckets [OBJECTS [SHAPE]]`.
"""

import json
import shutil
import sys
import time

from benchmarks import measure, sites
from stocktake.demo.cluster import private_cluster
from tests.support.loopback import serving
from tests.support.s3 import KeyServer, environment

DELAY = 0.1
FAULTS = 100  # of each kind
SHAPES = {
    "hashes": "md5(n::text) || '.jpg'",
    "numbers": "n || '.jpg'",
    "dated folders": "'media/' || 2015 + n % 11 || '/' || to_char(n % 12 + 1, 'FM00/') || md5(n::text) || '.jpg'",
}
RCLONE = "rclone lsf -R --fast-list --use-server-modtime --s3-provider Other --s3-list-version 2 :s3:media"


def compare(site, objects, name, rounds):
    site.sql(f"""CREATE TABLE docs AS SELECT n AS id, {SHAPES[name]} AS path
                 FROM generate_series(1, {objects + FAULTS}) n; ALTER TABLE docs ADD PRIMARY KEY (id)""")
    server = KeyServer(sorted(path for (path,) in site.sql(f"SELECT path FROM docs WHERE id <= {objects}")))
    site.sql(f"DELETE FROM docs WHERE id <= {FAULTS}")
    site.sql("VACUUM ANALYZE")
    site.configure("registry.docs.files = { root = 's3://media', column = 'path' }")

    def answer(*request):
        time.sleep(DELAY)
        return server(*request)

    def rclone():
        keys = ("--s3-access-key-id", "any", "--s3-secret-access-key", "any")
        plain_http = variables | {"AWS_CA_BUNDLE": ""}  # rclone 1.60 cannot start while that is set
        done = measure.run([*RCLONE.split(), *keys, "--s3-endpoint", endpoint], site.folder, plain_http)
        assert done.stdout.count(".jpg\n") == objects, done.stderr
        return done

    def check():
        server.requests.clear()
        done = measure.run([measure.STOCKTAKE, "check", "--format", "json"], site.folder, variables)
        counts = {finding["condition"]: finding["count"] for finding in json.loads(done.stdout)["findings"]}
        assert counts == {"phantom": FAULTS, "stray_file": FAULTS}, counts
        return done

    with serving(answer) as endpoint:
        variables = environment(endpoint) | {"STOCKTAKE_DATABASE_URL": site.url, "no_proxy": "127.0.0.1"}
        results = measure.in_turn({"rclone lsf": rclone, "check": check}, rounds)
    work = f"{objects:,} objects named by {name}"
    measure.report_ratio(work, results, 0.5, 300)
    listings = [query for _, query in server.requests if "list-type" in query]
    pages = sum("max-keys" not in query and "prefix" not in query for query in listings)
    most = 1.5 * -(-objects // 1000)
    measure.report(work, f"{pages} pages of {len(server.requests)} requests", f"{most:.0f} pages", pages <= most)


def main(objects=100_000, shape="", rounds=3):
    if not shutil.which("rclone"):
        measure.report("buckets", "not measured, since rclone is not installed", met=False)
        return
    with private_cluster() as cluster:
        for name in SHAPES:
            if shape in name:
                with sites.new_site(cluster) as site:
                    compare(site, int(objects), name, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
