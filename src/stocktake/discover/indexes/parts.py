"""Divides an index into mirrors: by collection, or by a field that says which table a point belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from os.path import commonprefix

from stocktake.db.queries import sql_literal
from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.indexes.matching import KeyMatch, Matcher, has_key
from stocktake.discover.indexes.sources import IndexSample, Part, SampledPoint, collections_table, in_collections
from stocktake.integrations.payload import parse_path

_MOST_KINDS = 8
_FIELDS_TRIED = 3
_NAMES_A_KIND = re.compile("type|kind|table|model|entity|collection|namespace|source|class|category", re.IGNORECASE)


@dataclass(frozen=True)
class FoundMirror:
    """One mirror. Without a match, these are points of no table."""

    source: IndexSample
    part: Part
    match: KeyMatch | None
    strangers: int = 0  # sampled points that name no row of any mirror, and that no filter could leave out


def mirrors_in_all(
    database: Database, matcher: Matcher, sources: Sequence[IndexSample]
) -> list[tuple[IndexSample, list[FoundMirror]]]:
    """Qdrant collections that each hold some rows of one table, such as one for each tenant, become one source."""
    results = [(source, _mirrors_in(database, matcher, source)) for source in sources]
    alike: defaultdict[object, list[FoundMirror]] = defaultdict(list)
    for source, found in results:
        if source.members and len(found) == 1 and (match := found[0].match):
            alike[source.options["qdrant"], match.rows, match.guess].append(found[0])
    for group in alike.values():
        if len(group) < 2 or not _are_disjoint(group):
            continue
        first, glob = group[0].source, _glob_of([each.source.name for each in group])
        caught = []
        for source, found in results:
            is_here = source.options.get("qdrant") == first.options["qdrant"]
            if is_here and any(fnmatchcase(name, glob) for name in source.members):
                caught.append((source, found))
        if all(_may_join(each, group) for _, found in caught for each in found):
            points = [point for source, _ in caught for point in source.parts[0].points]
            whole = replace(first, name=glob, options=first.options | {"collection": glob}, parts=[Part(points)])
            results = [each for each in results if each not in caught]
            results.append((whole, _mirrors_in(database, matcher, whole)))
        else:
            for each in group:
                each.source.shares_its_table = True
    return results


def _glob_of(names: Sequence[str]) -> str:
    """What the names share at both ends, in whole words: `kb_acme` and `kb_atlas` give `kb_*`.

    Names that differ only in a number give `kb_[0-9]*`, which leaves out `kb_settings`.
    """
    if len(shapes := {re.sub("[0-9]+", "[0-9]*", name) for name in names}) == 1:
        return shapes.pop()
    split = [re.split(r"([\W_])", name) for name in names]
    start = commonprefix(split)  # noqa: RUF071
    end = commonprefix([words[len(start) :][::-1] for words in split])  # noqa: RUF071
    return "".join([*start, "*", *reversed(end)])


def _may_join(found: FoundMirror, group: Sequence[FoundMirror]) -> bool:
    """A collection whose rows are all gone matches no table, but its points still have keys of the same kind."""
    if found in group:
        return True
    match = group[0].match
    return found.match is None and match is not None and all(has_key(match, point) for point in found.part.points)


def _are_disjoint(group: Sequence[FoundMirror]) -> bool:
    """Collections that hold the same rows are versions of an index, and not parts of one."""
    matched = [(each.match.guess, each.part.points) for each in group if each.match]
    keys = [{key for point in points for key in guess.keys_of(point)} for guess, points in matched]
    return len(set().union(*keys)) >= 0.9 * sum(map(len, keys))


def _mirrors_in(database: Database, matcher: Matcher, source: IndexSample) -> list[FoundMirror]:
    found = []
    for whole in (part for part in source.parts if part.points):
        for part, matches in _by_kind(database, matcher, source, whole) or [(whole, matcher.matches(source, whole))]:
            rowless = [point for point in part.points if any(has_key(match, point) for match in matches)]
            for match in matches:
                rowless = matcher.without_a_row(match, rowless)
            own = [_without_strangers(database, source, part, match, matches) for match in matches]
            found += [replace(each, strangers=each.strangers + len(rowless)) for each in own[:1]] + own[1:]
            found += [] if matches else [FoundMirror(source, part, None)]
    return list(_merged(database, found))


def _by_kind(
    database: Database, matcher: Matcher, source: IndexSample, whole: Part
) -> list[tuple[Part, list[KeyMatch]]]:
    """Serial ids overlap, so points of several tables need a filter. It is written only if its values prove that."""
    for path, groups in list(_kinds(whole.points))[:_FIELDS_TRIED]:
        filters = {kind: _both(whole.filter, _equals(database, source, path, kind)) for kind in groups}
        parts = [Part(points, kind, filters[kind]) for kind, points in groups.items()]
        results = [(part, matcher.matches(source, part)[:1]) for part in parts]
        proven = [match for _, matches in results for match in matches if match.is_proven]
        tables = [match.rows.table for match in proven if path not in match.guess.paths]
        if 1 < len(tables) == len(set(tables)):
            return results
    return []


def _kinds(points: Sequence[SampledPoint]) -> Iterator[tuple[str, dict[str, list[SampledPoint]]]]:
    for path in sorted(path for path in points[0] if path and _NAMES_A_KIND.search(path.rpartition(".")[2])):
        groups = defaultdict(list)
        for point in points:
            groups[str(point[path][0]) if len(point.get(path, ())) == 1 else ""].append(point)
        if 1 < len(groups) <= _MOST_KINDS and "" not in groups:
            yield path, dict(sorted(groups.items()))


def written_sql(database: Database, table: Table, path: str) -> str:
    """A column, or a path into one, as SQL for the configuration."""
    column, *steps = (path,) if path in table.columns else map(str, parse_path(path))
    return database.value_sql(column, steps)


def _equals(database: Database, source: IndexSample, path: str, value: str) -> str | Mapping[str, str]:
    return f"{written_sql(database, source.table, path)} = {sql_literal(value)}" if source.table else {path: value}


def _both(first: str | Mapping[str, str] | None, second: str | Mapping[str, str]) -> str | Mapping[str, str]:
    """Only a table's part can have a filter already."""
    return f"{first} AND {second}" if first else second


