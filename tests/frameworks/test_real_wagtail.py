"""A real Wagtail writes a site, and damages it through its own API."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.site import found

pytestmark = pytest.mark.slow


@pytest.fixture
def wagtail(site):
    """Evaluates an expression inside the running site."""
    command = [sys.executable, "-B", Path(__file__).parent / "wagtail_site/run.py", site.url, site.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def evaluate(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield evaluate


def test_a_site_that_wagtail_wrote(site, wagtail):
    """One test, because Wagtail's migrations take longer than everything else here."""
    posts = wagtail("build()")
    site.run("init --files media")
    written = (site.folder / "stocktake.toml").read_text("utf-8")
    assert len(written.splitlines()) <= 80
    site.configure(f"scan.grace = '0s'\n{written}")
    assert found(site.scan()) == {}

    # Wagtail's own report leaves out what only a revision uses: the images "old" and "drafted".
    wagtail("add_unused()")
    unused = "registry.wagtailimages_image.unused = true\nregistry.wagtaildocs_document.unused = true"
    site.configure(f"scan.grace = '0s'\n{unused}\n{written}")
    report = site.check()
    assert {each.evidence.get("columns_without_relation") for each in report.findings} == {None}
    assert found(report) == {
        "unused_row:wagtailimages_image": wagtail("without_usage(Image, but=['old', 'drafted'])"),
        "unused_row:wagtaildocs_document": wagtail("without_usage(Document)"),
    }
    assert [each.count for each in report.findings] in ([1, 2], [2, 1])
    site.configure(f"scan.grace = '0s'\n{written}")

    def after(damage):
        wagtail(damage)
        return found(site.scan())

    # Only an old revision embeds this image.
    assert after("Image.objects.get(title='old').delete()") == {}

    broken = []
    for model, title, post in [
        ("Image", "embedded", "rich"),
        ("Document", "linked", "linking"),
        ("Image", "figure", "figure"),
        ("Image", "one", "gallery"),
        ("Post", "target", "card"),
        ("Document", "other", "other"),
    ]:
        broken.append(posts[post])
        findings = after(f"{model}.objects.get(title='{title}').delete()")
        assert sorted(findings["broken_link:blog_post"]) == sorted(broken), title

    # The reference index has now forgotten every image of a gallery, and the last scan remembers what they were.
    assert posts["gallery"] in after("Image.objects.get(title='two').delete()")["broken_link:blog_post"]
    assert after("Image.objects.get(title='left').delete()")["broken_link:blog_sidebar"] == ["1"]
    assert after("Image.objects.get(title='bio').delete()")["broken_link:blog_author"] == ["1", "2", "3"]

    # Django leaves a deleted row's file behind. Both thumbnail caches still name the portrait.
    findings = after("Author.objects.get(name='third').delete()")
    assert findings["missing_relation:blog_note"] == ["3"]
    strays = [unit for key, units in findings.items() if key.startswith("stray_file:") for unit in units]
    assert "portraits/third.png" in strays
    assert set(strays) <= {"portraits/third.png", "attachments/target.txt"}

    wagtail("Image.objects.get(title='right').renditions.get().file.delete(save=False)")
    (lost,) = (each for each in site.check().findings if each.condition == "phantom")
    assert lost.entity_code == "wagtailimages_rendition"
    assert "wagtail_update_image_renditions --purge-only" in lost.next_action
    mended = after("call_command('wagtail_update_image_renditions', '--purge-only', stdout=io.StringIO())")
    assert "phantom:wagtailimages_rendition" not in mended
