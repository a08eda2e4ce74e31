"""Drafts the `files` sections."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from psycopg.sql import Identifier

from stocktake.db.tables import Table
from stocktake.discover import doubts
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.excuses import excuse, unexplained
from stocktake.discover.file_columns import FILE_WORDS, Candidate
from stocktake.discover.layout import Layout
from stocktake.discover.matches import Match
from stocktake.discover.place import Place
from stocktake.discover.roles import assign_roles
from stocktake.discover.searches import mentions_of, thorough_matches
from stocktake.discover.toml_text import Block, Option
from stocktake.text import plural

_MOST_GUESSES = 5
_SECONDS_FOR_MENTIONS = 15


def files_registry(draft: Draft, database: Database, table: Table, suffix: str) -> RegistryDraft:
    """The table's own registry if it is free to take files; otherwise a second one on the same table."""
    name, own = database.name(table), draft.registry_of(table)
    if own and own.takes_files and not own.has_files:
        return own
    registry = draft.register(f"{name}.{suffix}" if own else name, table, extra=own is not None)
    registry.head.set("table", name if registry.code != name else None)
    return registry


def add_files(draft: Draft, database: Database, known: Mapping[Place, set[str]], columns: Iterable[Candidate]) -> None:
    """`known` holds, for each place, the paths that a framework's own table accounts for."""
    matches: dict[Place, list[Match]] = {place: [] for place in known}
    unmatched, texts = [], []
    for column in columns:
        found = thorough_matches(database, column, list(known))
        for place, each in found.items():
            matches[place].append(each)
        if column.form == "text":
            texts.append(column if found else replace(column, samples=[]))
        elif not found and FILE_WORDS.search(column.column.name):
            unmatched.append(replace(column, samples=column.samples[:20]))
    likely = [each for each in unmatched if each.sounds_like_files and each.form == "scalar"]
    lost = [each for each in unmatched if doubts.seems_lost(each, [*chain(*matches.values())])]
    for place, paths in known.items():
        unread = _seek_mentions(database, place, matches[place], texts, paths)
        ranked = assign_roles(matches[place], paths)
        _add_place(draft, database, place, ranked, likely, paths)
        if active := [each for each in ranked if each.role != "guess"]:
            unread = [each.candidate.label for each in active if not each.is_whole] + unread
            draft.attention += doubts.about_rest(place, unexplained(place, active, paths), unread)
            while lost:
                _guess(draft, database, place, lost[0], "none of its files is there")
                draft.attention.append(doubts.about_lost(lost.pop(0)))


def _seek_mentions(
    database: Database, place: Place, matches: list[Match], texts: Sequence[Candidate], known: set[str]
) -> list[str]:
    """Adds the text columns that mention a file which nothing else explains. Returns those not searched in full."""
    rest = unexplained(place, matches, known.union(*(each.files for each in matches)))
    deadline, unread = time.monotonic() + _SECONDS_FOR_MENTIONS, []
    for text in (each for each in texts if rest and database.can_read(each.table)):
        mentions = mentions_of(database, text, rest) if time.monotonic() < deadline else None
        if mentions is None:
            unread.append(text.label)
        elif mentions:
            wider = replace(text, samples=[*mentions, *text.samples])
            if match := thorough_matches(database, wider, [place]).get(place):
                matches[:] = [*(each for each in matches if each.candidate is not text), match]
    return unread


def _add_place(
    draft: Draft,
    database: Database,
    place: Place,
    matches: Sequence[Match],
    unmatched: Sequence[Candidate],
    known: set[str],
) -> None:
    active = [each for each in matches if each.role != "guess"]
    blocks = [_add(draft, database, place, each) for each in active]
    blocks += _hold_for_unread(draft, database, place, unmatched, known)
    if blocks:
        excuse(draft, blocks[0], place, active, known)
    guesses = [
        (each.candidate, f"{_evidence(each)}, by chance or as copies")
        for each in matches
        if each.role == "guess" and each.candidate.form == "scalar"
    ]
    if not place.claimed:
        untried = (each for each in unmatched if database.can_read(each.table) and not (blocks and each.samples))
        for each in untried:
            if place.code and active and not (each.is_history or database.is_sampled_in_part(each.table)):
                _keep_for_later(draft, database, place, each, active[0].layout)
            else:
                guesses.append((each, "only its name says so"))
    for candidate, why in guesses[:_MOST_GUESSES]:
        _guess(draft, database, place, candidate, why)
    if not blocks and not place.claimed:
        reason = (
            "No sampled column names a file in {}" if place.paths else "{} holds no file, so no column can be tried"
        )
        draft.attention.append(
            f"{reason.format(place.root)}. Nothing checks it until a `files` section names the column."
        )


