"""Holds the files against what the application can reach."""

from tests.faults.model import content_of
from tests.faults.unruly.application import rotten
from tests.faults.violations import Broken, require
from tests.faults.volume import QUARANTINE


class ReachAudit:
    def __init__(self, application, database, volume, backup):
        self._application, self._database, self._volume, self._backup = application, database, volume, backup
        self.forfeited = set()  # the files that the operator insisted on removing by the word of an old dump

    def check(self):
        """What must hold after any fault."""
        self._check_media()
        application, (in_place, kept) = self._application, self._volume.survey()
        for path, content in in_place.items():
            is_rotten = content == rotten(path) and (path in application.damaged or path not in application.docs)
            require(content == content_of(path) or is_rotten, Broken.HALF_FILE, f"{path} holds {content!r}")
        intact = {path for path, content in in_place.items() if content == content_of(path)}
        in_quarantine = {path for _, path, content in kept if content == content_of(path)}
        for path in application.reachable - intact - application.damaged - self.forfeited:
            require(path in in_quarantine, Broken.LOST_FILE, f"the application can reach {path}, and it is nowhere")
            require(path in application.contested, Broken.FALSE_EFFECT, f"{path} is in use, and was quarantined")
        for path in application.docs:
            require((self._backup / path).read_bytes() == content_of(path), Broken.LOST_FILE, f"the backup of {path}")
        self._accept(in_place, intact, in_quarantine)

    def _check_media(self):
        application = self._application
        for path in application.media.keys() - set(self._database.column("SELECT path FROM app.media")):
            require(path not in application.media_in_use, Broken.LOST_ROW, f"the row of {path} was in use")
            del application.media[path]
            application.leftovers.add(path)

    def _accept(self, in_place, intact, in_quarantine):
        """Bring the application's lists up to date with what Stocktake has rightly done."""
        application = self._application
        application.leftovers &= in_place.keys()
        for path in (self.forfeited & application.reachable) - intact - in_quarantine:
            application.seen.discard(path)
            application.named_elsewhere.pop(path, None)
            if path in application.docs:
                application.damaged.add(path)

    def check_at_rest(self):
        """With every plan finished, each file that can be reached is whole and in place, and no copy is half done."""
        self.check()
        application, (in_place, _) = self._application, self._volume.survey()
        away = {path for path in application.reachable if in_place.get(path) != content_of(path)}
        require(not away, Broken.NO_RECOVERY, f"{sorted(away)} have not come back")
        own_files = [name for name in self._volume.everything() if name.count(QUARANTINE) > 1]
        unfinished = [name for name in own_files if not name.endswith("/manifest.json")]
        require(not unfinished, Broken.HALF_FILE, f"{unfinished} are left in the quarantine")
        for settled in (application.damaged, application.contested, self.forfeited):
            settled.clear()

    def check_cleaned_up(self):
        """After a scan, its plans and a purge, nothing is left of the files that deleted rows were seen to have."""
        application, (in_place, kept) = self._application, self._volume.survey()
        left = (application.seen - application.reachable) & {*in_place, *(path for _, path, _ in kept)}
        for path in left & in_place.keys() & application.contested_dates.keys():
            # A bucket dates a file anew when a plan puts it back, and so it has been written since its row had it.
            if self._volume.date(path) != application.contested_dates[path]:
                left.remove(path)
        stories = {path: ", ".join(application.history[path]) for path in sorted(left)}
        require(not left, Broken.KEPT_FILE, f"the files of deleted rows are still there: {stories}")
