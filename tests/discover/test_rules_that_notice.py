"""A rule must notice a loss, and stay right as the site is used."""

import shutil

import pytest

from tests.discover.sites import add_files, by_condition, init, remove, table
from tests.support.site import found


def test_files_go_to_the_table_that_they_fit_one_for_one(site):
    table(site, "attachments", "'a' || n || '.png' file_name", 12)
    table(site, "replies", "'Hello' summary", 9)
    add_files(site, "SELECT 'a/' || file_name FROM attachments UNION SELECT 'm/text' || id FROM replies")
    init(site)
    remove(site, "m/text4")
    assert found(site.check()) == {"phantom:replies": ["4"]}


def test_a_row_has_the_folder_that_its_column_names_and_a_parent_or_a_side_table_does_not(site):
    table(site, "projects", "'store:/' || n location", 2)
    table(site, "runs", "md5('r' || n) uid, 'store:/' || 1 + n % 2 || '/' || md5('r' || n) || '/out' uri", 6)
    site.sql("CREATE TABLE labels AS SELECT uid, generate_series(1, 3) number FROM runs")
    paths = add_files(site, "SELECT substr(uri, 8) || '/config.json', substr(uri, 8) || '/plots/a.png' FROM runs")
    assert "for 0 of the 12 files in up" in init(site).shares[0]
    site.sql("INSERT INTO runs VALUES (7, 'new', 'store:/3/new/out')")
    site.files("up/3/new/out/other.txt", "up/1/gone/out/config.json")
    shutil.rmtree((site.folder / "up" / paths[0]).parent)
    assert found(site.check()) == {"phantom:runs": ["1"], "stray_file:runs": ["1/gone/out/config.json"]}


def test_a_file_among_many_in_a_rows_folder_is_not_one_that_the_next_row_needs(site):
    table(site, "runs", "md5(n || 'r') run_id", 6)
    site.sql("CREATE TABLE run_tags AS SELECT run_id, generate_series(1, 2) number FROM runs")
    add_files(
        site, "SELECT 'out/' || run_id || f FROM runs, unnest('{/load/result,/sum/result,/stdout.txt}'::text[]) f"
    )
    init(site)
    site.sql("INSERT INTO runs VALUES (7, 'new')")
    site.files("up/out/new/other/result")
    shutil.rmtree(site.folder / "up/out" / site.value("SELECT run_id FROM runs WHERE id = 2"))
    assert found(site.check()) == {"phantom:runs": ["2"]}


def test_a_column_may_name_files_in_some_rows_and_folders_in_others(site):
    table(site, "assets", "'file:///d/' || md5(n || 'a') || repeat('.csv', n % 2) uri, n % 2 = 0 is_directory", 8)
    paths = add_files(site, "SELECT substr(uri, 11) || repeat('/c/0', is_directory::int) FROM assets ORDER BY id")
    init(site)
    remove(site, paths[0])
    remove(site, paths[1])
    assert found(site.check()) == {"phantom:assets": ["1", "2"]}


def test_a_folder_that_some_rows_lack_is_only_owned(site):
    table(site, "jobs", "'/srv/up/jobs/' || n || '/' work_dir", 6)
    add_files(site, "SELECT 'jobs/' || id || '/' || md5(id || 'x') || '.log' FROM jobs WHERE id < 6")
    init(site)
    site.sql("DELETE FROM jobs WHERE id = 1")
    assert list(found(site.check())) == ["stray_file:jobs"]


def test_a_folder_whose_files_other_rows_name_is_not_owned(site):
    table(site, "albums", "'albums/' || n folder", 3)
    table(site, "photos", "'albums/' || 1 + n % 3 || '/p' || n || '.jpg' path", 9)
    add_files(site, "SELECT path FROM photos")
    init(site)
    site.files("up/albums/1/left.jpg")
    assert found(site.check()) == {"stray_file:photos": ["albums/1/left.jpg"]}


def test_a_rows_folder_is_reached_from_its_file_and_outlasts_a_new_name(site):
    table(
        site,
        "sets",
        "'sales_' || n AS name, 'file:///w/db/sales_' || n || '/meta/' || md5(n || 'm') || '.json' latest",
        3,
    )
    add_files(site, "SELECT substr(latest, 11), 'db/' || name || '/data/' || md5(id || 'd') || '.parquet' FROM sets")
    init(site)
    site.sql("UPDATE sets SET name = 'other' WHERE id = 1")
    assert found(site.check()) == {}


