"""What a file rule makes of its rows' values."""

import pytest

from tests.support.site import found


@pytest.mark.parametrize(
    ("option", "start", "on_the_new_host"),
    [
        ("strip_prefix = '/media/'", "/media/", "https://cdn.example/media/"),
        ("strip_prefix = 'https://old.example/media'", "https://old.example/media/", "http://cdn.example:81/media/"),
        ("", "", "https://cdn.example/"),
    ],
)
def test_a_host_is_the_sites_once_a_url_on_it_leads_to_a_file(site, option, start, on_the_new_host):
    urls = [
        f"{start}a.png",
        f"{on_the_new_host}b.png?v=2",
        f"{on_the_new_host}c.png",
        "https://far.example/media/d.png",
    ]
    site.docs(urls, ["a.png"])
    site.configure(f"[registry.docs.files]\nroot = 'up'\ncolumn = 'path'\n{option}")
    assert found(site.check()) == {}
    site.files("up/b.png")
    assert found(site.check()) == {"phantom:docs": ["3"]}


@pytest.mark.parametrize("template", ["*/{path}", "**/{path}", "*/*{path}", "**{path}", "{id}/*.png"])
def test_a_second_file_that_fits_a_wildcard_is_not_stray(site, template):
    site.docs(["a.png"], ["1/a.png", "1/a.png.txt"])
    site.files("up/2/a.png" if "path" in template else "up/1/b.png")
    site.configure(f"[registry.docs.files]\nroot = 'up'\ntemplate = '{template}'\n[mentions]\nskip = ['docs.*']")
    assert found(site.check()) == {"stray_file:docs": ["1/a.png.txt"]}
