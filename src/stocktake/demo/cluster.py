"""A throwaway PostgreSQL, started from the machine's own programs."""

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from stocktake.core.errors import Unreachable

# Debian, Red Hat and Homebrew all keep the server's programs off the PATH.
_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
PORT = 5432  # only names the socket file


def find_programs() -> Path:
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = [program.parent for place in _PLACES for program in Path("/").glob(f"{place}/initdb")]
    if not installed:
        raise Unreachable(
            "PostgreSQL's server programs are not installed. "
            "Install them with `apt-get install postgresql` or `brew install postgresql@17`."
        )
    return max(installed, key=lambda folder: [int(number) for number in re.findall(r"\d+", str(folder))])


class Cluster:
    """It listens only on a socket in a private folder, which is why it can do without passwords."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.programs = find_programs()
        self.account = _unprivileged_account() if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.account:
            os.chown(folder, self.account.pw_uid, self.account.pw_gid)

    def url(self, database: str = "postgres", role: str = "postgres") -> str:
        return f"postgresql://{quote(role)}@/{quote(database)}?host={quote(str(self.folder))}&port={PORT}"

    def initialize(self, settings: Mapping[str, str]) -> None:
        self.run("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.configure(settings)

    def configure(self, settings: Mapping[str, str]) -> None:
        private = {"listen_addresses": "", "port": str(PORT), "unix_socket_directories": str(self.folder)}
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in {**private, **settings}.items())

    def start(self) -> None:
        self.run("pg_ctl", "-D", self.data, "-l", self.folder / "log", "--wait", "start")

    def stop(self, mode: str = "immediate") -> None:
        if (self.data / "postmaster.pid").exists():
            self.run("pg_ctl", "-D", self.data, "-m", mode, "--wait", "stop")

    def run(self, program: str, *arguments: str | Path) -> None:
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
            user=self.account.pw_uid if self.account else None,
            group=self.account.pw_gid if self.account else None,
            extra_groups=[] if self.account else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self.folder / "log"
            last_lines = log.read_text(errors="replace").splitlines()[-3:] if log.exists() else []
            raise Unreachable(" ".join([f"{program} failed:", *done.stderr.split(), *last_lines]))


def _unprivileged_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


@contextmanager
def empty_cluster() -> Iterator[Cluster]:
    """A cluster with no data folder yet. Whatever is started in it is stopped and removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="stocktake-") as folder:
        cluster = Cluster(Path(folder))
        try:
            yield cluster
        finally:
            cluster.stop()


@contextmanager
def private_cluster(**settings: str) -> Iterator[Cluster]:
    with empty_cluster() as cluster:
        cluster.initialize({"fsync": "off", **settings})
        cluster.start()
        yield cluster
