import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found

ACCOUNTS = """
CREATE TABLE accounts (id int PRIMARY KEY, handle int UNIQUE); INSERT INTO accounts VALUES (101, 102), (102, 101);
CREATE TABLE follows (target int REFERENCES accounts); INSERT INTO follows VALUES (101), (101), (102);
"""
STATS = (
    "CREATE TABLE stats (id int PRIMARY KEY, n int, account int {}); INSERT INTO stats VALUES (1, 2, 101), (2, 7, 102)"
)
FOLLOWERS = "registry.stats.counters = [{{ column = 'n', of = 'follows.target' {} }}]"
TOTALS = "registry.orders.counters = [{ column = 'total', of = 'lines.order_id', sum = 'amount' }]"
UUID = "c9a52f54-99c2-d5b7-bd1f-61da14ebe68d"


def recount(cleanup, key, **options):
    cleanup.site.scan()
    return cleanup.apply(cleanup.propose(key, "recount"), **options)


def test_a_counter_in_a_side_table_follows_both_foreign_keys(site, cleanup):
    site.sql(ACCOUNTS + STATS.format("REFERENCES accounts"))
    site.configure(FOLLOWERS.format(""))
    assert found(site.check()) == {"counter_drift:stats": ["2"]}
    recount(cleanup, "counter_drift:stats")
    assert site.column("SELECT n FROM stats ORDER BY id") == [2, 1]


@pytest.mark.parametrize(
    "keys", ["", "REFERENCES accounts (handle)", "REFERENCES accounts, editor int REFERENCES accounts"]
)
def test_any_other_way_to_a_third_table_needs_on(site, keys):
    site.sql(ACCOUNTS + STATS.format(keys))
    site.configure(FOLLOWERS.format(""))
    with pytest.raises(ConfigError, match=r"it refers to accounts.*`on`"):
        site.check()
    site.configure(FOLLOWERS.format(", on = 'account'"))
    assert found(site.check()) == {"counter_drift:stats": ["2"]}


def test_texts_that_spell_one_uuid_count_together(site):
    site.sql(f"""CREATE TABLE stats (id text PRIMARY KEY, n int); INSERT INTO stats VALUES ('{UUID}', 2), ('a', 0);
        CREATE TABLE follows (target text); INSERT INTO follows VALUES ('{UUID}'), ('{UUID.upper()}'), ('A')""")
    site.configure(FOLLOWERS.format(""))
    assert found(site.check()) == {}


def test_rows_that_share_a_key_each_count_and_none_is_recounted(site, cleanup):
    site.sql(ACCOUNTS + "CREATE TABLE stats (id int, n int, account int REFERENCES accounts)")
    site.sql("INSERT INTO stats VALUES (1, 9, 101), (1, 8, 102), (2, 9, 102)")
    site.configure("registry.stats.key = 'id'\n" + FOLLOWERS.format(""))
    assert found(site.check()) == {"counter_drift:stats": ["1", "2", "1 #2"]}
    recount(cleanup, "counter_drift:stats")
    assert site.column("SELECT n FROM stats ORDER BY id, account") == [9, 8, 1]


def orders(site, total_type, amount_type, total, amounts):
    site.sql(f"""CREATE TABLE orders (id int PRIMARY KEY, total {total_type});
        INSERT INTO orders VALUES (1, {total}), (2, NULL);
        CREATE TABLE lines (order_id int REFERENCES orders, amount {amount_type});
        INSERT INTO lines SELECT 1, unnest(ARRAY[{amounts}, NULL])""")
    site.configure(TOTALS)


@pytest.mark.parametrize(
    ("total_type", "amount_type", "total", "amounts"),
    [
        ("numeric", "numeric", "3.50", "1.5, 2"),
        ("numeric(6, 2)", "numeric", "0.67", "0.333, 0.333"),
        ("bigint", "int", "-4294967294", "-2147483647, -2147483647"),
        ("float8", "float8", "0.1::float8 + 0.2::float8", "0.1, 0.2"),
        ("real", "numeric", "1234.567", "1234, 0.567"),
    ],
)
def test_a_sum_is_right_to_its_columns_precision_and_can_be_recounted_and_undone(
    site, cleanup, total_type, amount_type, total, amounts
):
    orders(site, total_type, amount_type, total, amounts)
    assert found(site.check()) == {}
    site.sql("UPDATE orders SET total = 1 WHERE id = 1")
    plan = recount(cleanup, "counter_drift:orders")
    assert found(site.check()) == {}
    cleanup.undo(plan)
    assert site.column("SELECT total FROM orders ORDER BY id") == [1, None]


def test_a_plan_says_what_it_really_wrote(site, cleanup):
    orders(site, "numeric", "numeric", "9", "9.25")
    [finding] = site.scan().findings
    assert dict(finding.unit_set) == {"1": "total is 9 but should be 9.25"}
    plan = cleanup.propose("counter_drift:orders", "recount")
    site.sql("INSERT INTO lines VALUES (1, 1)")
    cleanup.apply(plan)
    assert "total 9 -> 10.25" in site.run(f"plans show {plan}").stdout


def test_zeroing_negative_sums_needs_consent(site, cleanup):
    orders(site, "numeric", "numeric", "-500", "0")
    site.scan()
    cleanup.propose("counter_drift:orders", "recount")
    assert site.value("SELECT removes FROM stocktake.plans") == 500


def test_only_numbers_are_summed(site):
    orders(site, "numeric", "text", "1", "'1'")
    with pytest.raises(ConfigError, match=r"counters\.sum: 'amount' is text"):
        site.check()
