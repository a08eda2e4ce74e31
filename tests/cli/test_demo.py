import re
import signal
import tempfile
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def scratch(site):
    """A temporary folder that PostgreSQL's account can enter, and whose path fits a socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        site.env["TMPDIR"] = folder
        yield Path(folder)


def test_the_demo_goes_from_findings_to_resolution_and_leaves_nothing(site, scratch):
    output = site.run("demo").stdout
    planted = {"phantom:photos", "stray_file:photos", "missing_relation:articles", "counter_drift:articles"}
    planted |= {"corrupt_file:photos", "ghost:articles"}
    assert set(re.findall(r"^\S.* \((\w+:\w+)\)$", output, re.M)) == planted
    assert set(re.findall(r"Resolved: (.*)", output)) == {
        "counter_drift:articles",
        "corrupt_file:photos",
    }
    moved = re.findall(r"quarantine, (.*): move", output)
    assert moved == ["photo-31.jpg", "old/Bảng giá 2022.xlsx", "old/Bảng giá 2023.xlsx"]
    assert re.search(r"restore, 7: .*\(done\)", output)
    assert "1 file is missing (photos)" in output, "the one that the backup lacks too"
    assert list(scratch.iterdir()) == []
    assert site.value("SELECT count(*) FROM pg_tables WHERE schemaname IN ('public', 'stocktake')") == 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_served_demo_stops_its_database_when_it_is_stopped(site, scratch, stop):
    demo = site.start("demo --serve")
    url = next(line.split()[-1] for line in demo.stdout if "http://" in line)
    assert "photos" in httpx.get(url).text
    demo.send_signal(stop)
    assert "Traceback" not in demo.communicate()[1]
    assert list(scratch.iterdir()) == []
