"""Writes into the draft what was learnt: the rules, the options that the files bear out, and what is left open."""

import glob
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from threading import Event
from typing import NamedTuple

from psycopg.sql import SQL

from stocktake.core.config.blocks import Block, one_or_list
from stocktake.core.errors import Unreadable
from stocktake.core.paths import base_name
from stocktake.core.text import plural, some_of
from stocktake.db.tables import NUMBER_TYPES
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.files.learner import LearntRule
from stocktake.discover.files.leftovers import sort_leftovers
from stocktake.discover.files.links import LearntLinks
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Anchor
from stocktake.discover.files.survey import Survey
from stocktake.files.checksums import parse_checksum
from stocktake.files.digests import has_checksums
from stocktake.files.template import EACH, Source, seconds_in, source_text
from stocktake.frameworks.base import FrameworkProposal
from stocktake.integrations.file_store import FileFacts

_FILES_COMPARED = 40
_FILES_READ = 8
_BYTES_READ = 64 * 10**6
_CLOCKS_MAY_DIFFER_BY = 15 * 3600  # seconds, since a column may hold local time
_A_WHILE = 3600  # seconds, as the default `grace`
_SMALLEST_TIME = 10**8  # seconds since 1970
_MOST_GUESSES = 3
_NAME = re.compile(r"[\w.%+-]{1,255}\.\w{2,5}|[\w-]{16,255}")
_MOST_NAMES = 1000
_FEW_OLD_NAMES = 2


def add_findings(draft: Draft, survey: Survey, known: FrameworkProposal) -> None:
    _add_rules(draft, survey)
    _add_logs(draft, survey)
    _add_unexplained(draft, survey, known)
    _add_guesses(draft, survey)
    if cut_short := survey.learner.tables.cut_short:
        draft.attention.append(
            f"These were too large to search to the end: {some_of(cut_short)}. A rule for a few of their rows "
            "may be missing. A file that they mention is still never stray."
        )


def _add_rules(draft: Draft, survey: Survey) -> None:
    for rule in survey.learner.rules:
        anchor, place = rule.anchor, rule.place
        registry = draft.registry_for_files(anchor.table)
        block = registry.part("files", root=place.root)
        block.set("root", None if registry.folder == place.store.location else place.root)
        prefixes = dict.fromkeys(prefix for trial in (*rule.main, *rule.owns) for prefix in trial.prefixes)
        block.set("strip_prefix", one_or_list(list(prefixes)))
        if rule.main:
            _add_main_file(draft, rule, block)
        elif anchor in survey.learner.spread:
            draft.attention.append(
                f"{anchor.label} names files in several folders, and no column says in which. Those in {place.root} "
                "are kept, but a missing one is not reported until that rule has a `template` and a `where`."
            )
        if rule.owns:
            _add_extras(draft, rule, block)
    for link in survey.links:
        _add_link(draft, link)


def _add_main_file(draft: Draft, rule: LearntRule, block: Block) -> None:
    anchor, root, texts = rule.anchor, rule.place.root, [trial.text for trial in rule.main]
    found, tried = len(rule.found), len(rule.tried)
    evidence = f"{found:,} of {plural(tried, 'value')} tried had a file"
    is_a_column = rule.main[0].is_whole_path and texts == [f"{{{anchor.text}}}"]
    if anchor.is_list:
        column, separator = SQL(anchor.sample.database.quoted(anchor.column)), anchor.sample.separator(anchor.column)
        block.set("column", anchor.column, evidence)
        block.set("path", SQL("btrim(unnest(string_to_array({}, {})))").format(column, separator).as_string())
    elif is_a_column and not anchor.has_several_values:
        block.set("column", anchor.text if anchor.source[1:] else anchor.column, evidence)
    else:
        block.set("template", one_or_list(texts), evidence)
    if condition := " AND ".join(each.sql for each in rule.exemptions if each.sql):
        block.set("where", condition, "the other rows have no file here")
        draft.attention.append(
            f"Rows of {anchor.table.name} need a file in {root} only where {condition}, since the others seem to have "
            "theirs elsewhere, or none. If that is wrong, remove that `where`, or run `init` with their folder too."
        )
    if 2 * found < tried:
        draft.attention.append(
            f"Most of the files that {anchor.label} names are not in {root}, so `check` reports them as missing. "
            "If they lie elsewhere, give its rule a `where`."
        )
    for option, value in options_of(rule):
        block.set(option, value)
    what = f"{anchor.label} names files" if is_a_column else f"{anchor.table.name} has its files at {some_of(texts)}"
    draft.found.append(f"{what} in {root} ({evidence})")


def _add_extras(draft: Draft, rule: LearntRule, block: Block) -> None:
    texts, tried = [trial.text for trial in rule.owns], rule.anchor.sample.size
    rows = len({entry.row for trial in rule.owns for entry in trial.files})
    block.set("owns", texts, f"{rows:,} of {plural(tried, 'row')} tried had such files")
    draft.found.append(f"{rule.anchor.table.name} owns {some_of(texts)} in {rule.place.root}")


