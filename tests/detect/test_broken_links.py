import shutil

import pytest

from stocktake.core.errors import ConfigError
from tests.support.site import found, registry

FILES = "registry.posts.links = { column = 'body', prefix = '/media/', root = 'up', hosts = ['WWW.example.org'] }\n"
ROWS = "registry.posts.links = { column = 'body', prefix = '/assets/', to = 'assets.id' }\n"


def posts(site, *bodies, config=FILES, files=("a.jpg",), kind="text"):
    site.sql(f"CREATE TABLE posts (id serial PRIMARY KEY, title text, body {kind})")
    for body in bodies:
        site.sql(f"INSERT INTO posts (body) VALUES (%s::{kind})", [body])
    site.files(*(f"up/{name}" for name in files))
    site.configure(config)


def image(url):
    return f'<img src="{url}">'


def details(report):
    (finding,) = (each for each in report.findings if each.condition == "broken_link")
    return {unit.name: unit.detail for unit in finding.unit_set}


def test_a_row_names_each_of_its_broken_links_and_its_title(site):
    posts(site, image("/media/a.jpg"), image("/media/b.jpg?signature=secret") + image("/media/c.jpg") * 2, None)
    site.sql("UPDATE posts SET title = 'Hello'")
    report = site.check()
    assert details(report) == {"2": 'links to /media/b.jpg, /media/c.jpg (in "Hello")'}
    assert registry(report, "posts")["details"]["checked"]["link"] == 3


def test_only_the_sites_own_hosts_count(site):
    hosts = (
        "https://www.example.org",
        "//www.example.org:8443",
        "https://other.example",
        "https://www.example.org.evil",
    )
    posts(site, *(image(f"{host}/media/gone.jpg") for host in hosts), image("/media/a.jpg"))
    report = site.check()
    assert found(report) == {"broken_link:posts": ["1", "2"]}
    assert "other.example" in registry(report, "posts")["details"]["left_out"][0]


def test_a_host_is_the_sites_once_any_rows_link_on_it_leads_to_a_file(site):
    pages = "registry.pages.links = { column = 'body', prefix = '/media/', root = 'up' }"
    others = [image(f"https://other.example/media/{number}.jpg") for number in range(30)]
    posts(site, image("https://cdn.example/media/gone.jpg"), image("/media/a.jpg"), *others, config=FILES + pages)
    site.sql("CREATE TABLE pages (body text)")
    report = site.check()
    assert found(report) == {}
    assert registry(report, "posts")["details"]["checked"]["link"] == 1
    assert "31 links" in registry(report, "posts")["details"]["left_out"][0]
    site.sql("INSERT INTO pages VALUES (%s)", [image("https://cdn.example/media/a.jpg")])
    assert found(site.check()) == {"broken_link:posts": ["1"]}


def test_a_linked_file_is_not_stray_even_in_a_row_that_is_left_out(site):
    config = FILES + "registry.posts.where = 'id = 1'\nmentions.skip = ['posts']"
    links = image("/media/a%20b.jpg"), image("/media/c%20d.jpg") + image("/media/gone.jpg")
    posts(site, *links, config=config, files=("a b.jpg", "c%20d.jpg", "leftover.jpg"))
    assert found(site.check()) == {"stray_file:posts": ["leftover.jpg"]}


@pytest.mark.parametrize(
    ("kind", "body"),
    [("jsonb", '{"a": ["/media/b.jpg"]}'), ("json", '"\\/media\\/b.jpg"'), ("text[]", '{"/media/b 1.jpg"}')],
)
def test_other_types_of_column(site, kind, body):
    posts(site, body, kind=kind, files=(".gitkeep",))
    assert found(site.check()) == {"broken_link:posts": ["1"]}


@pytest.mark.parametrize(
    ("key_type", "key", "sound", "broken"),
    [
        ("int", "7", ["7", "007?w=1", "7.png", "7/a.png", "7-a-title", "app.css"], ["70", "9" * 30]),
        ("uuid", "0" * 31 + "a", ["0" * 31 + "A", "00000000-0000-0000-0000-00000000000a.png", "7"], ["1" * 32]),
        ("text", "a b", ["a%20b", "a%20b/edit", "a%20b.png#top"], ["a", "%00x"]),
    ],
)
def test_links_to_rows(site, key_type, key, sound, broken):
    site.sql(f"CREATE TABLE assets (id {key_type} PRIMARY KEY); INSERT INTO assets VALUES ('{key}')")
    posts(site, *(image(f"/assets/{rest}") for rest in (*broken, *sound)), config=ROWS)
    assert found(site.check()) == {"broken_link:posts": [str(n + 1) for n in range(len(broken))]}