def test_a_single_row_owns_the_folder_that_bears_its_name(site):
    row = "'sales' || n AS name, 'file:///w/db/sales' || n || '/meta/' || md5(n || 'm') || '.json' latest"
    files = "SELECT substr(latest, 11), 'db/' || name || '/data/' || md5(id || 'd') || '.parquet' FROM sets"
    table(site, "sets", row, 1)
    add_files(site, files)
    init(site)
    site.sql(f"INSERT INTO sets SELECT n, {row} FROM generate_series(2, 3) n")
    paths = add_files(site, f"{files} ORDER BY id")
    site.sql("DELETE FROM sets WHERE id = 1")
    assert found(site.check()) == {"stray_file:sets": sorted(paths[:2])}


@pytest.mark.parametrize(
    ("name", "rows", "path"),
    [("attachments", 1, "'attachments/' || id"), ("reports", 2, "id || '.pdf'"), ("blobs", 1, "id || '.bin'")],
)
def test_a_tiny_table_has_the_files_that_bear_its_ids(site, name, rows, path):
    table(site, name, "'Hello' summary", rows)
    table(site, "tags", "'red' colour", 5)
    add_files(site, f"SELECT {path} FROM {name}")
    init(site)
    site.sql(f"INSERT INTO {name} VALUES (8), (9)")
    add_files(site, f"SELECT {path} FROM {name} WHERE id = 8")
    assert found(site.check()) == {f"phantom:{name}": ["9"]}


def test_one_number_that_two_tables_have_proves_nothing(site):
    table(site, "notes", "'Hello' summary", 1)
    table(site, "tags", "'red' colour", 1)
    site.files("up/1.pdf")
    init(site)
    assert list(by_condition(site.check())) == ["unmonitored"]


@pytest.mark.parametrize(("owner", "category"), [("Invoice", "Misc"), ("", "Invoices")])
def test_a_folder_whose_name_the_database_holds_may_get_siblings(site, owner, category):
    table(site, "categories", f"'{category}' title", 1)
    table(site, "scans", f"'{owner}' owner_type, 'scan' || n || '.pdf' file", 6)
    add_files(site, "SELECT 'store/invoices/' || id || '/' || file FROM scans")
    init(site)
    site.sql("INSERT INTO scans VALUES (7, 'Contract', 'a.pdf'), (8, 'Contract', 'b.pdf')")
    site.files("up/store/contracts/7/a.pdf", "up/trash/contracts/8/b.pdf")
    assert found(site.check())["phantom:scans"] == ["8"]


@pytest.mark.parametrize("every", [1, 4])
def test_files_may_be_kept_under_their_encoded_names(site, every):
    table(site, "docs", f"md5(n::text) || CASE WHEN n % {every} = 0 THEN ' copy' ELSE '' END || '.txt' file", 8)
    paths = add_files(site, "SELECT replace(file, ' ', '%20') FROM docs ORDER BY id")
    init(site)
    remove(site, paths[3])
    assert found(site.check()) == {"phantom:docs": ["4"]}


def test_a_url_on_the_host_of_another_root_is_that_roots_to_judge(site):
    table(site, "docs", "(ARRAY['/media/', 'https://cdn.example/x/'])[1 + n % 2] || 'd/' || n || '.png' url", 8)
    site.files(*(f"{('here', 'there')[n % 2]}/d/{n}.png" for n in range(1, 9)))
    init(site, "here", "there")
    (site.folder / "there/d/3.png").unlink()
    assert found(site.check()) == {"phantom:docs": ["3"]}


def test_json_that_is_keyed_by_the_names_of_files_may_get_other_keys(site):
    row = "jsonb_build_object('in' || n / 3 || '.txt', jsonb_build_object('blob', md5(n || 'a'))) contents"
    table(site, "nodes", row, 8)
    add_files(site, "SELECT 'loose/' || md5(id || 'a') FROM nodes")
    init(site)
    site.sql(f"INSERT INTO nodes SELECT n, {row} FROM generate_series(20, 20) n")
    assert found(site.check()) == {"phantom:nodes": ["20"]}


