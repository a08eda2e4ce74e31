"""What `init` writes beside a rule, and what it must not write."""

import hashlib

import pytest

from tests.discover.sites import add_files, by_condition, init, remove
from tests.support.site import found


def rule(site, code="docs"):
    return site.config().registry[code].files[0]


def four_documents(site, columns):
    """A file made by `site.files` holds its own name, such as `up/1.pdf`."""
    site.sql(f"CREATE TABLE docs AS SELECT n id, n || '.pdf' path, {columns} FROM generate_series(1, 4) n")
    site.sql("ALTER TABLE docs ADD PRIMARY KEY (id)")
    add_files(site, "SELECT path FROM docs")


@pytest.mark.parametrize(
    ("value", "option"),
    [
        ("md5('up/' || n || '.pdf')", "digest"),
        ("sha256(('up/' || n || '.pdf')::bytea)", "digest"),
        ("jsonb_build_object('md5', encode(decode(md5('up/' || n || '.pdf'), 'hex'), 'base64'))", "digest.md5"),
    ],
)
def test_a_checksum_that_the_files_bear_out_is_checked(site, value, option):
    four_documents(site, f"md5(n || '.pdf') path_hash, {value} digest")
    site.write("up/3.pdf", "up/X.pdf")
    init(site)
    assert rule(site).checksum == option
    assert not rule(site).nonempty
    assert found(site.check()) == {"corrupt_file:docs": ["3"]}


def test_a_digest_of_the_path_is_no_checksum_and_empty_files_are_then_reported(site):
    four_documents(site, "md5(n || '.pdf') checksum")
    init(site)
    site.write("up/2.pdf", "")
    assert found(site.check()) == {"file_mismatch:docs": ["2"]}


def test_a_site_that_stores_empty_files_may_go_on(site):
    four_documents(site, "1 kind")
    site.write("up/2.pdf", "")
    init(site)
    assert found(site.check()) == {}


def test_a_bucket_is_not_downloaded_to_try_a_checksum(site, bucket):
    site.sql("CREATE TABLE docs (id int PRIMARY KEY, path text, md5 text, sha text)")
    for number in range(3):
        body = str(number).encode()
        bucket.client.put_object(Bucket=bucket.name, Key=f"{number}.pdf", Body=body)
        digests = hashlib.md5(body).hexdigest(), hashlib.sha256(body).hexdigest()
        site.sql("INSERT INTO docs VALUES (%s, %s, %s, %s)", [number, f"{number}.pdf", *digests])
    init(site, f"s3://{bucket.name}")
    assert rule(site).checksum == "md5"
    site.sql("ALTER TABLE docs DROP md5")
    init(site, f"s3://{bucket.name}")
    assert rule(site).checksum is None


def test_a_size_inside_json_is_compared(site):
    four_documents(site, "jsonb_build_object('size', 8, 'width', 640) meta")
    init(site)
    assert rule(site).size == "meta.size"


def test_changed_is_a_time_that_does_not_move_on_after_the_upload(site):
    four_documents(site, "now() - interval '3 days' created_at, now() updated_at")
    init(site)
    assert rule(site).changed == "created_at"
    site.sql("INSERT INTO docs VALUES (5, 'arriving.pdf', now(), now())")
    remove(site, "1.pdf")
    assert found(site.check()) == {"phantom:docs": ["1"]}


@pytest.mark.parametrize(("columns", "unit"), [("code text UNIQUE", "c2"), ("id text", "c2")])
def test_a_table_without_a_primary_key_names_rows_by_a_unique_column(site, columns, unit):
    site.sql(f"CREATE TABLE docs ({columns}, path text); INSERT INTO docs VALUES ('c1', 'x/a.pdf'), ('c2', 'x/b.pdf')")
    site.files("up/x/a.pdf")
    init(site)
    assert found(site.check()) == {"phantom:docs": [unit]}


def test_no_rule_shows_a_session_key_or_a_token(site):
    site.sql("""
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE sessions (key text PRIMARY KEY, user_id int, export_path text);
        INSERT INTO sessions VALUES ('s3cr3t', 9, 'x/a.zip'), ('hunter2', 9, 'x/gone.zip');
        ALTER TABLE sessions ADD FOREIGN KEY (user_id) REFERENCES users NOT VALID;
        CREATE TABLE logins (token text PRIMARY KEY, number int UNIQUE, user_id int);
        INSERT INTO logins VALUES ('t0k3n', 7, 9);
        ALTER TABLE logins ADD FOREIGN KEY (user_id) REFERENCES users NOT VALID;
        CREATE TABLE visits (id int PRIMARY KEY, session text); INSERT INTO visits VALUES (1, 'expired');
        ALTER TABLE visits ADD FOREIGN KEY (session) REFERENCES sessions NOT VALID""")
    site.files("up/x/a.zip")
    assert "keys may be secrets" in " ".join(init(site).attention)
    assert found(site.check()) == {"missing_relation:logins": ["7"], "unmonitored:up": 1}


