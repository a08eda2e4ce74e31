"""What is said about each unit: the missing path, both sizes, a stray's size and date, and where a lost file may be."""

import re
from collections.abc import Sequence
from functools import cached_property

from stocktake.db.titles import with_title
from stocktake.detect.files.abandoned import Stray
from stocktake.detect.files.absent import FileFault, RowVerdicts
from stocktake.detect.files.root_check import RootCheck
from stocktake.groups import date_of
from stocktake.references.copies import CopyHints
from stocktake.references.rules import size_of
from stocktake.references.spellings import OR
from stocktake.references.wildcards import is_pattern, show
from stocktake.site import Site
from stocktake.text import plural, size
from stocktake.units import file_unit

_SECRETS_OF_A_URL = re.compile(r"(?<=//)[^/@]*@|\?.*", re.DOTALL)  # a password, or the signature in its query


def describe_stray(stray: Stray) -> str:
    detail = f"{size(stray.size)}, modified {date_of(stray.modified):%Y-%m-%d %H:%M} UTC"
    if stray.abandoned_by:
        return f"{detail}, abandoned by {stray.abandoned_by}"
    return detail


class FaultDetails:
    """For the faults under one rule that make one finding."""

    def __init__(self, site: Site, check: RootCheck, verdicts: RowVerdicts) -> None:
        self._site, self._check, self._rule, self._count = site, check, verdicts.rule, len(verdicts.faults)

    @cached_property
    def hints(self) -> CopyHints:
        return CopyHints(self._site, self._rule, self._count)

    def look_ahead(self, faults: Sequence[FileFault]) -> None:
        """Ask the backup about many files at once, before `of` is asked about each."""
        if self._rule.settings.backup:
            paths = []
            for fault in faults:
                paths += _paths_to_restore(fault, self._rule.places(fault.wanted))
            self.hints.look_ahead(paths)

    def of(self, fault: FileFault) -> str:
        places = self._rule.places(fault.wanted)
        detail = self._what(fault, places)
        if whereabouts := self._whereabouts(fault, places):
            detail += f", and {whereabouts}"
        return with_title(detail, fault.title)

    def _name(self, place: str) -> str:
        return show(self._check.root.unit(self._rule.code, place))

    def _what(self, fault: FileFault, places: list[str]) -> str:
        match fault.reason:
            case "no_path":
                return "has no path"
            case "absent":
                without_query = [place for place in places if "?" not in place] or places
                return f"{' or '.join(map(self._name, without_query))} is missing"
            case "outside_the_root":
                value = fault.wanted.partition(OR)[0]
                return f"{show(file_unit(_SECRETS_OF_A_URL.sub('', value)))} lies outside the root"
            case "case_or_unicode_form":
                return f"{self._name(places[0])} differs in case or Unicode form from the file {self._name(fault.path)}"
            case "size":
                return f"{self._name(fault.path)} has {fault.found_size} bytes, and the row says {fault.size[:40]}"
            case "empty":
                return f"{self._name(fault.path)} is empty"
        length = plural(len(fault.checksum), "character")
        return f"the checksum of {self._name(fault.path)} is no MD5, SHA-1, SHA-256 or SHA-512 ({length})"

    def _whereabouts(self, fault: FileFault, places: list[str]) -> str:
        moved_to = self._check.moved_by_checksum.get(fault.checksum)
        if moved_to and fault.reason in ("absent", "outside_the_root"):
            self.hints.with_a_copy += 1
            return f"{self._name(moved_to)} has its checksum"
        if self._rule.settings.remake or fault.reason not in ("absent", "size", "empty"):
            return ""
        return self.hints.of(_paths_to_restore(fault, places), size_of(fault.size), fault.checksum)


def _paths_to_restore(fault: FileFault, places: Sequence[str]) -> list[str]:
    if fault.path:
        return [fault.path]
    return [place for place in places if not is_pattern(place)]
