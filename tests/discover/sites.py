"""Runs `init` in this process."""

from stocktake.core.config.editing import lines_of, with_section
from stocktake.core.config.settings import Config
from stocktake.core.config.urls import Urls
from stocktake.discover.proposal import Request, propose, propose_update
from stocktake.store.shared_tables import WRITTEN_COLUMNS


def init(site, *folders):
    blank = Config().located(site.folder, Urls.from_environment(site.env))
    draft = propose(blank, Request(folders or ["up"], (), WRITTEN_COLUMNS))
    site.configure(draft.text())
    print(draft.text())  # pytest shows it if the test fails
    return draft


def update(site):
    """Returns the sections that it added."""
    text = (site.folder / "stocktake.toml").read_text()
    sections = []
    for block in propose_update(site.config(), Request((), (), WRITTEN_COLUMNS)).additions:
        sections.append("\n".join(lines_of(block)) + "\n")
        text = with_section(text, block.header, sections[-1])
    site.configure(text)
    print(text)
    return sections


def table(site, name, columns, rows):
    site.sql(f"CREATE TABLE {name} AS SELECT n id, {columns} FROM generate_series(1, {rows}) n")
    site.sql(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")


def add_files(site, query):
    """Makes the files whose paths below up/ a query gives, and returns those paths."""
    paths = [path for row in site.sql(query) for path in row if path]
    site.files(*(f"up/{path}" for path in paths))
    return paths


def remove(site, path):
    (site.folder / "up" / path).unlink()


def by_condition(report):
    """The units of each condition, whichever registry reports them."""
    units = {}
    for finding in report.findings:
        units.setdefault(finding.condition, []).extend(finding.units or [finding.coalesce_key])
    return {condition: sorted(each) for condition, each in units.items()}
