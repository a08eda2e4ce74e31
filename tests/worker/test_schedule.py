"""Scheduled scans: their pace."""

from datetime import timedelta

import pytest

from stocktake.worker.scheduled_scan import scan

TEN_MINUTES = 600.0


def roots(site, config=""):
    """Four registries with a stray each. `a` and `b` have the same root."""
    for code, root in zip("abcd", "aacd", strict=True):
        site.sql(f"CREATE TABLE {code} (id int PRIMARY KEY, path text); INSERT INTO {code} VALUES (1, '{code}')")
        site.files(f"{root}/{code}", f"{root}/stray.bin")
        config += f"\nregistry.{code}.files = {{ root = '{root}', column = 'path' }}"
    site.configure(config)
    site.run("migrate")


def run(site):
    with site.store() as store:
        scan(store, TEN_MINUTES)


def scanned_last(site):
    return site.column("""SELECT code FROM stocktake.registries
                          WHERE scanned_at = (SELECT max(started_at) FROM stocktake.scans) ORDER BY code""")


def pace_after_a_costly_scan(site, config=""):
    roots(site, config)
    site.scan()
    site.sql("UPDATE stocktake.registries SET cost = '1 min' WHERE code = 'c'")
    site.scan("d")
    return site.sql("SELECT every, stale_after FROM stocktake.registries WHERE code = 'c'")[0]


def test_a_costly_registry_rests_until_it_is_due(site):
    assert pace_after_a_costly_scan(site) == (timedelta(minutes=50), timedelta(minutes=150))
    run(site)
    assert scanned_last(site) == ["a", "b", "d"]
    site.sql("UPDATE stocktake.registries SET scanned_at = scanned_at - interval '49 min'")
    run(site)
    assert scanned_last(site) == ["a", "b", "c", "d"]
    assert site.value("SELECT every FROM stocktake.registries WHERE code = 'c'") == timedelta(minutes=10)


@pytest.mark.parametrize(
    ("config", "minutes"),
    [
        ("scan.every = '10m'", 10),
        ("registry.c.every = '5m'", 5),
        ("scan.duty = 0.05", 20),
        ("scan.stale_after = '45m'", 30),
    ],
)
def test_what_a_person_has_set_limits_the_pace(site, config, minutes):
    assert pace_after_a_costly_scan(site, config)[0] == timedelta(minutes=minutes)


def test_a_rollup_rests_with_its_costliest_leaf(site):
    pace_after_a_costly_scan(site, "registry.both.children = ['c', 'd']")
    run(site)
    assert scanned_last(site) == ["a", "b", "d"]