def test_a_log_that_repeats_old_names_keeps_no_file(site):
    site.docs(["a.pdf"], ["a.pdf", "old.pdf"])
    site.sql("""CREATE TABLE audit_log AS SELECT '{"deleted": "old.pdf"}'::jsonb AS change, 'ann' AS who""")
    init(site)
    assert site.config().mentions.skip == ("audit_log.change",)
    assert found(site.check()) == {"stray_file:docs": ["old.pdf"]}


def test_a_log_that_may_be_content_keeps_its_files(site):
    site.docs(["a.pdf"], ["a.pdf", "site.jpg"])
    site.sql("CREATE TABLE work_logs AS SELECT 'See the photo site.jpg' AS note")
    assert "[mentions]" not in init(site).text()
    assert found(site.check()) == {}


def test_links_count_the_sites_own_hosts_and_not_its_old_revisions(site):
    site.files(*(f"up/2026/{name}.jpg" for name in ("a", "b", "c", "old", "stray")))
    site.sql("""
        CREATE TABLE posts (id int PRIMARY KEY, body text); INSERT INTO posts VALUES
            (1, '<img src="/media/2026/a.jpg"> and <a href="/about/">us</a>'),
            (2, '![](https://www.example.org/media/2026/b.jpg)'),
            (3, '![](https://far.example/media/x.jpg)'),
            (4, '![](/media/2026/c.jpg)');
        CREATE TABLE post_revisions AS SELECT '<img src="/media/2026/old.jpg"><img src="/media/gone.jpg">' AS body""")
    init(site)
    assert site.config().registry["posts"].links[0].hosts == ("www.example.org",)
    remove(site, "2026/b.jpg")
    assert found(site.check()) == {"broken_link:posts": ["2"], "stray_file:posts": ["2026/stray.jpg"]}


def test_links_to_a_route_lead_to_rows(site):
    site.sql("""
        CREATE TABLE assets AS SELECT md5(n::text)::uuid id FROM generate_series(1, 3) n;
        ALTER TABLE assets ADD PRIMARY KEY (id);
        CREATE TABLE posts AS
        SELECT n id, format('![](/files/%s?w=9) ![](/files/%s.png)', md5(n::text)::uuid, md5('3')::uuid) body
        FROM generate_series(1, 2) n""")
    paths = add_files(site, "SELECT id || '.png' FROM assets")
    init(site)
    assert found(site.check()) == {}
    site.sql("DELETE FROM assets WHERE id = md5('1')::uuid")
    remove(site, paths[0])
    assert found(site.check()) == {"broken_link:posts": ["1"]}


def test_one_value_proves_a_whole_path_and_never_a_template(site):
    site.sql("CREATE TABLE users (id int PRIMARY KEY, cv text, uuid uuid)")
    site.sql("INSERT INTO users VALUES (7, 'cv/a.pdf', md5('1')::uuid)")
    add_files(site, "SELECT cv, 'photos/' || uuid || '.jpg' FROM users")
    assert "/photos/" in init(site).attention[0]
    assert [each.column for each in site.config().registry["users"].files] == ["cv"]
    assert not rule(site, "users").owns


def test_numbers_that_fit_two_tables_alike_prove_neither(site):
    site.sql("CREATE TABLE orders AS SELECT generate_series(1, 4) id; CREATE TABLE quotes AS TABLE orders")
    add_files(site, "SELECT id || '.pdf' FROM orders")
    init(site)
    assert found(site.check()) == {"unmonitored:up": 1}


def test_months_are_not_the_folders_of_rows(site):
    four_documents(site, "1 kind")
    site.files(*(f"up/2024/0{month}/{name}" for month, name in enumerate(["x.bin", "y.bin", "z.bin"], 1)))
    init(site)
    assert not rule(site).owns
    assert rule(site).ignore == ("/2024/",)


def test_a_file_that_only_some_people_have_is_no_fault_in_the_others(site):
    site.sql("CREATE TABLE users AS SELECT generate_series(1, 4) id; ALTER TABLE users ADD PRIMARY KEY (id)")
    add_files(site, "SELECT 'avatars/' || id || '.png' FROM users")
    init(site)
    site.sql("INSERT INTO users VALUES (5); DELETE FROM users WHERE id = 2")
    assert found(site.check()) == {"stray_file:users": ["avatars/2.png"]}


def test_replaced_uploads_in_rows_own_folders_stay_stray(site):
    site.sql("CREATE TABLE docs AS SELECT n id, md5(n::text) || '.pdf' AS name FROM generate_series(1, 4) n")
    add_files(site, "SELECT id || '/' || name FROM docs")
    replaced = add_files(site, "SELECT id || '/' || md5('earlier' || id) || '.pdf' FROM docs")
    init(site)
    assert by_condition(site.check()) == {"stray_file": replaced}


def test_lost_files_that_share_a_type_by_chance_stay_findings(site):
    four_documents(site, "CASE WHEN n < 3 THEN 'image/png' ELSE 'application/pdf' END mime_type, n uploaded_by")
    remove(site, "3.pdf")
    remove(site, "4.pdf")
    init(site)
    assert found(site.check()) == {"phantom:docs": ["3", "4"]}