def _add_link(draft: Draft, link: LearntLinks) -> None:
    table, database, root = link.sample.table, link.sample.database, link.place.root if link.place else None
    label, evidence = f"{table.name}.{link.column}", f"{link.resolved:,} of {plural(link.tried, 'link')} tried worked"
    registry = draft.registry_for_files(table)
    if link.may_be_served:
        block = registry.part("links", "Guess: some of these links may work without a file.", active=False)
        draft.attention.append(
            f"Some links to {link.prefix} in {label} have no file, and the application may answer them itself. "
            "If it does not, switch on that `links` section, which is commented out."
        )
    else:
        block = registry.part("links", root=root)
        draft.found.append(f"{label} links to {link.prefix} ({evidence})")
    block.set("column", link.column, evidence).set("prefix", link.prefix).set("root", root)
    block.set("to", f"{database.name(link.to)}.{link.to.key[0]}" if link.to else None)
    block.set("hosts", link.hosts or None)


class _File(NamedTuple):
    row: int
    path: str
    facts: FileFacts


def options_of(rule: LearntRule) -> Iterator[tuple[str, str | bool]]:
    is_a_folder = rule.main[0].is_a_folder
    found = {entry: paths for trial in rule.main for entry, paths in trial.files.items()}
    paths = {entry: each[0] for entry, each in found.items() if len(each) == 1 or is_a_folder}
    chosen = list(paths.items())[:_FILES_COMPARED]
    files = [_File(entry.row, path, facts) for entry, path in chosen if (facts := rule.place.facts(path))]
    if not files:
        return
    sample = rule.anchor.sample
    sources = [source for source in sample.sources if EACH not in source]
    of_one_file = [] if rule.anchor.has_several_values or is_a_folder else sources
    size = next((source for source in of_one_file if _holds_sizes(source, sample.texts(source), files)), None)
    # Where a row describes two forms of its file, `packed_hash` goes with `packed_size`.
    form = source_text(size).removesuffix("size") if size else ""
    checksum = _checksum(rule, sorted(of_one_file, key=lambda each: not source_text(each).startswith(form)), files)
    yield from ((name, source_text(found)) for name, found in (("size", size), ("checksum", checksum)) if found)
    every = (rule.place.facts(path) for path in paths.values())
    if not (size or checksum or is_a_folder) and all(facts.size for facts in every if facts):
        yield "nonempty", True
    if changed := _changed(rule, files):
        yield "changed", changed