def test_rows_without_a_key_each_count(site):
    posts(site, image("/media/b.jpg"), image("/media/b.jpg"), image("/media/a.jpg"))
    site.sql("ALTER TABLE posts DROP id")
    assert len(found(site.check())["broken_link:posts"]) == 2


def test_a_link_that_is_edited_between_the_looks_is_no_fault(site, between_looks):
    posts(site, image("/media/old.jpg"), image("/media/late.jpg"), image("/media/gone.jpg"), image("/media/a.jpg"))

    def catch_up():
        site.sql("UPDATE posts SET body = '' WHERE id = 1")
        site.files("up/late.jpg")

    between_looks(catch_up)
    assert found(site.check()) == {"broken_link:posts": ["3"]}


@pytest.mark.parametrize("outage", ["no folder", "empty", "nearly empty"])
def test_an_unmounted_root_is_not_a_site_full_of_broken_links(site, outage):
    names = [f"{n}.jpg" for n in range(12)]
    posts(site, *(image(f"/media/{name}") for name in (*names, "gone.jpg")), files=names)
    assert found(site.scan()) == {"broken_link:posts": ["13"]}
    shutil.rmtree(site.folder / "up")
    if outage != "no folder":
        (site.folder / "up").mkdir()
    if outage == "nearly empty":
        site.files("up/0.jpg")
    assert found(site.scan()) == {"unverifiable:posts": 1}
    assert site.value("SELECT status FROM stocktake.system_issues WHERE sub_class = 'broken_link'") == "open"


def test_with_a_marker_a_mass_loss_is_believed(site):
    config = FILES + "registry.posts.files = { root = 'up', marker = '.mounted' }"
    posts(site, *(image(f"/media/{n}.jpg") for n in range(12)), config=config, files=[".mounted"])
    assert len(found(site.check())["broken_link:posts"]) == 12


def test_many_rows_that_link_to_one_lost_file_are_no_outage(site):
    posts(site, *[image("/media/logo.png")] * 20, files=[".gitkeep"])
    assert len(found(site.check())["broken_link:posts"]) == 20


def test_a_target_that_cannot_be_read_spares_the_others(site):
    rules = """
        { column = 'body', prefix = '/assets/', to = 'assets.id' },
        { column = 'body', prefix = '/p/', to = 'posts.id' }"""
    posts(site, image("/assets/1"), image("/p/9"), config=f"registry.posts.links = [{rules}]")
    assert found(site.check()) == {"unverifiable:posts": 1, "broken_link:posts": ["2"]}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("column = 'bdy', prefix = '/m/', root = 'up'", "Did you mean 'body'"),
        ("column = 'id', prefix = '/m/', root = 'up'", "holds no links"),
        ("column = 'body', prefix = '/m/', to = 'posts.idd'", "has no column 'idd'"),
        ("column = 'body', prefix = '/m/'", "either `root` or `to`"),
        ("column = 'body', prefix = 'https://example.org/m/', root = 'up'", "belongs in `hosts`"),
        ("column = 'body', prefix = '/m/', root = 'up', hosts = ['https://example.org']", "without a scheme"),
    ],
)
def test_a_wrong_rule_is_named(site, rule, message):
    posts(site, config=f"registry.posts.links = {{ {rule} }}")
    with pytest.raises(ConfigError, match=message):
        site.check()


def test_a_link_to_a_folder_or_with_a_session_id_is_not_broken(site):
    links = ("/media/course", "/media/course/a.jpg;jsessionid=1F", "/media/gone", f"/media/{'x' * 300}")
    posts(site, *(f'<a href="{link}">x</a>' for link in links), files=("course/a.jpg",))
    assert found(site.check()) == {"broken_link:posts": ["3", "4"]}
