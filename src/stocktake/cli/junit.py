"""A report as JUnit XML: one test case for each condition that was checked in each scope."""

import re
from xml.etree import ElementTree

from stocktake.measured import Checked
from stocktake.model import SAMPLE_SIZE, Finding, Report
from stocktake.text import printable
from stocktake.wording import described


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
