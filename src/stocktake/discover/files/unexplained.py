"""Writes into the draft what the rules leave open: files to ignore, roots that nothing watches, and likely columns."""

from collections.abc import Mapping, Sequence

from stocktake.db.tables import Table
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft, some
from stocktake.discover.files.anchors import Anchor, anchors_of
from stocktake.discover.files.leftovers import Leftovers, sort_leftovers
from stocktake.discover.files.place import Place
from stocktake.discover.files.survey import Findings, Survey
from stocktake.paths import base_name
from stocktake.references.template import source_text

_MOST_GUESSES = 3


def add_unexplained(
    draft: Draft, database: Database, survey: Survey, findings: Findings, of_frameworks: Mapping[str, Table | None]
) -> None:
    """`of_frameworks` holds the roots that a framework checks, each with a table whose files it checks there."""
    for place in survey.places:
        _hold_for_unread_tables(draft, database, place)
        registry = draft.registry_at(place.root)
        if not registry and (table := of_frameworks.get(place.root)):
            registry = draft.registry_for_files(table, database.name(table))
        if registry:
            _add_root_options(draft, registry, place, sort_leftovers(place, findings.rules))
        elif place.root not in of_frameworks:
            _add_unmonitored(draft, place)
    _add_guesses(draft, database, survey, findings)
    if findings.cut_short:
        draft.attention.append(
            f"These were too large to search to the end: {some(findings.cut_short)}. A rule for a few of their rows "
            "may be missing. A file that they mention is still never stray."
        )


def _add_root_options(draft: Draft, registry: RegistryDraft, place: Place, leftovers: Leftovers) -> None:
    patterns = [*leftovers.housekeeping, *leftovers.unknown]
    if patterns or place.sidecars:
        block = registry.file_rule_at(place.root) or registry.part("files", root=place.root).set("root", place.root)
        if not block.strings("derived"):
            block.set("derived", place.sidecars, "files that lie beside another, and stay as long as that one does")
        block.set("ignore", list(dict.fromkeys((*block.strings("ignore"), *patterns))) or None, "not checked")
    if leftovers.unknown:
        draft.attention.append(
            f"Nothing explains {some(leftovers.unknown)} in {place.root}, so `ignore` leaves that unchecked. If rows "
            "should have those files, write their rule and take them out of `ignore`."
        )


def _add_unmonitored(draft: Draft, place: Place) -> None:
    code = base_name(place.root.rstrip("/")).strip(". ") or "files"
    draft.register(code, None).part("files", root=place.root).set("root", place.root, "no rule yet")
    reason = f"No row explains a file in {place.root}" if place.paths else f"{place.root} holds no file to learn from"
    draft.attention.append(
        f"{reason}, so `check` reports it as unmonitored. Write its rule, or run `init --update` once the application "
        "has stored some files there."
    )


def _hold_for_unread_tables(draft: Draft, database: Database, place: Place) -> None:
    """While a likely column cannot be read, the files that nothing else explains must not be called stray."""
    unread = (table for table in database.tables if not database.can_read(table) and draft.registry_of(table))
    for table in unread if place.unexplained else ():
        names = [name for name, column in table.columns.items() if column.category == "S" and hints.names_files(name)]
        if names:
            block = draft.registry_for_files(table, database.name(table)).part("files", root=place.root)
            templates = [f"{{{source_text((name,))}}}" for name in names]
            block.set("root", place.root).set("owns", templates, "a guess from names, as the table could not be read")


def _add_guesses(draft: Draft, database: Database, survey: Survey, findings: Findings) -> None:
    """Columns that look as if they named files, although none of those was found."""
    with_rules = {rule.anchor.table for rule in findings.rules}
    lost = [
        anchor
        for oid, sample in survey.samples.items()
        if oid not in findings.passed_over and not hints.is_about_the_past(sample.table.name)
        for anchor in anchors_of(sample)
        if _seems_lost(anchor, survey.places, has_a_rule=sample.table in with_rules)
    ]
    for anchor in lost[:_MOST_GUESSES]:
        why = f"Guess: {anchor.column} may name files, but none of them was found."
        block = draft.registry_for_files(anchor.table, database.name(anchor.table)).part("files", why, active=False)
        block.set("root", survey.places[0].root).set("column", anchor.column)
    if lost:
        draft.attention.append(
            f"{some([anchor.label for anchor in lost])} may name files, but none of them was found. Either they are "
            "lost, or they lie in a folder that was not given. Nothing checks them until they have a rule."
        )


def _seems_lost(anchor: Anchor, places: Sequence[Place], *, has_a_rule: bool) -> bool:
    if anchor.source[1:] or not (anchor.sounds_like_files and anchor.holds_file_names):
        return False
    values = [value for _, value in anchor.entries]
    # Beside a column that leads to the file, a bare name is the one that the file was uploaded under.
    if any("//" in value for value in values) or (has_a_rule and not all("/" in value for value in values)):
        return False
    return not any(path.endswith(base_name(each)) for each in values for place in places for path in place.near(each))
