"""What monitors read: `/health` and Prometheus's `/metrics`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from stocktake.cleanup import plans
from stocktake.cleanup.plans import PlanStatus
from stocktake.core.conditions import SEVERITIES, Severity
from stocktake.core.measured import Checked
from stocktake.core.wording import FIGURES
from stocktake.store.events import jobs
from stocktake.store.issues import surface
from stocktake.store.issues.blind_spots import last_scan
from stocktake.store.issues.lookup import Issue
from stocktake.store.issues.search import Criteria, search_issues
from stocktake.store.issues.verdict import failing_checks
from stocktake.store.session import Transaction
from stocktake.web.api.schemas import Health
from stocktake.web.database import reading

router = APIRouter(tags=["Monitoring"])
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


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
        families = [*_scans(transaction), *_registries(transaction), *_issues(transaction), *_work(transaction)]
    registry = CollectorRegistry()
    registry.register(_Snapshot(families))
    return Response(generate_latest(registry), media_type=_TEXT_FORMAT)


class _Snapshot(Collector):
    def __init__(self, families: Sequence[Metric]) -> None:
        self._families = families

    def collect(self) -> Sequence[Metric]:
        return self._families


def _gauge(name: str, meaning: str, samples: Iterable[tuple[Mapping[str, str], float | None]]) -> Metric:
    """What was not measured has no sample, because 0 would read as clean."""
    family = GaugeMetricFamily(f"stocktake_{name}", f"{meaning}.")
    for labels, value in samples:
        if value is not None:
            family.add_sample(family.name, dict(labels), float(value))
    return family


def _scans(transaction: Transaction) -> Iterator[Metric]:
    healthy = all(check.ok for check in surface.watchdog(transaction))
    yield _gauge("healthy", "1 if every row of fn_count_integrity_check() is ok", [({}, healthy)])
    scan = last_scan(transaction)
    finished = scan.finished_at.timestamp() if scan else 0
    yield _gauge("last_scan_timestamp_seconds", "When the last scan finished; 0 if none has", [({}, finished)])
    if scan:
        seconds = (scan.finished_at - scan.started_at).total_seconds()
        yield _gauge("last_scan_duration_seconds", "How long the last scan took", [({}, seconds)])
        yield _gauge("last_scan_complete", "1 if the last scan could read every source", [({}, scan.complete)])


def _registries(transaction: Transaction) -> Iterator[Metric]:
    rows = [({"registry": row.code, "model": row.model}, row) for row in surface.registries(transaction, ())]
    for figure, meaning in FIGURES.items():
        yield _gauge(f"registry_{figure}", meaning, ((labels, getattr(row, figure)) for labels, row in rows))
    statuses = ((labels | {"status": row.verification_status}, 1) for labels, row in rows)
    yield _gauge("registry_status", "1 for the registry's present verification_status", statuses)
    yield _gauge("registry_stale", "1 if its scan is overdue", ((labels, row.is_stale) for labels, row in rows))
    paces = ((labels, row.every.total_seconds()) for labels, row in rows)
    yield _gauge("registry_scan_interval_seconds", "How often it is scanned", paces)
    costs = ((labels, row.cost.total_seconds()) for labels, row in rows if row.cost is not None)
    yield _gauge("registry_scan_duration_seconds", "How long its last scan took", costs)
    contents = [
        (labels, content) for labels, row in rows if "content" in row.details and (content := Checked.of([row]).content)
    ]
    shares = ((labels, content.share) for labels, content in contents)
    yield _gauge("registry_content_verified_ratio", "The share of its roots' bytes that it has had read", shares)
    now = datetime.now(UTC)
    ages = ((labels, (now - each.oldest_reading).total_seconds()) for labels, each in contents if each.oldest_reading)
    yield _gauge("registry_oldest_reading_age_seconds", "How long ago its longest unread file was read", ages)


def _issues(transaction: Transaction) -> Iterator[Metric]:
    def labels(issue: Issue) -> dict[str, str]:
        return {"condition": issue.condition, "scope": issue.entity_code, "severity": issue.severity or ""}

    # Another program may have given an issue that still holds any status.
    everything = search_issues(transaction, Criteria(source="stocktake"), None).own
    issues = [issue for issue in everything if issue.holds and issue.status != "archived"]
    counts = (({"severity": name}, sum(issue.severity == name for issue in issues)) for name in SEVERITIES)
    yield _gauge("open_issues", "Stocktake's issues that hold and are not archived", counts)
    yield _gauge("issue_units", "The units of each open issue", ((labels(issue), issue.count) for issue in issues))


def _work(transaction: Transaction) -> Iterator[Metric]:
    counts, unfinished = plans.count_by_status(transaction), vars(jobs.job_counts(transaction))
    yield _gauge("plans", "Cleanup plans", (({"status": name}, counts.get(name, 0)) for name in get_args(PlanStatus)))
    yield _gauge("jobs", "Unfinished jobs", (({"status": name}, count) for name, count in unfinished.items()))
    yield _gauge("workers", "Workers that are running", [({}, jobs.live_workers(transaction))])
