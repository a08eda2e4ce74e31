"""Writes what was learnt about files into the draft, and says what is left for a person to settle."""

import glob
from collections.abc import Mapping, Sequence

from psycopg.sql import SQL

from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft, some
from stocktake.discover.files.anchors import Anchor, anchors_of
from stocktake.discover.files.file_facts import options_of
from stocktake.discover.files.learner import Rule
from stocktake.discover.files.leftovers import sort_leftovers
from stocktake.discover.files.links import LinkRule
from stocktake.discover.files.logs import logs_among
from stocktake.discover.files.place import Place
from stocktake.discover.files.survey import Findings, Survey
from stocktake.discover.toml_text import Block
from stocktake.references.template import source_text
from stocktake.text import plural

QUERIES = Queries(__file__)
_MOST_GUESSES = 3


class Drafting:
    def __init__(self, draft: Draft, database: Database, survey: Survey, findings: Findings) -> None:
        self._draft, self._database, self._survey, self._findings = draft, database, survey, findings

    def add_rules(self) -> None:
        for rule in self._findings.rules:
            self._add_rule(rule)
        for link in self._findings.links:
            self._add_link(link)
        for anchor in self._findings.spread:
            self._draft.attention.append(
                f"{anchor.label} names files in several folders, and no column says in which. They are kept, but a "
                "missing one is not reported until each folder has a rule with `column` and `where`."
            )

    def _registry(self, table: Table) -> RegistryDraft:
        """A catalog row whose stored counts are about rows cannot stand for files too."""
        own, name = self._draft.registry_of(table), self._database.name(table)
        if own and own.takes_files:
            return own
        code = f"{name}.files" if own else name
        if code not in self._draft.registries or self._draft.registries[code].table != table:
            registry = self._draft.register(code, table, extra=own is not None)
            code = registry.code
            registry.head.set("table", name if code != name else None)
        return self._draft.registries[code]

    def _add_rule(self, rule: Rule) -> None:
        anchor, place = rule.anchor, rule.place
        registry = self._registry(anchor.table)
        block = registry.part("files", root=place.root)
        block.set("root", None if registry.folder == place.store.location else place.root)
        if rule.main:
            self._add_main_file(rule, block)
        elif anchor.holds_file_names and anchor not in self._findings.spread and rule.owns[0].rate < 0.75:
            self._draft.attention.append(
                f"Only some of the names in {anchor.label} have a file in {place.root}, so a missing one is not "
                "reported. If each should have one, make the rule's `owns` its `template`."
            )
        if rule.owns:
            rows = len({entry.row for trial in rule.owns for entry in trial.files})
            evidence = f"{rows:,} of {plural(anchor.sample.size, 'row')} tried"
            block.set(
                "owns", [trial.text for trial in rule.owns], f"{evidence} {'has' if rows == 1 else 'have'} such files"
            )
            self._draft.found.append(
                f"{anchor.table.name} owns {some([each.text for each in rule.owns])} in {place.root}"
            )

    def _add_main_file(self, rule: Rule, block: Block) -> None:
        anchor, texts, found, tried = rule.anchor, [trial.text for trial in rule.main], len(rule.found), len(rule.tried)
        evidence = f"{found:,} of {plural(tried, 'value')} tried {'has its' if found == 1 else 'have their'} file"
        if anchor.is_list:
            column, separator = SQL(self._database.quoted(anchor.column)), anchor.sample.separator(anchor.column)
            block.set("column", anchor.column, evidence)
            block.set("path", QUERIES["list"].format(column=column, separator=separator).as_string())
        elif rule.main[0].is_whole_path and not texts[1:] and not anchor.has_several_values:
            block.set("column", anchor.column if len(anchor.source) == 1 else anchor.text, evidence)
        else:
            block.set("template", _one_or_list(texts), evidence)
        block.set("strip_prefix", _one_or_list([prefix for trial in rule.main for prefix in trial.prefixes]))
        if rule.exemptions:
            condition = " AND ".join(each.sql for each in rule.exemptions)
            block.set("where", condition, "the other rows have no file here")
            self._draft.attention.append(
                f"Rows of {anchor.table.name} need a file in {rule.place.root} only where {condition}, since none of "
                "the others has one there. If they should, remove that `where`, or run `init` with their folder too."
            )
        if 2 * found < tried:
            self._draft.attention.append(
                f"Most of the files that {anchor.label} names are not in {rule.place.root}, so `check` reports them as "
                "missing. If they lie elsewhere, give its rule a `where`."
            )
        for option, value in options_of(rule):
            block.set(option, value)
        self._draft.found.append(f"{anchor.table.name} has its files at {some(texts)} in {rule.place.root}: {evidence}")

    def _add_link(self, link: LinkRule) -> None:
        root = link.place.root if link.place else None
        evidence = (
            f"{link.resolved:,} of {plural(link.tried, 'link')} tried {'resolves' if link.resolved == 1 else 'resolve'}"
        )
        block = self._registry(link.sample.table).part("links", root=root).set("column", link.column, evidence)
        block.set("prefix", link.prefix).set("root", root).set("hosts", link.hosts or None)
        block.set("to", f"{self._database.name(link.to.table)}.{link.to.column}" if link.to else None)
        self._draft.found.append(f"{link.label} links to {link.prefix}: {evidence}")

    def add_logs(self) -> None:
        ruled = {rule.anchor.table.oid for rule in self._findings.rules} | {*self._findings.passed_over}
        samples = [sample for oid, sample in self._survey.samples.items() if oid not in ruled]
        logs = list(logs_among(samples, self._survey.places))
        names = {log: glob.escape(f"{self._database.name(log.sample.table)}.{log.column}") for log in logs}
        if certain := [name for log, name in names.items() if log.is_certain]:
            why = "These logs repeat the names of files, and would keep a file from being stray after its row is gone."
            self._draft.section("mentions", why=why).set("skip", certain)
            self._draft.found.append(f"logs that keep no file alive: {some(certain)}")
        if doubtful := [name for log, name in names.items() if not log.is_certain]:
            self._draft.attention.append(
                f"A file that {some(doubtful)} names is never stray. If that is only a log, add it to `mentions.skip`."
            )

    def add_the_rest(self, watched_by_frameworks: Mapping[str, Table | None]) -> None:
        """`watched_by_frameworks` holds, for each root, a table whose files a framework checks there."""
        for place in self._survey.places:
            self._hold_for_unread_tables(place)
            registry = self._draft.registry_at(place.root)
            if not registry and (table := watched_by_frameworks.get(place.root)):
                registry = self._registry(table)
            if registry or place.root in watched_by_frameworks:
                self._add_leftovers(place, registry)
            else:
                self._add_unmonitored(place)
        self._add_guesses()
        if self._findings.cut_short:
            self._draft.attention.append(
                f"These were too large to search to the end: {some(self._findings.cut_short)}. A rule for a few of "
                "their rows may be missing. A file that they mention is still never stray."
            )

    def _add_leftovers(self, place: Place, registry: RegistryDraft | None) -> None:
        left = sort_leftovers(place, [rule for rule in self._findings.rules if rule.place == place])
        if registry and (left.housekeeping or left.unknown):
            block = registry.file_rule_at(place.root) or registry.part("files", root=place.root).set("root", place.root)
            known = block.strings("ignore")
            block.set("ignore", list(dict.fromkeys((*known, *left.housekeeping, *left.unknown))), "not checked")
        if left.unknown:
            self._draft.attention.append(
                f"Nothing explains {some(left.unknown)} in {place.root}, so `ignore` leaves that unchecked. If rows "
                "should have those files, write their rule and take them out of `ignore`."
            )
        sampled = len(place.even_sample)
        explained = sampled - len(place.unexplained.intersection(place.even_sample))
        if sampled == len(place.paths):
            share = (
                f"{explained:,} of the {plural(sampled, 'file')} in {place.root} {'was' if explained == 1 else 'were'}"
            )
        else:
            least = "" if place.is_listed_in_full else "first "
            share = (
                f"about {100 * explained // sampled}% of the {least}{len(place.listing):,} files in {place.root} were"
            )
        rest = f". The rest may be stray, such as {left.stray[0]}" if left.stray and explained < 0.99 * sampled else ""
        self._draft.shares.append(f"{share} explained{rest}")

    def _add_unmonitored(self, place: Place) -> None:
        code = place.root.rstrip("/").rpartition("/")[2].strip(". ") or "files"
        self._draft.register(code, None).part("files", root=place.root).set("root", place.root, "no rule yet")
        reason = "No row explains a file in {}" if place.paths else "{} holds no file to learn from"
        self._draft.attention.append(
            f"{reason.format(place.root)}, so `check` reports it as unmonitored. Write its rule, or run `init --force` "
            "once the application has stored some files there."
        )

    def _hold_for_unread_tables(self, place: Place) -> None:
        """While a likely column cannot be read, the files that nothing else explains must not be called stray."""
        unread = (table for table in self._database.tables if not self._database.can_read(table))
        for table in unread if place.unexplained else ():
            for name, column in table.columns.items():
                if column.category == "S" and hints.names_files(name) and self._draft.registry_of(table):
                    why = "a guess from its name, as the table could not be read"
                    block = self._registry(table).part("files", root=place.root)
                    block.set("root", place.root).set("owns", [f"{{{source_text((name,))}}}"], why)

    def _add_guesses(self) -> None:
        """Columns that look as if they named files, although none of those was found."""
        ruled = {rule.anchor.table for rule in self._findings.rules} | {
            link.sample.table for link in self._findings.links
        }
        samples = (sample for sample in self._survey.samples.values() if sample.table not in ruled)
        lost = [anchor for sample in samples for anchor in anchors_of(sample) if self._seems_lost(anchor)]
        for anchor in lost[:_MOST_GUESSES]:
            why = f"Guess: {anchor.column} may name files, but none of them was found."
            block = self._registry(anchor.table).part("files", why, active=False)
            block.set("root", self._survey.places[0].root).set("column", anchor.column)
        if lost:
            self._draft.attention.append(
                f"{some([anchor.label for anchor in lost])} may name files, but none of them was found. Either they "
                "are lost, or they lie in a folder that was not given. Nothing checks them until they have a rule."
            )

    def _seems_lost(self, anchor: Anchor) -> bool:
        table = anchor.table
        if len(anchor.source) > 1 or not (anchor.sounds_like_files and anchor.holds_file_names):
            return False
        if hints.is_log(table.name) or hints.keeps_old_versions(table.name) or table.oid in self._findings.passed_over:
            return False
        values = [value for _, value in anchor.entries]
        is_near = any(
            path.endswith(value.rpartition("/")[2])
            for value in values
            for place in self._survey.places
            for path in place.near(value)
        )
        return not is_near and not any("//" in value for value in values) and self._draft.registry_of(table) is not None


def _one_or_list(texts: Sequence[str]) -> str | Sequence[str] | None:
    return texts if texts[1:] else next(iter(texts), None)
