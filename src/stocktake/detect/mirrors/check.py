"""One check for each index: it looks twice, and decides which of the index's mirrors can be believed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import partial

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.detect.mirrors.abandoned import KeyHistory
from stocktake.detect.mirrors.in_database import MOST_SUSPECTS
from stocktake.detect.mirrors.inspection import Inspection
from stocktake.detect.mirrors.look import Look
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import UNINDEXED, MirrorCounts
from stocktake.detect.mirrors.verdict import MirrorVerdict, Suspicions
from stocktake.detect.outcome import Check, Looks, Outcome, Suspects
from stocktake.integrations.index import Index
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

_TOO_MANY_FOR_CHANCE = 10


def validate(site: Site, registry: Registry) -> None:
    """The check itself belongs to an index; only what is wrong with the options belongs to the registry."""
    for mirror in Mirror.all_of(site, registry):
        if mirror.settings.name and mirror.code in site.registries:
            raise ConfigError(f"{mirror.option}.name: there is a registry '{mirror.code}' too. Choose another name.")
        mirror.validate_columns()


def checks(site: Site, selected: Collection[str], registries: Iterable[Registry]) -> list[Check]:
    groups: defaultdict[str, list[Mirror]] = defaultdict(list)
    for registry in registries:
        for mirror in Mirror.all_of(site, registry):
            groups[mirror.index.address].append(mirror)
    return [
        Check(
            f"points in {members[0].index.label}",
            tuple(member.scope for member in members),
            partial(compare, site, members, selected),
            100 * sum(member.registry.rows.table.estimated_rows for member in members),
            may_be_shared=True,
        )
        for members in groups.values()
    ]


def compare(site: Site, members: Sequence[Mirror], selected: Collection[str]) -> Looks:
    """`members` have one address. `selected` are the codes of all registries that this run reports on."""
    by_code, outcome = {member.code: member for member in members}, Outcome()
    with closing(members[0].index):
        inspection = Inspection(site, members, [by_code.get(each.code, each) for each in members[0].sharers(site)])
        histories = _read_histories(site, inspection)
        look = inspection.look()
        counts = {mirror: inspection.counts(mirror, look) for mirror in inspection.sharers}
        inspection.unreadable |= unmatched_mirrors(look, counts)
        readable = [member for member in members if member not in inspection.unreadable]
        for member in readable:
            _require_paths(member, members[0].index, look, counts[member])
        for member in histories.keys() & readable:
            histories[member].save(look.unwanted_keys(member))
        first, overlaps, suspects = Suspicions(look, readable), look.claims.overlaps, _new_rows(look, readable)
        look = Look(inspection.sharers, unreadable=inspection.unreadable)
        if first:
            yield suspects
            look = inspection.look(first.focus, titled=True)
    overlaps |= look.claims.overlaps
    for member in members:
        if member in inspection.unreadable:
            outcome.fail(member.scope, inspection.unreadable[member])
            continue
        in_the_way = [each for each in inspection.unreadable if any({member, each} <= seen for seen in overlaps)]
        verdict = MirrorVerdict(
            site, member, counts[member], inspection.shares.get(member), histories.get(member), outcome
        )
        verdict.record(first, look, with_ghosts=not in_the_way, is_last=member is members[-1])
        for each in in_the_way:
            outcome.tallies[member.registry.code].partly_checked = True
            has_own_finding = each.registry.code in selected and not each.index.why_unreadable_as_part
            if not has_own_finding:
                reason = f"{each.code}, which shares the mirror, cannot be read: {inspection.unreadable[each]}"
                outcome.fail(member.scope, reason)
    return outcome


def _read_histories(site: Site, inspection: Inspection) -> dict[Mirror, KeyHistory]:
    histories = {}
    for member in inspection.members:
        if site.memory.remembers and member not in inspection.unreadable:
            try:
                history = KeyHistory(site, member)
                history.read_rows()
            except Unreadable as error:
                inspection.unreadable[member] = error
            else:
                histories[member] = history
    return histories


def unmatched_mirrors(look: Look, counts: dict[Mirror, MirrorCounts]) -> dict[Mirror, Unreadable]:
    """The mirrors in which many points match none of many rows. That is a wrong key or a wrong index, not a fault."""
    doubted = [
        mirror
        for mirror, own in counts.items()
        if mirror not in look.unreadable and not own.matches and min(own.points, own.wanted_rows) > _TOO_MANY_FOR_CHANCE
    ]
    if not doubted:
        return {}
    ghosts: Counter[str] = Counter()
    for ghost in look.all_ghosts():
        ghosts[ghost.scope] += ghost.copies
    found = {}
    for mirror in doubted:
        # The points of a neighbour that does want them say nothing against this mirror.
        neighbours = {mirror}.union(*(seen for seen in look.claims.overlaps if mirror in seen))
        if sum(ghosts[each.code] for each in neighbours) > _TOO_MANY_FOR_CHANCE:
            found[mirror] = Unreadable(
                f"none of the {counts[mirror].points:,} points in {mirror.index.label} matches any of the "
                f"{counts[mirror].wanted_rows:,} rows; check {mirror.option}.key and `strip_prefix`, and that this is "
                "the right index for this database"
            )
    return found


def _require_paths(mirror: Mirror, index: Index, look: Look, counts: MirrorCounts) -> None:
    """A path that no point has is misspelt. It must not make every row stale, nor every text pass unread."""
    lacks_version = not counts.versions and any(fault.reason == "version" for fault in look.faults[mirror])
    lacks_text = not counts.texts and look.claims.texts_read[mirror] > 0
    for name, field, lacks in (
        ("version", mirror.version_field, lacks_version),
        ("text", mirror.text_field, lacks_text),
    ):
        if field and lacks and not index.is_always_there(field):
            raise ConfigError(f"{mirror.option}.{name}.mirror: no point in {mirror.index.label} has '{field.source}'.")


def _new_rows(look: Look, mirrors: Sequence[Mirror]) -> Suspects:
    """The rows without a point, which get `scan.settle` for the indexer to catch up."""
    return {
        f"unindexed:{mirror.code}": [fault.unit for fault in faults if fault.reason == UNINDEXED]
        for mirror in mirrors
        if len(faults := look.faults[mirror]) <= MOST_SUSPECTS
    }
