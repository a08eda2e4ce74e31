import pytest

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError
from stocktake.core.model import Finding
from stocktake.core.units import Units


def finding(condition, *names):
    return Finding(condition, "registry", "docs", "", "", Units.of(names) if names else Units.unnamed(3), {})


@pytest.mark.parametrize(
    ("found", "chosen", "expected"),
    [
        (finding("phantom", "1"), {}, ("critical", None)),
        (finding("corrupt_file", "1"), {}, ("critical", None)),
        (finding("phantom"), {}, ("warning", "critical")),
        (finding("file_mismatch", "1"), {}, ("warning", None)),
        (finding("stray_file", "x"), {}, ("warning", "high")),
        (finding("stray_file", "x"), {"stray_file": "info"}, ("info", None)),
        (finding("stray_file", "x"), {"stray_file": ["info", "info"]}, ("info", None)),
        (finding("phantom", "1"), {"phantom": ["warning", "high"]}, ("warning", "high")),
    ],
)
def test_loss_is_critical_at_once_unless_the_site_says_otherwise(found, chosen, expected):
    assert Config.read({"severity": chosen}).severities_of(found) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"severity": {"stray_files": "info"}}, "severity: 'stray_files' is no condition. Did you mean 'stray_file'"),
        ({"severity": {"ghost": "urgent"}}, "severity.ghost must be one of 'info'"),
        ({"severity": {"ghost": ["high", "info"]}}, "severity.ghost: the second severity"),
        ({"severity": {"ghost": []}}, "severity.ghost: must be one severity, or a pair"),
        ({"site": {"url": "stocktake.example.org"}}, "site.url: must be an http"),
        ({"site": {"url": "https://ops:secret@example.org"}}, "site.url: .* no password"),
        ({"store": {"issues": "t", "severities": {"grave": "x"}}}, "store.severities: 'grave' is none of"),
        ({"store": {"severities": {"high": "x"}}}, "`severities` needs `issues`"),
        ({"store": {"outbox": "t", "outbox_columns": {"ref_id": "x"}}}, "store.outbox_columns: .* go together"),
    ],
)
def test_a_wrong_option_is_named(written, message):
    with pytest.raises(ConfigError, match=message):
        Config.read(written)