def _evidence(match: Match) -> str:
    return f"{len(match.hits):,} of {plural(match.tried, 'sampled value')} name{'s' * (match.tried == 1)} a file there"


def _add(draft: Draft, database: Database, place: Place, match: Match) -> Block:
    candidate, is_owner = match.candidate, match.role == "owner"
    if is_owner:
        registry = files_registry(draft, database, candidate.table, candidate.column.name)
        place.code = place.code or registry.code
    else:
        registry = _keeper(draft, database, place, candidate)
    draft.attention += doubts.about_match(match, place, registry.code)
    block = registry.part("files").set("root", None if registry.folder == place.store.location else place.root)
    block.set("column", candidate.column.name, _evidence(match)).set("path", match.path_sql())
    if match.layout.prefixes and not match.layout.needs_sql:
        block.set("strip_prefix", match.layout.prefixes[0])
    block.set("size", match.size_column(place) if is_owner else None, "equals the size of the sampled files")
    verb = "names" if is_owner else "mentions"
    draft.found.append(f"{candidate.label} {verb} the files in {place.root} ({_evidence(match)})")
    return block


def _keeper(draft: Draft, database: Database, place: Place, candidate: Candidate) -> RegistryDraft:
    # The first code of a root reports its stray files, so this one sorts after the owner's.
    code = f"{place.code}+{candidate.label}" if place.code else candidate.label
    registry = draft.register(code, candidate.table, extra=True)
    registry.head.set("table", database.name(candidate.table))
    registry.head.set("where", "false", "only keeps these files from being stray; a value without one is no fault")
    return registry


def _keep_for_later(draft: Draft, database: Database, place: Place, candidate: Candidate, layout: Layout) -> None:
    """The first upload to a column that is still empty must not be a stray file."""
    registry = _keeper(draft, database, place, candidate)
    registry.head.why = f"{candidate.label} is empty so far. If it is for files in {place.root}, remove `where`."
    block = registry.part("files").set("root", place.root).set("column", candidate.column.name)
    block.set("strip_prefix", next(iter(layout.prefixes), None))


def _hold_for_unread(
    draft: Draft, database: Database, place: Place, columns: Sequence[Candidate], known: set[str]
) -> list[Block]:
    """While a likely column cannot be read, the files that nothing else names must not be called stray."""
    blocks = []
    for candidate in columns if not known.issuperset(place.paths) and not place.claimed else ():
        if not database.can_read(candidate.table):
            why = (
                "Judged by its name alone, as the table could not be read. Until it can, no file here counts as stray."
            )
            registry = files_registry(draft, database, candidate.table, candidate.column.name)
            blocks.append(registry.part("files", why).set("root", place.root).set("column", candidate.column.name))
    return blocks


def _guess(draft: Draft, database: Database, place: Place, candidate: Candidate, why: str) -> None:
    own, name = draft.registry_of(candidate.table), database.name(candidate.table)
    why = f"Guess: {candidate.column.name} may name files in {place.root}; {why}."
    options = {"root": place.root, "column": candidate.column.name}
    if candidate.form != "scalar":
        options["path"] = candidate.value_sql(Identifier(candidate.column.name)).as_string()
    if own and own.takes_files and not any(part.header[-1] == "files" for part in own.parts):
        own.part("files", why, active=False).options = [Option(*option) for option in options.items()]
    elif (code := f"{name}.{candidate.column.name}") not in draft.registries:
        draft.section("registry", code, why=why, active=False).set("table", name).set("files", options)