@pytest.mark.parametrize("key", ["n + 100", "md5(n || 'k')::uuid", "'tk_' || left(md5(n || 'k'), 10)"])
@pytest.mark.parametrize("value", ["{}", "jsonb_build_object('path', {})"])
def test_an_id_or_a_token_that_is_a_key_in_json_is_not_written_down(site, key, value):
    path = "'f/' || md5(n::text) || '.pdf'"
    table(site, "shares", f"jsonb_build_object(({key})::text, {value.format(path)}) files", 8)
    paths = add_files(site, f"SELECT {path} FROM generate_series(1, 8) n")
    written = init(site).text()
    assert [key for (key,) in site.sql("SELECT jsonb_object_keys(files) FROM shares") if key in written] == []
    site.sql(f"INSERT INTO shares SELECT n, jsonb_build_object('909', {value.format(path)}) FROM (VALUES (9)) v (n)")
    remove(site, paths[0])
    assert by_condition(site.check()) == {"phantom": ["1", "9"]}


@pytest.mark.parametrize("name", ["backgroundImage1920x1080", "originalS3Key", "17"])
def test_a_token_among_the_keys_of_json_is_passed_over_and_a_name_that_recurs_is_not(site, name):
    members = f"'title', 'Page ' || n, '{name}', n || '.png', 'tk_4eC39HqLyjWDarjt-' || n, n || '.pdf'"
    table(site, "pages", f"jsonb_build_object({members}) settings", 8)
    add_files(site, "SELECT id || '.png', id || '.pdf' FROM pages")
    assert "4eC39HqLyjWD" not in init(site).text()
    remove(site, "1.png")
    assert by_condition(site.check())["phantom"] == ["1"]
    assert "stray_file" not in by_condition(site.check())


def test_a_sidecar_belongs_to_the_file_of_any_column(site):
    table(site, "books", "'f/' || md5(n || 'c') || '.png' cover, NULL manual", 4)
    add_files(site, "SELECT cover, cover || '.meta.json' FROM books")
    init(site)
    site.sql("UPDATE books SET manual = 'f/guide.pdf' WHERE id = 1")
    site.files("up/f/guide.pdf", "up/f/guide.pdf.meta.json", "up/f/gone.pdf.meta.json")
    assert by_condition(site.check()) == {"unwatched_column": ["f/guide.pdf"], "stray_file": ["f/gone.pdf.meta.json"]}


def test_no_row_must_have_a_sidecar(site):
    table(site, "books", "md5(n || 't') thumbnail_id, 'default/' || md5(n || 't') thumbnail_path", 4)
    paths = add_files(site, "SELECT 'f/' || thumbnail_id, 'f/' || thumbnail_id || '.meta.json' FROM books")
    init(site)
    remove(site, paths[1])
    assert found(site.check()) == {}


def test_a_path_may_hold_the_digests_of_several_columns(site):
    table(site, "attachments", "1 + n / 2 ticket, (ARRAY['shot.png', 'my log.txt'])[1 + n % 2] filename", 8)
    path = "left(md5(ticket::text), 3) || '/' || md5(ticket::text) || '/' || md5(filename) || right(filename, 4)"
    paths = add_files(site, f"SELECT {path} FROM attachments ORDER BY id")
    init(site)
    remove(site, paths[2])
    assert found(site.check()) == {"phantom:attachments": ["3"]}


@pytest.mark.parametrize("column", ["kind", "folder"])
@pytest.mark.parametrize(
    "path", ["kind || '/' || n || '.pdf'", "md5(n || 'x') || '.pdf'", "kind || '/' || md5(n || 'x')"]
)
def test_a_kind_whose_files_are_all_lost_is_not_excused(site, column, path):
    site.sql(f"""CREATE TABLE docs AS SELECT n id, kind AS {column}, {path} path FROM generate_series(1, 60) n,
                 LATERAL (SELECT CASE WHEN n % 3 = 0 THEN 'contracts' ELSE 'photos' END kind) AS kinds""")
    add_files(site, f"SELECT path FROM docs WHERE {column} = 'photos'")
    init(site)
    assert len(found(site.check())["phantom:docs"]) == 20


