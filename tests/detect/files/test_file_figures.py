"""What a check measures in a root."""

from tests.support.site import found, registry

THUMBS = "\nregistry.thumbs.files = { root = 'up', owns = ['{name}'] }"


def rule(options=""):
    return f"scan.grace = '0s'\nregistry.docs.files = {{ root = 'up', column = 'path' {options} }}"


def amount(count, size):
    return {"count": count, "bytes": size}


def test_each_file_of_a_root_is_in_one_place(site):
    options = ", checksum = 'sum', ignore = ['tmp/'], owns = ['{path}.small']"
    site.docs(["a", "b", "gone", "dropped"], [], rule(options))
    sizes = {"a": 1, "b": 2, "a.small": 4, "dropped": 8, "unknown": 16, "logo.svg": 32, "tmp/x": 64}
    sizes |= {".stocktake-quarantine/1-x/old": 128, ".stocktake-quarantine/1-x/.stocktake-quarantine/manifest.json": 2}
    for name, size in sizes.items():
        site.write(f"up/{name}", "x" * size)
    site.sql("ALTER TABLE docs ADD sum text; UPDATE docs SET sum = md5('y') WHERE id = 2")
    site.sql("CREATE TABLE pages AS SELECT 'See logo.svg' body")
    site.scan()
    site.sql("DELETE FROM docs WHERE path = 'dropped'")
    details = registry(site.scan(), "docs")["details"]
    assert details["roots"] == [
        {
            "place": "up",
            "files": 7,
            "bytes": 127,
            "watched": 2,
            "in_use": amount(3, 7),
            "mentioned": amount(1, 32),
            "mentioned_in": {"public.pages.body": amount(1, 32)},
            "abandoned": amount(1, 8),
            "unexplained": amount(1, 16),
            "stray": amount(2, 24),
            "pending": amount(0, 0),
            "ignored": amount(1, 64),
            "quarantined": amount(1, 128),
            "repeated_checksums": amount(0, 0),
        }
    ]
    assert details["ignored_files"] == 1
    assert [details[name] for name in ("missing", "damaged", "stray")] == [amount(1, None), amount(1, 2), amount(2, 24)]


def test_a_finding_has_its_groups_and_check_tells_no_kinds_apart(site):
    site.docs(["d/1.pdf", "d/2.pdf"], ["d/1.pdf", "d/2.pdf", "invoices/2020.pdf"], rule())
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 2")

    def groups(report):
        [finding] = report.findings
        return [(each["glob"], each["abandoned"], each["rows_refer"]) for each in finding.evidence["groups"]]

    assert groups(site.scan()) == [("invoices/*.pdf", 0, False), ("d/*.pdf", 1, True)]
    assert groups(site.check()) == [("invoices/*.pdf", None, False), ("d/*.pdf", None, True)]


def test_a_file_that_two_registries_have_is_checked_once(site):
    site.docs(["a", "b"], ["a", "b", "c"], rule() + "\nregistry.copies.files = { root = 'up', column = 'path' }")
    site.sql("CREATE TABLE copies AS SELECT path FROM docs")
    assert sum(each.details.get("checked", {}).get("file", 0) for each in site.check().registries) == 3


def test_healthy_thumbnails_leave_no_gap(site):
    site.docs(["a"], ["a", "a.small"], rule() + THUMBS)
    site.sql("CREATE TABLE thumbs AS SELECT unnest(ARRAY['a.small', 'a.not-made-yet']) AS name")
    assert {"counted": 2, "actual": 2, "gap": 0}.items() <= registry(site.check(), "thumbs").items()


def test_an_empty_mount_point_is_unverifiable_whatever_is_selected(site):
    site.docs(["a"], [], rule() + THUMBS)
    site.sql("CREATE TABLE thumbs AS SELECT 'a.small' AS name")
    report = site.check("thumbs")
    assert list(found(report)) == ["unverifiable:thumbs"]
    assert registry(report, "thumbs")["details"]["roots"][0]["files"] is None


def test_an_external_url_is_not_checked_and_fails_nothing(site):
    site.docs(["a", "b", "https://cdn.example/c"], ["a", "b"], rule())
    site.scan()
    site.sql("DELETE FROM docs WHERE id = 2; INSERT INTO docs (path) VALUES ('https://cdn.example/d')")
    report = site.scan()
    assert found(report) == {"stray_file:docs": ["b"]}
    assert report.findings[0].evidence["groups"][0]["abandoned"] == 1
    assert registry(report, "docs")["details"]["left_out"] == [
        "Not checked: the external URLs of 2 rows, on hosts such as cdn.example."
    ]


def test_the_derived_file_of_any_file_that_stays_is_not_stray(site):
    options = r", owns = ['{path}-extra.jpg'], ignore = ['kept.jpg'], derived = '^(?P<stem>.+)\.xmp$'"
    site.docs(["a"], ["a", "a-extra.jpg", "a-extra.xmp", "kept.jpg", "kept.xmp", "lone.xmp"], rule(options))
    assert found(site.check()) == {"stray_file:docs": ["lone.xmp"]}


def test_a_rows_folder_is_no_evidence(site):
    config = "scan.grace = '0s'\nregistry.docs.files = { root = 'up', template = '{path}/**' }"
    site.docs(["a", "b"], ["a/1", "a/2", "b/1"], config)
    assert found(site.scan()) == {}
    site.sql("DELETE FROM docs WHERE id = 1")
    assert [group["abandoned"] for group in site.scan().findings[0].evidence["groups"]] == [0]


def test_a_busy_row_does_not_hide_its_damaged_file(site):
    site.docs(["a"], ["a"], rule(", checksum = 'sum', changed = 'at', grace = '1h'"))
    site.sql("ALTER TABLE docs ADD sum text DEFAULT md5('up/a'), ADD at timestamptz DEFAULT now()")
    assert found(site.scan()) == {}
    site.write("up/a", "overwritten", age=0)
    assert found(site.scan()) == {"corrupt_file:docs": ["1"]}


def test_a_system_file_is_a_rows_own_only_if_the_row_spells_its_name(site):
    config = "registry.docs.files = { root = 'up', template = '*/*{path}' }"
    site.docs(["a", "b"], ["1/a", "1/._b"], config)
    assert found(site.check()) == {"phantom:docs": ["2"]}
    site.configure(config.replace("*{", "{"))
    site.sql("UPDATE docs SET path = '._b' WHERE id = 2")
    assert found(site.check()) == {}


def test_a_stray_counts_for_its_owner_and_a_file_with_two_checksums_is_noted(site):
    other = "\nregistry.extras.files = { root = 'up', column = 'path', checksum = 'sum' }"
    site.docs(["a", "b", "c"], ["a", "b", "c", "x/1", "x/stray"], rule(", checksum = 'sum'") + other)
    site.sql("""ALTER TABLE docs ADD sum text; UPDATE docs SET sum = md5('up/' || path);
        CREATE TABLE extras AS SELECT path, md5('up/' || path) sum FROM unnest('{a,x/1}'::text[]) path""")
    report = site.check()
    docs, extras = (registry(report, code)["details"] for code in ("docs", "extras"))
    assert (docs["checked"]["file"], extras["checked"]["file"]) == (3, 2)
    assert docs["roots"][0]["repeated_checksums"] == amount(1, len("up/a"))
