"""Writes the file rules and links that were learnt into the draft."""

from collections.abc import Sequence

from psycopg.sql import SQL

from stocktake.discover.draft import Draft, some
from stocktake.discover.files.file_facts import options_of
from stocktake.discover.files.learner import Rule
from stocktake.discover.files.links import LinkRule
from stocktake.discover.files.survey import Findings
from stocktake.discover.toml_text import Block
from stocktake.text import plural


def add_rules(draft: Draft, findings: Findings) -> None:
    for rule in findings.rules:
        anchor, place = rule.anchor, rule.place
        registry = draft.registry_for_files(anchor.table, anchor.sample.database.name(anchor.table))
        block = registry.part("files", root=place.root)
        block.set("root", None if registry.folder == place.store.location else place.root)
        prefixes = dict.fromkeys(prefix for trial in (*rule.main, *rule.owns) for prefix in trial.prefixes)
        block.set("strip_prefix", _one_or_list(list(prefixes)))
        if rule.main:
            _add_main_file(draft, rule, block)
        elif anchor in findings.spread:
            draft.attention.append(
                f"{anchor.label} names files in several folders, and no column says in which. Those in {place.root} "
                "are kept, but a missing one is not reported until that rule has a `template` and a `where`."
            )
        elif anchor.holds_file_names and rule.owns[0].rate < 0.75:
            draft.attention.append(
                f"Only some of the names in {anchor.label} have a file in {place.root}, so a missing one is not "
                "reported. If each should have one, make the rule's `owns` its `template`."
            )
        if rule.owns:
            _add_extras(draft, rule, block)
    for link in findings.links:
        _add_link(draft, link)


def _add_main_file(draft: Draft, rule: Rule, block: Block) -> None:
    anchor, root, texts = rule.anchor, rule.place.root, [trial.text for trial in rule.main]
    found, tried = len(rule.found), len(rule.tried)
    evidence = f"{found:,} of {plural(tried, 'value')} tried {'has its' if found == 1 else 'have their'} file"
    is_a_column = rule.main[0].is_whole_path and not texts[1:]
    if anchor.is_list:
        column, separator = SQL(anchor.sample.database.quoted(anchor.column)), anchor.sample.separator(anchor.column)
        block.set("column", anchor.column, evidence)
        block.set("path", SQL("btrim(unnest(string_to_array({}, {})))").format(column, separator).as_string())
    elif is_a_column and not anchor.has_several_values:
        block.set("column", anchor.text if anchor.source[1:] else anchor.column, evidence)
    else:
        block.set("template", _one_or_list(texts), evidence)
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
    what = f"{anchor.label} names files" if is_a_column else f"{anchor.table.name} has its files at {some(texts)}"
    draft.found.append(f"{what} in {root} ({evidence})")


def _add_extras(draft: Draft, rule: Rule, block: Block) -> None:
    texts, tried = [trial.text for trial in rule.owns], rule.anchor.sample.size
    rows = len({entry.row for trial in rule.owns for entry in trial.files})
    block.set("owns", texts, f"{rows:,} of {plural(tried, 'row')} tried {'has' if rows == 1 else 'have'} such files")
    draft.found.append(f"{rule.anchor.table.name} owns {some(texts)} in {rule.place.root}")


def _add_link(draft: Draft, link: LinkRule) -> None:
    table, database, root = link.sample.table, link.sample.database, link.place.root if link.place else None
    evidence = f"{link.resolved:,} of {plural(link.tried, 'link')} tried resolve{'s' * (link.resolved == 1)}"
    registry = draft.registry_for_files(table, database.name(table))
    if link.may_be_served:
        block = registry.part("links", "Guess: some of these links may work without a file.", active=False)
        draft.attention.append(
            f"Some links to {link.prefix} in {link.label} have no file, and the application may answer them itself. "
            "If it does not, switch on that `links` section, which is commented out."
        )
    else:
        block = registry.part("links", root=root)
        draft.found.append(f"{link.label} links to {link.prefix} ({evidence})")
    block.set("column", link.column, evidence).set("prefix", link.prefix).set("root", root)
    block.set("to", f"{database.name(link.to.table)}.{link.to.column}" if link.to else None)
    block.set("hosts", link.hosts or None)


def _one_or_list(texts: Sequence[str]) -> str | Sequence[str] | None:
    return texts if texts[1:] else next(iter(texts), None)
