"""A report as SARIF or as JUnit XML, for CI systems."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from stocktake.catalog.hardcode.source_tree import repository_root
from stocktake.core.conditions import CONDITIONS, Condition
from stocktake.core.measured import Checked
from stocktake.core.model import SAMPLE_SIZE, Finding, Report
from stocktake.core.text import printable
from stocktake.core.units import file_path
from stocktake.core.wording import described
from stocktake.detect.report import severity_of

MOST_RESULTS = 5_000  # GitHub keeps no more of a run, and would choose by itself which to drop

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_RULE_NUMBERS = {name: number for number, name in enumerate(CONDITIONS)}


def sarif_log(report: Report, config_file: Path) -> dict[str, Any]:
    places = _SourceLocations(config_file)
    # The most urgent come first, and lines of code last, so that what is cut matters least.
    findings = sorted(report.findings, key=lambda finding: finding.condition == "hardcode")
    results = (result for finding in findings for result in _results(finding, places))
    kept = list(itertools.islice(results, MOST_RESULTS))
    notes = [_note("error", finding.summary) for finding in findings if finding.condition == "unverifiable"]
    notes += [_note("note", sentence) for sentence in Checked.in_report(report).mentions()]
    if left_out := sum(1 for _ in results):
        notes.append(_note("warning", f"{left_out:,} more results are left out. `--format csv` lists them all."))
    driver = {"name": "Stocktake", "version": version("stocktake"), "rules": list(map(_rule, CONDITIONS.values()))}
    # GitHub throws away every result of an unsuccessful run. What could not be checked is a result of its own.
    invocation = {
        "executionSuccessful": True,
        "toolExecutionNotifications": notes,
        "properties": {"complete": report.complete},
    }
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": kept}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


class _SourceLocations:
    """Locations from the repository's root. A finding about data points at the configuration that asked for it."""

    def __init__(self, config_file: Path) -> None:
        self._config = Path(os.path.abspath(config_file))
        self._root = repository_root(self._config.parent) or self._config.parent
        try:
            self._lines = self._config.read_text("utf-8-sig", "replace").split("\n") if self._config.is_file() else []
        except OSError:
            self._lines = []

    def of_line(self, unit: str) -> dict[str, Any]:
        name, _, line = unit.rpartition(":")
        return self._location(self._config.parent / file_path(name), int(line))

    def of_scope(self, code: str) -> dict[str, Any]:
        section = re.compile(rf"""\s*\[*\s*(registry|check)\.["']?{re.escape(code)}["']?\s*[].=]""")
        line = next((number for number, text in enumerate(self._lines, 1) if section.match(text)), None)
        return self._location(self._config, line)

    def _location(self, path: Path, line: int | None) -> dict[str, Any]:
        uri = quote(os.fsencode(os.path.relpath(path, self._root)))
        region = {"region": {"startLine": line}} if line else {}
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def _results(finding: Finding, places: _SourceLocations) -> Iterator[dict[str, Any]]:
    shared = {
        "ruleId": finding.condition,
        "ruleIndex": _RULE_NUMBERS[finding.condition],
        "level": _level(finding.condition, severity_of(finding)),
        "properties": {"coalesce_key": finding.coalesce_key, "count": finding.count},
    }
    if finding.condition == "hardcode":
        for name, detail in finding.unit_set:
            fault = detail or "this line fakes what the catalog should say"
            message = _message(f"Hard-coded: {fault}. {finding.next_action}")
            yield shared | {"message": message, "locations": [places.of_line(name)]}
        return
    sample = "; ".join(described(unit)[:200] for unit in finding.unit_set.first(SAMPLE_SIZE))
    listed = f" Units: {sample}{'; ...' if finding.count > SAMPLE_SIZE else '.'}" if sample else ""
    location = places.of_scope(finding.entity_code)
    result = shared | {"message": _message(f"{finding.summary}{listed} {finding.next_action}"), "locations": [location]}
    # GitHub tells alerts apart by a hash of their line, which its upload action works out, and it warns about any
    # other value. A finding without a line of its own is about the whole file, and has to bring its own hash.
    if "region" not in location["physicalLocation"]:
        fingerprint = hashlib.sha256(printable(finding.coalesce_key).encode()).hexdigest()[:16]
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{fingerprint}:1"}
    yield result


def _rule(condition: Condition) -> dict[str, Any]:
    return {
        "id": condition.name,
        "shortDescription": {"text": condition.title},
        "fullDescription": {"text": f"{condition.title}. {condition.next_action}"},
        "help": {"text": condition.next_action},
        "defaultConfiguration": {"level": _level(condition.name, condition.severity)},
    }


def _level(condition: str, severity: str) -> str:
    if condition == "unverifiable":
        return "error"
    return {"info": "note", "warning": "warning"}.get(severity, "error")


def _note(level: str, text: str) -> dict[str, Any]:
    return {"level": level, "message": _message(text)}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link, and braces a placeholder."""
    return {"text": re.sub(r"[\[\]]", r"\\\g<0>", re.sub(r"[{}]", r"\g<0>\g<0>", printable(text)))}


def junit_xml(report: Report, *, all_units: bool) -> str:
    findings = {finding.coalesce_key: finding for finding in report.findings}
    suite = ElementTree.Element("testsuite", name="stocktake")
    # A sweep, such as that of a schema for unregistered tables, has no key of its own when it finds nothing.
    sweeps = (f"{start}*" for start in report.extent.swept if not any(key.startswith(start) for key in findings))
    keys = (key.partition(":") for key in {*report.extent.checked, *findings, *sweeps})
    for scope, condition in sorted((scope, condition) for condition, _, scope in keys):
        case = ElementTree.SubElement(suite, "testcase", classname=_text(scope), name=_text(f"{condition}:{scope}"))
        if finding := findings.get(f"{condition}:{scope}"):
            outcome = "error" if condition == "unverifiable" else "failure"
            problem = ElementTree.SubElement(case, outcome, type=condition, message=_text(finding.summary))
            problem.text = "\n".join(map(_text, _details(finding, all_units=all_units)))
    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
    }
    if mentions := Checked.in_report(report).mentions():
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_text, mentions))
    suite.attrib |= totals | {"skipped": "0"}
    suites = ElementTree.Element("testsuites", totals, name="stocktake")
    suites.append(suite)
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'


def _details(finding: Finding, *, all_units: bool) -> list[str]:
    units = finding.unit_set.first(finding.count if all_units else SAMPLE_SIZE)
    lines = [f"  {described(unit)}" for unit in units]
    if units and finding.count > len(units):
        lines.append(f"  ... and {finding.count - len(units):,} more")
    return [finding.summary, *lines, f"Next: {finding.next_action}", *finding.evidence.get("toml", "").splitlines()]


def _text(text: str) -> str:
    """XML has no way to write most control characters, surrogates, U+FFFE or U+FFFF, so they are spelled out."""
    return re.sub("[\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", printable(text))
