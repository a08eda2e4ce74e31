"""Sites that resemble another kind of site, on which a simpler rule would raise a false alarm or miss a loss."""

import pytest

from tests.discover.sites import add_files, by_condition, init, remove, table
from tests.support.site import found


@pytest.mark.parametrize("default", ["default.jpg", "/static/img/default.png"])
def test_a_default_avatar_that_is_served_from_elsewhere(site, default):
    table(
        site, "profiles", f"CASE WHEN n % 3 = 0 THEN '{default}' ELSE 'pics/' || md5(n::text) || '.jpg' END image", 30
    )
    add_files(site, "SELECT image FROM profiles WHERE id % 3 > 0")
    init(site)
    assert found(site.check()) == {}


def test_most_rows_have_the_default_avatar(site):
    table(site, "users", "CASE WHEN n % 5 > 0 THEN 'default.jpg' ELSE md5(n::text) || '.jpg' END avatar", 40)
    paths = add_files(site, "SELECT avatar FROM users WHERE id % 5 = 0 ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert by_condition(site.check()) == {"phantom": ["5"]}


def test_a_file_named_after_a_unique_foreign_key(site):
    table(site, "orders", "'x' note", 60)
    site.sql("""CREATE TABLE invoices (id serial PRIMARY KEY, order_id int UNIQUE REFERENCES orders);
        INSERT INTO invoices (order_id) SELECT id FROM orders WHERE id % 3 = 0""")
    paths = add_files(site, "SELECT 'invoices/' || order_id || '.pdf' FROM invoices ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert by_condition(site.check()) == {"phantom": ["1"]}


def test_a_file_named_after_a_key_of_two_foreign_keys(site):
    site.sql("""CREATE TABLE students (id uuid PRIMARY KEY); CREATE TABLE courses (id uuid PRIMARY KEY);
        INSERT INTO students SELECT md5(n || 's')::uuid FROM generate_series(1, 12) n;
        INSERT INTO courses SELECT md5(n || 'c')::uuid FROM generate_series(1, 4) n;
        CREATE TABLE certificates (id serial PRIMARY KEY, course_id uuid REFERENCES courses,
                                   student_id uuid REFERENCES students);
        INSERT INTO certificates (course_id, student_id) SELECT c.id, s.id FROM courses c, students s
        WHERE md5(c.id::text || s.id) < '8'""")
    paths = add_files(site, "SELECT course_id || '/' || student_id || '.pdf' FROM certificates ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert by_condition(site.check()) == {"phantom": ["1"]}


def test_a_rare_avatar_in_a_large_table(site):
    table(site, "docs", "'docs/' || md5(n::text) || '.pdf' path", 20)
    table(site, "users", "'user' || n login, CASE WHEN n % 900 = 0 THEN left(md5(n || 'a'), 12) END avatar", 5000)
    add_files(site, "SELECT path FROM docs")
    paths = add_files(site, "SELECT 'avatars/' || id || '/' || avatar || '_200.png' FROM users ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert by_condition(site.check()) == {"phantom": ["900"]}


def test_a_time_of_change_after_the_files_were_written(site):
    table(site, "docs", "md5(n::text) || '.pdf' path, now() - interval '3 hours' updated_at", 8)
    add_files(site, "SELECT path FROM docs")
    init(site)
    site.sql("INSERT INTO docs VALUES (9, 'uploading.pdf', now())")
    assert found(site.check()) == {}


def test_the_id_of_a_user_is_no_time(site):
    table(site, "docs", "md5(n::text) || '.pdf' path, 512345670 + n uploaded_by", 8)
    add_files(site, "SELECT path FROM docs")
    assert "changed" not in init(site).text()


def test_a_stray_in_a_folder_that_a_person_named(site):
    table(
        site,
        "docs",
        "'clients/' || (ARRAY['Acme','Globex','Initech','Umbrella'])[1 + n % 4] || '/' || n || '-offer.pdf' path",
        12,
    )
    add_files(site, "SELECT path FROM docs")
    site.files("up/clients/Hooli/77-offer.pdf")
    init(site)
    assert by_condition(site.check()) == {"stray_file": ["clients/Hooli/77-offer.pdf"]}


def test_a_few_namesakes_in_a_foreign_folder(site):
    table(site, "docs", "'docs/' || md5(n::text) || '.pdf' path, md5(n || 'u')::uuid uid", 20)
    add_files(site, "SELECT path FROM docs")
    add_files(site, "SELECT 'scanner/' || uid || '.xml' FROM docs WHERE id < 4")
    add_files(site, "SELECT 'scanner/' || md5(n || 'z')::uuid || '.xml' FROM generate_series(1, 40) n")
    init(site)
    assert found(site.check()) == {}


def test_a_log_that_repeats_one_name_may_be_content(site):
    table(site, "docs", "'f/' || md5(n::text) || '.pdf' path", 6)
    table(site, "work_logs", "'See ' || md5(n::text) || '.pdf' note", 1)
    add_files(site, "SELECT path FROM docs")
    init(site)
    site.sql("INSERT INTO work_logs VALUES (2, 'See the photo site.pdf')")
    site.files("up/f/site.pdf")
    assert "stray_file" not in by_condition(site.check())


def test_a_log_whose_words_are_parts_of_paths(site):
    table(site, "docs", "'photos/' || n || '/site.jpg' path", 6)
    table(site, "maintenance_logs", "(ARRAY['photos', 'site'])[1 + n % 2] note", 4)
    add_files(site, "SELECT path FROM docs")
    assert "[mentions]" not in init(site).text()


def test_kinds_without_files_are_many(site):
    kind = "(ARRAY['file','file','file','text','joined','left','topic'])[1 + n % 7] kind"
    table(site, "messages", f"md5(n || 'm')::uuid uid, {kind}", 70)
    add_files(site, "SELECT uid::text FROM messages WHERE kind = 'file'")
    init(site)
    site.sql("INSERT INTO messages VALUES (99, md5('n')::uuid, 'poll')")
    assert found(site.check()) == {}


def test_lost_files_of_one_small_kind_are_not_excused(site):
    table(site, "files", "md5(n || 'f') code, n > 2 is_public", 12)
    add_files(site, "SELECT 'storage/' || code FROM files WHERE is_public")
    init(site)
    assert by_condition(site.check()) == {"phantom": ["1", "2"]}


def test_lost_files_of_one_category_are_not_excused(site):
    table(site, "files", "md5(n || 'f') code, CASE WHEN n <= 4 THEN 'contract' ELSE 'photo' END kind", 11)
    add_files(site, "SELECT 'storage/' || code FROM files WHERE id > 4")
    init(site)
    assert by_condition(site.check()) == {"phantom": ["1", "2", "3", "4"]}


def test_thumbnails_below_folders_of_any_depth(site):
    folder = "(ARRAY['trips/', 'trips/italy/', 'family/kids/school/'])[1 + n % 3]"
    table(site, "photos", f"{folder} || md5(n::text) || '.jpg' path, md5(n || 'u')::uuid uid", 12)
    thumbnail = "'thumbs/' || repeat(left(md5(id || 'q'), 2) || '/', 1 + id % 2) || uid || '_s.webp'"
    add_files(site, f"SELECT path, CASE WHEN id % 4 > 0 THEN {thumbnail} END FROM photos")
    init(site)
    add_files(site, "SELECT 'thumbs/aa/bb/cc/' || uid || '_s.webp' FROM photos WHERE id = 4")
    assert found(site.check()) == {}


@pytest.mark.parametrize("folder", ["", "docs/"])
def test_earlier_versions_of_a_row_need_no_file_whatever_their_table_is_called(site, folder):
    table(site, "docs", "'Doc ' || n title, 'report-' || n || '.pdf' filename, 1000 + n pages", 5)
    site.sql("""CREATE TABLE _docs (id serial PRIMARY KEY, parent_id int REFERENCES docs, t text, filename text, p int);
        INSERT INTO _docs (parent_id, t, filename, p) SELECT * FROM docs;
        UPDATE docs SET filename = 'final.pdf' WHERE id = 1;
        INSERT INTO _docs (parent_id, t, filename, p) SELECT * FROM docs WHERE id = 1""")
    paths = add_files(site, f"SELECT '{folder}' || filename FROM docs ORDER BY id")
    init(site)
    remove(site, paths[1])
    assert found(site.check()) == {"phantom:docs": ["2"]}


def test_a_stored_url_of_the_rows_own_file_may_be_out_of_date(site):
    table(site, "media", "'p' || n || '.jpg' filename, CASE WHEN n < 3 THEN '/api/file/p' || n || '.jpg' END url", 9)
    site.sql("UPDATE media SET filename = 'replacement.jpg' WHERE id = 1")
    add_files(site, "SELECT filename FROM media")
    init(site)
    assert found(site.check()) == {}


def test_answers_that_are_keyed_by_the_numbers_of_a_forms_fields(site):
    answers = "jsonb_build_object('1', 'Name ' || n, '2', 'cv/' || n || '.pdf', '3', 'id/' || n || '.png') answers"
    table(site, "entries", answers, 20)
    paths = add_files(site, "SELECT answers->>'2', answers->>'3' FROM entries ORDER BY id")
    init(site)
    remove(site, paths[0])
    assert found(site.check()) == {"phantom:entries": ["1"]}


def test_of_two_columns_that_agree_today_one_is_of_the_upload_as_it_arrived(site):
    size, digest = "length('up/' || n || '.pdf')", "md5('up/' || n || '.pdf')"
    table(site, "docs", f"n || '.pdf' path, {size} kept_size, {digest} raw_hash, {digest} kept_hash", 12)
    add_files(site, "SELECT path FROM docs")
    init(site)
    site.write("up/1.pdf", "packed")
    site.sql("UPDATE docs SET kept_size = 6, kept_hash = md5('packed') WHERE id = 1")
    site.write("up/2.pdf", "up/X.pdf")
    assert found(site.check()) == {"corrupt_file:docs": ["2"]}


@pytest.mark.parametrize("folder", ["", "img/"])
def test_a_parent_that_repeats_the_name_of_its_first_image(site, folder):
    table(site, "products", "'Product ' || n title, md5(n::text) || '.jpg' image", 10)
    table(site, "product_images", "1 + (n - 1) % 10 product_id, md5(n::text) || '.jpg' image", 16)
    site.sql("ALTER TABLE product_images ADD FOREIGN KEY (product_id) REFERENCES products")
    paths = add_files(site, f"SELECT '{folder}' || image FROM product_images ORDER BY id")
    init(site)
    remove(site, paths[-1])
    assert found(site.check()) == {"phantom:product_images": ["16"]}