def test_rows_that_are_folders_need_no_file_on_a_small_site(site):
    site.sql("""CREATE TABLE nodes (id int PRIMARY KEY, path text, mime int, size int); INSERT INTO nodes VALUES
                (1, 'a', 2, 9), (2, 'a/empty', 2, 9)""")
    site.sql("INSERT INTO nodes SELECT n, 'a/scan ' || n || '.jpg', 4, 8 FROM generate_series(3, 8) n")
    add_files(site, "SELECT 'oid:' || id FROM nodes WHERE id > 3")
    init(site)
    assert found(site.check()) == {"phantom:nodes": ["3"]}


def test_only_the_rows_of_a_settings_table_that_name_a_file_need_one(site):
    table(site, "attributes", "'artifact:' || md5(n || 'a')::uuid AS key", 5)
    add_files(site, "SELECT substr(key, 10) FROM attributes")
    init(site)
    site.sql("INSERT INTO attributes VALUES (6, 'sampler:relative_params')")
    assert found(site.check()) == {}


@pytest.mark.parametrize("column", ["store_number", "wave"])
def test_an_old_copy_does_not_cover_for_a_file_that_was_lost_in_its_new_root(site, column):
    table(site, "blobs", f"md5(n || 'b') || '.bin' AS name, n % 2 {column}", 20)
    names = site.column("SELECT name FROM blobs ORDER BY id")
    site.files(*(f"old/{name}" for name in names), *(f"new/{name}" for name in names[2::2]))
    init(site, "old", "new")
    assert found(site.check()) == {"phantom:blobs": ["1"]}


def test_one_file_on_a_host_makes_it_the_sites_own(site):
    urls = [
        "/m/a.png",
        "/m/b.png",
        *(f"https://old.example/m/{name}.png" for name in "cde"),
        "https://far.example/x.png",
    ]
    site.docs(urls, ["a.png", "b.png", "c.png"])
    init(site)
    assert found(site.check()) == {"phantom:docs": ["4", "5"]}


def test_a_checksum_may_be_hex_text_in_bytea(site):
    table(site, "docs", "n || '.pdf' path, encode(sha256(('up/' || n || '.pdf')::bytea), 'hex')::bytea digest", 4)
    add_files(site, "SELECT path FROM docs")
    init(site)
    site.write("up/3.pdf", "up/X.pdf")
    assert found(site.check()) == {"corrupt_file:docs": ["3"]}


def test_a_side_table_does_not_take_the_files_whose_sizes_another_holds(site):
    site.sql("""
        CREATE TABLE media AS SELECT md5('m' || n) code, length('up/all/' || md5('m' || n)) bytes
        FROM generate_series(1, 700) n;
        ALTER TABLE media ADD PRIMARY KEY (code);
        CREATE TABLE crops AS SELECT code, generate_series(1, 2) number FROM media WHERE code > '2'""")
    paths = add_files(site, "SELECT 'all/' || code FROM media ORDER BY code")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:media": [paths[0].removeprefix("all/")]}


def test_no_row_needs_the_thumbnail_of_a_row_that_it_refers_to_or_copies(site):
    table(site, "assets", "md5(n || 'a')::uuid uid, md5(n || 'a')::uuid || '.jpg' disk_name", 8)
    site.sql("""
        ALTER TABLE assets ADD UNIQUE (uid);
        CREATE TABLE articles (id int PRIMARY KEY, cover uuid REFERENCES assets (uid));
        INSERT INTO articles SELECT id, uid FROM assets WHERE id < 7;
        CREATE TABLE changes AS SELECT id, jsonb_build_object('disk_name', disk_name) data FROM assets WHERE id < 7""")
    add_files(site, "SELECT disk_name FROM assets")
    thumbnails = add_files(site, "SELECT uid || '__' || md5('size') || '.webp' FROM assets WHERE id < 6")
    init(site)
    remove(site, thumbnails[0])
    add_files(site, "SELECT uid || '__' || md5('another size') || '.avif' FROM assets")
    assert found(site.check()) == {}