def test_a_large_table_is_learnt_from_a_sample_and_its_share_is_told(site, monkeypatch):
    monkeypatch.setattr("stocktake.discover.files.place.SAMPLE_FILES", 200)
    site.sql("CREATE TABLE docs AS SELECT n id, md5(n::text) hash, NULL manual FROM generate_series(1, 600) n")
    site.sql("UPDATE docs SET manual = 'rare/' || id || '.txt' WHERE id = 77")
    add_files(site, "SELECT left(hash, 2) || '/' || hash, 'thumbs/' || id || '.webp', manual FROM docs")
    draft = init(site)
    assert draft.shares[0] == "a loss would be noticed for about 53% of the files in up"
    assert not draft.attention
    assert found(site.check()) == {}


def test_many_tables_take_one_line(site):
    site.sql(";".join(f"CREATE TABLE t{number} (id int)" for number in range(40)))
    site.files("up/.keep")
    assert len(init(site).text().splitlines()) < 20
    assert len(site.check().registries) >= 40


def test_grants_on_some_columns_are_enough(site):
    four_documents(site, "'private' note")
    site.read_as("GRANT SELECT (id, path) ON docs TO {role}")
    assert not init(site).attention
    remove(site, "2.pdf")
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_prose_that_ends_in_a_link_is_no_file_column(site):
    site.sql("CREATE TABLE posts AS SELECT n id, 'See /media/x/' || n || '.jpg' body FROM generate_series(1, 3) n")
    add_files(site, "SELECT 'x/' || id || '.jpg' FROM posts")
    init(site)
    site.sql("INSERT INTO posts VALUES (4, 'Plain words, and/or more.')")
    remove(site, "x/2.jpg")
    assert found(site.check()) == {"broken_link:posts": ["2"]}


def test_a_folder_is_within_reach_only_if_it_is_like_the_explained_ones(site):
    path = "left(md5(n::text), 2) || '/' || n || '.pdf'"
    site.sql(f"CREATE TABLE docs AS SELECT n id, {path} path FROM generate_series(1, 3) n")
    add_files(site, "SELECT path FROM docs")
    site.files("up/ff/9.pdf", "up/backup-2026-01/a.pdf", "up/mp3/a.mp3")
    init(site)
    assert found(site.check()) == {"stray_file:docs": ["ff/9.pdf"]}


def test_a_lost_original_does_not_make_its_thumbnail_the_rows_file(site):
    site.sql("CREATE TABLE images AS SELECT generate_series(1, 4) id")
    add_files(site, "SELECT id || '.jpg', id || '-home.jpg' FROM images")
    remove(site, "2.jpg")
    init(site)
    assert found(site.check()) == {"phantom:images": ["2"]}


def test_a_sidecar_does_not_cover_for_a_lost_file_without_an_extension(site):
    site.sql("CREATE TABLE docs AS SELECT n id, md5(n::text) stored FROM generate_series(1, 4) n")
    add_files(site, "SELECT '10/' || stored, '10/' || stored || '.s64' FROM docs")
    remove(site, site.value("SELECT '10/' || stored FROM docs WHERE id = 2"))
    init(site)
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_rows_with_one_file_name_do_not_cover_for_each_other(site):
    site.sql("CREATE TABLE docs AS SELECT n id, (ARRAY['a.png', 'b.png'])[1 + n % 2] file FROM generate_series(1, 4) n")
    add_files(site, "SELECT id || '/' || file FROM docs")
    (site.folder / "up/2").rename(site.folder / "up/9")
    init(site)
    assert found(site.check())["phantom:docs"] == ["2"]


def test_sizes_of_linked_files_are_kept_and_those_made_on_demand_are_no_broken_links(site):
    site.sql("""CREATE TABLE posts AS
                SELECT n id, format('<img src="/media/x/%s.jpg">', n) body FROM generate_series(1, 4) n""")
    add_files(site, "SELECT 'x/' || id || '.jpg', 'x/' || id || '-300x20' || id || '.jpg' FROM posts")
    site.sql("ALTER TABLE posts DROP id")
    init(site)
    assert found(site.check()) == {}
    site.sql("UPDATE posts SET body = body || replace(body, '/x/', '/size/w600/')")
    assert "Some links to /media/ in posts.body" in init(site).attention[0]
    assert "broken_link" not in by_condition(site.check())


@pytest.mark.parametrize("table", ["audit_reports", "auditions", "audits", "changelog_entries", "audit_log"])
@pytest.mark.parametrize(
    "value", ["'f/' || n || '.pdf'", "'Signed copy: ' || n || '.pdf'", "'<a href=/up/f/' || n || '.pdf>'"]
)
def test_a_name_like_a_logs_does_not_make_a_tables_own_files_stray(site, table, value):
    site.docs(["f/a.pdf"], ["f/a.pdf", "f/11.pdf", "f/12.pdf", "f/13.pdf"])
    site.sql(f"CREATE TABLE {table} AS SELECT {value} AS file FROM generate_series(11, 13) n")
    init(site)
    assert not site.config().mentions.skip
    assert "stray_file" not in by_condition(site.check())
