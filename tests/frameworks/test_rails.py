import pytest

from tests.support.site import found, registry

MD5_OF_DATA = "jXd/OF09/siBXSD3SWAm3A=="


@pytest.fixture
def rails(site):
    site.sql(f"""
        CREATE TABLE users (id bigint PRIMARY KEY); INSERT INTO users VALUES (1);
        CREATE TABLE shop_categories (id bigint PRIMARY KEY); INSERT INTO shop_categories VALUES (1);
        CREATE TABLE active_storage_blobs (
            id bigserial PRIMARY KEY, key varchar NOT NULL UNIQUE, service_name varchar NOT NULL DEFAULT 'local',
            byte_size bigint DEFAULT 4, checksum varchar DEFAULT '{MD5_OF_DATA}',
            created_at timestamp DEFAULT '2020-01-01');
        CREATE TABLE active_storage_attachments (id bigserial PRIMARY KEY, record_type varchar, record_id bigint,
                                                 blob_id bigint REFERENCES active_storage_blobs);
        INSERT INTO active_storage_blobs (key)
            VALUES ('abcdphoto'), ('efghicon'), ('ijkllegacy'), ('mnopdirect'), ('qrstunattached');
        INSERT INTO active_storage_attachments (record_type, record_id, blob_id)
            VALUES ('User', 1, 1), ('Shop::Category', 1, 2), ('Legacy', 7, 3)""")
    for path in ("ab/cd/abcdphoto", "ef/gh/efghicon", "ij/kl/ijkllegacy", "qr/st/qrstunattached"):
        site.write(f"storage/{path}", "data")
    site.files("storage/va/ri/variants/abcdphoto/0f3a", "storage/.keep")
    return site


def test_files(rails, configure):
    configure("Rails", "storage")
    assert found(rails.check()) == {}
    (rails.folder / "storage/ef/gh/efghicon").unlink()
    rails.write("storage/ab/cd/abcdphoto", "cu")
    rails.write("storage/ij/kl/ijkllegacy", "dada")
    rails.files("storage/zz/zz/zzzzpurged")
    assert found(rails.check()) == {
        "phantom:active_storage_blobs": ["2"],
        "file_mismatch:active_storage_blobs": ["1"],
        "corrupt_file:active_storage_blobs": ["3"],
        "stray_file:active_storage_blobs": ["zz/zz/zzzzpurged"],
    }


def test_an_attached_blob_may_still_be_uploading(rails, configure):
    configure("Rails", "storage")
    rails.sql("""
        UPDATE active_storage_blobs SET created_at = now() AT TIME ZONE 'UTC' WHERE id = 4;
        INSERT INTO active_storage_attachments (record_type, record_id, blob_id) VALUES ('User', 1, 4)""")
    assert found(rails.check()) == {}
    rails.sql("UPDATE active_storage_blobs SET created_at = created_at - interval '2 days'")
    assert found(rails.check()) == {"phantom:active_storage_blobs": ["4"]}


def test_attachments_of_a_deleted_record(rails):
    rails.configure("[rails]")
    rails.sql("DELETE FROM users; DELETE FROM shop_categories")
    report = rails.check()
    assert found(report)["missing_relation:active_storage_attachments"] == ["1", "2"]
    assert "Legacy" in registry(report, "active_storage_attachments")["details"]["left_out"][0]


def test_each_service_needs_its_folder(rails):
    rails.sql("UPDATE active_storage_blobs SET service_name = 'vault' WHERE id = 2")
    (rails.folder / "vault").mkdir()
    (rails.folder / "storage/ef").rename(rails.folder / "vault/ef")
    assert "vault" in rails.run("init --files storage").stdout
    assert found(rails.check()) == {"unmonitored:active_storage_blobs@vault": 1}
    rails.run("init --force --files storage --files vault")
    assert found(rails.check()) == {}


def test_a_blob_that_only_its_variant_and_its_preview_refer_to_is_unused(rails, configure):
    rails.sql("""
        CREATE TABLE active_storage_variant_records AS SELECT 5::bigint blob_id;
        ALTER TABLE active_storage_variant_records ADD FOREIGN KEY (blob_id) REFERENCES active_storage_blobs;
        UPDATE active_storage_attachments SET record_type = 'ActiveStorage::Blob', record_id = 5 WHERE id = 3""")
    configure("Rails", "storage")
    heading, written = "[registry.active_storage_blobs]\n", (rails.folder / "stocktake.toml").read_text()
    rails.configure(written.replace(heading, f"{heading}unused = true\n"))
    assert found(rails.check()) == {"unused_row:active_storage_blobs": ["4", "5"]}
