import html
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.files.link_parser import links_in, spellings


def files(text):
    """For each relative link below /media/, the paths that it may name."""
    return [
        spellings(rest)
        for link in links_in(text, "media")
        if not link.host and link.surely_names_a_file and (rest := link.after("/media/"))
    ]


def assert_names(text, *expected):
    found = files(text)
    assert len(found) == len(expected), found
    for name, candidates in zip(expected, found, strict=True):
        assert name in candidates


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<img src="/media/a b.jpg">', ["a b.jpg"]),
        ("<IMG SRC = '/media/a%20b.jpg?w=2&amp;h=2#top'>", ["a b.jpg"]),
        ("<img src=/media/a.jpg>", ["a.jpg"]),
        ('<a href="/media/a&notes.pdf">x</a>', ["a&notes.pdf"]),
        ('<a href="/media/john&#39;s.pdf">x</a>', ["john's.pdf"]),
        ('<a href="/media/0f3a">x</a>', ["0f3a"]),
        ('{"url": "/media/d4735e3a265e16ee"}', ["d4735e3a265e16ee"]),
        ('<a href="/media/a.jpg">/media/a...jpg</a>', ["a.jpg"]),
        ('<img src="../../media/a.jpg">', ["a.jpg"]),
        ('<img srcset="/media/a.jpg 1x,/media/b,c.jpg 2x, /media/d.jpg">', ["a.jpg", "b,c.jpg", "d.jpg"]),
        (
            '<img data-srcset="/media/a.jpg, /media/b.jpg 480w" data-src="/media/c d.jpg">',
            ["a.jpg", "b.jpg", "c d.jpg"],
        ),
        ('<p style="background: url(&quot;/media/a (1).jpg&quot;)">', ["a (1).jpg"]),
        ("<style>p { background: URL( /media/a.jpg ), url('/media/b.png') }</style>", ["a.jpg", "b.png"]),
        ('<p data-image="{&quot;url&quot;: &quot;\\/media\\/a.jpg&quot;}">', ["a.jpg"]),
        ('![a](/media/a.png "A title") and [b](/media/b(1).pdf).', ["a.png", "b(1).pdf"]),
        ("![a](</media/a b.png> 'A title') ![b](/media/b\\_c.png =10x20)", ["a b.png", "b_c.png"]),
        ("[![a](/media/a.png)](/media/b.png)", ["a.png", "b.png"]),
        ('[map]: /media/a.png "Map"', ["a.png"]),
        ("See /media/a.jpg, (/media/b.jpg) or **/media/c.jpg**.", ["a.jpg", "b.jpg", "c.jpg"]),
        ("/media/a.jpg,/media/b.jpg\n/media/c.jpg", ["a.jpg", "b.jpg", "c.jpg"]),
        ("/media/a.jpg is sharper than b.jpg", ["a.jpg"]),
        ("[img]/media/a.jpg[/img]", ["a.jpg"]),
        ('{"a": ["\\/media\\/\\u00e9 1.jpg", {"b": "<img src=\\"/media/b.jpg\\">"}]}', ["é 1.jpg", "b.jpg"]),
        ('{"body": "[{\\"url\\": \\"/media/a.jpg\\"}]"}', ["a.jpg"]),
        ('{"cut": "<img src=\\"/media/a.jpg\\">', ["a.jpg"]),
        ('<p>It`s <img src="/media/a.jpg">, isn`t it</p>', ["a.jpg"]),
    ],
)
def test_links_are_found(text, expected):
    assert_names(text, *expected)


@pytest.mark.parametrize(
    "text",
    [
        "The folder /media/ holds our uploads, and /media/usb0 is a disk.",
        '<a href="/media/">all</a> <a href="/media/2024/?page=2">2024</a>',
        '<img src="/social/media/a.jpg"> other.example/media/a.jpg',
        '<a href="https://other.example/go?to=/media/a.jpg">x</a>',
        '<img src="//other.example/media/a.jpg"> <img src="ftp://x/media/a.jpg">',
        '<!-- <img src="/media/a.jpg"> --> <code>/media/a.jpg</code>',
        'Write `![x](/media/a.jpg)`, or:\n```html\n<img src="/media/a.jpg">\n```\n',
        '<img src="/media/{{ name }}.jpg" alt="/media/a.jpg"> /media/*.jpg',
        '["/media/\\u0000.jpg"]',
        "<code><span>/media/a.jpg</span></code> <pre>curl /media/a.jpg</pre>",
        "Run:\n~~~sh\ncurl /media/a.jpg\n~~~\n",
    ],
)
def test_what_is_no_link_to_a_file(text):
    assert files(text) == []


def test_a_host_is_told_without_its_user_and_in_lower_case():
    (link,) = links_in("See HTTPS://me@WWW.Example.org:8443/media/a.jpg?v=1.")
    assert link.host == "www.example.org:8443"
    assert "me@" not in link.written
    assert link.path == "/media/a.jpg?v=1"


NOTATIONS = [
    lambda url: f'<p>Text <img alt="x" src="{html.escape(url)}"></p>',
    lambda url: f'<img srcset="{html.escape(url)} 2x">',
    lambda url: f'<p style="background: url({html.escape(json.dumps(url))})">',
    lambda url: f'Text ![x]({url} "title") text',
    lambda url: f"Text {url}, text.",
    lambda url: url,
]


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0/{*<"), min_size=1, max_size=20),
    st.sampled_from(NOTATIONS),
    st.integers(0, 2),
)
def test_any_name_is_found_in_any_notation(stem, notation, json_layers):
    text = notation(f"/media/{quote(stem)}.jpg")
    for _ in range(json_layers):
        text = json.dumps({"body": [text]}).replace("/", "\\/")
    assert_names(text, f"{stem}.jpg")


PIECES = [
    "](",
    ")",
    "(",
    "url(",
    '"',
    "'",
    "a=",
    "<!--",
    "<code",
    "`",
    "```",
    "\n",
    " ",
    "/media/",
    "\\",
    "[",
    "&",
    ",",
]


@given(st.lists(st.sampled_from([*PIECES, "{", "%", "//", "\ud800", "srcset="]), max_size=30))
def test_any_text_gives_links_that_postgresql_can_store(pieces):
    for link in links_in("".join(pieces)):
        assert b"\0" not in link.written.encode()


@pytest.mark.parametrize(
    ("url", "prefix", "rest"),
    [
        ("/media-kit.pdf", "/media", None),
        ("/media/a.pdf", "/media", "a.pdf"),
        ("/img-12", "/img-", "12"),
        ("./media/a.jpg", "media/", "a.jpg"),
        ("../media/a.jpg", "media/", "a.jpg"),
    ],
)
def test_a_prefix_ends_where_a_name_ends(url, prefix, rest):
    [link] = links_in(f"![]({url})")
    assert link.after(prefix) == rest
