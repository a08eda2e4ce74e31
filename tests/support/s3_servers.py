"""Ceph and Swift, as single nodes on loopback. `scripts/setup.sh` unpacks them from the system's packages."""

import os
import pwd
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

UNPACKED = Path(__file__).parents[2] / ".tools/servers"
SECRET = "test-secret-key"
SYSTEM_PYTHON = "/usr/bin/python3"  # the packages' modules are built for it


class Server:
    """The processes of one server, which all work in one folder."""

    def __init__(self, folder, access_key):
        self.folder, self.access_key = folder, access_key
        self.libraries = next(UNPACKED.glob("usr/lib/*-linux-gnu*"))
        self.port = None
        self._processes = []
        older_libraries = UNPACKED / "lib" / self.libraries.name
        self._environment = {
            "PATH": f"{UNPACKED}/usr/bin:{os.defpath}",
            "LD_LIBRARY_PATH": f"{self.libraries}:{self.libraries}/ceph:{older_libraries}",
            "PYTHONPATH": f"{UNPACKED}/usr/lib/python3/dist-packages",
            "CEPH_CONF": f"{folder}/ceph.conf",
        }

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()

    def start(self, *command):
        with (self.folder / "output").open("a") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=self._environment, stdout=log, stderr=log)
        self._processes.append(process)

    def wait_for(self, port):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and all(process.poll() is None for process in self._processes):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.05)
        raise AssertionError(f"the server did not start:\n{(self.folder / 'output').read_text()[-2000:]}")

    def stop(self):
        for process in self._processes:
            process.kill()
            process.wait()


@contextmanager
def _server(access_key):
    with tempfile.TemporaryDirectory(prefix="stocktake-s3-") as folder:
        server = Server(Path(folder), access_key)
        try:
            yield server
        finally:
            server.stop()


def _free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _write_ini(path, sections):
    lines = (f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in options.items()) for name, options in sections.items())
    path.write_text("".join(lines))


_REGISTER_OSD = """
import json, sys, rados
with rados.Rados(conffile="ceph.conf") as cluster:
    sys.exit(cluster.mon_command(json.dumps({"prefix": "osd new", "uuid": sys.argv[1]}), b"")[0])
"""


@contextmanager
def ceph():
    """A monitor, one storage daemon that keeps its data in memory, and radosgw. Its users are `owner` and `guest`."""
    with _server("owner") as server:
        server.port, monitor_port = _free_ports(2)
        cluster, disk, monitor = str(uuid.uuid4()), str(uuid.uuid4()), f"[v2:127.0.0.1:{monitor_port}]"
        _write_ini(server.folder / "ceph.conf", {"global": _ceph_settings(server, cluster, monitor)})
        for name in ("mon", "osd", "rgw"):
            (server.folder / name).mkdir()
        server.run("monmaptool", "--create", "--fsid", cluster, "--addv", "a", monitor, "monmap")
        server.run("ceph-mon", "--id", "a", "--mkfs", "--monmap", "monmap")
        server.start("ceph-mon", "--id", "a", "--foreground", "--public-addrv", monitor)
        server.run("ceph-osd", "--id", "0", "--mkfs", "--osd-uuid", disk, "--no-mon-config")
        server.wait_for(monitor_port)
        server.run(SYSTEM_PYTHON, "-c", _REGISTER_OSD, disk)
        server.start("ceph-osd", "--id", "0", "--foreground")
        for user in ("owner", "guest"):
            names = (f"--{option}={user}" for option in ("uid", "display-name", "access-key"))
            server.run("radosgw-admin", "user", "create", *names, f"--secret={SECRET}")
        server.start("radosgw", "--name", "client.rgw", "--foreground")
        server.wait_for(server.port)
        yield server


