"""A scan that workers share finds what one worker would, whatever becomes of the helpers."""

import hashlib
import random
from functools import partial

import pytest

from stocktake.core.model import Selection
from stocktake.detect.content import verification
from stocktake.detect.run import Detection
from stocktake.runs.scan import run_unattended_scan
from stocktake.worker import pieces
from stocktake.worker.scheduled_scan import share
from tests.support.loopback import serving
from tests.support.s3 import environment, listing_page
from tests.support.site import found, wait_until

ROOTS = "abcd"
EVERY_FAULT = {
    *(f"{condition}:{code}" for condition in ("phantom", "stray_file", "corrupt_file") for code in ROOTS),
    *("ghost:a", "unindexed:a", "unwatched_column:public.drafts.path", "unverifiable:b.broken"),
}
START_A_JOB = """
UPDATE stocktake.procrastinate_jobs SET status = 'doing'
WHERE id = (SELECT min(id) FROM stocktake.procrastinate_jobs WHERE task_name = 'share' AND status = 'todo')
RETURNING id, args"""


@pytest.fixture
def shop(site, monkeypatch):
    """Four roots with every fault of a file, an index, another that cannot be read, and one rollup over them all."""
    monkeypatch.setattr(verification, "_BATCH_FILES", 1)
    monkeypatch.setattr(pieces, "_SECONDS_BETWEEN_LOOKS", 0.01)
    config = "scan.settle = '0s'\ncoverage = { schemas = ['public'], ignore = ['points'] }\n[registry.drafts]\n"
    site.sql("CREATE TABLE drafts (path text); CREATE TABLE points (key int); INSERT INTO points VALUES (1), (2), (9)")
    for code in ROOTS:
        site.sql(f"CREATE TABLE {code} (id int PRIMARY KEY, path text, md5 text)")
        for number, name in enumerate(("sound", "rotten", "absent"), 1):
            site.sql(f"INSERT INTO {code} VALUES (%s, %s, %s)", [number, name, hashlib.md5(name.encode()).hexdigest()])
        config += f"[registry.{code}]\nfiles = {{ root = '{code}', column = 'path', checksum = 'md5' }}\n"
    for code in ROOTS:
        site.write(f"{code}/sound", "sound")
        site.files(f"{code}/rotten", f"{code}/caf\udce9.bin", f"{code}/draft-{code}.pdf")
        site.sql("INSERT INTO drafts VALUES (%s)", [f"draft-{code}.pdf"])
    config += "[registry.a.mirror]\ntable = 'points'\nkey = 'key'\n[registry.all]\nchildren = ['a', 'b', 'c', 'd']\n"
    site.configure(config + "[registry.b.mirror]\nname = 'broken'\ncommand = ['false']\nkey = 'id'")
    site.run("migrate")
    return site


def scan_with_helpers(site, workers=3, *, before_helping=lambda: None, ends_as="succeeded"):
    """Each helper's job runs to its end before the leader begins. Returns the report, and what the helpers did."""
    delivered = []

    class Helpers(pieces.StoredHelpers):
        def _offer(self, work, offered):
            names = super()._offer(work, offered)
            before_helping()
            while job := site.sql(START_A_JOB):
                [(job_id, arguments)] = job
                with site.store() as own:
                    share(own, **arguments)
                site.sql("UPDATE stocktake.procrastinate_jobs SET status = %s WHERE id = %s", [ends_as, job_id])
            delivered.extend(site.column("SELECT work FROM stocktake.pieces WHERE result IS NOT NULL"))
            return names

    with site.store() as store:
        helpers_for = partial(Helpers, store, workers, {"every_seconds": 600, "codes": None})
        return run_unattended_scan(store, Selection(), helpers_for=helpers_for), delivered


def scan_alone(site):
    """A scan by one worker, which neither has the memory of earlier scans nor leaves any."""
    forget = "TRUNCATE stocktake.notes, stocktake.evidence CASCADE"
    site.sql(forget)
    report = site.scan()
    site.sql(forget)
    return report


def facts(report):
    """All that a report says, apart from when it was learnt."""
    whole = report.to_json(all_units=True)
    for each in [finding["evidence"] for finding in whole["findings"]] + [r["details"] for r in whole["registries"]]:
        each.get("content", {}).pop("oldest_reading", None)
    covered = {key: (list(each.units), each.is_only) for key, each in report.extent.checked.items()}
    return whole, covered, report.extent.swept, report.extent.scopes


def test_helpers_find_what_one_worker_finds(shop):
    alone = scan_alone(shop)
    shared, delivered = scan_with_helpers(shop)
    assert set(found(alone)) == EVERY_FAULT
    assert (delivered.count("checks"), delivered.count("content")) == (5, 8)
    assert facts(shared) == facts(alone)
    assert shop.sql("SELECT (SELECT count(*) FROM stocktake.scans), count(*) FROM stocktake.pieces") == [(2, 0)]


def test_what_helpers_have_read_is_remembered(shop):
    scan_with_helpers(shop)
    again, delivered = scan_with_helpers(shop)
    assert set(found(again)) == EVERY_FAULT
    assert "content" not in delivered


def test_which_row_had_which_file_is_remembered_by_helpers_too(shop):
    shop.configure("scan.grace = '0s'\n" + (shop.folder / "stocktake.toml").read_text())
    scan_with_helpers(shop)
    for code in ROOTS:
        shop.sql(f"DELETE FROM {code} WHERE path = 'rotten'")
    report, _ = scan_with_helpers(shop)
    strays = [dict(each.unit_set) for each in report.findings if each.condition == "stray_file"]
    assert [units["rotten"].endswith("abandoned by row 2") for units in strays] == [True] * len(ROOTS)