def _without_strangers(
    database: Database, source: IndexSample, part: Part, match: KeyMatch, all_matches: list[KeyMatch]
) -> FoundMirror:
    """Chunks of web pages or files may lie among those of rows. A few points without a key are a finding, though."""
    strangers = [point for point in part.points if not any(has_key(each, point) for each in all_matches)]
    path, prefix = match.guess.paths[0], match.guess.prefix
    have_no_source = all(point.get(path) == ["None"] for point in strangers)
    if not strangers or (len(strangers) <= 0.1 * len(part.points) and not have_no_source):
        return FoundMirror(source, part, match)
    if source.table and path:
        key = written_sql(database, source.table, path)
        if prefix:
            only = f"starts_with({key}, {sql_literal(prefix)})"
        elif have_no_source:
            only = f"{key} IS DISTINCT FROM 'None'"
        else:
            only = f"{key} IS NOT NULL" if all(path not in point for point in strangers) else ""
        if only:
            return FoundMirror(source, replace(part, filter=_both(part.filter, only)), match)
    return FoundMirror(source, part, match, len(strangers))


def _merged(database: Database, found: list[FoundMirror]) -> Iterator[FoundMirror]:
    """Collections that each hold some rows of one table, such as one for each user, are one mirror."""
    alike: defaultdict[object, list[FoundMirror]] = defaultdict(list)
    for each in found:
        is_a_whole_collection = any(each.part is part for part in each.source.parts)
        alike[(each.match.rows, each.match.guess) if each.match and is_a_whole_collection else id(each)].append(each)
    for first, *others in alike.values():
        source, parts = first.source, [each.part for each in (first, *others)]
        listing = source.table and collections_table(database, source.table, source.layout)
        if not (others and _are_disjoint([first, *others]) and listing and source.layout and source.layout.collections):
            yield from (first, *others)
            continue
        names = [part.name for part in parts]
        is_all = len(parts) == sum(bool(part.points) for part in source.parts)
        only = None if is_all else in_collections(database, listing, source.layout.collections, names)
        yield replace(first, part=Part([point for part in parts for point in part.points], "", only))
