"""Makes things happen at an exact point of a scan, without sleeping and hoping."""

from collections import Counter

from stocktake.checking import run_check
from stocktake.model import Selection
from tests.support.site import wait_until


def check_with_a_write_between_looks(site, write):
    starts = Counter()

    def on_progress(_done, _total, label):
        starts[label] += 1
        if starts[label] == 2 and "wrote" not in starts:
            starts["wrote"] = 1
            write()

    report = run_check(site.config(), Selection(), on_progress)
    assert "wrote" in starts, "there was no second look"
    return report


def wait_for_a_blocked_session(site):
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    wait_until(lambda: site.value(blocked))
