"""One installation of Stocktake, with the site that it watches and the audits that watch it."""

import tempfile
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from tests.faults import person, recovery, servers
from tests.faults.application import Application
from tests.faults.bucket import bucket_volume
from tests.faults.effect_audit import EffectAudit
from tests.faults.issue_audit import IssueAudit
from tests.faults.model import Model
from tests.faults.processes import launching
from tests.faults.receiver import Receiver
from tests.faults.relay import Relay
from tests.faults.setups import configuration
from tests.faults.tripwire import Tripwire
from tests.faults.volume import MARKER, Volume
from tests.support.loopback import serving

# A process that is to meet a fault gives up on a lock or a replica soon. The others wait, however long.
IMPATIENT = "--config impatient.toml"
_FIRST_UPLOADS = 40
_PLANS_BY_STATUS = "SELECT 'plans ' || status, count(*) FROM stocktake.plans WHERE decided_at IS NOT NULL GROUP BY 1"
_FILES_PUT_BACK = "SELECT count(*) FROM stocktake.plan_units WHERE state = 'restored'"


def sql_file(name):
    return (Path(__file__).parent / name).read_text()


class Installation:
    """The servers, the files and the means to run Stocktake. A subclass adds a site, and what must hold on it."""

    site_sql = "site.sql"

    def __init__(self, setup, stack):
        self.setup, self._enter = setup, stack.enter_context
        self.folder = Path(self._enter(tempfile.TemporaryDirectory(prefix="faults-"))).resolve()
        self.tripwire = Tripwire()
        self.relay, self.receiver = Relay(self.tripwire), Receiver(self.tripwire)
        self.volume = self._enter(bucket_volume() if setup.bucket else Volume(self.folder))
        if setup.marker:
            (self.volume.files / MARKER).touch()
        self._start_servers()
        self.launcher = self._enter(launching(self.folder, self._configure()))

    def install_witness(self):
        """Called once the store exists."""

    def _start_servers(self):
        setup, cluster = self.setup, self._enter(servers.primary())
        self.site = self.store = self._database(cluster, "site").create()
        self.site.rows(sql_file(self.site_sql))
        if setup.store != "same database":
            home = self._enter(servers.primary()) if setup.store == "other server" else cluster
            self.store = self._database(home, "store").create()
        self.replica = self._database(self._enter(servers.standby_of(cluster)), "site") if setup.replica else None
        self.pooler = self._enter(servers.Pooler(cluster)) if setup.pooled else None
        self.databases = list(dict.fromkeys(filter(None, (self.site, self.store, self.replica))))

    def _database(self, cluster, name):
        return self._enter(closing(servers.Database(cluster, name)))

    def _configure(self):
        webhook = self._enter(serving(self.receiver.answer))
        for name, patience in (("stocktake", "120s"), ("impatient", "300ms")):
            (self.folder / f"{name}.toml").write_text(self.configuration(webhook, patience))
        self._enter(self.relay.for_file_steps(self.folder / "steps"))
        alone = self.databases == [self.site] and not self.pooler
        urls = {"STOCKTAKE_DATABASE_URL": self._url("w", self.replica or self.site, "postgres" if alone else "reader")}
        if not alone:
            urls |= {
                "STOCKTAKE_STORE_URL": self._url("s", self.store),
                "STOCKTAKE_CLEANUP_URL": self._url("c", self.site),
            }
        hook = self.volume.variables | {"FAULTS_STEPS": str(self.folder / "steps")}
        return urls | hook | {"HOOK_SECRET": "whsec_ZmF1bHRzZmF1bHRzZmF1bHRzZmF1bHRz"}

    def _url(self, name, database, role="postgres"):
        self._enter(self.relay.to_database(self.folder / name, (self.pooler or database.cluster).folder))
        return f"postgresql://{role}@/{database.name}?host={quote(str(self.folder / name))}&port=5432"

    def run(self, words):
        """Run a command that meets no fault."""
        process = self.launcher.start("person", words)
        process.wait()
        return process


class World(Installation):
    """A site whose configuration is complete, so that every issue and every effect can be held against a model."""

    def __init__(self, setup, stack):
        super().__init__(setup, stack)
        self.model = Model()
        self.application = Application(self.site, self.volume, self.model)
        self.effects = EffectAudit(self.site, self.store, self.volume, self.model)
        self.issues = IssueAudit(self.store, setup, self.model, self.receiver)
        for _ in range(_FIRST_UPLOADS):
            self.application.upload()

    def configuration(self, webhook_url, patience):
        return configuration(self.setup, webhook_url, patience)

    def install_witness(self):
        self.store.rows(sql_file("witness.sql").replace("{schema}", self.setup.issue_schema))

    def settle(self):
        recovery.settle(self)

    def finish(self):
        """The last checks. Returns how much the lane has checked."""
        self.settle()
        person.restore_everything(self)
        return Counter(
            {
                "states of issues": self.issues.states,
                "resolutions": self.issues.resolutions,
                "events delivered": len(self.receiver.accepted),
                "rows repaired": self.model.repairs.total(),
                "files quarantined and restored": self.store.value(_FILES_PUT_BACK),
                **dict(self.store.rows(_PLANS_BY_STATUS)),
            }
        )


@contextmanager
def open_world(setup, kind=World):
    with ExitStack() as stack:
        world = kind(setup, stack)
        stack.callback(world.tripwire.release)
        yield world
