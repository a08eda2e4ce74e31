"""The checks that workers share: their names, and their outcomes as JSON."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from stocktake.core.model import Coverage, Finding, Note
from stocktake.core.packing import Packed
from stocktake.core.units import Units
from stocktake.detect.content.readings import Readings
from stocktake.detect.files.roots import roots
from stocktake.detect.outcome import Check, Looks, Outcome, Tally
from stocktake.detect.sharing import Take
from stocktake.files.rules import FileRule
from stocktake.site.survey import Site


class Handover:
    """Of the `checks` that may be shared, heaviest first."""

    def __init__(self, site: Site, checks: Sequence[Check]) -> None:
        self._site = site
        # A worker with another release or configuration comes to other names, and so takes nothing.
        rules = [(code, each.settings, each.problem) for code, each in site.registries.items()]
        setting = _digest((version("stocktake"), site.config, rules))
        shared = sorted((check for check in checks if check.may_be_shared), key=lambda check: -check.weight)
        self.checks = {_digest((setting, check.label, check.scopes)): check for check in shared}

    def if_taken(self, name: str, take: Take) -> Check:
        """It asks for its piece only when a thread is free for it, so a slow worker holds none back."""
        check = self.checks[name]

        def run() -> Outcome | Looks:
            return check.run() if take(name) else Outcome()

        return replace(check, run=run)

    def to_json(self, outcome: Outcome) -> dict[str, Any]:
        """Of a check that could read all that it needed."""
        return {
            "findings": [vars(each) | {"unit_set": each.unit_set.to_json()} for each in outcome.findings.values()],
            "covered": {key: (each.units.to_json(), each.is_only) for key, each in outcome.covered.items()},
            "swept": list(outcome.swept),
            "tallies": {code: vars(tally) for code, tally in outcome.tallies.items()},
            "notes": {topic: notes.to_json() for topic, notes in outcome.notes.items()},
            "contents": [(list(map(_key, each.rules)), each.to_json()) for each in outcome.contents],
        }

    def from_json(self, given: dict[str, Any]) -> Outcome:
        outcome = Outcome()
        findings = (Finding(**each | {"unit_set": Units.from_json(each["unit_set"])}) for each in given["findings"])
        outcome.findings = {finding.coalesce_key: finding for finding in findings}
        for key, (units, is_only) in given["covered"].items():
            outcome.covered[key] = Coverage(Units.from_json(units), is_only)
        outcome.swept = set(given["swept"])
        for code, tally in given["tallies"].items():
            outcome.tallies[code] = Tally(**tally | {"checked": Counter(tally["checked"])})
        outcome.notes.update((topic, Packed.from_json(Note, notes)) for topic, notes in given["notes"].items())
        for keys, readings in given["contents"]:
            outcome.contents.append(Readings.from_json(self._site, [self._rules[key] for key in keys], readings))
        return outcome

    @cached_property
    def _rules(self) -> dict[str, FileRule]:
        return {_key(rule): rule for root in roots(self._site) for rule in root.rules}


def _key(rule: FileRule) -> str:
    return rule.registry.option_of(rule.settings)


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
