"""What is said about each unit: the absent path, both sizes, a stray's size and date, and where a lost file may be."""

import re
from datetime import UTC, datetime
from functools import cached_property

from stocktake.config.settings import Config
from stocktake.db.titles import with_title
from stocktake.detect.files.abandoned import Stray
from stocktake.detect.files.absent import Fault, RowVerdicts
from stocktake.detect.files.root_check import RootCheck
from stocktake.integrations.file_store import fold, open_root
from stocktake.references.copies import Copies
from stocktake.references.rules import size_of
from stocktake.references.spellings import OR
from stocktake.references.wildcards import is_pattern, show
from stocktake.text import plural, size
from stocktake.units import file_unit

_LATEST_DATE = 253_402_214_400  # the end of the year 9999
_SECRETS_OF_A_URL = re.compile(r"(?<=//)[^/@]*@|\?.*", re.DOTALL)  # a password, or the signature in its query


def describe_stray(stray: Stray) -> str:
    modified = datetime.fromtimestamp(min(max(stray.modified, 0), _LATEST_DATE), UTC)
    detail = f"{size(stray.size)}, modified {modified:%Y-%m-%d %H:%M} UTC"
    return f"{detail}, abandoned by {stray.abandoned_by}" if stray.abandoned_by else detail


class FaultDetails:
    """For the faults under one rule."""

    def __init__(self, config: Config, check: RootCheck, verdicts: RowVerdicts) -> None:
        self._config, self._check, self._rule, self._count = config, check, verdicts.rule, len(verdicts.faults)
        self.with_a_copy = 0  # how many details so far say where the file can be had

    def of(self, fault: Fault) -> str:
        places = self._rule.places(fault.wanted)
        whereabouts = self._moved_to(fault) or self._copy(fault, places)
        self.with_a_copy += bool(whereabouts)
        return with_title(", and ".join(filter(None, (self._what(fault, places), whereabouts))), fault.title)

    def _name(self, place: str) -> str:
        return show(self._check.root.unit(self._rule.code, place))

    def _what(self, fault: Fault, places: list[str]) -> str:
        found = self._name(fault.path)
        match fault.reason:
            case "no_path":
                return "has no path"
            case "absent":
                without_query = [place for place in places if "?" not in place] or places
                return f"{' or '.join(map(self._name, without_query))} is absent"
            case "outside_the_root":
                value = fault.wanted.partition(OR)[0]
                return f"{show(file_unit(_SECRETS_OF_A_URL.sub('', value)))} lies outside the root"
            case "case_or_unicode_form":
                return f"{self._name(places[0])} differs in case or Unicode form from the file {found}"
            case "size":
                return f"{found} has {fault.found_size} bytes, and the row says {fault.size[:40]}"
            case "empty":
                return f"{found} is empty"
        return (
            f"the checksum of {found} is no MD5, SHA-1, SHA-256 or SHA-512 ({plural(len(fault.checksum), 'character')})"
        )

    def _moved_to(self, fault: Fault) -> str:
        if fault.reason not in ("absent", "outside_the_root"):
            return ""
        if path := self._check.moved_by_checksum.get(fault.checksum):
            return f"{self._name(path)} has its checksum"
        names = (fold(value.rpartition("/")[2]) for value in fault.wanted.split(OR))
        path = next(filter(None, map(self._check.moved_by_name.get, names)), None)
        return f"may have moved to {self._name(path)}" if path else ""

    def _copy(self, fault: Fault, places: list[str]) -> str:
        if self._rule.settings.remake or fault.reason not in ("absent", "size", "empty"):
            return ""
        paths = [fault.path] if fault.path else [place for place in places if not is_pattern(place)]
        return next(filter(None, (self._copies.hint(path, size_of(fault.size)) for path in paths)), "")

    @cached_property
    def _copies(self) -> Copies:
        backup = self._rule.settings.backup
        return Copies(self._rule.store, open_root(backup, self._config) if backup else None, self._count)