def _agree(outcomes: Sequence[bool]) -> bool:
    """A site may have a damaged file or two. Many would rather show that the column means something else."""
    wrong = outcomes.count(False)
    return 2 * wrong < len(outcomes) and wrong <= max(1, len(outcomes) // 5)


def _holds_sizes(source: Source, texts: Sequence[str], files: Sequence[_File]) -> bool:
    pairs = [(texts[file.row], str(file.facts.size)) for file in files if texts[file.row]]
    equal = {stored for stored, actual in pairs if stored == actual}
    # A default of 0 or -1 in rows that predate the column is no truncated file.
    if any(stored != actual and (stored == "0" or not stored.isdigit()) for stored, actual in pairs):
        return False
    is_no_coincidence = hints.is_size(" ".join(source)) or len(equal) > 2
    return is_no_coincidence and _agree([stored == actual for stored, actual in pairs])


def _checksum(rule: LearntRule, sources: Sequence[Source], files: Sequence[_File]) -> Source | None:
    """Some such columns hold the digest of a path or of the upload as it arrived, so the files have to be read."""
    store, small_first = rule.place.store, sorted(files, key=lambda file: file.facts.size > _BYTES_READ // _FILES_READ)
    for source in sources:
        texts = rule.anchor.sample.texts(source)
        checksums = {row: checksum for row, _ in rule.found if (checksum := parse_checksum(texts[row]))}
        if any(texts[row] and row not in checksums for row, _ in rule.found):
            continue
        outcomes: list[bool] = []
        budget = _BYTES_READ
        for file in [each for each in small_first if each.row in checksums][:_FILES_READ]:
            checksum, budget = checksums[file.row], budget - file.facts.size
            with suppress(Unreadable):  # A file that cannot be read is no evidence either way.
                is_free = not store.reading_is_paid or (checksum.algorithm == "md5" and store.md5(file.path))
                if is_free and budget >= 0:
                    outcomes.append(has_checksums(store, file.path, None, {checksum}, Event()))
        if _agree(outcomes):
            return source
    return None


def _changed(rule: LearntRule, files: Sequence[_File]) -> str | None:
    """A time that keeps moving on, as with each view, would keep a lost file pending for ever."""
    sample, ranks = rule.anchor.sample, {}
    for name, texts in sample.columns.items():
        is_a_time = hints.is_time_of_change(name) or hints.is_time_of_upload(name)
        column, is_an_id = sample.table.columns[name], hints.refers_to_a_row(name)
        if is_a_time and (column.category == "D" or (column.base_type in NUMBER_TYPES and not is_an_id)):
            times = [(seconds_in(texts[file.row] or "0"), file.facts.modified) for file in files]
            is_the_files = _agree([_SMALLEST_TIME < stored <= made + _CLOCKS_MAY_DIFFER_BY for stored, made in times])
            if is_the_files or _agree([_SMALLEST_TIME < stored <= time.time() - _A_WHILE for stored, _ in times]):
                ranks[name] = is_the_files, hints.likeness(name, rule.anchor.text), hints.is_time_of_change(name)
    return max(ranks, key=ranks.__getitem__, default=None)


def _add_unexplained(draft: Draft, survey: Survey, known: FrameworkProposal) -> None:
    for place in survey.places:
        _hold_for_unread_tables(draft, survey.database, place)
        registry = draft.registry_at(place.root)
        if not registry and (table := known.file_tables.get(place.root)):
            registry = draft.registry_for_files(table)
        if registry:
            _add_root_options(draft, registry, place, survey.learner.rules)
        elif place.root not in known.explained:
            _add_unmonitored(draft, place)


def _add_root_options(draft: Draft, registry: RegistryDraft, place: Place, rules: Sequence[LearntRule]) -> None:
    housekeeping, unknown = sort_leftovers(place, rules)
    patterns = housekeeping + unknown
    if patterns or place.sidecars:
        block = registry.file_rule_at(place.root) or registry.part("files", root=place.root).set("root", place.root)
        if not block.strings("derived"):
            block.set("derived", place.sidecars, "files that lie beside another, and stay as long as that one does")
        block.set("ignore", list(dict.fromkeys((*block.strings("ignore"), *patterns))) or None, "not checked")
    if unknown:
        draft.attention.append(
            f"Nothing explains {some_of(unknown)} in {place.root}, so `ignore` leaves that unchecked. If "
            "rows should have those files, write their rule and take them out of `ignore`."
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
    if not place.unexplained:
        return
    for table in unread:
        names = [name for name, column in table.columns.items() if column.category == "S" and hints.names_files(name)]
        if names:
            block = draft.registry_for_files(table).part("files", root=place.root)
            templates = [f"{{{source_text((name,))}}}" for name in names]
            block.set("root", place.root).set("owns", templates, "a guess from names, as the table could not be read")


def _add_guesses(draft: Draft, survey: Survey) -> None:
    """Columns that look as if they named files, although none of those was found."""
    with_rules, lost = {rule.anchor.table for rule in survey.learner.rules}, []
    for sample in survey.samples.values():
        if not hints.is_about_the_past(sample.table.name):
            has_a_rule = sample.table in with_rules
            lost += [each for each in survey.anchors[sample] if _seems_lost(each, survey.places, has_a_rule=has_a_rule)]
    for anchor in lost[:_MOST_GUESSES]:
        why = f"Guess: {anchor.column} may name files, but none of them was found."
        block = draft.registry_for_files(anchor.table).part("files", why, active=False)
        block.set("root", survey.places[0].root).set("column", anchor.column)
    if lost:
        draft.attention.append(
            f"{some_of([anchor.label for anchor in lost])} may name files, but none of them was found. Either they are "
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


def _add_logs(draft: Draft, survey: Survey) -> None:
    """A table is taken for a log only if it is named as one, and mostly repeats the files that rules explain."""
    ruled = {rule.anchor.table.oid for rule in survey.learner.rules}
    logs = (each for oid, each in survey.samples.items() if oid not in ruled and hints.is_log(each.table.name))
    skipped = []
    for log in logs:
        for column in (name for name in log.columns if log.table.columns[name].category in "SUA"):
            named = [(path, place) for place in survey.places for path in _named_files(log.columns[column], place)]
            alone = sum(path in place.unexplained for path, place in named)
            repeated = len(named) - alone
            is_an_audit_log = hints.is_audit_log(log.table.name) and alone <= max(_FEW_OLD_NAMES, 2 * repeated)
            if named and (is_an_audit_log or (repeated > 1 and 4 * alone <= repeated)):
                skipped.append(f"{log.database.name(log.table)}.{column}")
    if skipped:
        why = "These logs repeat the names of files, and would keep a file from being stray after its row is gone."
        draft.section("mentions", why=why).set("skip", list(map(glob.escape, skipped)))
        draft.found.append(f"logs that keep no file alive: {some_of(skipped)}")


def _named_files(texts: Sequence[str], place: Place) -> set[str]:
    names = [name for text in texts for name in (base_name(text[-255:]), *_NAME.findall(text))][:_MOST_NAMES]
    near = ((name, path) for name in filter(None, names) for path in place.near(name))
    return {path for name, path in near if base_name(path) == name or (len(name) >= 16 and name in path)}
