"""Makes things happen at an exact point of a scan, without sleeping and hoping."""

from tests.support.site import wait_until


def wait_for_a_blocked_session(site):
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    wait_until(lambda: site.value(blocked))
