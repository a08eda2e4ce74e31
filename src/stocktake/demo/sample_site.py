"""A small site with planted faults."""

from pathlib import Path

from stocktake.core.config.load import load_config
from stocktake.core.config.settings import Config
from stocktake.core.config.urls import Urls
from stocktake.db.connections import connect
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)

_CONFIG = """
[registry.site]
name = "The whole site"
children = ["articles", "authors", "comments", "photos"]

[registry.authors]
[registry.comments]

[registry.photos]
name = "Ảnh (photos)"

[registry.photos.files]
root = "uploads"
column = "path"
size = "bytes"
checksum = "sha256"
backup = "backup"
grace = "0s"  # the sample's files are brand new

[registry.articles]
relations = [{ column = "author_id", to = "authors.id" }]
counters = [{ column = "comment_count", of = "comments.article_id" }]
mirror = { table = "embeddings", key = "article_id", where = "published" }
"""
_LOST = ("uploads/photo-7.jpg", "uploads/photo-21.jpg", "backup/photo-21.jpg")
_DAMAGED = "uploads/photo-12.jpg"
_FILES_WITHOUT_A_ROW = ("placeholder.png", "old/Bảng giá 2022.xlsx", "old/Bảng giá 2023.xlsx")


def build(folder: Path, database_url: str) -> Config:
    urls = Urls.from_environment({"STOCKTAKE_DATABASE_URL": database_url})
    with connect(urls.watched) as connection:
        connection.execute(QUERIES["create"])
        photos: dict[str, bytes] = dict(connection.execute(QUERIES["photos"]).fetchall())
    files = {f"{place}/{name}": content for place in ("uploads", "backup") for name, content in photos.items()}
    files |= {f"uploads/{name}": bytes(24_000) for name in _FILES_WITHOUT_A_ROW}
    files[_DAMAGED] = b"?" + files[_DAMAGED][1:]
    for name in files.keys() - _LOST:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
    (folder / "stocktake.toml").write_text(_CONFIG, "utf-8")
    return load_config(folder / "stocktake.toml", urls)


def give_up_a_photo_and_an_article(config: Config) -> None:
    """After a first scan, so that what they leave behind is known to be abandoned."""
    with connect(config.urls.watched) as connection:
        connection.execute(QUERIES["give_up"])


def add_history(transaction: Transaction) -> None:
    """The sample site's past is as made up as its present. Without one, each trend would be a single dot."""
    transaction.execute(QUERIES["history"])
