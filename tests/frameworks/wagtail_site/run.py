"""A small, real Wagtail site. `run.py URL FOLDER` runs each line of its input as Python, and answers with its value."""

import io
import json
import sys
from pathlib import Path

import django
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict

database, folder = conninfo_to_dict(sys.argv[1]), Path(sys.argv[2])
(folder / "blog_migrations").mkdir()
(folder / "blog_migrations/__init__.py").touch()
sys.path.append(str(folder))
settings.configure(
    SECRET_KEY="only for tests",
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": database.pop("dbname"), "OPTIONS": database}
    },
    INSTALLED_APPS=[
        "blog",
        *(f"wagtail.{name}" for name in ("snippets", "documents", "images", "search", "users", "admin")),
        *("wagtail", "taggit", "easy_thumbnails", "sorl.thumbnail"),
        *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "postgres")),
    ],
    MIGRATION_MODULES={"blog": "blog_migrations"},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    MEDIA_ROOT=folder / "media",
    MEDIA_URL="/media/",
    STATIC_URL="/static/",
    ROOT_URLCONF="wagtail.urls",
    WAGTAIL_ENABLE_UPDATE_CHECK=False,
)
django.setup()

from blog.models import Author, Note, Post, Sidebar  # noqa: E402
from django.core.files.base import ContentFile  # noqa: E402
from django.core.management import call_command  # noqa: E402
from PIL import Image as Pillow  # noqa: E402
from sorl.thumbnail import get_thumbnail  # noqa: E402
from wagtail.documents.models import Document  # noqa: E402
from wagtail.images.models import Image  # noqa: E402
from wagtail.models import Page  # noqa: E402


def picture(name):
    content = io.BytesIO()
    Pillow.new("RGB", (40, 30), tuple(name.encode().ljust(3)[:3])).save(content, "PNG")
    return ContentFile(content.getvalue(), f"{name}.png")


def add_image(name):
    image = Image(title=name, file=picture(name))
    image._set_image_file_metadata()  # as the upload form does
    image.save()
    image.get_rendition("fill-20x20")
    return image.pk


def add_document(name):
    document = Document(title=name, file=ContentFile(name.encode(), f"{name}.txt"))
    document._set_document_file_metadata()
    document.save()
    return document.pk


def add_post(title, intro="", body=(), sidebar=None):
    post = Post(title=title, intro=intro, body=json.dumps([{"type": kind, "value": value} for kind, value in body]))
    post.attachment.save(f"{title}.txt", ContentFile(title.encode()), save=False)
    if sidebar:
        post.sidebars = [Sidebar(content=json.dumps([{"type": "portrait", "value": sidebar}]))]
    Page.objects.get(depth=2).add_child(instance=post)
    post.save_revision(log_action=True).publish()
    return post.pk


def edit(title, *, publish, **fields):
    post = Post.objects.get(title=title)
    for name, value in fields.items():
        setattr(post, name, value)
    revision = post.save_revision(log_action=True)
    if publish:
        revision.publish()


def build():
    call_command("makemigrations", "blog", verbosity=0)
    call_command("migrate", verbosity=0)
    images = {name: add_image(name) for name in ("embedded", "figure", "one", "two", "left", "right", "old", "bio")}
    documents = {name: add_document(name) for name in ("linked", "card", "other")}
    embed = '<embed embedtype="image" id="{}" format="left" alt="x"/>'.format
    for name in ("first", "second", "third"):
        author = Author.objects.create(name=name, portrait=picture(name), biography=embed(images["bio"]))
        author.portrait.get_thumbnail({"size": (10, 10)})
        get_thumbnail(author.portrait.name, "10x10")
        Note.objects.create(about=author)
    target = add_post("target")
    add_post("rich", embed(images["embedded"]), [("rating", 999)], sidebar=images["left"])
    add_post("linking", body=[("text", f'<a linktype="document" id="{documents["linked"]}">x</a>')])
    add_post("figure", body=[("figure", {"image": images["figure"], "alt_text": "x", "decorative": False})])
    add_post("gallery", body=[("gallery", [images["one"], images["two"]]), ("byline", 1), ("byline", 2)])
    add_post("card", body=[("card", {"download": documents["card"], "more": target})], sidebar=images["right"])
    add_post("other", body=[("card", {"download": documents["other"], "more": 2})])
    add_post("revised", embed(images["old"]))
    edit("revised", publish=True, intro="<p>No image any more</p>")
    edit("revised", publish=False, attachment=Post.attachment.field.storage.save("attachments/draft.txt", picture("x")))
    return {post.title: str(post.pk) for post in Post.objects.all()}


def add_unused():
    """Each image has a rendition. One has a tag, and one has a long name, which its rendition's name holds too."""
    add_document("unused")
    add_image("a-picture-with-a-long-name")
    Image.objects.get(pk=add_image("tagged")).tags.add("spring")
    edit("figure", publish=False, body=json.dumps([{"type": "gallery", "value": [add_image("drafted")]}]))


def without_usage(model, but=()):
    return [str(each.pk) for each in model.objects.exclude(title__in=but).order_by("pk") if not each.get_usage()]


for line in sys.stdin:
    print(json.dumps(eval(line), default=str), flush=True)
