"""The job of `rows`, beside Soda Core, dbt tests and Great Expectations.

Each peer answers {table: [rows, rows without a birth record]}. The first, untimed round warms every cache: the
database's, Python's bytecode and dbt's parsed project. Only dbt offers threads. The peers match a birth record by
its code alone, since their built-in tests take one column; psql and `check` match its collection too. The birth table
is indexed on the code, which serves them all.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import measure, sites
from benchmarks.measure import in_turn, report
from benchmarks.rows import BY_CODE
from stocktake.demo.cluster import PORT, private_cluster

JOBS = Path(__file__).resolve().with_name("peer_jobs")
TOOLS = JOBS.parents[1] / ".tools"
PINS = {
    "soda": ["soda-core==4.28.0", "soda-postgres==4.28.0"],
    "dbt": ["dbt-core==1.11.17", "dbt-postgres==1.11.0"],
    "gx": ["great-expectations[postgresql]==1.25.0"],
}
# `dbt --version` looks for a newer release whatever is set here, so never run it.
NO_TELEMETRY = {
    "SODA_CORE_TELEMETRY_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
}


def install(peer):
    """The programs of the peer's own environment. uv changes nothing in one that is complete."""
    uv = shutil.which("uv") or shutil.which("uv", path=TOOLS / "bin")
    if not uv:
        sys.exit("The peers are installed with uv, which is not on the PATH.")
    folder = TOOLS / "peers" / peer
    if not (folder / "bin" / "python").exists():
        print(f"Installing {' and '.join(PINS[peer])} into {folder}.", file=sys.stderr)
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *PINS[peer]], check=True)
    return folder / "bin"


def run_peer(site, folder, *command):
    server = {"PGHOST": str(site.cluster.folder), "PGPORT": str(PORT), "PGDATABASE": site.database}
    done = measure.run(command, folder, NO_TELEMETRY | server | {"PYTHONDONTWRITEBYTECODE": ""})
    assert done.exit_code == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done


def write_yaml(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))  # JSON is YAML


def soda(site, answers):
    python, folder = install("soda") / "python", site.folder / "soda"
    server = {"host": str(site.cluster.folder), "port": PORT, "database": site.database}
    connection = server | {"user": "postgres", "password": ""}
    write_yaml(folder / "data_source.yml", {"type": "postgres", "name": "site", "connection": connection})
    schema = f"site/{site.database}/public"
    born = {"invalid": {"valid_reference_data": {"dataset": f"{schema}/births", "column": "code"}}}
    checks = {"checks": [{"row_count": None}], "columns": [{"name": "code", "checks": [born]}]}
    for table in answers:
        write_yaml(folder / "contracts" / f"{table}.yml", {"dataset": f"{schema}/{table}", **checks})

    def run():
        done = run_peer(site, folder, python, JOBS / "soda_contracts.py")
        assert json.loads(done.stdout) == answers, done.stdout
        return done

    return run


def dbt_source(table):
    births = {"to": "source('public', 'births')", "field": "code"}
    born = {"relationships": {"name": f"unborn_{table}", "arguments": births}}
    counted = {"row_count": {"name": f"rows_{table}"}}
    return {"name": table, "data_tests": [counted], "columns": [{"name": "code", "data_tests": [born]}]}


def dbt(site, answers):
    program, folder = install("dbt") / "dbt", shutil.copytree(JOBS / "dbt", site.folder / "dbt")
    tables = [{"name": "births"}, *map(dbt_source, answers)]
    write_yaml(folder / "models" / "sources.yml", {"sources": [{"name": "public", "tables": tables}]})

    def run():
        done = run_peer(site, folder, program, "test", "--project-dir", folder, "--profiles-dir", folder)
        results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
        counts = {result["unique_id"].split(".")[2]: result["failures"] for result in results}
        assert {table: [counts[f"rows_{table}"], counts[f"unborn_{table}"]] for table in answers} == answers, counts
        return done

    return run


def great_expectations(site, answers):
    python = install("gx") / "python"

    def run():
        done = run_peer(site, site.folder, python, JOBS / "gx_validations.py", *answers)
        assert json.loads(done.stdout) == answers, done.stdout
        return done

    return run


PEERS = {"Soda Core": soda, "dbt tests": dbt, "Great Expectations": great_expectations}


def report_all(work, results):
    for name, (seconds, megabytes) in results.items():
        report(f"{work}, {name}", f"{seconds:.2f} s and {megabytes:.0f} MB; {seconds / results['psql'][0]:.2f}x psql")
    seconds, megabytes = results["check"]
    time_share = seconds / min(results[peer][0] for peer in PEERS)
    memory_share = megabytes / min(results[peer][1] for peer in PEERS)
    figure = f"check takes {time_share:.2f}x the time of the fastest and {memory_share:.2f}x the memory of the smallest"
    report(work, figure, "at most 0.7x the time, in less memory", time_share <= 0.7 and memory_share < 1)


def compare(cluster, rows, rounds):
    with sites.new_site(cluster) as site:
        sizes = sites.table_sizes(rows)
        expected = sites.fill_tables(site, sizes, shape=BY_CODE)
        answers = {table: [size, expected.get(f"missing_birth:{table}", 0)] for table, size in sizes.items()}
        contenders = {
            "psql": lambda: sites.psql_by_hand(site, sizes, expected, BY_CODE),
            "check": lambda: site.stocktake("check", expected),
            **{name: prepare(site, answers) for name, prepare in PEERS.items()},
        }
        report_all(f"peers, {rows:,} rows", in_turn(contenders, rounds))


def main():
    with private_cluster() as cluster:
        compare(cluster, 1_000_000, rounds=5)


if __name__ == "__main__":
    main()