def test_all_workers_read_within_one_budget(shop):
    shop.configure("verify.budget = '20B'\n" + (shop.folder / "stocktake.toml").read_text())
    report, _ = scan_with_helpers(shop)
    read = sum(each.details.get("content", {}).get("bytes_read", 0) for each in report.registries)
    assert 0 < read <= 20


@pytest.mark.parametrize("seed", range(4))
def test_the_scan_does_what_helpers_leave_undone_or_the_store_loses(shop, monkeypatch, seed):
    chance, deliver = random.Random(seed), pieces.StoredOffer.deliver

    def deliver_some(offer, name, result):
        fate = chance.choice(["delivered", "kept", "lost"])
        if fate != "kept":
            deliver(offer, name, result)
        if fate == "lost":
            shop.sql("DELETE FROM stocktake.pieces WHERE name = %s", [name])

    monkeypatch.setattr(pieces.StoredOffer, "deliver", deliver_some)
    monkeypatch.setattr(pieces.StoredOffer, "turns", lambda offer: [offer.free()])
    shared, delivered = scan_with_helpers(shop, 2, ends_as="failed")
    assert 0 < len(delivered) < 13
    assert facts(shared) == facts(scan_alone(shop))


def test_the_scan_takes_over_from_a_helper_that_hangs(shop, monkeypatch):
    def hang(*_):
        shop.sql("UPDATE stocktake.pieces SET taken_at = taken_at - interval '11 min'")

    monkeypatch.setattr(pieces.StoredOffer, "deliver", hang)
    monkeypatch.setattr(
        pieces.StoredOffer, "take", lambda *given, take=pieces.StoredOffer.take: (take(*given), hang())[0]
    )
    shared, _ = scan_with_helpers(shop, ends_as="doing")
    assert facts(shared) == facts(scan_alone(shop))


@pytest.mark.parametrize("work", ["checks", "content"])
def test_a_helper_without_the_volumes_neither_raises_nor_hides_an_alarm(shop, monkeypatch, work):
    def without_volumes(detection, asked, offer, help_=Detection.help):
        for code in ROOTS if asked == work else ():
            (shop.folder / code).rename(shop.folder / f"{code}.away")
            (shop.folder / code).mkdir()
        help_(detection, asked, offer)
        for code in ROOTS if asked == work else ():
            (shop.folder / f"{code}.away").rename(shop.folder / code)

    monkeypatch.setattr(Detection, "help", without_volumes)
    shared, _ = scan_with_helpers(shop)
    assert set(found(shared)) == EVERY_FAULT


def test_a_worker_with_another_configuration_takes_no_check(shop):
    alone, path = scan_alone(shop), shop.folder / "stocktake.toml"
    other = path.read_text().replace("column = 'path'", "column = 'path', ignore = ['*.bin']")
    shared, delivered = scan_with_helpers(shop, before_helping=lambda: path.write_text(other))
    assert "checks" not in delivered
    assert facts(shared) == facts(alone)


@pytest.mark.parametrize("fate", ["finishes", "is killed"])
def test_two_workers_share_the_roots_below_one_rollup_and_people_hear_once(site, receiver, fate):
    listed = []

    def bucket(_method, path, _headers, _body):
        if "list-type=2" not in path or "quarantine" in path:
            return 403, b"<Error><Code>AccessDenied</Code></Error>"
        listed.append(path)
        receiver.gate.wait()
        return 200, listing_page(["a.pdf"])

    config = receiver.chat(site) + "scan.settle = '0s'\nregistry.all.children = ['a', 'b']\n"
    for code in "ab":
        site.sql(f"CREATE TABLE {code} (id int PRIMARY KEY, path text)")
        site.sql(f"INSERT INTO {code} VALUES (1, 'a.pdf'), (2, NULL)")
        config += f"registry.{code}.files = {{ root = 's3://bucket-{code}', column = 'path', required = true }}\n"
    site.configure(config)
    site.run("migrate")
    site.sql("INSERT INTO stocktake.schedules VALUES ('10 min', now() + '1 day')")
    running = "SELECT worker_id FROM stocktake.procrastinate_jobs WHERE task_name = 'share' AND status = 'doing'"
    with serving(bucket) as endpoint:
        site.env |= environment(endpoint)
        workers = []
        for count in (1, 2):
            workers.append(site.start("worker"))
            wait_until(lambda n=count: site.value("SELECT count(*) FROM stocktake.procrastinate_workers") == n)
        receiver.gate.clear()
        site.sql("UPDATE stocktake.schedules SET due_at = now()")
        wait_until(lambda: len(listed) == 2)
        [helper] = site.column(running)
        if fate == "is killed":
            workers[site.column("SELECT id FROM stocktake.procrastinate_workers ORDER BY id").index(helper)].kill()
            site.sql("UPDATE stocktake.procrastinate_workers SET last_heartbeat = '2000-01-01' WHERE id = %s", [helper])
        receiver.gate.set()
        wait_until(lambda: receiver.requests)
    assert [body["title"] for body in receiver.bodies] == [f"Stocktake, {site.database}: 2 opened"]
    assert site.column("SELECT complete FROM stocktake.scans WHERE cause IS NULL") == [True]
