"""A small site with planted faults."""

from pathlib import Path

from stocktake.config.load import load_config
from stocktake.config.settings import Config
from stocktake.config.urls import Urls
from stocktake.db.connections import connect
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)

_CONFIG = """
[catalog]
table = "catalog"

[registry.photos.files]
root = "uploads"
column = "path"
grace = "0s"  # the sample's files are brand new

[registry.articles]
relations = [{ column = "author_id", to = "authors.id" }]
counters = [{ column = "comment_count", of = "comments.article_id" }]
mirror = { table = "embeddings", key = "article_id", where = "published" }
"""
_LOST_PHOTOS = (7, 21)
_FILES_WITHOUT_A_ROW = ("photo-31.jpg", "old/Bảng giá 2023.xlsx")


def build(folder: Path, database_url: str) -> Config:
    urls = Urls.from_environment({"STOCKTAKE_DATABASE_URL": database_url})
    with connect(urls.watched) as connection:
        connection.execute(QUERIES["create"])
    photos = [f"photo-{number}.jpg" for number in range(1, 31) if number not in _LOST_PHOTOS]
    for name in (*photos, *_FILES_WITHOUT_A_ROW):
        path = folder / "uploads" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(24_000))
    (folder / "stocktake.toml").write_text(_CONFIG, "utf-8")
    return load_config(folder / "stocktake.toml", urls)


def add_history(transaction: Transaction) -> None:
    """The sample site's past is as made up as its present. Without one, each trend would be a single dot."""
    transaction.execute(QUERIES["history"])
