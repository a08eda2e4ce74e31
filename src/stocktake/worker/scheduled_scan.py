"""A scheduled scan: which registries are due, and how they are shared among the workers that are running."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.errors import ConfigError, Unreadable
from stocktake.events import jobs
from stocktake.events.rounds import Share, open_round
from stocktake.model import Decisions, Selection
from stocktake.scan import run_unattended_scan
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.store.session import Store
from stocktake.text import plural, roughly

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)
_WORTH_A_JOB = 1.0  # seconds; also the guess for files or a mirror that no scan has measured yet


@dataclass(frozen=True)
class _Pace:
    code: str
    seconds: float | None  # what its last scan cost
    is_resting: bool  # its cost has slowed its scans, and the next one is not due


@dataclass
class _Work:
    codes: set[str]
    seconds: float


def scan(
    store: Store, every_seconds: float, codes: Sequence[str] | None = None, share: Mapping[str, int] | None = None
) -> None:
    """Scan the registries that have this `every`; or with `codes`, one share of them."""
    every = timedelta(seconds=every_seconds)
    if codes is not None and share is not None:
        selection, own_share = Selection(frozenset(codes), site_checks=False), Share(**share)
        report = run_unattended_scan(store, selection, share=own_share)
    else:
        selection, first_share = _start_round(store, every)
        report = run_unattended_scan(store, selection, share=first_share)
    log.info("Scanned %s: %s.", plural(len(report.registries), "registry"), plural(len(report.findings), "finding"))
    with store.transaction() as transaction:
        for unfiled in transaction.rows(QUERIES["unfiled"]):
            log.warning("%s could not be filed: %s", unfiled["coalesce_key"], unfiled["unfiled"])
        if codes is None:
            transaction.execute(QUERIES["forgive_scans"], {"every_seconds": every_seconds})


def _start_round(store: Store, every: timedelta) -> tuple[Selection, Share | None]:
    """Queue the other workers' shares, and return this one's."""
    config, site_checks = store.config, every == store.config.scan.every
    everything = Selection(every=every, site_checks=site_checks)
    with store.transaction() as transaction:
        paces = {pace.code: pace for pace in transaction.records(_Pace, QUERIES["paces"], {"every": every})}
        workers = jobs.live_workers(transaction)
    resting = {code for code, pace in paces.items() if pace.is_resting}
    if workers < 2 and not resting:
        return everything, None
    try:
        with Reader(config.urls.watched, config.scan) as reader:
            registries = Site.survey(config, reader, Decisions()).registries
    except (Unreadable, ConfigError):  # the scan meets the same error, and records it
        return everything, None
    due = [each for code, each in registries.items() if each.outline.every == every and code not in resting]
    own, *others = _divide([_Work(group, _cost(group, registries, paces)) for group in _groups(due)], workers)
    selection = Selection(frozenset(own.codes), site_checks=site_checks)
    if not others:
        return selection, None
    with store.transaction() as transaction:
        first, *shares = open_round(transaction, 1 + len(others))
        for share, work in zip(shares, others, strict=True):
            subject = f"scan every {roughly(every)}, share {share.number + 1} of {1 + len(others)}"
            arguments = {"every_seconds": every.total_seconds(), "codes": sorted(work.codes), "share": asdict(share)}
            jobs.defer(transaction, "scan", "schedule", subject, arguments, queue=jobs.SHARES_QUEUE)
    return selection, first


def _groups(registries: Sequence[Registry]) -> list[set[str]]:
    """Registries that would read the same things twice if they were scanned apart."""
    groups: dict[object, set[object]] = {}
    for registry in registries:
        group: set[object] = {registry.code}
        for member in (registry.code, *registry.outline.leaves, *_sources(registry)):
            group |= groups.get(member, {member})
        groups |= dict.fromkeys(group, group)
    due = {registry.code for registry in registries}
    distinct = {id(group): group for group in groups.values()}
    return [due & group for group in distinct.values()]


def _sources(registry: Registry) -> Iterator[tuple[str | None, ...]]:
    for rule in registry.settings.files:
        yield (registry.root_of(rule),)
    for mirror in registry.settings.mirror or ():
        yield (mirror.place,)


def _cost(codes: Collection[str], registries: Mapping[str, Registry], paces: Mapping[str, _Pace]) -> float:
    def cost(code: str) -> float:
        seconds = paces[code].seconds if code in paces else None
        return _WORTH_A_JOB * any(_sources(registries[code])) if seconds is None else seconds

    return sum(map(cost, {leaf for code in codes for leaf in registries[code].outline.leaves or [code]}))


def _divide(groups: Sequence[_Work], workers: int) -> list[_Work]:
    """At least one share, and at most one for each worker. The costliest group goes to the lightest share."""
    worthwhile = int(sum(group.seconds for group in groups) / _WORTH_A_JOB)
    shares = [_Work(set(), 0) for _ in range(max(min(workers, len(groups), worthwhile), 1))]
    for group in sorted(groups, key=lambda group: -group.seconds):
        lightest = min(shares, key=lambda share: (share.seconds, len(share.codes)))
        lightest.codes |= group.codes
        lightest.seconds += group.seconds
    return shares
