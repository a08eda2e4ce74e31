"""How long pages take over a large store: `python -m benchmarks.web`.

The store has 200,000 issues of other sources in an adopted table, 1,000 registries with 90 days of hourly history and
an issue and a pending plan each, one issue with 1,000,000 units and their details, and one plan with 250,000.
Requests go over HTTP to the real command.
"""

import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psycopg

from benchmarks.measure import STOCKTAKE, report
from stocktake.demo.cluster import private_cluster

ROUNDS = 9
TARGET_MS = 200

SITE = """
CREATE TABLE system_issues (
    id serial PRIMARY KEY, title varchar(255), issue_type varchar(50), severity varchar(20), status varchar(20),
    source varchar(100), coalesce_key varchar(255), evidence_snapshot json);
INSERT INTO system_issues (title, issue_type, severity, status, source, coalesce_key, evidence_snapshot)
SELECT 'Bản ghi ' || n || ' thiếu mô tả', nullif('type_' || n % 14, 'type_0'), 'WARNING',
       CASE WHEN n % 20 = 0 THEN 'resolved' ELSE 'open' END, 'scanner_' || n % 3, 'older:' || n,
       json_build_object('row', n, 'hash', md5(n::text))
FROM generate_series(1, 200000) n;
CREATE TABLE things AS SELECT generate_series(1, 10) AS id;
CREATE TABLE catalog AS
SELECT 'CAT-' || to_char(n, 'FM0000') AS code, 'Danh mục ' || n AS name, 'things' AS registry_collection,
       10 AS record_count, 9 AS actual_count, 'level_' || n % 6 AS composition_level, 'species_' || n % 30 AS species
FROM generate_series(1, 1000) n;
"""
CONFIG = """
store.issues = "public.system_issues"
catalog.table = "catalog"
check.big.sql = '''
SELECT 'uploads/' || 2000 + n % 25 || CASE WHEN n % 4 = 0 THEN '/đăng ký ' ELSE '/IMG_' END || n || '.jpg'
FROM generate_series(1, 1000000) n'''
"""
# Scans and plans would take months to leave this much behind.
AGE_THE_STORE = """
SET search_path = stocktake;
INSERT INTO registry_history
SELECT code, date_trunc('hour', scanned_at, 'UTC') - age * interval '1h', counted, actual, age % 7, age % 5, age % 11
FROM generate_series(90 * 24 - 1, 1, -1) age, registries ORDER BY age DESC;
UPDATE issue_units SET detail = '24,000 bytes, last changed 2024-03-04' WHERE unit LIKE 'uploads/%';
INSERT INTO plan_units (plan_id, position, unit, change, detail)
SELECT 1, n, n, '1 -> 2', '{}' FROM generate_series(2, 250000) n;
UPDATE plans SET unit_count = 250000;
INSERT INTO plans (finding_id, action, description, preview, target, digest, unit_count, left_out, bytes, removes,
                   scope_size, undoable, is_large, asked_for, proposed_by)
SELECT f.id, action, description, preview, target, p.digest, 1, 0, 0, 0, 1, true, false, false, proposed_by
FROM plans p JOIN findings f ON f.condition = 'drift' AND f.id <> p.finding_id;
"""
BIG = "/issues/sql_check:big"
ADDRESSES = {
    "overview": "/",
    "overview, last page": "/?page=5",
    "registry": "/registries/CAT-0500",
    "issues": "/issues",
    "issues, page 3,800": "/issues?page=3800",
    "issues, untyped": "/issues?type=(none)",
    "issues, search with one match": "/issues?q=123457",
    "issues, search with 100 matches": "/issues?q=ghi 1234",
    "issues, search with no match": "/issues?q=nothing",
    "issues, Vietnamese search, all match": "/issues?q=thiếu",
    "issues, Vietnamese search, no match": "/issues?q=đường",
    "another source's issue": "/issues/100000",
    "issue with 1M units": BIG,
    "1M units, page 200": f"{BIG}?page=200",
    "1M units, late page of the API": f"/api{BIG}/units?after=uploads/2024/IMG_5",
    "1M units, search, all match": f"{BIG}?q=img",
    "1M units, search, one match": f"{BIG}?q=img_999999.",
    "1M units, search, no match": f"{BIG}?q=nothing",
    "1M units, Vietnamese search, no match": f"{BIG}?q=đường",
    "1M units, Vietnamese search, near misses": f"{BIG}?q=đăng kỳ",
    "plans": "/plans",
    "plan with 250,000 units": "/plans/1",
    "events": "/events",
    "/api/issues": "/api/issues",
    "/api/registries": "/api/registries",
    "/metrics": "/metrics",
    "/health": "/health",
    "/health, only critical": "/health?fail_on=critical",
}


def build(url, folder, env):
    def stocktake(*words):
        done = subprocess.run([STOCKTAKE, *words], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr

    Path(folder, "stocktake.toml").write_text(CONFIG)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SITE)
        stocktake("migrate")
        stocktake("scan")
        stocktake("plans", "propose", "drift:CAT-0001", "--action", "recount", "--by", "benchmark")
        connection.execute(AGE_THE_STORE)
        connection.execute("VACUUM FULL issue_units")
        connection.execute("VACUUM ANALYZE")
        assert connection.execute("SELECT max(units_kept) FROM findings").fetchone() == (1_000_000,)


@contextmanager
def served(folder, env):
    command = [STOCKTAKE, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def milliseconds(client, address):
    start = time.perf_counter()
    response = client.get(address)
    assert response.status_code == (503 if address == "/health" else 200), response.text
    return (time.perf_counter() - start) * 1000


def measure(client):
    times = {name: [] for name in ADDRESSES}
    for _ in range(ROUNDS):
        for name, address in ADDRESSES.items():
            times[name].append(milliseconds(client, address))
    for name, taken in times.items():
        median = statistics.median(taken)
        figure = f"{median:.0f} ms (median of {ROUNDS}; first {taken[0]:.0f}, worst {max(taken):.0f})"
        report(f"web, {name}", figure, f"under {TARGET_MS} ms", median < TARGET_MS)
    report("web, CSV of 1M units", f"{milliseconds(client, f'{BIG}/units.csv') / 1000:.1f} s")


def main():
    with private_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("STOCKTAKE_")}
        env["STOCKTAKE_DATABASE_URL"] = cluster.url()
        build(cluster.url(), folder, env)
        with served(folder, env) as client:
            measure(client)


if __name__ == "__main__":
    main()
