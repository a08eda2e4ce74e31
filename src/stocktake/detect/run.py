"""Plans the checks that a configuration asks for, and runs them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, Unreachable, Unreadable
from stocktake.core.model import DATABASE_SCOPE, Decisions, Memory, Report, Selection
from stocktake.core.text import suggestion
from stocktake.db import replica
from stocktake.db.reader import Reader
from stocktake.detect import counts, coverage, planning
from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.detect.report import assemble, blind_report
from stocktake.detect.schedule import Progress, run_checks
from stocktake.site.registries import Registry, descendants
from stocktake.site.survey import Site

if TYPE_CHECKING:
    from stocktake.detect.files.check import FileChecks
    from stocktake.detect.sharing import Helpers, OfferedPieces, Take, Work


class Detection:
    """One run. Making it finds what is wrong with the configuration; `run` does the reading.

    With `unattended`, a registry whose options no longer fit its table is unverifiable, and the others go on.
    """

    def __init__(
        self,
        config: Config,
        reader: Reader,
        decisions: Decisions,
        selection: Selection,
        *,
        memory: Memory | None = None,
        unattended: bool = False,
    ) -> None:
        if not config.checks_something:
            raise ConfigError("The configuration checks nothing. Add a [registry.NAME], or run `stocktake init`.")
        self._selection, self._unattended = selection, unattended
        self._outcome = Outcome()  # what planning alone finds
        self.site = site = replace(
            Site.survey(config, reader, decisions), memory=memory or Memory(), deep=selection.deep
        )
        planning.validate_births(site, unattended=unattended)
        self._files = _file_checks(site)
        self._selected = self._select()
        self._checks = self._plan_registries() + self._plan_site()

    def _select(self) -> list[Registry]:
        site, codes = self.site, self._selection.codes
        if not (site.registries or site.catalog_failure or site.config.has_site_checks):
            raise ConfigError("The configuration checks nothing: the catalog has no row that `where` lets through.")
        if codes is None:
            every = self._selection.every
            codes = frozenset(code for code, each in site.registries.items() if every in (None, each.outline.every))
        known = [*site.registries, *site.config.check]
        unknown = sorted(codes.difference(known))
        if unknown and not (self._unattended or site.catalog_failure):
            raise ConfigError(f"There is no registry or check '{unknown[0]}'.{suggestion(unknown[0], known)}")
        named = codes.intersection(site.registries)
        wanted = named.union(child.code for code in named for child in descendants(site.registries, code))
        return [registry for code, registry in site.registries.items() if code in wanted]

    def _plan_registries(self) -> list[Check]:
        checks, checkable = [], set()
        for registry in self._selected:
            try:
                if registry.problem:
                    raise registry.problem
                self._outcome.add(coverage.judge_definition(registry))
                if registry.has_rows:
                    checks += planning.of_registry(self.site, registry)
                    checks += self._files.of_registry(registry) if self._files else []
                    checkable.add(registry.code)
            except (ConfigError, Unreadable) as error:
                if isinstance(error, ConfigError) and not (self._unattended or self.site.catalog_failure):
                    raise
                self._outcome.fail(Scope(registry.code), error)
        selected = {registry.code for registry in self._selected}
        checks += planning.of_shared_sources(self.site, selected, checkable)
        return checks + (self._files.of_roots(selected, checkable) if self._files else [])

    def _plan_site(self) -> list[Check]:
        named = (self._selection.codes or frozenset()).intersection(self.site.config.check)
        if not self._selection.site_checks and not named:
            return []
        checks = planning.of_site(self.site)
        if self._selection.site_checks:
            return checks
        return [check for check in checks if any(Scope(name, "check") in check.scopes for name in named)]

    def run(self, progress: Progress | None = None, helpers: "Helpers | None" = None) -> Report:
        site, outcome = self.site, self._outcome
        try:
            keep_up, progress = self._replay_barrier(), progress or _no_progress

            def run_here(checks: Sequence[Check]) -> None:
                for _, found in self._run(checks, progress, keep_up):
                    outcome.add(found)

            if helpers:
                self._share(helpers, run_here)
            else:
                run_here(self._checks)
            if self._files:
                site_checks = self._selection.site_checks
                outcome.add(self._files.finish(outcome, progress, keep_up, helpers, site_checks=site_checks))
            figures = counts.compare(site, self._selected, outcome)
            keep_up()
            if site.memory.remembers and not (outcome.failures or site.catalog_failure):
                self._forget_former_rules()
        except Unreadable as error:
            return blind_report(error)
        tried = [Scope(DATABASE_SCOPE, "source"), *(Scope(registry.code) for registry in self._selected)]
        tried += [scope for check in self._checks for scope in check.scopes]
        for table, failure in site.listings.items():
            tried.append(Scope(table, "table"))
            if failure:
                outcome.fail(tried[-1], failure)
        return assemble(site, self._selected, figures, tried, outcome, site_checks=self._selection.site_checks)

    def _forget_former_rules(self) -> None:
        with suppress(Unreadable, ConfigError):  # a rule outside this run may not fit its table just now
            self.site.memory.forget_evidence("files", but=self._files.evidence_subjects() if self._files else [])
        with suppress(Unreadable, ConfigError):
            self.site.memory.forget_evidence("mirror", but=planning.mirror_subjects(self.site))

    def _run(
        self, checks: Sequence[Check], progress: Progress, keep_up: Callable[[], None]
    ) -> list[tuple[Check, Outcome]]:
        keep_up()
        failures = (Unreadable, ConfigError) if self._unattended else (Unreadable,)
        done = run_checks(self.site, checks, failures, progress, keep_up)
        for _, outcome in done:
            if self._files:
                self._files.look_at_content(outcome)
        return done

    def _share(self, helpers: "Helpers", run_here: Callable[[Sequence[Check]], None]) -> None:
        from stocktake.detect.handover import Handover

        handover, own = Handover(self.site, self._checks), [check for check in self._checks if not check.may_be_shared]

        def do(take: "Take") -> None:
            run_here([*own, *(handover.if_taken(name, take) for name in handover.checks)])
            own.clear()

        pieces = ((name, True) for name in handover.checks)
        helpers.share("checks", pieces, do, lambda result: self._outcome.add(handover.from_json(result)))

    def help(self, work: "Work", offer: "OfferedPieces") -> None:
        """Do pieces of another worker's run of the same selection."""
        from stocktake.detect.handover import Handover

        if work == "content":
            if self._files:
                self._files.help_to_read(offer)
            return
        handover, keep_up, taken = Handover(self.site, self._checks), self._replay_barrier(), set[str]()

        def take(name: str) -> bool:
            if offer.take(name):
                taken.add(name)
            return name in taken

        for names in offer.turns():
            checks = {handover.if_taken(name, take): name for name in names if name in handover.checks}
            done = self._run(list(checks), _no_progress, keep_up)
            keep_up()
            for check, outcome in done:
                # This worker alone may lack a volume or a key, so only the one that leads calls anything unverifiable.
                has_failed = outcome.failures or any(each.failure for each in outcome.contents)
                if checks[check] in taken and not has_failed:
                    offer.deliver(checks[check], handover.to_json(outcome))

    def _replay_barrier(self) -> Callable[[], None]:
        """A call that returns once the watched database shows the present, which a primary always does."""
        config, reader = self.site.config, self.site.reader
        if not replica.is_replica(reader):
            return lambda: None

        def keep_up() -> None:
            try:
                with Reader(config.urls.store, config.scan) as store:
                    primary = replica.primary_position(store)
            except Unreachable:  # `check` needs no store
                primary = None
            replica.await_replay(reader, config.scan.replica_wait, primary)

        return keep_up


def _no_progress(*_: object) -> None:
    pass


def _file_checks(site: Site) -> "FileChecks | None":
    if not site.frameworks and not any(each.settings.files or each.settings.links for each in site.registries.values()):
        return None
    from stocktake.detect.files.check import FileChecks

    return FileChecks(site)