def test_a_copy_of_a_row_deep_in_json_reports_no_loss_a_second_time(site):
    table(site, "uploads", "'f/' || md5(n::text) path", 6)
    site.sql("""CREATE TABLE news AS
        SELECT id, jsonb_build_object('file', jsonb_build_object('path', path), 'by', 'admin') data FROM uploads""")
    paths = add_files(site, "SELECT path FROM uploads ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:uploads": ["1"]}


def test_rows_that_share_a_days_folder_each_have_only_their_own_folder_in_it(site):
    table(site, "mails", "'2026/09/0' || 1 + n % 3 content_path", 40)
    add_files(site, "SELECT content_path || '/' || id || '/plain.txt' FROM mails")
    names = "(ARRAY['menu.pdf', 'plan.jpg', 'harbour.png', 'invoice.csv', 'notes.odt'])[1 + id % 5]"
    add_files(site, f"SELECT content_path || '/' || id || '/' || {names} FROM mails WHERE id % 2 = 1")
    init(site)
    site.files("up/2026/09/01/99/plain.txt", "up/2026/09/01/12/another.png")
    assert found(site.check()) == {"stray_file:mails": ["2026/09/01/99/plain.txt"]}


def test_a_uuid_may_have_its_dashes_only_in_the_path(site):
    table(site, "datasets", "md5(n || 'd') code", 5)
    paths = add_files(site, "SELECT left(code, 1) || '/dataset_' || code::uuid || '.dat' FROM datasets ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:datasets": ["1"]}


@pytest.mark.parametrize(("absent", "lost"), [("id % 3 = 0", []), ("id IN (3, 4)", ["3", "4"])])
def test_a_flag_excuses_rows_whose_files_bear_only_their_ids_if_it_fits_exactly(site, absent, lost):
    table(site, "files", "md5(n || 'f') code, n % 3 > 0 here", 12)
    add_files(site, f"SELECT 'storage/' || code FROM files WHERE NOT ({absent})")
    init(site)
    assert found(site.check()) == ({"phantom:files": lost} if lost else {})


def test_a_file_in_a_folder_that_no_rule_fills_is_a_to_do(site):
    site.docs(["p/a.jpg", "p/b.jpg"], ["p/a.jpg", "p/b.jpg", "p/stray.jpg", "not_found.jpg"])
    assert "/not_found.jpg" in init(site).attention[0]
    assert found(site.check()) == {"stray_file:docs": ["p/stray.jpg"]}


def test_a_small_foreign_folder_deep_in_a_large_root_is_not_called_stray(site, monkeypatch):
    monkeypatch.setattr("stocktake.discover.files.place.SAMPLE_FILES", 50)
    table(site, "docs", "'store/' || n || '/' || md5(n::text) || '.pdf' path", 900)
    add_files(site, "SELECT path FROM docs")
    site.files("up/store/exports/weekly/all.zip", *(f"up/archive/{year}/report.pdf" for year in (2024, 2025)))
    init(site)
    site.files("up/archive/2026/report.pdf")
    assert found(site.check()) == {}


def test_the_upload_in_a_rows_folder_is_required_although_a_row_holds_its_name(site):
    data = "jsonb_build_object('file_id', md5(n::text), 'path', 'local/' || md5(n::text), 'filename', 'a.png') data"
    table(site, "files", f"{data}, 'body' kind", 12)
    paths = add_files(site, "SELECT md5(id::text) || '/body', md5(id::text) || '/metadata.json' FROM files ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:files": ["1"]}


def test_a_folder_for_deleted_files_is_checked_where_rows_name_it(site):
    table(site, "archive", "'deleted' area, md5(n::text) || '.pdf' storage_key", 6)
    paths = add_files(site, "SELECT area || '/' || left(storage_key, 1) || '/' || storage_key FROM archive ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:archive": ["1"]}


def test_the_column_with_the_whole_name_gets_the_rule(site):
    table(site, "earlier", "'View' || n || '.jpg' name, 20260101120000 + n || '!View' || n || '.jpg' kept_as", 6)
    folders = "left(md5(name), 1) || '/' || left(md5(name), 2) || '/'"
    paths = add_files(site, f"SELECT {folders} || kept_as FROM earlier ORDER BY id")
    init(site)
    site.files(f"up/{(other := paths[0].replace('2026', '2025'))}")
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:earlier": ["1"], "stray_file:earlier": [other]}
