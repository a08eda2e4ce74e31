"""An installation of Stocktake on the unruly site."""

import random
from collections import Counter

from tests.faults.unruly import operator
from tests.faults.unruly.application import Application
from tests.faults.unruly.audit import ReachAudit
from tests.faults.world import Installation

_FIRST_UPLOADS = 30
_BY_STATE = """
SELECT 'files ' || CASE action WHEN 'restore' THEN 'restored from the backup' ELSE 'purged' END, count(*)
FROM stocktake.plans JOIN stocktake.plan_units ON plan_id = id
WHERE (action, state) IN (('restore', 'done'), ('quarantine', 'purged')) GROUP BY 1
"""


class UnrulyWorld(Installation):
    site_sql = "unruly/site.sql"

    def __init__(self, setup, stack):
        super().__init__(setup, stack)
        self._dice, self.tally, self.old_dump = random.Random(0), Counter(), None
        self.refusals_in_a_row = 0
        self.application = Application(self.site, self.volume, self.folder / "backup")
        self.audit = ReachAudit(self.application, self.volume, self.folder / "backup")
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
            """

    def clean_up(self, dice):
        operator.order_repairs(self, dice)
        operator.drain(self)
        operator.purge(self)

    def settle(self):
        operator.settle(self, self._dice)

    def finish(self):
        self.settle()
        return self.tally + Counter(dict(self.store.rows(_BY_STATE)))
