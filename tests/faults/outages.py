"""Faults that take something away: a process, a connection, a server, a disk."""

import os
import signal

from tests.faults.processes import wait_for
from tests.faults.recovery import let_time_pass
from tests.faults.volume import may_mount

_TERMINATE = """
SELECT count(*) FILTER (WHERE pg_terminate_backend(pid)) FROM (
    SELECT pid FROM pg_stat_activity WHERE application_name LIKE %s OFFSET 0) AS sessions
"""
_WAITS = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'rival%' AND wait_event_type = 'Lock'"


def kill(strike):
    """With its children, as systemd does, or alone, which must end them too."""
    if strike.dice.random() < 0.7:
        strike.process.kill_group()
    else:
        strike.process.send(signal.SIGKILL)
    strike.step.dropped = True
    if strike.process.wait() == -signal.SIGKILL:
        strike.hit("kill")


def kill_job(strike):
    """Only the process that runs the job, as the kernel does when memory runs out."""
    if strike.step.pid not in (None, strike.process.pid):
        os.kill(strike.step.pid, signal.SIGKILL)
        strike.step.dropped = True
        strike.hit("kill_job")


def stall(strike):
    """The worker freezes for so long that another takes its job, and then it wakes."""
    world = strike.world
    let_time_pass(world)
    rival = world.launcher.start("rival", "worker --drain --concurrency 1")
    wait_for(lambda: not rival.alive or world.store.value(_WAITS), "the second worker", pause=0.02)
    if "lost its worker" in rival.errors:
        strike.hit("stall")


def cut(strike):
    """Where a reply is held, the statement has run and its sender never learns that."""
    on_the_wire = not strike.step.text.startswith((b"os.", b"s3.", b"webhook"))
    strike.step.dropped = on_the_wire
    if (on_the_wire and strike.dice.random() < 0.5) or strike.world.relay.cut(strike.step.program):
        strike.hit("cut")


def terminate(strike):
    if sum(database.value(_TERMINATE, f"{strike.step.program}%") for database in strike.world.databases):
        strike.hit("terminate")


def restart(strike):
    _stop_and_start(strike, "fast")
    strike.hit("restart")


def crash(strike):
    _stop_and_start(strike, "immediate")
    strike.hit("crash")


def _stop_and_start(strike, mode):
    world = strike.world
    cluster = strike.dice.choice([world.site, *world.databases]).cluster
    for database in world.databases:
        database.close()
    cluster.stop(mode)
    if strike.dice.random() < 0.5:
        strike.release()  # so that the program also finds the server away
    cluster.start()


def kill_pooler(strike):
    strike.world.pooler.stop()
    strike.world.pooler.start()
    strike.hit("kill_pooler")


def refuse_delivery(strike):
    strike.step.dropped = True
    strike.hit("refuse_delivery")


def unmount(strike):
    volume = strike.world.volume
    if volume.is_mounted:
        volume.unmount()
        strike.afterwards.callback(volume.mount)
        strike.hit("unmount" if may_mount() else "swap_folder")


def remount(strike):
    """Ends an `unmount` while the program still runs. It is no fault of its own."""
    strike.world.volume.mount()


def fill_disk(strike):
    def count_if_noticed():
        strike.world.volume.free()
        if "No space left" in strike.process.errors:
            strike.hit("fill_disk")

    strike.world.volume.fill()
    strike.afterwards.callback(count_if_noticed)
