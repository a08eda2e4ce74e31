"""Directus and Rails Active Storage, whose tables of files are known beforehand."""

import re
from collections.abc import Callable, Mapping, Sequence

from psycopg.sql import SQL, Literal

from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft
from stocktake.discover.files import files_registry
from stocktake.discover.place import Place
from stocktake.text import plural

QUERIES = Queries(__file__)
DIRECTUS_THUMBNAIL = r"^(?P<stem>.+)__[0-9a-f]{40}\.[^.]+$"
_DIRECTUS_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RAILS_NAME = re.compile(r"(\w\w/\w\w/)?\w{24,28}$")
Known = Mapping[Place, set[str]]
_TOO_MANY_TO_ALL_BE_LOST = 5
_MOST_LOCATIONS = 20


def add_directus_files(draft: Draft, database: Database, files: Table, known: Known) -> None:
    samples = _by_location(database, files, "storage", "filename_disk")
    placed = _placed(samples, known, lambda value, _: value)
    for place in known:
        if place not in placed.values():
            # A new site has no file to go by. Directus's default location is "local".
            location = "s3" if "://" in place.root else "local"
            is_elsewhere = place.paths and len(samples.get(location, ())) >= _TOO_MANY_TO_ALL_BE_LOST
            if not is_elsewhere:
                placed.setdefault(location, place)
    for location in sorted(placed, key=lambda name: (name != "local", name)):
        place = placed[location]
        registry = files_registry(draft, database, files, location)
        _claim(place, registry.code, known, _DIRECTUS_NAME)
        why = "Finished uploads. Directus writes the row first, and names the file when the last byte has arrived."
        registry.head.set("where", _finished_uploads(files, location), why)
        block = registry.part("files").set("root", place.root).set("column", "filename_disk")
        block.set("size", "filesize").set("required", True).set("ignore", ["directus-health-file", *place.ignore])
        block.set("derived", DIRECTUS_THUMBNAIL, "thumbnails")
        draft.found.append(f"the uploads of the storage location '{location}', in {place.root}")
    for location in sorted(samples.keys() - placed.keys()):
        draft.attention.append(
            f"Directus keeps files in the storage location '{location}', which `check` reports as unmonitored. "
            "To check them, run `init --force` with one more --files: that location's folder or s3:// address."
        )


def _finished_uploads(files: Table, location: str) -> str:
    conditions = [SQL("storage = {}").format(location), *([SQL("tus_id IS NULL")] * ("tus_id" in files.columns))]
    if created := next((name for name in ("created_on", "uploaded_on") if name in files.columns), None):
        conditions.append(QUERIES["not_arriving"].format(created=SQL(created)))
    return SQL(" AND ").join(conditions).as_string().strip()


def add_rails_files(draft: Draft, database: Database, blobs: Table, known: Known) -> None:
    has_services = "service_name" in blobs.columns
    samples = (
        _by_location(database, blobs, "service_name", "key") if has_services else {"": database.values(blobs, "key")}
    )
    placed = _placed(samples, known, _blob_path)
    if known and not any(samples.values()):
        placed = {"": next(iter(known))}
    attachments = database.inventory.find(f"{blobs.schema}.active_storage_attachments")
    for place in dict.fromkeys(placed.values()):
        services = [Literal(name) for name in placed if name and placed[name] is place]
        conditions = [SQL("service_name IN ({})").format(SQL(", ").join(services))] if services else []
        if attachments:
            conditions.append(QUERIES["attached"].format(attachments=attachments.sql))
        registry = files_registry(
            draft, database, blobs, next(name for name in placed if placed[name] is place) or "files"
        )
        _claim(place, registry.code, known, _RAILS_NAME)
        why = "A direct upload has its blob before its file, and is attached only once the file is there."
        registry.head.set("where", SQL(" AND ").join(conditions).as_string() or None, why)
        block = registry.part("files").set("root", place.root).set("column", "key")
        on_disk = "://" not in place.root
        block.set("path", QUERIES["disk_path"].as_string() if on_disk else None, "the Disk service's layout")
        block.set("size", "byte_size").set("required", True)
        variants = "/va/ri/variants/" if on_disk else "/variants/"
        block.set("ignore", [variants, *place.ignore], "variants that Rails does not track have no row")
        draft.found.append(f"Rails Active Storage, with its files in {place.root}")
    if others := sorted(name or "its service" for name in samples.keys() - placed.keys() if samples[name]):
        draft.attention.append(
            f"Nothing checks the blobs of {plural(len(others), 'Active Storage service')} ({', '.join(others)}). "
            "Run `init --force` with one more --files for each: its folder or s3:// address."
        )


def _claim(place: Place, code: str, known: Known, own_name: re.Pattern[str]) -> None:
    """The files that the framework named need no other column, even those that its sample left out."""
    place.claimed, place.code = True, place.code or code
    known[place].update(filter(own_name.match, place.paths))


def _blob_path(key: str, place: Place) -> str:
    return key if "://" in place.root else re.sub("/+", "/", f"{key[:2]}/{key[2:4]}/{key}")


def _by_location(database: Database, table: Table, location: str, name: str) -> dict[str, list[str]]:
    """A sample of the file names in each storage location."""
    value = SQL("{}::text").format(table.columns[name].sql)
    samples = {}
    for each in sorted(database.values(table, location))[:_MOST_LOCATIONS]:
        there = SQL("{}::text = {}").format(table.columns[location].sql, each)
        samples[each] = [found for (found,) in database.sample(table, [value], there)]
    return samples


def _placed(samples: Mapping[str, Sequence[str]], known: Known, path: Callable[[str, Place], str]) -> dict[str, Place]:
    """The place that holds the most of each location's files. Those files become `known`."""
    placed = {}
    for location, values in samples.items():
        hits = {place: {at for value in values if place.holds(at := path(value, place))} for place in known}
        if any(hits.values()):
            placed[location] = best = max(hits, key=lambda place: len(hits[place]))
            known[best].update(hits[best])
    return placed
