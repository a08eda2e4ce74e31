"""Finds the columns whose content links to files, or to the rows that stand for files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Identifier

from stocktake.db.tables import Table
from stocktake.discover import hints
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Sample
from stocktake.discover.files.shapes import is_word
from stocktake.discover.files.trials import splits
from stocktake.files.link_parser import Link, links_in, spellings, without_query

_MOST_LINKS = 2000  # from one column
_MORE_ROWS = 500
_MOST_PREFIXES = 3
_PREFIX = re.compile(r"""(?!.*//)[^\s?#"'<>%]*\w[^\s?#"'<>%]*/""")
_UUID = re.compile(r"(.*/)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


@dataclass
class LearntLinks:
    sample: Sample
    column: str
    prefix: str
    hosts: list[str]
    resolved: int
    tried: int
    place: Place | None = None
    to: Table | None = None  # by its key
    may_be_served: bool = False  # the application seems to answer some of the links itself, with no file


def links_of(sample: Sample, column: str) -> list[Link]:
    links: dict[Link, None] = {}
    if sample.table.columns[column].category in "SUA":
        for text in sample.columns[column]:
            if "/" in text and len(links) < _MOST_LINKS:
                links |= dict.fromkeys(links_in(text))
    return list(links)


def links_to_files(sample: Sample, column: str, place: Place, routes: tuple[str, ...]) -> Iterator[LearntLinks]:
    """Marks the files that the links lead to as explained. A prefix that ends in one of `routes` is no folder."""
    links = links_of(sample, column)
    votes = Counter(
        prefix
        for link in links
        for prefix, rest in splits(link.path)
        if _is_a_prefix(prefix, routes) and _file(place, rest)
    )
    taken: list[str] = []
    for prefix in sorted(votes, key=lambda prefix: (-votes[prefix], len(prefix)))[:_MOST_PREFIXES]:
        if any(prefix.startswith(other) or other.startswith(prefix) for other in taken):
            continue
        if not sample.is_whole:
            sample.add_rows(SQL("strpos({}::text, {}) > 0").format(Identifier(column), prefix), _MORE_ROWS)
            links = links_of(sample, column)
        files = {link: _file(place, rest) for link in links if (rest := link.after(prefix))}
        outcomes = {link: bool(path) for link, path in files.items() if path or link.surely_names_a_file}
        is_a_route = any(_lacks_only_its_extension(place, link, prefix) for link in outcomes if not files[link])
        if not is_a_route and (rule := _rule(sample, column, prefix, outcomes)):
            rule.place, rule.may_be_served = place, _may_be_served(rule, place, outcomes)
            taken.append(prefix)
            place.unexplained.difference_update(path for link, path in files.items() if link.host in ("", *rule.hosts))
            yield rule


def links_to_rows(
    sample: Sample, column: str, tables: Sequence[Table], routes: tuple[str, ...]
) -> Iterator[LearntLinks]:
    """Links such as `/assets/UUID`. A number would fit any table, so only UUIDs are tried."""
    targets = [table for table in tables if [table.columns[name].base_type for name in table.key] == ["uuid"]]
    by_prefix: defaultdict[str, dict[Link, str]] = defaultdict(dict)
    if targets:
        for link in links_of(sample, column):
            if (found := _UUID.fullmatch(without_query(link.path))) and _is_a_prefix(found[1], routes):
                by_prefix[found[1]][link] = found[2]
    for prefix, ids in sorted(by_prefix.items(), key=lambda item: -len(item[1]))[:_MOST_PREFIXES]:
        for target in targets:
            rows = Sample(sample.database, target, target.key)
            rows.add_rows(rows.is_among(target.key[0], sorted(set(ids.values()))), len(ids))
            known = set(rows.columns[target.key[0]])
            if rule := _rule(sample, column, prefix, {link: each in known for link, each in ids.items()}):
                rule.to = target
                yield rule
                break


def _is_a_prefix(prefix: str, routes: tuple[str, ...]) -> bool:
    """A bare "/" is none, as it would make every link to a page a broken link to a file."""
    return bool(_PREFIX.fullmatch(prefix)) and not prefix.endswith(routes)


def _lacks_only_its_extension(place: Place, link: Link, prefix: str) -> bool:
    """Such a link works, so the prefix leads to the application and not to a folder."""
    return place.starting_with(f"{without_query(link.after(prefix) or '')}.") != []


def _may_be_served(rule: LearntLinks, place: Place, outcomes: Mapping[Link, bool]) -> bool:
    """Whether links fail in most rows, or below an absent folder whose name recurs or sounds like a route."""
    ours = {link: works for link, works in outcomes.items() if link.host in ("", *rule.hosts)}
    rows = [[ours[link] for link in links_in(text) if link in ours] for text in rule.sample.columns[rule.column]]
    failing = sum(not all(row) for row in rows)
    rests = [without_query(link.after(rule.prefix) or "") for link, works in ours.items() if not works]
    firsts = Counter(rest.partition("/")[0] for rest in rests if "/" in rest)
    absent = (name for name in firsts if is_word(name) and place.starting_with(f"{name}/") == [])
    is_a_route = any(firsts[name] > 2 or hints.is_a_route(name) for name in absent)
    return is_a_route or (failing > 2 and 2 * failing > sum(map(bool, rows)))


def _file(place: Place, rest: str) -> str | None:
    return next(filter(None, map(place.listed, spellings(rest))), None)


def _rule(sample: Sample, column: str, prefix: str, outcomes: Mapping[Link, bool]) -> LearntLinks | None:
    """A host is the site's own if any link on it resolves. That its other links do not is then a loss."""
    tried, resolved = Counter(link.host for link in outcomes), Counter(link.host for link in outcomes if outcomes[link])
    hosts = sorted(filter(None, resolved))
    total, good = (sum(counts[host] for host in ("", *hosts)) for counts in (tried, resolved))
    return LearntLinks(sample, column, prefix, hosts, good, total) if good and 2 * good >= total - 2 else None
