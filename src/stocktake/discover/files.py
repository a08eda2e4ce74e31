"""Drafts the `files` sections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.excuses import excuse
from stocktake.discover.file_columns import Candidate, Match, matches_among
from stocktake.discover.layout import Layout
from stocktake.discover.place import Place
from stocktake.discover.roles import assign_roles
from stocktake.discover.toml_text import Block
from stocktake.text import plural

_MOST_GUESSES = 5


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
    unmatched = []
    for column in columns:
        found = matches_among(column, list(known))
        for place, each in found.items():
            matches[place].append(each)
        if not found and column.sounds_like_files and column.form == "scalar":
            unmatched.append(replace(column, samples=column.samples[:1]))
    for place, paths in known.items():
        _add_place(draft, database, place, assign_roles(matches[place], paths), unmatched, paths)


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
        (each.candidate, f"{_evidence(each)}, by chance or as copies") for each in matches if each.role == "guess"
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
    if match.layout.only_prefixed and not match.is_shared:
        draft.attention.append(f"{candidate.label} also names files outside {place.root}, and nothing checks those.")
    elif match.is_shared and not is_owner:
        draft.attention.append(
            f"{candidate.label} names files in {place.root} and elsewhere. To find its missing files, replace "
            f"the `where` of {registry.code} by a condition for the rows whose files lie there."
        )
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
    if candidate.form != "scalar":
        return
    why = f"Guess: {candidate.column.name} may name files in {place.root}; {why}."
    if own and own.takes_files and not any(part.header[-1] == "files" for part in own.parts):
        own.part("files", why, active=False).set("root", place.root).set("column", candidate.column.name)
    elif (code := f"{name}.{candidate.column.name}") not in draft.registries:
        block = draft.section("registry", code, why=why, active=False).set("table", name)
        block.set("files", {"root": place.root, "column": candidate.column.name})
