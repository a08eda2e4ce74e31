"""The `/assets/UUID` links by which Directus content embeds a file."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.errors import Unreadable
from stocktake.frameworks.base import EmbeddedLink, Embeds, Framework

QUERIES = Queries(__file__)
_ASSET = re.compile(r"assets/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?![\w-])(?:\.\w+)?", re.IGNORECASE)
_URL_SO_FAR = re.compile(r"[^\s\"'<>()\[\]=,;`\\]*")  # matched against reversed text
_HOST = re.compile(r"//([^/]*@)?([^/]*)")
_LONGEST_START = 300
_CONTENT_TYPES = ("text", "varchar", "json", "jsonb")


@dataclass
class AssetLinks(Embeds):
    directus: Framework
    columns: Sequence[str]
    markers: Sequence[str] = ("assets",)

    @classmethod
    def of(cls, directus: Framework, table: Table) -> "AssetLinks | None":
        columns = [name for name, column in table.columns.items() if column.base_type in _CONTENT_TYPES]
        return cls(directus, columns) if columns else None

    def references(self, column: str, text: str) -> Iterator[EmbeddedLink]:
        settings, text = self.directus.config.directus, text.replace("\\/", "/")
        target = (f"{self.directus.spelling('directus_files')}.id",)
        for found in _ASSET.finditer(text):
            before = text[max(found.start() - _LONGEST_START, 0) : found.start()]
            start = _URL_SO_FAR.findall(before[::-1])[0][::-1]
            if start.endswith("/"):
                host = named[2].lower() if (named := _HOST.search(start)) else ""
                is_ours = settings is not None and host in settings.hosts
                shown = _HOST.sub(r"//\2", start) + found[0]  # without a user and a password
                yield EmbeddedLink(shown, target, found[1].lower(), "" if is_ours else host)

    def once_existed(self, values: Collection[str]) -> set[str]:
        activity = self.directus.find("directus_activity")
        if activity is None or not all(activity.columns[name].readable for name in ("collection", "item")):
            return set()
        with self.directus.reader.snapshot(activity) as snapshot:
            query = QUERIES["logged"].format(activity=activity.source)
            return {item for (item,) in snapshot.read(query, list(values))}


def own_hosts(directus: Framework, tables: Sequence[Table]) -> list[str]:
    """The hosts most of whose links, in a sample of the content, lead to a file of this site."""
    by_host: dict[str, set[str]] = {}
    for table in tables:
        if links := AssetLinks.of(directus, table):
            for text in _sample(directus, table, links.columns):
                for reference in links.references("", text):
                    by_host.setdefault(reference.host, set()).add(reference.value)
    files, hosts = directus.require("directus_files"), []
    with suppress(Unreadable), directus.reader.snapshot(files) as snapshot:
        for host, values in sorted(by_host.items()):
            if host and 2 * snapshot.value(QUERIES["present"].format(files=files.sql), list(values)) > len(values):
                hosts.append(host)
    return hosts


def _sample(directus: Framework, table: Table, columns: Sequence[str]) -> list[str]:
    """Nothing where the table cannot be read, since every run works the hosts out again."""
    texts = []
    with suppress(Unreadable), directus.reader.snapshot(table) as snapshot:
        source = snapshot.sample_source(table)
        for name in columns:
            query = QUERIES["some_content"].format(table=source, column=table.columns[name].sql)
            texts += [text for (text,) in snapshot.stream(query)]
    return texts
