"""Which rows a relation or a birth check names, and what it says about each."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stocktake.core.errors import ConfigError
from stocktake.detect import schedule
from tests.support.site import found, registry

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
USERS = "CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1);"
TO_USERS = "relations = [{ column = 'owner', to = 'users.id' }]"


def details(report):
    return {finding.coalesce_key: dict(finding.unit_set) for finding in report.findings}


def test_a_detail_holds_the_dangling_values_and_the_title_but_no_secret(site):
    site.sql(f"""{USERS} CREATE TABLE sessions (key text PRIMARY KEY);
        CREATE TABLE docs (id int PRIMARY KEY, title text, owner int, session_key text);
        INSERT INTO docs VALUES (1, 'Budget', 4242, 'made-up'), (2, NULL, NULL, NULL)""")
    site.configure("""registry.docs.relations = [
        { column = 'owner', to = 'users.id', required = true }, { column = 'session_key', to = 'sessions.key' }]""")
    report = site.check()
    assert details(report)["missing_relation:docs"] == {
        "1": "owner is 4242, which is not in users.id; "
        'session_key is a value, which is not in sessions.key (in "Budget")',
        "2": "owner is empty, and should be in users.id",
    }
    assert registry(report, "docs")["details"]["checked"] == {"relation": 2}


def test_a_birth_detail_names_the_code_and_the_other_table(site):
    site.sql("""CREATE TABLE births (code text, tbl text); INSERT INTO births VALUES ('B', 'others');
        CREATE TABLE things (id int PRIMARY KEY, code text); INSERT INTO things VALUES (1, 'A'), (2, 'B'), (3, NULL)""")
    site.configure(
        "births = { table = 'births', code = 'code', collection = 'tbl', column = 'code' }\n[registry.things]"
    )
    assert details(site.check()) == {
        "missing_birth:things": {"1": 'there is no birth record "A"', "3": "its birth code is empty"},
        "mis_stabled:things": {"2": 'the birth record "B" names "others"'},
    }


def test_the_text_backslash_n_and_an_inherited_key_lose_no_row(site):
    site.sql(rf"""{USERS} CREATE TABLE docs (id text PRIMARY KEY, owner int); CREATE TABLE old () INHERITS (docs);
        INSERT INTO docs VALUES ('\N', 9), ('a', 9); INSERT INTO old VALUES ('a', 9)""")
    site.configure(f"registry.docs.{TO_USERS}")
    assert found(site.check()) == {"missing_relation:docs": [r"\N", "a", "a #2"]}


def test_a_busy_row_without_a_key_keeps_its_name(site, between_looks):
    site.sql(f"{USERS} CREATE TABLE docs AS SELECT 9 AS owner, 0 AS views")
    site.read_as("GRANT SELECT (owner) ON docs TO {role}; GRANT SELECT (id) ON users TO {role}")
    site.configure(f"registry.docs.{TO_USERS}")
    between_looks(lambda: site.sql("UPDATE docs SET views = views + 1"))
    assert found(site.check()) == {"missing_relation:docs": ["9"]}


@settings(max_examples=12)
@given(rows=st.lists(st.tuples(*[st.integers(1, 2)] * 3), max_size=10), key=st.sampled_from(["key = 'k'", ""]))
def test_each_bad_row_counts_once_however_many_share_its_name(site, monkeypatch, rows, key):
    monkeypatch.setattr(schedule, "PAUSE_SECONDS", 0)
    site.sql(f"DROP TABLE IF EXISTS users, docs; {USERS} CREATE TABLE docs (k int, owner int, editor int)")
    site.sql("".join(f"INSERT INTO docs VALUES {row};" for row in rows) or "SELECT")
    site.configure(f"[registry.docs]\n{key}\n{TO_USERS[:-1]}, {{ column = 'editor', to = 'users.id' }}]")
    assert registry(site.check(), "docs")["orphan"] == sum(2 in row[1:] for row in rows)


@pytest.mark.parametrize("kind", ["text", "inner_domain", "outer_domain"])
def test_uuids_match_in_text_and_through_domains(site, kind):
    site.sql(f"""CREATE DOMAIN inner_domain AS uuid; CREATE DOMAIN outer_domain AS inner_domain;
        CREATE TABLE users (id {kind} PRIMARY KEY); INSERT INTO users VALUES ('{UUID.upper()}');
        CREATE TABLE docs (id int PRIMARY KEY, owner text);
        INSERT INTO docs VALUES (1, '{UUID}'), (2, '{UUID.replace("-", "")}'), (3, '{UUID.replace("a", "b")}')""")
    site.configure(f"registry.docs.{TO_USERS}")
    assert found(site.check()) == {"missing_relation:docs": ["3"]}


def test_a_relation_applies_only_where_it_says(site):
    site.sql(f"""{USERS} CREATE TABLE docs (id int PRIMARY KEY, live bool, owner int);
        INSERT INTO docs VALUES (1, true, NULL), (2, false, NULL), (3, false, 9)""")
    site.configure("registry.docs.relations = [{ column = 'owner', to = 'users.id', required = true, where = 'live' }]")
    assert found(site.check()) == {"missing_relation:docs": ["1"]}


def test_a_kind_that_is_not_mapped_is_left_out_and_named(site):
    site.sql(f"""{USERS} CREATE TABLE notes (id int PRIMARY KEY, kind int, object text);
        INSERT INTO notes VALUES (1, 47, '1'), (2, 47, '2'), (3, 48, '2'), (4, NULL, '2'), (5, 47, '')""")
    site.configure("registry.notes.relations = [{ column = 'object', table_from = 'kind', tables = { 47 = 'users' } }]")
    report = site.check()
    assert found(report) == {"missing_relation:notes": ["2"]}
    assert "where kind is 48" in registry(report, "notes")["details"]["left_out"][0]


def test_a_new_suspect_gets_time_for_its_target_and_a_known_one_does_not(site, between_looks):
    site.sql(f"{USERS} CREATE TABLE docs (id int PRIMARY KEY, owner int); INSERT INTO docs VALUES (1, 8)")
    site.configure(f"scan.settle = '0.2s'\nregistry.docs.{TO_USERS}")
    site.scan()
    site.sql("INSERT INTO docs VALUES (2, 9)")
    pauses = ["SELECT", "INSERT INTO users VALUES (9)", "SELECT"]
    between_looks(lambda: site.sql(pauses.pop(0)), every_time=True)
    assert found(site.scan()) == {"missing_relation:docs": ["1"]}
    assert len(pauses) == 1
    site.scan()
    assert pauses == []


def test_the_advice_gives_the_command_where_a_relation_can_be_registered(site):
    site.sql(f"{USERS} CREATE TABLE docs AS SELECT 9 AS owner")
    site.configure(f"registry.docs.{TO_USERS[:-2]}, register = 'INSERT INTO users VALUES (%(unit)s::int)' }}]")
    assert "missing_relation:docs --action register" in site.check().findings[0].next_action


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("births = false", r"no effect without a \[births\]"),
        ("relations = [{ column = 'id', to = 'users.id', tables = { a = 'b' } }]", "needs `table_from`"),
        (
            "relations = [{ column = 'id', to = 'users.id', report_as = 'phantom_approval', register = '%(unit)s' }]",
            "`register` has no effect",
        ),
    ],
)
def test_an_option_without_effect_is_an_error(site, options, message):
    site.sql(USERS)
    site.configure(f"registry.users.{options}")
    with pytest.raises(ConfigError, match=message):
        site.check()


def test_the_advice_about_row_security_names_the_owner_of_a_view(site):
    owner = f"owner_{site.database}"
    site.sql(f"""{USERS} ALTER TABLE users ENABLE ROW LEVEL SECURITY;
        CREATE ROLE {owner}; GRANT SELECT ON users TO {owner};
        CREATE VIEW inner_view AS TABLE users; ALTER VIEW inner_view OWNER TO {owner};
        CREATE VIEW people AS TABLE inner_view""")
    site.read_as("ALTER ROLE {role} BYPASSRLS; GRANT SELECT ON people TO {role}")
    site.configure("[registry.people]")
    assert f"{owner}, who owns the view inner_view, needs BYPASSRLS" in site.check().findings[0].summary
