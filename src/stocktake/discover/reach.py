"""Holds a configuration's rules against the sampled files, by the same code as a check. Files go by their addresses."""

import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, Unreachable, Unreadable
from stocktake.core.model import Decisions
from stocktake.core.packing import batches
from stocktake.core.text import plural
from stocktake.db.reader import Reader
from stocktake.detect.files.roots import roots
from stocktake.discover.draft import Draft
from stocktake.discover.files.place import Place
from stocktake.files.rules import FileRule, Rule
from stocktake.files.wildcards import ANYTHING, Patterns, fixed_folder, is_pattern
from stocktake.site.survey import Site


def rules_of(site: Site) -> list[Rule]:
    """The file rules and the links to files, also those that frameworks bring."""
    return [rule for root in roots(site) for rule in root.here if rule.registry.has_rows]


def kept_files(rule: Rule, sampled: Collection[str], *, with_owned: bool = True) -> set[str]:
    """Those that the rule keeps from being stray, whatever its `where` says."""
    addresses = (batch for how, batch in rule.addresses() if with_owned or how != "owned")
    return set().union(*_matches(addresses, sampled).values())


def required_files(rule: Rule, sampled: Collection[str]) -> dict[str, set[str]]:
    """For each path or pattern for which a row must have a file, those that fit it."""
    if not isinstance(rule, FileRule):
        return {address: {address} for address in kept_files(rule, sampled)}
    claims = batches(rule.current_claims(), 5000)
    places = (rule.places_of_all([claim.wanted for claim in batch if claim.wanted]) for batch in claims)
    return _matches(([rule.store.location + place for own in batch for place in own] for batch in places), sampled)


def _matches(addresses: Iterable[Sequence[str]], sampled: Collection[str]) -> dict[str, set[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    patterns = Patterns()
    for batch in addresses:
        patterns.update(filter(is_pattern, batch))
        found.update((address, {address}) for address in batch if address in sampled)
    for pattern, address in patterns.matching(sampled):
        found[pattern].add(address)
    return found


def add_shares(draft: Draft, blank: Config, reader: Reader) -> None:
    """Says for what share of each root's files the draft would notice a loss."""
    sampled = {place.store.location + path for place in draft.places for path in place.paths}
    if not sampled:
        return
    required: dict[str, set[str]] = {}
    is_exact = True
    config = Config.read(tomllib.loads(draft.text())).located(blank.folder, blank.urls)
    for rule in rules_of(Site.survey(config, reader, Decisions())):
        try:
            required |= required_files(rule, sampled)
        except Unreachable:
            raise
        except (ConfigError, Unreadable):  # The to-do list has the tables that are closed, and `check` has the rest.
            is_exact = False
    draft.shares += [_share(place, required, is_exact=is_exact) for place in draft.places if place.paths]


def _share(place: Place, required: dict[str, set[str]], *, is_exact: bool) -> str:
    location, noticed = place.store.location, set()
    for wanted, files in required.items():
        # Where several files fit, the others cover for a lost one. The sample has only some of a folder's files.
        is_a_folder = wanted.endswith(ANYTHING) and wanted.startswith(location)
        if len(files) == 1 and not (is_a_folder and place.files_in(fixed_folder(wanted[len(location) :]))[1:]):
            noticed |= files
    tried = place.even_sample
    count = sum(location + path in noticed for path in tried)
    unexplained = sum(path in place.unexplained and location + path not in noticed for path in tried)

    def amount(files: int) -> str:
        if len(tried) == len(place.paths) and place.is_listed_in_full:
            return f"{files:,}"
        return f"about {100 * files / len(tried):.0f}%"

    total = plural(len(tried) if len(tried) == len(place.paths) else len(place.listing), "file")
    text = f"a loss would be noticed for {'' if is_exact else 'at least '}{amount(count)} of the "
    text += f"{'' if place.is_listed_in_full else 'first '}{total} in {place.root}"
    if others := len(tried) - count - unexplained:
        text += f"; {amount(others)} more belong to rows, but could go unnoticed"
    if amount(unexplained) != amount(0):
        text += f"; nothing explains {amount(unexplained)}, such as {min(place.unexplained)}"
    return text
