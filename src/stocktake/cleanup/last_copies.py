"""Finds the quarantined files that are the last good copy of some row's file, in whatever root.

A scan learns of damage only when it next reads a file, which may be weeks away. So a purge does not go by its findings.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from threading import Event

from stocktake.cleanup.actions.restore_faults import has_checksums
from stocktake.cleanup.safeguards import MAY_BE_A_COPY
from stocktake.detect.files.absent import files_that_fit
from stocktake.detect.files.roots import roots
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import kept_path
from stocktake.model import Memory
from stocktake.references import moved
from stocktake.references.checksums import Checksum, parse_checksum
from stocktake.references.digests import in_parallel
from stocktake.references.rules import Claim, Expected, FileRule, size_of
from stocktake.site import Site


def last_copies(site: Site, folder: QuarantineFolder, paths: Collection[str]) -> dict[str, str]:
    """Those of `paths` that have the checksum of a row whose own file lacks it, or may have, each with the reason."""
    rules = [rule for root in roots(site) for rule in root.rules if rule.settings.checksum and paths]
    holders = _by_checksum(folder, paths, rules)
    reasons = dict.fromkeys(holders.pop(None, ()), MAY_BE_A_COPY)
    for rule in rules if holders else ():
        units = {claim.unit for claim, checksum in _claims(rule) if checksum in holders}
        rows = [(row, parse_checksum(row.checksum)) for row in rule.expected(units)]
        for row, checksum in _not_seen_sound(rule, [(row, each) for row, each in rows if each and each in holders]):
            reason = f"it has the checksum of row {row.unit} of {rule.code}, whose own file is absent or damaged"
            reasons |= dict.fromkeys(holders[checksum], reason)
    return reasons


def _claims(rule: FileRule) -> Iterator[tuple[Claim, Checksum]]:
    try:
        claims = (Claim._make(row) for batch in rule.query.claims() for row in batch)
        yield from ((claim, checksum) for claim in claims if (checksum := parse_checksum(claim.checksum)))
    except (ConfigError, Unreadable) as error:
        raise Unreadable(f"A purge must know the checksums of {rule.code}, to keep any last copy: {error}") from error


def _by_checksum(
    folder: QuarantineFolder, paths: Collection[str], rules: Sequence[FileRule]
) -> dict[Checksum | None, list[str]]:
    """It reads only the files whose size some row could have. Those that cannot be read are under None."""
    sizes, algorithms = set[int | None](), set[str]()
    for claim, checksum in (each for rule in rules for each in _claims(rule)):
        sizes.add(size_of(claim.size))
        algorithms.add(checksum.algorithm)
    start, holders = kept_path(folder.name, ""), defaultdict[Checksum | None, list[str]](list)
    places = (start + path for path in paths)
    for place, checksums in moved.read_fitting(folder.store, places, sizes, algorithms, moved.Allowance(), Memory()):
        for checksum in checksums:
            holders[checksum].append(place.removeprefix(start))
        if not checksums:
            holders[None].append(place.removeprefix(start))
    return holders


def _not_seen_sound(rule: FileRule, rows: Sequence[tuple[Expected, Checksum]]) -> Iterator[tuple[Expected, Checksum]]:
    matches: dict[str, list[str]] = {}
    with suppress(Unreadable):
        matches = files_that_fit(rule, (pattern for row, _ in rows for pattern in row.patterns), lambda _: True)

    def is_sound(job: tuple[Expected, Checksum], stop: Event) -> bool:
        row, checksum = job
        for path in (*row.paths, *(path for pattern in row.patterns for path in matches.get(pattern, ()))):
            with suppress(Unreadable):
                if has_checksums(rule.store, path, None, {checksum}, stop):
                    return True
        return False

    return (job for job, sound in in_parallel(is_sound, rows) if not sound)
