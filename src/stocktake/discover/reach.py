"""Holds a configuration's rules against the sampled files, by the same code as a check. Files go by their addresses."""

import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, unless_unreadable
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
    config = Config.read(tomllib.loads(draft.text())).located(blank.folder, blank.urls)
    for rule in rules_of(Site.survey(config, reader, Decisions())):
        with unless_unreadable(), suppress(ConfigError):  # The to-do list has closed tables, and `check` has the rest.
            required |= required_files(rule, sampled)
    draft.shares += [_share(place, required) for place in draft.places if place.paths]


def _share(place: Place, required: dict[str, set[str]]) -> str:
    location, noticed = place.store.location, set()
    for wanted, files in required.items():
        # Where several files fit, the others cover for a lost one. The sample has only some of a folder's files.
        is_a_folder = wanted.endswith(ANYTHING) and wanted.startswith(location)
        if len(files) == 1 and not (is_a_folder and place.files_in(fixed_folder(wanted[len(location) :]))[1:]):
            noticed |= files
    count, tried = sum(location + path in noticed for path in place.even_sample), len(place.even_sample)
    share = f"{count:,} of the {plural(tried, 'file')}"
    if tried < len(place.paths):
        share = f"about {count / tried:.0%} of the files"
    return f"a loss would be noticed for {share} in {place.root}"
