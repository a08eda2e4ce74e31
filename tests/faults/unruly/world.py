"""An installation of Stocktake on the unruly site."""

import random
from collections import Counter

from tests.faults.unruly import operator
from tests.faults.unruly.application import Application
from tests.faults.unruly.audit import ReachAudit
from tests.faults.world import Installation

_FIRST_UPLOADS = 30
_BY_STATE = """
SELECT CASE action WHEN 'restore' THEN 'files restored from the backup' WHEN 'quarantine' THEN 'files purged'
                   ELSE 'unused rows removed' END, count(*)
FROM stocktake.plans JOIN stocktake.plan_units ON plan_id = id
WHERE (action, state) IN (('restore', 'done'), ('quarantine', 'purged'), ('remove_rows', 'done')) GROUP BY 1
"""


class UnrulyWorld(Installation):
    site_sql = "unruly/site.sql"

    def __init__(self, setup, stack):
        super().__init__(setup, stack)
        self._dice, self.tally, self.old_dump = random.Random(0), Counter(), None
        self.runs_on_an_old_dump = False
        self.application = Application(self.site, self.volume, self.folder / "backup")
        self.audit = ReachAudit(self.application, self.site, self.volume, self.folder / "backup")
        for _ in range(_FIRST_UPLOADS):
            self.application.upload(self._dice)

    def configuration(self, webhook_url, patience):
        return f"""
            scan = {{ lock_timeout = "{patience}", grace = "0s", settle = "0s" }}

            [registry.docs]
            table = "app.docs"

            [registry.docs.files]
            root = "{self.volume.address}"
            column = "path"
            size = "bytes"
            checksum = "sha256"
            backup = "backup"

            [registry.media]
            table = "app.media"
            files = {{ root = "{self.volume.address}", column = "path" }}
            unused = true
            remove = "DELETE FROM app.media WHERE id = %(unit)s::int"
            """

    def clean_up(self):
        operator.order_repairs(self)
        operator.drain(self)
        operator.purge(self)

    def settle(self):
        operator.settle(self)

    def finish(self):
        self.settle()
        self.tally["files kept that the database never names"] += len(self.application.named_nowhere)
        return self.tally + Counter(dict(self.store.rows(_BY_STATE)))
