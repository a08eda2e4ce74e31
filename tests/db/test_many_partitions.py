"""A table of many partitions is read a few at a time, with the same results as any other table."""

import random

import pytest

from stocktake.db import matching
from stocktake.db.inventory import Inventory
from stocktake.db.rows import Rows
from stocktake.db.snapshot import TableRewritten
from stocktake.demo.cluster import private_cluster
from tests.support.site import found, registry

# The lock table has 10 * 40 places, so a table may take 20 of them and a check 40.
SMALL_LOCK_TABLE = {"max_locks_per_transaction": "10", "max_connections": "40"}
PARTITIONS = 12
FEW_LOCKS = """
CREATE FUNCTION few_locks() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
    ASSERT (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384) <= 40; RETURN true; END $$
"""
CONFIG = """
births = {{ table = '{0}births', code = 'code', collection = 'tbl', column = 'code' }}
[registry.{0}users]
where = '(SELECT few_locks())'
births = false
group_by = 'kind'
counters = [
    {{ column = 'orders', of = '{0}orders.user_id', where = '(SELECT few_locks())' }},
    {{ column = 'spent', of = '{0}orders.user_text', sum = 'amount' }},
]
[registry.{0}orders]
where = '(SELECT few_locks()) AND {0}orders.amount <> 3'
relations = [
    {{ column = 'user_id', to = '{0}users.id', required = true }}, {{ column = 'user_text', to = '{0}users.id' }}
]
"""


@pytest.fixture(scope="module")
def cluster():
    with private_cluster(**SMALL_LOCK_TABLE) as cluster:
        yield cluster


def partitioned(site, name, columns, by):
    site.sql(f"CREATE TABLE {name} ({columns}) PARTITION BY HASH ({by}); CREATE INDEX ON {name} ({by})")
    for number in range(PARTITIONS):
        bounds = f"MODULUS {PARTITIONS}, REMAINDER {number}"
        site.sql(f"CREATE TABLE {name}_{number} PARTITION OF {name} FOR VALUES WITH ({bounds})")


@pytest.fixture
def shop(site):
    """The same rows in partitioned tables, and in plain ones whose names begin with `plain_`."""
    dice = random.Random(1)
    tables = {
        "users": ("id int PRIMARY KEY, kind text, orders int, spent numeric", "id"),
        "orders": ("id int, code text, user_id int, user_text text, amount numeric", "id"),
        "births": ("code text, tbl text", "code"),
    }
    rows = {
        "users": [(n, f"k{n % 3}", dice.randrange(4), dice.randrange(4)) for n in range(40)],
        "orders": [
            (n, f"C{n}", dice.choice([None, *range(45)]), dice.choice(["x", "07", *map(str, range(45))]), n % 4)
            for n in range(80)
        ],
        "births": [(f"C{n}", dice.choice([None, None, "elsewhere"])) for n in range(70)],
    }
    site.sql(FEW_LOCKS)
    with site.connect(autocommit=True) as connection:
        for name, (columns, by) in tables.items():
            partitioned(site, name, columns, by)
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows[name]:
                    copy.write_row(row)
            connection.execute(f"CREATE TABLE plain_{name} ({columns}); INSERT INTO plain_{name} TABLE {name}")
    return site


def verdicts(site, prefix):
    site.configure(CONFIG.format(prefix))
    report = site.check()
    units = {each.coalesce_key: list(each.unit_set) for each in report.findings}
    figures = [(each.figures, each.details.get("groups")) for each in report.registries]
    return str(units).replace("plain_", ""), figures


@pytest.mark.parametrize("batch", [5, 50_000], ids=["many values", "few values"])
def test_few_locks_are_held_and_the_findings_are_those_of_plain_tables(shop, monkeypatch, batch):
    monkeypatch.setattr(matching, "_BATCH", batch)
    in_parts = verdicts(shop, "")
    assert in_parts == verdicts(shop, "plain_")
    for condition in ("missing_birth", "mis_stabled", "missing_relation", "counter_drift"):
        assert condition in in_parts[0]


def test_a_recount_adds_up_the_parts(shop, cleanup):
    shop.configure(CONFIG.format("").replace("(SELECT few_locks())", "true"))
    cleanup.scan()
    cleanup.apply(cleanup.propose("counter_drift:users", "recount"), allow_large=True)
    assert "counter_drift:users" not in found(shop.check())
    assert shop.value("SELECT sum(orders) FROM users") == shop.value("SELECT count(*) FROM orders WHERE user_id < 40")


def test_a_partition_that_is_truncated_meanwhile_does_not_pass_for_empty(shop, open_reader):
    with open_reader() as reader:
        rows = Rows.whole(Inventory(reader.rows, "stocktake").find("users"))
        with pytest.raises(TableRewritten), reader.snapshot(rows.table) as snapshot:  # noqa: PT012
            names = rows.stream(snapshot, rows.unit)
            next(names)
            shop.sql(f"TRUNCATE users_{PARTITIONS - 1}")
            list(names)
        assert reader.deserves_another_run


def test_a_grant_on_the_parent_alone_is_named(shop):
    shop.configure("[registry.users]")
    role = shop.read_as("GRANT SELECT ON users TO {role}")
    assert "grant SELECT on the partitions too" in shop.check().findings[0].summary
    shop.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    assert registry(shop.check(), "users")["actual"] == 40


def test_a_parent_and_each_of_its_many_heirs_count_once(site):
    site.sql("CREATE TABLE logs (id int PRIMARY KEY); INSERT INTO logs VALUES (1)")
    for number in range(25):
        site.sql(f"CREATE TABLE logs_{number} (extra int) INHERITS (logs); INSERT INTO logs_{number} VALUES (1)")
    site.configure("[registry.logs]")
    assert registry(site.check(), "logs")["actual"] == 26


def test_a_view_that_could_fill_the_lock_table_is_not_read(shop):
    for column in ["id", "kind", "orders", "spent"] * 4:
        shop.sql(f"CREATE INDEX ON users ({column})")
    shop.sql("CREATE VIEW people AS TABLE users; CREATE VIEW codes AS TABLE births")
    shop.configure("[registry.people]\n[registry.codes]")
    [finding] = shop.check().findings
    assert finding.coalesce_key == "unverifiable:people"
    assert "lock table" in finding.summary
