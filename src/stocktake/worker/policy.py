"""How long a job may take, and when it is tried again."""

from dataclasses import dataclass
from datetime import timedelta

POLL_SECONDS = 2  # how long an idle worker takes to notice a job
HEARTBEAT_SECONDS = 4
SHUTDOWN_SECONDS = 10  # a stopping worker sends no heartbeat, so the two must add up to less than STALLED_AFTER

_FIRST_DELAY_SECONDS = 5
_LONGEST_DELAY_SECONDS = 4 * 3600
_LONGEST_RETRY_AFTER_SECONDS = 7 * 24 * 3600
_SCAN_RETRIES = 2  # the next scheduled scan is a better retry than a late one
_DELIVERY_TIMEOUT = timedelta(minutes=2)


@dataclass(frozen=True)
class Policy:
    concurrency: int = 3
    retry_for: timedelta = timedelta(hours=24)
    job_timeout: timedelta = timedelta(hours=2)

    def timeout(self, task: str) -> timedelta:
        return min(self.job_timeout, _DELIVERY_TIMEOUT) if task in ("digest", "webhook") else self.job_timeout

    def delay(self, task: str, earlier_attempts: int, retry_after: float = 0) -> timedelta | None:
        """The wait after a failed attempt: 5 s, then three times the last, up to 4 h. None means that it is dead."""
        delays = [min(_FIRST_DELAY_SECONDS * 3**step, _LONGEST_DELAY_SECONDS) for step in range(earlier_attempts + 1)]
        if sum(delays[:-1]) >= self.retry_for.total_seconds() or (task == "scan" and earlier_attempts >= _SCAN_RETRIES):
            return None
        return timedelta(seconds=max(delays[-1], min(retry_after, _LONGEST_RETRY_AFTER_SECONDS)))