def _ceph_settings(server, cluster, monitor):
    folder, libraries = server.folder, server.libraries
    return {
        "fsid": cluster,
        "mon_host": monitor,
        **dict.fromkeys(("public_addr", "cluster_addr"), "127.0.0.1"),
        **{f"auth_{who}_required": "none" for who in ("cluster", "service", "client")},
        "ms_bind_msgr1": "false",
        "ms_mon_client_mode": "crc",
        **dict.fromkeys(("run_dir", "crash_dir"), folder),
        **dict.fromkeys(("admin_socket", "pid_file"), ""),
        **dict.fromkeys(("log_file", "mon_cluster_log_file"), folder / "output"),
        **{f"{daemon}_data": folder / daemon for daemon in ("mon", "osd", "rgw")},
        "plugin_dir": libraries / "ceph",
        "erasure_code_dir": libraries / "ceph/erasure-code",
        "osd_class_dir": libraries / "rados-classes",
        "osd_objectstore": "memstore",
        "memstore_device_bytes": 2**31,
        "mon_data_avail_crit": 0,
        **{f"osd_pool_default_{what}": 1 for what in ("size", "pg_num", "pgp_num")},
        "osd_crush_chooseleaf_type": 0,
        "paxos_propose_interval": 0.01,
        "rgw_frontends": f"beast endpoint=127.0.0.1:{server.port} tcp_nodelay=1",
        "rgw_thread_pool_size": 16,
        "rgw_crypt_require_ssl": "false",
    }


_SWIFT_NODE = """
import sys
from swift.common import utils
utils.SWIFT_CONF_FILE = "swift.conf"
from swift.common.wsgi import run_wsgi
sys.exit(run_wsgi(f"{sys.argv[1]}/{sys.argv[2]}.conf", f"{sys.argv[2]}-server", verbose=True))
"""
_SWIFT_RINGS = """
import sys
from swift.common.ring import RingBuilder
for kind, port in zip(("account", "container", "object"), map(int, sys.argv[1:])):
    ring = RingBuilder(part_power=1, replicas=1, min_part_hours=0)
    address = {"ip": "127.0.0.1", "port": port, "replication_ip": "127.0.0.1", "replication_port": port}
    ring.add_dev({"id": 0, "region": 0, "zone": 0, "device": "disk", "weight": 1, **address})
    ring.rebalance()
    ring.get_ring().save(f"{kind}.ring.gz")
"""
_SWIFT_FILTERS = (
    "catch_errors gatekeeper memcache listing_formats s3api tempauth copy bulk slo versioned_writes symlink"
)


@contextmanager
def swift():
    """Swift's four servers with its S3 layer, and the memcached that its log-in needs."""
    with _server("site:owner") as server:
        *node_ports, cache_port = _free_ports(5)
        ports = dict(zip(("account", "container", "object", "proxy"), node_ports, strict=True))
        server.port = ports["proxy"]
        (server.folder / "disks/disk").mkdir(parents=True)
        policy = {"name": "only", "default": "yes"}
        _write_ini(
            server.folder / "swift.conf", {"swift-hash": {"swift_hash_path_suffix": "s"}, "storage-policy:0": policy}
        )
        server.run(SYSTEM_PYTHON, "-c", _SWIFT_RINGS, *map(str, node_ports))
        server.start("memcached", "--user", _user(), "--listen", "127.0.0.1", "--port", str(cache_port))
        for kind, port in ports.items():
            _write_ini(server.folder / f"{kind}.conf", _swift_settings(server.folder, kind, port, cache_port))
            server.start(SYSTEM_PYTHON, "-c", _SWIFT_NODE, server.folder, kind)
        for port in (*node_ports, cache_port):
            server.wait_for(port)
        yield server


def _swift_settings(folder, kind, port, cache_port):
    filters = {name: {"use": f"egg:swift#{name}"} for name in _SWIFT_FILTERS.split() if kind == "proxy"}
    if filters:
        filters["memcache"]["memcache_servers"] = f"127.0.0.1:{cache_port}"
        filters["tempauth"]["user_site_owner"] = f"{SECRET} .admin"
        filters["versioned_writes"]["allow_object_versioning"] = "true"
    node = {"bind_ip": "127.0.0.1", "bind_port": port, "workers": 0, "user": _user(), "swift_dir": folder}
    return {
        "DEFAULT": node | {"devices": folder / "disks", "mount_check": "false", "fallocate_reserve": 0},
        "pipeline:main": {"pipeline": " ".join([*filters, f"{kind}-server"])},
        f"app:{kind}-server": {"use": f"egg:swift#{kind}", "account_autocreate": "true"},
        **{f"filter:{name}": options for name, options in filters.items()},
    }


def _user():
    return pwd.getpwuid(os.geteuid()).pw_name
