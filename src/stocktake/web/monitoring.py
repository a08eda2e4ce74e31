"""What monitors read: `/health` and Prometheus's `/metrics`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from stocktake.cleanup import plans
from stocktake.cleanup.plans import PlanStatus
from stocktake.core.conditions import SEVERITIES, Severity
from stocktake.core.measured import ContentRead
from stocktake.core.wording import FIGURES
from stocktake.store.events import jobs
from stocktake.store.issues.search import Criteria, search_issues
from stocktake.store.issues.surface import RegistryStatus
from stocktake.store.issues.verdict import Status, failing_checks, read_status
from stocktake.store.session import Transaction
from stocktake.web.api.schemas import Health
from stocktake.web.database import reading

router = APIRouter(tags=["Monitoring"])
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_GAUGES = {
    "healthy": "1 if every row of fn_count_integrity_check() is ok",
    "last_scan_timestamp_seconds": "When the last scan finished; 0 if none has",
    "last_scan_duration_seconds": "How long the last scan took",
    "last_scan_complete": "1 if the last scan could read every source",
    **{f"registry_{figure}": meaning for figure, meaning in FIGURES.items()},
    "registry_status": "1 for the registry's present verification_status",
    "registry_stale": "1 if its scan is overdue",
    "registry_scan_interval_seconds": "How often it is scanned",
    "registry_scan_duration_seconds": "How long its last scan took",
    "registry_content_verified_ratio": "The share of the bytes in all roots that was compared with its checksums",
    "registry_oldest_reading_age_seconds": "How long ago its longest unread file was read",
    "open_issues": "Stocktake's issues that hold and are not archived",
    "issue_units": "The units of each open issue",
    "plans": "Cleanup plans",
    "jobs": "Unfinished jobs",
    "workers": "Workers that are running",
}


@router.get("/health", responses={503: {"model": Health, "description": "A check fails, or the store is away."}})
def health(request: Request, response: Response, fail_on: Severity | None = None) -> Health:
    """200 if every row of `fn_count_integrity_check()` is ok, and otherwise 503.

    `fail_on` passes over milder findings. What could not be checked still fails.
    """
    with reading(request) as transaction:
        failing = [vars(check) for check in failing_checks(transaction, fail_on)]
    response.status_code = 503 if failing else 200
    return Health.model_validate({"ok": not failing, "failing": failing})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Gauges in Prometheus's text format."""
    with reading(request) as transaction:
        gauges = _Gauges(transaction)
    return Response(generate_latest(gauges), media_type=_TEXT_FORMAT)


class _Gauges(Collector):
    """The samples of one request."""

    def __init__(self, transaction: Transaction) -> None:
        self._families = {name: GaugeMetricFamily(f"stocktake_{name}", f"{text}.") for name, text in _GAUGES.items()}
        status = read_status(transaction)
        self._add_scans(status)
        for registry in status.registries:
            self._add_registry(registry, status.checked.content)
        self._add_issues(transaction)
        self._add_work(transaction)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()

    def _add(self, name: str, value: float | None, **labels: str) -> None:
        """What was not measured has no sample, because 0 would read as clean."""
        if value is not None:
            family = self._families[name]
            family.add_sample(family.name, labels, float(value))

    def _add_scans(self, status: Status) -> None:
        self._add("healthy", status.ok)
        scan = status.last_scan
        if scan is None:
            self._add("last_scan_timestamp_seconds", 0)
            return
        self._add("last_scan_timestamp_seconds", scan.finished_at.timestamp())
        self._add("last_scan_duration_seconds", (scan.finished_at - scan.started_at).total_seconds())
        self._add("last_scan_complete", scan.complete)

    def _add_registry(self, registry: RegistryStatus, of_the_site: ContentRead | None) -> None:
        add = partial(self._add, registry=registry.code, model=registry.model)
        for figure in FIGURES:
            add(f"registry_{figure}", getattr(registry, figure))
        add("registry_status", 1, status=registry.verification_status)
        add("registry_stale", registry.is_stale)
        add("registry_scan_interval_seconds", registry.every.total_seconds())
        if registry.cost is not None:
            add("registry_scan_duration_seconds", registry.cost.total_seconds())
        if of_the_site and (own := registry.checked.content):
            of_everything = replace(own, all_bytes=of_the_site.all_bytes, all_files=of_the_site.all_files)
            add("registry_content_verified_ratio", of_everything.share)
            if own.oldest_reading:
                add("registry_oldest_reading_age_seconds", (datetime.now(UTC) - own.oldest_reading).total_seconds())

    def _add_issues(self, transaction: Transaction) -> None:
        by_severity = Counter[str]()
        for issue in search_issues(transaction, Criteria(source="stocktake"), None).own:
            # Not `status == "open"`: another program may have given an issue that still holds any status.
            if issue.holds and issue.status != "archived":
                severity = issue.severity or ""
                by_severity[severity] += 1
                self._add(
                    "issue_units", issue.count, condition=issue.condition, scope=issue.entity_code, severity=severity
                )
        for severity in SEVERITIES:
            self._add("open_issues", by_severity[severity], severity=severity)

    def _add_work(self, transaction: Transaction) -> None:
        plans_by_status = plans.count_by_status(transaction)
        for status in get_args(PlanStatus):
            self._add("plans", plans_by_status.get(status, 0), status=status)
        for status, count in vars(jobs.job_counts(transaction)).items():
            self._add("jobs", count, status=status)
        self._add("workers", jobs.live_workers(transaction))
