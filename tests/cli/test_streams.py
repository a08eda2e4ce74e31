import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.site import wait_until


@contextmanager
def stdout_that_is(kind):
    if kind == "closed":
        yield {"preexec_fn": lambda: os.close(1)}
    elif kind == "full":
        with open("/dev/full", "w") as full:
            yield {"stdout": full}
    else:
        reading, writing = os.pipe()
        os.close(reading)
        yield {"stdout": writing}
        os.close(writing)


KINDS = [
    "closed",
    "unread",
    pytest.param("full", marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Linux")),
]


@pytest.mark.parametrize("kind", KINDS)
def test_lost_output_keeps_the_exit_code(site, kind):
    site.docs(["a"], ["a"], "registry.docs.files = { root = 'up', column = 'path' }\ncheck.bad.sql = 'SELECT 1'")
    for words, exit_code in (("check --only docs", 0), ("check --format json", 1)):
        with stdout_that_is(kind) as options:
            command = site.start(words, **options)
        stderr = command.communicate()[1]
        assert command.returncode == exit_code
        assert stderr == ("stocktake: The output is incomplete: No space left on device.\n" if kind == "full" else "")


def test_a_lost_error_message_keeps_the_exit_code(site):
    assert site.start("check", stderr=subprocess.DEVNULL, preexec_fn=lambda: os.close(2)).wait() == 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_token_that_could_not_be_printed_is_not_made(site, kind):
    site.docs(["a"], ["a"])
    with stdout_that_is(kind) as options:
        command = site.start("tokens create ops", **options)
    assert "No token was made" in command.communicate()[1]
    assert command.returncode == 2
    assert site.value("SELECT count(*) FROM stocktake.tokens") == 0


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]])
def test_a_signal_cancels_the_running_query(site, signals):
    site.configure("check.slow.sql = 'SELECT pg_sleep(600)'\nscan.statement_timeout = '1h'")
    running = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    # A shell starts a background job with SIGINT ignored, and the command would rightly leave it so.
    command = site.start("check", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: site.value(running))
    for number in signals:
        command.send_signal(number)
    assert command.communicate() == ("", "")
    assert command.returncode == 128 + signals[0]
    wait_until(lambda: not site.value(running))
