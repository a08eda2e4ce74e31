"""Each command in the life of a site, at a usual size and at ten times that, on data that comes from a seed.

`python -m benchmarks.lifecycle ROWS SEED ...` takes another size, and other seeds.
"""

import hashlib
import json
import os
import random
import sys
import time
import uuid

import psycopg

from benchmarks import sites, web
from benchmarks.measure import STOCKTAKE, Run, report
from stocktake.demo.cluster import private_cluster

ROWS = 5000
SEEDS = (0, 1, 2, 3)  # four in a row cover each kind of name and key
MOST_GROWTH = 10
WORDS = ("annual", "report", "Straße", "café", "scan", "IMG", "hợp đồng", "final", "copy", "photo")


class SeededSite:
    """A table of files, and posts that embed some. Later a fifth of the rows go, and a twentieth of the files."""

    def __init__(self, site, seed, rows):
        self.site, self.random = site, random.Random(seed)
        self.names = ("hashes", "numbers", "words", "one name")[seed % 4]
        self.key_type = ("bigint", "uuid", "text")[seed % 3]
        self.is_indexed = seed % 2 == 0
        numbers = self.random.sample(range(1, 3 * rows), rows)
        self.paths = {self._key(number): self._path(number) for number in numbers}
        keys = list(self.paths)
        self.embedded = keys[: rows // 10]
        self.deleted = keys[-rows // 5 :]
        self.lost = keys[rows // 2 :][: rows // 20]

    def __str__(self):
        return f"{self.names} for names, {self.key_type} keys, {'an' if self.is_indexed else 'no'} index on the path"

    def _key(self, number):
        if self.key_type == "uuid":
            return str(uuid.UUID(int=self.random.getrandbits(128)))
        return str(number) if self.key_type == "bigint" else f"DOC-{number}"

    def _path(self, number):
        digits = f"{self.random.getrandbits(128):032x}"
        if self.names == "hashes":
            return f"{digits[:2]}/{digits[2:4]}/{digits}.jpg"
        if self.names == "numbers":
            return f"{number}.pdf"
        if self.names == "words":
            return f"{2020 + number % 7}/{1 + number % 12:02}/{' '.join(self.random.sample(WORDS, 2))} {number:07}.docx"
        return f"documents/{number}/original.png"

    def fill(self):
        self.site.sql(f"""
            CREATE TABLE docs (id {self.key_type} PRIMARY KEY, path text, bytes bigint, checksum text);
            CREATE TABLE posts (id serial PRIMARY KEY, body text)""")
        with psycopg.connect(self.site.url) as connection:
            with connection.cursor().copy("COPY docs FROM STDIN") as copy:
                for key, path in self.paths.items():
                    content = key.encode() * self.random.randint(1, 40)
                    self._write(f"uploads/{path}", content)
                    copy.write_row((key, path, len(content), hashlib.sha256(content).hexdigest()))
            with connection.cursor().copy("COPY posts (body) FROM STDIN") as copy:
                for key in self.embedded:
                    text = " ".join(self.random.choices(WORDS, k=200))
                    copy.write_row((f'<p>{text}</p><img src="/uploads/{self.paths[key]}">',))
        if self.is_indexed:
            self.site.sql("CREATE UNIQUE INDEX ON docs (path)")
        self.site.sql("VACUUM ANALYZE")

    def _write(self, path, content):
        file = self.site.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (1e9, 1e9))

    def damage(self):
        """The backup has the lost files under other names."""
        with psycopg.connect(self.site.url) as connection:
            connection.execute(f"DELETE FROM docs WHERE id = ANY (%s::{self.key_type}[])", [self.deleted])
        for number, key in enumerate(self.lost):
            file = self.site.folder / "uploads" / self.paths[key]
            self._write(f"backup/{number}", file.read_bytes())
            file.unlink()


class Steps:
    """Runs the commands, asserts what each did, and keeps its time in `runs`."""

    def __init__(self, seeded):
        self.seeded, self.site, self.runs = seeded, seeded.site, {}

    def learn_and_scan(self):
        self.runs["init"] = self.command("init", "--files", "uploads")
        text = (self.site.folder / "stocktake.toml").read_text()
        assert 'checksum = "checksum"' in text, text
        without_waiting = text.replace('checksum = "checksum"', 'checksum = "checksum"\ngrace = "0s"')
        self.site.configure(f'scan.settle = "0s"\n{without_waiting}')
        self.look("check", "check", {})
        self.look("first scan", "scan", {})
        self.look("later scan", "scan", {})

    def restore(self):
        self.seeded.damage()
        lost, strays = len(self.seeded.lost), len(self.seeded.deleted)
        self.look("scan with findings", "scan", {"phantom:docs": lost, "stray_file:docs": strays})
        self.open_pages()
        plan, self.runs["propose a restore"] = self.propose("phantom:docs", "restore", "--from", "backup")
        self.runs["apply a restore"] = self.work(plan, "done", lost, "approve", "--allow-large")

    def quarantine(self):
        strays = len(self.seeded.deleted)
        plan, self.runs["propose a quarantine"] = self.propose("stray_file:docs", "quarantine")
        self.runs["apply a quarantine"] = self.work(plan, "done", strays, "approve", "--allow-large")
        self.runs["undo it"] = self.work(plan, "restored", strays, "undo")
        plan, _ = self.propose("stray_file:docs", "quarantine")
        self.work(plan, "done", strays, "approve", "--allow-large")
        self.runs["purge"] = self.command("plans", "purge", "--older-than", "0s", "--yes", "--by", "benchmark")
        self.require(plan, "purged", strays)

    def open_pages(self):
        environment = os.environ | {"STOCKTAKE_DATABASE_URL": self.site.url}
        with web.served(self.site.folder, environment) as client:
            addresses = ("/", "/issues", "/issues/stray_file:docs", "/issues/phantom:docs", "/registries/docs")
            slowest = max(min(web.milliseconds(client, address) for _ in range(3)) for address in addresses)
        self.runs["slowest page"] = Run(slowest / 1000, 0, 0, "", "")

    def command(self, *words):
        done = self.site.run(STOCKTAKE, *words)
        assert done.exit_code == 0, done.stdout[:2000] + done.stderr
        return done

    def look(self, step, command, expected):
        done = self.runs[step] = self.site.run(STOCKTAKE, command, "--format", "json")
        found = {finding["coalesce_key"]: finding["count"] for finding in json.loads(done.stdout)["findings"]}
        assert found == expected, (step, found)

    def propose(self, issue, action, *options):
        done = self.command("plans", "propose", issue, "--action", action, *options, "--by", "me", "--format", "json")
        return json.loads(done.stdout)["id"], done

    def work(self, plan, state, units, decision, *options):
        """The worker's time includes its scan afterwards, but none that was waiting."""
        self.site.sql("DELETE FROM stocktake.procrastinate_jobs")
        self.command("plans", decision, plan, *options, "--by", "benchmark")
        done = self.command("worker", "--drain")
        self.require(plan, state, units)
        return done

    def require(self, plan, state, units):
        states = self.site.sql(f"SELECT state, count(*) FROM stocktake.plan_units WHERE plan_id = {plan} GROUP BY 1")
        assert states == [(state, units)], states


def measure(cluster, seed, rows):
    with sites.new_site(cluster) as site:
        seeded = SeededSite(site, seed, rows)
        seeded.fill()
        time.sleep(0.1)  # so that every file is older than the first scan
        steps = Steps(seeded)
        steps.learn_and_scan()
        steps.restore()
        steps.quarantine()
        return seeded, steps.runs


def main(rows=ROWS, *seeds):
    with private_cluster() as cluster:
        for seed in seeds or SEEDS:
            _, usual = measure(cluster, seed, rows)
            seeded, tenfold = measure(cluster, seed, 10 * rows)
            print(f"Seed {seed}, {rows:,} and {10 * rows:,} files: {seeded}")
            for step, run in tenfold.items():
                growth = run.seconds / usual[step].seconds
                memory = f", {run.megabytes:.0f} MB" if run.megabytes else ""
                figure = f"{usual[step].seconds:.2f} s and {run.seconds:.2f} s{memory}; {growth:.1f}x"
                report(f"seed {seed}, {step}", figure, f"at most {MOST_GROWTH}x", growth <= MOST_GROWTH)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
