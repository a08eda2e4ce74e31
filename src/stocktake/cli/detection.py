"""The commands `check` and `scan`. They import their work only when they run, so that `--help` stays quick."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stocktake.cli import output
from stocktake.cli.options import all_units_option, config_option, configuration
from stocktake.core.conditions import SEVERITIES, Severity
from stocktake.core.model import Report, Selection

if TYPE_CHECKING:
    from stocktake.core.config.settings import Config


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"
    sarif = "sarif"
    junit = "junit"


_OPTIONS = (
    config_option,
    click.option("--only", multiple=True, metavar="CODE", help="Only this registry or named check. Repeatable."),
    click.option(
        "--format",
        "form",
        type=click.Choice(ReportFormat),
        default=ReportFormat.text,
        help="How to print the report. CSV lists every unit; SARIF and JUnit are for CI.",
    ),
    all_units_option,
    click.option(
        "--fail-on",
        type=click.Choice(SEVERITIES),
        default="info",
        help="Exit with 0 if every finding is milder than this. What could not be checked still fails.",
    ),
    click.option("--deep", is_flag=True, help="Read everything, whatever verify.budget and mentions.budget say."),
)


def _detecting_command(function: Callable[..., None]) -> click.Command:
    """Make a command that has the options above."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return click.command(function)


@_detecting_command
def check(
    config_file: Path | None, only: tuple[str, ...], form: ReportFormat, all_units: bool, fail_on: Severity, deep: bool
) -> None:
    """Find mismatches and print them. Writes nothing."""
    from stocktake.detect.report import exit_code
    from stocktake.runs.check import run_check

    config = configuration(config_file)
    with output.progress("Connecting", takes_long=deep) as progress:
        report = run_check(config, replace(Selection.only(only), deep=deep), progress)
    _print(report, config, form, config_file, all_units=all_units, recorded=False)
    sys.exit(exit_code(report, fail_on))


@_detecting_command
def scan(
    config_file: Path | None, only: tuple[str, ...], form: ReportFormat, all_units: bool, fail_on: Severity, deep: bool
) -> None:
    """Find mismatches and record them. Keeps an issue for each, and emits events."""
    from stocktake.detect.report import exit_code
    from stocktake.runs.scan import open_or_create_store, run_scan

    config, selection = configuration(config_file), replace(Selection.only(only), deep=deep)
    with output.progress("Connecting", takes_long=deep) as progress, open_or_create_store(config, selection) as store:
        report = run_scan(store, selection, progress)
    _print(report, config, form, config_file, all_units=all_units, recorded=True)
    sys.exit(exit_code(report, fail_on))


def _print(
    report: Report, config: "Config", form: ReportFormat, config_file: Path | None, *, all_units: bool, recorded: bool
) -> None:
    if form is ReportFormat.json:
        output.print_json(report.to_json(all_units=all_units))
    elif form is ReportFormat.csv:
        from stocktake.core.measured import Checked

        output.print_csv(_csv_rows(report))
        for sentence in Checked.in_report(report).mentions():
            output.warn(sentence)
    elif form is ReportFormat.sarif:
        from stocktake.cli.ci_formats import sarif_log
        from stocktake.core.config.load import DEFAULT_PATH

        output.print_json(sarif_log(report, config_file or DEFAULT_PATH))
    elif form is ReportFormat.junit:
        from stocktake.cli.ci_formats import junit_xml

        output.print_utf8([junit_xml(report, all_units=all_units)])
    else:
        from stocktake.cli.report_text import print_report

        print_report(report, config, all_units=all_units, recorded=recorded)


def _csv_rows(report: Report) -> Iterator[tuple[object, ...]]:
    yield "coalesce_key", "count", "unit", "detail"
    for finding in report.findings:
        if not finding.unit_set.names:
            yield finding.coalesce_key, finding.count, "", finding.summary
        for name, detail in finding.unit_set:
            yield finding.coalesce_key, finding.count, name, detail
