import pytest

import stocktake


def test_check_returns_typed_findings_and_writes_nothing(site):
    site.docs(["a", "gone"], ["a"])
    report = stocktake.check(site.folder / "stocktake.toml", database_url=site.url, only="docs")
    [finding] = report.findings
    assert (finding.coalesce_key, finding.count, finding.units) == ("phantom:docs", 1, ["2"])
    assert (report.exit_code, report.complete, report.registries[0].figures.gap) == (1, True, 1)
    assert site.value("SELECT count(*) FROM pg_namespace WHERE nspname = 'stocktake'") == 0


def test_a_wrong_configuration_raises(site):
    site.configure("")
    with pytest.raises(stocktake.StocktakeError, match="checks nothing"):
        stocktake.check(site.folder / "stocktake.toml", database_url=site.url)
