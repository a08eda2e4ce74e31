"""What is true of the site. It follows the definitions of the conditions, and imports nothing of Stocktake's."""

from collections import Counter
from dataclasses import dataclass

PHANTOM, STRAY = "phantom:docs", "stray_file:docs"
UNBORN, DANGLING = "missing_birth:items", "missing_relation:items"
MISCOUNTED, DRIFT = "counter_drift:owners", "drift:tags"
KEYS = (PHANTOM, STRAY, UNBORN, DANGLING, MISCOUNTED, DRIFT)
SHELF = 1  # the only one that exists


@dataclass
class Item:
    owner: int
    shelf: int


def code_of(item_id):
    return f"ITEM-{item_id}"


def content_of(path):
    return f"the content of {path}".encode()


class Model:
    def __init__(self):
        self.docs = {}  # id: path
        self.files = set()
        self.quarantined = set()
        self.items = {}
        self.births = set()
        self.item_counts = {0: 0}  # owner: what its row says
        self.tags = self.stored_tags = 0

        self.approved = set()  # (key, action, unit)
        self.returning = set()  # files of a plan whose undo has been asked for
        self.contested = set()  # files that got a row while a plan was about to move them
        self.repairs = Counter()  # (key, unit): how often Stocktake has written to the site for it
        self.calls = 0
        self.begin_window()

    def faults(self):
        """The offending units of each issue, now."""
        owned = Counter(item.owner for item in self.items.values())
        return {
            PHANTOM: {str(doc) for doc, path in self.docs.items() if path not in self.files},
            STRAY: self.files - set(self.docs.values()),
            UNBORN: {str(item) for item in self.items if code_of(item) not in self.births},
            DANGLING: {str(number) for number, item in self.items.items() if item.shelf != SHELF},
            MISCOUNTED: {str(owner) for owner, stored in self.item_counts.items() if stored != owned[owner]},
            DRIFT: {"record_count"} if self.stored_tags < self.tags else set(),
        }

    def begin_window(self):
        """No Stocktake process runs across this call. A scan in the window may report `ever`, and must `always`."""
        self.ever, self.always = self.faults(), self.faults()
        self.changed()

    def changed(self):
        for key, units in self.faults().items():
            self.ever[key] |= units
            self.always[key] &= units
        # No lock spans a table and a disk, so such a file may be away for a moment before it is put back.
        self.ever[PHANTOM] |= {str(doc) for doc, path in self.docs.items() if path in self.contested}
