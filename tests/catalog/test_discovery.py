"""What `init` writes for a site with a catalog."""

import pytest

from stocktake.core.config.settings import Config
from stocktake.core.config.urls import Urls
from stocktake.discover.proposal import Request, propose
from stocktake.store.shared_tables import WRITTEN_COLUMNS
from tests.support.site import found

FROM_THE_START = {"drift:CAT-01": ["record_count"], "reported_orphans:CAT-SUM": 2}


def init(site, *folders):
    blank = Config().located(site.folder, Urls.from_environment(site.env))
    draft = propose(blank, Request(folders, (), WRITTEN_COLUMNS))
    site.configure(draft.text())
    print(draft.text())  # pytest shows it if the test fails
    return site.config()


def test_what_the_sites_rows_hold_becomes_the_values_of_new_ones(library):
    config = init(library)
    assert config.births.values == {"keeper": "'library'", "family": "collection_name"}
    assert config.catalog.values == {"entity_type": "registry_collection", "identity_class": "'managed'"}
    assert found(library.check()) == FROM_THE_START


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("CREATE TABLE tasks (id int PRIMARY KEY, code text)", {"unregistered:public.tasks": ["public.tasks"]}),
        ("DELETE FROM birth_registry WHERE entity_code = '978-2'", {"missing_birth:CAT-01": ["2"]}),
        ("DELETE FROM birth_registry WHERE collection_name = 'loans'", {"missing_birth:CAT-03": ["1"]}),
        ("DELETE FROM authors WHERE id = 2", {"stranded_birth:CAT-02": ["AU-2"], "phantom:CAT-02": 1}),
        (
            "DELETE FROM birth_registry WHERE collection_name <> 'system_issues'",
            {
                "missing_birth:CAT-01": ["1", "2", "3"],
                "missing_birth:CAT-02": ["1", "2"],
                "missing_birth:CAT-03": ["1"],
            },
        ),
    ],
)
def test_a_fault_from_before_init_is_still_found(library, fault, expected):
    library.sql(f"UPDATE books SET shelf = 'A'; SELECT refresh_catalog_orphans(); {fault}")
    init(library)
    assert found(library.check()) == {"drift:CAT-01": ["record_count"]} | expected


def test_the_living_status_is_learnt_through_the_catalogs_code_column(library):
    library.sql("""ALTER TABLE birth_registry ALTER status DROP DEFAULT;
        DELETE FROM meta_catalog WHERE code <> 'CAT-01';
        DELETE FROM books WHERE id = 3; DROP TABLE authors, loans""")
    init(library)
    assert found(library.check()) == {"stranded_birth:CAT-01": ["978-3"]}


def test_a_table_outside_the_catalog_has_its_files_checked_and_stays_unregistered(library, cleanup):
    library.sql("CREATE TABLE scans AS SELECT n id, 'page-' || n || '.png' path FROM generate_series(1, 9) n")
    library.sql("ALTER TABLE scans ADD PRIMARY KEY (id)")
    library.files(*(f"up/page-{n}.png" for n in range(1, 9)))
    init(library, "up")
    expected = {"unregistered:public.scans": ["public.scans"], "phantom:scans": ["9"]}
    assert found(library.check()) == FROM_THE_START | expected

    library.run("migrate")
    library.scan()
    cleanup.apply(cleanup.propose("unregistered:public.scans", "onboard"))
    assert found(library.check()) == FROM_THE_START | {"phantom:scans": ["9"]}


def test_synthetic_codes_are_learnt_from_the_records_where_no_trigger_shows_them(library):
    library.sql(
        "DROP FUNCTION note_birth CASCADE; UPDATE birth_registry SET entity_code = replace(entity_code, '#', '/')"
    )
    assert init(library).births.synthetic == "{table}/{id}"


def test_codes_that_merely_look_synthetic_give_no_template(library):
    library.sql("""DROP FUNCTION note_birth CASCADE; DELETE FROM birth_registry WHERE entity_code ~ '#';
        UPDATE authors SET code = 'authors-' || id;
        UPDATE birth_registry SET entity_code = replace(entity_code, 'AU', 'authors')""")
    assert init(library).births.synthetic is None


def test_only_functions_that_refresh_or_onboard_and_remove_nothing_are_named(library):
    library.sql("""
        CREATE PROCEDURE refresh_search() LANGUAGE sql AS 'SELECT count(*) FROM books';
        CREATE PROCEDURE zero_counts() LANGUAGE sql AS 'UPDATE meta_catalog SET record_count = 0';
        CREATE PROCEDURE refresh_afresh() LANGUAGE sql AS 'DELETE FROM meta_catalog';
        CREATE PROCEDURE refresh_one(code text) LANGUAGE sql AS 'UPDATE meta_catalog SET record_count = 0';
        CREATE PROCEDURE onboard_readers() LANGUAGE sql AS 'SELECT 1';
        CREATE SCHEMA jobs; CREATE PROCEDURE jobs.birth_onboarding() LANGUAGE sql AS 'SELECT 1';
        CREATE PROCEDURE tally() LANGUAGE sql
            AS 'UPDATE meta_catalog SET orphan_count = (SELECT count(*) FROM loans)'""")
    cleanup = init(library).cleanup
    recount = ("refresh_catalog", "refresh_catalog_orphans", "tally")
    assert (cleanup.call, cleanup.settings) == ({"recount": recount, "onboard": ("jobs.birth_onboarding",)}, {})
