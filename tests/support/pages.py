"""What the tests of the web pages share."""

import re

from stocktake.store.events import jobs


def words_of(response):
    return " ".join(re.sub(r"<[^>]+>", " ", response.text).split())


def bury_jobs(site, count):
    """Make the dead-letter queue hold this many jobs, and nothing else."""
    site.sql("DELETE FROM stocktake.procrastinate_jobs")
    with site.store() as store, store.transaction() as transaction:
        for number in range(1, count + 1):
            jobs.defer(transaction, "digest", "notify.chat", f"digest of scan {number}", {})
    site.sql("UPDATE stocktake.procrastinate_jobs SET status = 'failed'")
