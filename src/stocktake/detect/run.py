"""Plans the checks that a configuration asks for, and runs them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from stocktake.config.settings import Config
from stocktake.db import replica
from stocktake.db.reader import Reader
from stocktake.detect import counters, counts, coverage, labels, orphans, untyped, user_checks
from stocktake.detect.births import Births
from stocktake.detect.hardcode import check as hardcode
from stocktake.detect.mirrors import check as mirrors
from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.detect.report import assemble, blind_report
from stocktake.detect.schedule import Progress, run_checks
from stocktake.errors import ConfigError, Unreachable, Unreadable
from stocktake.model import DATABASE_SCOPE, Decisions, Memory, Report, Selection
from stocktake.site import Site
from stocktake.sources.registries import Registry, descendants
from stocktake.text import suggestion

if TYPE_CHECKING:
    from stocktake.detect.file_checks import FileChecks

# A new family of conditions is one entry here. Planning raises ConfigError for a wrong option, and reads no rows.
REGISTRY_PLANNERS: tuple[Callable[[Site, Registry], list[Check]], ...] = (
    counts.checks,
    orphans.validate,
    mirrors.validate,
    counters.checks,
    labels.checks,
    coverage.left_out,
)
SITE_PLANNERS: tuple[Callable[[Site], list[Check]], ...] = (
    coverage.checks,
    untyped.checks,
    user_checks.checks,
    hardcode.checks,
)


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
        if (births := Births.of(site)) and not unattended:
            births.require_row_column(site)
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
                    checks += [check for plan in REGISTRY_PLANNERS for check in plan(self.site, registry)]
                    checks += self._files.of_registry(registry) if self._files else []
                    checkable.add(registry.code)
            except (ConfigError, Unreadable) as error:
                if isinstance(error, ConfigError) and not (self._unattended or self.site.catalog_failure):
                    raise
                self._outcome.fail(Scope(registry.code), error)
        selected = {registry.code for registry in self._selected}
        # A source that several registries share is read once for them all.
        checks += orphans.shared_checks(self.site, selected, checkable)
        checks += mirrors.shared_checks(self.site, selected, checkable)
        return checks + (self._files.of_roots(selected, checkable) if self._files else [])

    def _plan_site(self) -> list[Check]:
        named = (self._selection.codes or frozenset()).intersection(self.site.config.check)
        if not self._selection.site_checks and not named:
            return []
        checks = [check for plan in SITE_PLANNERS for check in plan(self.site)]
        if self._selection.site_checks:
            return checks
        return [check for check in checks if any(Scope(name, "check") in check.scopes for name in named)]

    def run(self, progress: Progress | None = None) -> Report:
        site, outcome = self.site, self._outcome
        try:
            keep_up = self._replay_barrier()
            keep_up()
            failures = (Unreadable, ConfigError) if self._unattended else (Unreadable,)
            progress = progress or (lambda *_: None)
            outcome.add(run_checks(site, self._checks, failures, progress, keep_up))
            if self._files:
                outcome.add(self._files.finish(progress, keep_up, site_checks=self._selection.site_checks))
            figures = counts.compare(site, self._selected, outcome)
            keep_up()
        except Unreadable as error:
            return blind_report(error)
        tried = [Scope(DATABASE_SCOPE, "source"), *(Scope(registry.code) for registry in self._selected)]
        tried += [scope for check in self._checks for scope in check.scopes]
        for table, failure in site.listings.items():
            tried.append(Scope(table, "table"))
            if failure:
                outcome.fail(tried[-1], failure)
        return assemble(site, self._selected, figures, tried, outcome, site_checks=self._selection.site_checks)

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


def _file_checks(site: Site) -> "FileChecks | None":
    if not site.frameworks and not any(each.settings.files or each.settings.links for each in site.registries.values()):
        return None
    from stocktake.detect.file_checks import FileChecks

    return FileChecks(site)
