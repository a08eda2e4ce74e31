"""Runs the TOML that docs/recipes.md shows, and what `init` writes for the same sites."""

import re
from pathlib import Path

import pytest

from tests.support.site import found

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


def recipe(heading):
    section = PAGE.read_text("utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return "\n".join(re.findall(r"```toml\n(.*?)```", section, re.DOTALL))


def configure(site, how, heading, folder):
    if how == "recipe":
        site.configure(recipe(heading))
    else:
        site.run(f"init --files {folder}")


@pytest.fixture
def rails(site):
    site.sql("""
        CREATE TABLE users (id bigint PRIMARY KEY); INSERT INTO users VALUES (1);
        CREATE TABLE active_storage_blobs (id bigserial PRIMARY KEY, key varchar NOT NULL UNIQUE, filename varchar,
                                           service_name varchar NOT NULL, byte_size bigint NOT NULL);
        CREATE TABLE active_storage_attachments (id bigserial PRIMARY KEY, record_type varchar, record_id bigint,
                                                 blob_id bigint REFERENCES active_storage_blobs);
        INSERT INTO active_storage_blobs (key, filename, service_name, byte_size) VALUES
            ('abcdphoto', 'me.png', 'local', 4), ('efghvariant', 'me.png', 'local', 4),
            ('ijklremote', 'x', 'amazon', 4), ('mnoparriving', 'big.mov', 'local', 4),
            ('qrstunattached', 'y', 'local', 4);
        INSERT INTO active_storage_attachments (record_type, record_id, blob_id)
            VALUES ('User', 1, 1), ('ActiveStorage::VariantRecord', 7, 2), ('User', 1, 3)""")
    paths = ["ab/cd/abcdphoto", "ef/gh/efghvariant", "qr/st/qrstunattached", "va/ri/variants/abcdphoto/0f3a", ".keep"]
    for path in paths:
        site.write(f"storage/{path}", "data")
    return site


@pytest.mark.parametrize("how", ["recipe", "init"])
def test_rails(rails, how):
    configure(rails, how, "Rails Active Storage", "storage")
    assert found(rails.check()) == {}
    (rails.folder / "storage/ef/gh/efghvariant").unlink()
    rails.write("storage/ab/cd/abcdphoto", "cu")
    rails.files("storage/zz/zz/zzzzpurged")
    assert found(rails.check()) == {
        "phantom:active_storage_blobs": ["2"],
        "file_mismatch:active_storage_blobs": ["1"],
        "stray_file:active_storage_blobs": ["zz/zz/zzzzpurged"],
    }


def test_rails_attachments_of_a_deleted_record(rails):
    rails.configure(recipe("Rails Active Storage"))
    rails.sql("DELETE FROM users")
    assert found(rails.check()) == {"missing_relation:user_attachments": ["1", "3"]}


def test_init_names_the_rails_service_that_it_cannot_see(rails):
    assert "amazon" in rails.run("init --files storage").stdout


@pytest.mark.parametrize("how", ["recipe", "init"])
def test_django(site, how):
    site.sql("""
        CREATE TABLE shop_product (id bigint PRIMARY KEY, image varchar(100) NOT NULL, manual varchar(100) NOT NULL);
        CREATE TABLE accounts_profile (id bigint PRIMARY KEY, avatar varchar(100));
        INSERT INTO shop_product VALUES (1, 'products/2024/a.jpg', 'manuals/a.pdf'), (2, 'products/2024/b.jpg', '');
        INSERT INTO accounts_profile VALUES (1, 'avatars/me.png'), (2, NULL)""")
    names = [
        "products/2024/a.jpg",
        "products/2024/b.jpg",
        "manuals/a.pdf",
        "avatars/me.png",
        f"cache/0a/1b/{'c' * 32}.jpg",
    ]
    site.files(*(f"media/{name}" for name in names))
    configure(site, how, "Django file fields", "media")
    assert found(site.check()) == {}
    (site.folder / "media/manuals/a.pdf").unlink()
    site.sql("UPDATE accounts_profile SET avatar = ''")
    assert found(site.check()) == {
        "phantom:shop_product.manual": ["1"],
        "stray_file:accounts_profile": ["avatars/me.png"],
    }
