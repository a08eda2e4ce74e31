import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found, registry

CONFIG = "labels.threshold = 50\n[registry.items]\n"


def items(site, columns, rows=120, config=CONFIG):
    site.sql(
        f"CREATE TABLE items AS SELECT n AS id, md5(n::text) AS title, {columns} FROM generate_series(1, {rows}) n"
    )
    site.configure(config)


def suggested(site):
    [finding] = site.check().findings
    assert finding.coalesce_key == "label_missing:items"
    return finding.evidence.get("suggested_group_by")


def groups(site):
    report = site.check()
    assert found(report) == {}
    return {group["label"]: group["rows"] for group in registry(report, "items")["details"].get("groups", [])}


def test_only_a_list_past_the_threshold_needs_a_label(site):
    items(site, "n % 3 AS kind", rows=51)
    assert found(site.check()) == {"label_missing:items": 1}
    site.configure(CONFIG + "where = 'id > 1'")
    report = site.check()
    assert found(report) == {}
    assert report.extent.covers("label_missing:items")


def test_without_the_section_no_list_needs_one(site):
    items(site, "n % 3 AS kind", config="[registry.items]")
    assert found(site.check()) == {}


@pytest.mark.parametrize(
    ("columns", "dimension"),
    [
        ("n % 2 = 0 AS done, 'v' || n % 5 AS variant, 'k' || n % 4 AS kind", "kind"),
        ('\'k\' || n % 4 AS "Odd "" (x)"', 'Odd " (x)'),
        ("(ARRAY['DOT', 'COL', 'SPE'])[n % 3 + 1] || '-' || n AS code", "prefix(code)"),
        ("'media/f' || n % 4 || '/' || n || '.jpg' AS path", "folder(path)"),
        ("'f' || n % 4 || '/' || n || '/a.jpg' AS path", "top_folder(path)"),
        ("timestamptz '2024-01-01' + n * interval '2 days' AS created_at", "month(created_at)"),
        ("date '2000-01-01' + n * 40 AS issued", "year(issued)"),
        ("'t' || n % 4 AS table_name", "table_name"),
        ("'dept ' || n % 3 AS department_name", "department_name"),
        ("'k' || n % 3 AS account_type", "account_type"),
        ("'r' || n % 3 AS \"userRole\"", "userRole"),
        ("(ARRAY['DOT', 'COL', 'SPE'])[n % 3 + 1] || '-' || n AS name", "prefix(name)"),
        ("(ARRAY['img', 'pdf'])[n % 2 + 1] || '/' || md5(n::text) AS storage_key", "folder(storage_key)"),
    ],
)
def test_the_suggestion_is_a_dimension_that_can_be_configured(site, columns, dimension):
    items(site, columns)
    assert suggested(site) == dimension
    site.configure(f"{CONFIG}group_by = '{dimension}'")
    assert sum(sizes := groups(site).values()) == 120
    assert max(sizes) <= 60


@pytest.mark.parametrize(
    "columns",
    [
        "'same'::text AS kind",
        "CASE WHEN n < 10 THEN 'rare' ELSE 'usual' END AS kind",
        "CASE WHEN n % 3 = 0 THEN 'k' || n % 2 END AS kind",
        "CASE WHEN n % 2 = 0 THEN 'usual' WHEN n < 80 THEN 'k' || n ELSE 'other' END AS kind",
        "n % 4 AS price, n % 4 * 1.5 AS ratio, json_build_object('a', n % 4) AS extra",
        "'p' || n % 4 AS password, 'k' || n % 4 AS \"apiKey\", 'g' || n % 2 AS gender, 'n' || n % 4 AS last_name",
        "date '1980-01-01' + n * 3 AS date_of_birth, n % 4 AS user_id, 'p' || n % 3 AS created_by",
        "n % 4 || '@example.com' AS kind, md5((n % 4)::text) AS type, '10.0.0.' || n % 4 AS origin",
        "'p' || n % 4 AS name, 'p' || n % 4 AS customer_name, 'anna' || n % 4 || '_lee' AS username",
        "'P' || n % 4 || '-' || n AS password, 'k' || n % 4 || '/' || n AS api_key",
        "'home/p' || n % 4 || '/' || n AS path",
    ],
)
def test_nothing_is_suggested_that_fails_to_split_or_looks_private(site, columns):
    items(site, columns)
    assert suggested(site) is None


@pytest.mark.parametrize("source", ["items", "listed"])
def test_a_long_table_in_order_of_kind_is_sampled_throughout(site, source):
    items(site, "'k' || n / 20000 AS kind", rows=59_999, config=f"{CONFIG}table = '{source}'")
    site.sql("CREATE VIEW listed AS TABLE items")
    [finding] = site.check().findings
    assert [group["rows"] for group in finding.evidence["suggested_groups"]] == [20000, 20000, 19999]


def test_groups_are_bounded_and_add_up(site):
    items(site, "CASE WHEN n > 10 THEN repeat('x', 100) || n END AS kind", config=CONFIG + "group_by = 'kind'")
    listed = registry(site.check(), "items")["details"]["groups"]
    assert (listed[0], listed[-1]) == ({"label": "(none)", "rows": 10}, {"label": "(99 more groups)", "rows": 99})
    assert (len(listed), max(len(group["label"]) for group in listed)) == (13, 60)


def test_a_misspelled_group_by_is_named(site):
    items(site, "1 AS kind", config=CONFIG + "group_by = 'kinds'")
    with pytest.raises(ConfigError, match="Did you mean 'kind'"):
        site.check()


@pytest.mark.parametrize(
    ("group_by", "expected"),
    [("kind", {"0": 60, "1": 60}), ("by department", {}), ("month(kind)", {}), ("1 / 0", {})],
)
def test_a_catalogs_group_by_is_data(site, group_by, expected):
    items(site, "n % 2 AS kind", config="labels.threshold = 50\ncatalog.table = 'catalog'")
    site.sql("CREATE TABLE catalog (code text, source_location text, group_by text)")
    site.sql("INSERT INTO catalog VALUES ('items', 'items', %s)", [group_by])
    assert groups(site) == expected


@pytest.fixture
def adopted(site):
    items(site, "'k' || n % 2 AS kind")
    site.scan()
    site.sql("INSERT INTO stocktake.labels VALUES ('items', 'kind', 'ops')")
    return site


def test_an_adopted_label_groups_the_status(adopted):
    assert found(adopted.scan()) == {}
    assert "By kind: k0 60, k1 60" in adopted.run("status").stdout


def test_an_adopted_label_whose_column_is_gone_is_no_label(adopted):
    adopted.sql("ALTER TABLE items RENAME kind TO category")
    assert suggested(adopted) == "category"


def test_a_store_that_cannot_be_read_raises_no_false_alarm(adopted):
    adopted.read_as("GRANT SELECT ON items TO {role}")
    del adopted.env["STOCKTAKE_STORE_URL"]
    assert found(adopted.check()) == {"unverifiable:items": 1}
    adopted.configure(CONFIG + "where = 'id < 9'")
    assert found(adopted.check()) == {}
