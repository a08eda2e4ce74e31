"""`unwatched_column`: a column that no rule reads, and that holds the paths of files that no rule refers to."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from stocktake.core.model import Note
from stocktake.core.packing import Packed
from stocktake.core.text import plural
from stocktake.core.units import Units, file_unit
from stocktake.db.tables import Table, TableName
from stocktake.detect.coverage import registry_heading
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.outcome import Outcome, Scope
from stocktake.files.mentions.run import Mentions, MentionSearch
from stocktake.files.mentions.search import NOT_WHOLE, Mention
from stocktake.files.template import source_text
from stocktake.site.survey import Site

_CONDITION = "unwatched_column"


def judge(site: Site, search: MentionSearch, notes: Mapping[str, Packed[Note]]) -> Outcome:
    """From the search for mentions. There is a verdict only if the files of every root have been searched for."""
    outcome, every_root = Outcome(), roots(site) if site.config.coverage else []
    searched = {root.store.location: known for root in every_root if (known := search.last_known(root.store, notes))}
    if not searched or any(root.store.location not in searched and not root.is_unexplained for root in every_root):
        return outcome
    every_root = [root for root in every_root if root.store.location in searched]
    for (name, column), held in _whole_paths(site, every_root, searched).items():
        if (table := site.inventory.find(name)) and _is_covered(site, table):
            _record(site, table, column, held, outcome)
    unread = {table for mentions in searched.values() for table in (*mentions.over_budget, *mentions.unreadable)}
    read = (
        table.qualified for table in site.inventory.tables if table.qualified not in unread and _is_covered(site, table)
    )
    outcome.swept |= {f"{_CONDITION}:{table}." for table in read} if unread else {f"{_CONDITION}:"}
    return outcome


def _whole_paths(
    site: Site, every_root: Sequence[Root], mentions: Mapping[str, Mentions]
) -> dict[tuple[str, str], list[tuple[Root, Mention]]]:
    """The mentions that are whole values, by table and column, in the columns that no rule reads."""
    readable = [registry for registry in site.registries.values() if registry.has_rows and not registry.problem]
    watched = {(each.rows.table.qualified, link.column) for each in readable for link in each.settings.links}
    rules = (rule for root in every_root for rule in root.rules if rule.registry.has_rows and not rule.registry.problem)
    watched |= {(rule.registry.rows.table.qualified, column) for rule in rules for column in rule.columns}
    found = defaultdict(list)
    for root in every_root:
        for mention in mentions[root.store.location].found:
            if mention.prefix != NOT_WHOLE and (mention.table, mention.column) not in watched:
                found[mention.table, mention.column].append((root, mention))
    return found


def _is_covered(site: Site, table: TableName) -> bool:
    coverage = site.config.coverage
    if coverage is None or not coverage.includes(table.schema):
        return False
    return not any(fnmatchcase(name, glob) for name in (table.name, table.qualified) for glob in coverage.ignore)


def _record(site: Site, table: Table, column: str, held: Sequence[tuple[Root, Mention]], outcome: Outcome) -> None:
    scope = Scope(f"{table.qualified}.{column}", "column")
    units = Units.detailed((file_unit(mention.path), f"in {root.place}") for root, mention in held)
    [((root, prefix), _)] = Counter((root.name, mention.prefix) for root, mention in held).most_common(1)
    is_array = column in table.columns and table.columns[column].category == "A"
    source = {"template": f"{{{source_text((column,))}.*}}"} if is_array else {"column": column}
    options = {"root": root, **source, **({"strip_prefix": prefix} if prefix else {})}
    lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in options.items())
    owner = next(
        (each for each in site.registries.values() if site.inventory.find(each.outline.table or "") == table), None
    )
    heading = registry_heading(owner.code if owner else site.inventory.spelling(table))[1:-1]
    has_files = owner and owner.code in site.config.registry and site.config.registry[owner.code].files
    outcome.record(
        _CONDITION,
        scope,
        units,
        f"{scope.code} holds the paths of {plural(units.count, 'file')} that no rule refers to. They are kept, but "
        "nothing would notice if one were lost.",
        next_action="Run `stocktake init --update`, which learns its rule. Or add this to stocktake.toml"
        + (f", and write the registry's other file rules as [[{heading}.files]] too." if has_files else "."),
        toml="\n".join([f"[[{heading}.files]]", *lines]),
    )
