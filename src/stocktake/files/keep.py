"""Which files stay, whatever was asked for. A scan, a proposal, an application and a purge all ask `reasons_to_stay`.

They differ only in the `Facts` that they bring: a scan searches within its budgets, and a removal reads everything.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from typing import NamedTuple

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.paths import stem_of
from stocktake.core.units import file_unit
from stocktake.integrations.file_store import QUARANTINE_FOLDER


class Reason(Enum):
    """Why a file stays, in the words that a plan gives. The cheap questions come first."""

    IGNORED = "`ignore` names it now"
    IN_ANOTHER_ROOT = "it lies in another root now"
    REFERRED_TO = "a row refers to it now"
    NOT_REPLACED = "the file that replaced it {}"  # for a bad file that a restore moved aside
    RECENT = "it changed within the grace period"
    NOT_ABANDONED = "it is no longer certain that its row gave it up"  # asked unless a person named the file
    MENTIONED = "{} mentions it"
    LAST_COPY = "it may be the last good copy of {}"
    LINK_TARGET = "{} leads to it"
    DERIVED = "it is derived from a file that stays"


class Stay(NamedTuple):
    reason: Reason
    detail: str = ""  # the column that mentions it, the file that it may be a copy of, or the link

    def __str__(self) -> str:
        return self.reason.value.format(self.detail)


# Gives those of the paths for which a reason holds. A mapping also gives each one's detail.
Finder = Callable[[Iterable[str]], Iterable[str] | Mapping[str, str]]


@dataclass(frozen=True)
class Facts:
    """How to find out about the files of one root. `Reason.LINK_TARGET` and `Reason.DERIVED` need no finder."""

    finders: Mapping[Reason, Finder]
    links: Callable[[], Iterable[tuple[str, str]]] = tuple  # each link, with a path that it leads through or to
    stems_of: Callable[[str], Iterable[str]] | None = None  # of the originals that a file may be derived from
    other_files: Callable[[], Iterable[str]] = tuple  # that are not asked about, and so stay


def reasons_to_stay(paths: Iterable[str], facts: Facts) -> dict[str, Stay]:
    """Those of `paths` that must stay, each with its first reason. `paths` is read several times."""
    staying: dict[str, Stay] = {}
    for reason in Reason:
        if reason not in facts.finders:
            continue
        found = facts.finders[reason](path for path in paths if path not in staying)
        if isinstance(found, Mapping):
            staying |= {path: Stay(reason, detail) for path, detail in found.items() if path not in staying}
        else:
            staying |= dict.fromkeys((path for path in found if path not in staying), Stay(reason))
    _add_what_they_need(paths, staying, facts)
    return staying


def _add_what_they_need(paths: Iterable[str], staying: dict[str, Stay], facts: Facts) -> None:
    """A link that stays keeps its target, an original keeps its thumbnails, and those keep what they need in turn."""
    links = list(facts.links())  # asked late, because a link may be made while the database is searched
    going: set[str] = set()  # the links and targets that nothing keeps yet
    if links:
        going = set(chain.from_iterable(links)).intersection(paths).difference(staying)
    originals: Iterable[str] = chain(staying, _other_originals(facts))
    while True:
        needed = {}
        for link, target in links:
            if target in going and link not in going:
                needed[target] = Stay(Reason.LINK_TARGET, _name_of_link(link))
        for path in _derived_from(originals, paths, facts):
            if path not in staying:
                needed.setdefault(path, Stay(Reason.DERIVED))
        if not needed:
            return
        staying |= needed
        going -= needed.keys()
        originals = needed


def _other_originals(facts: Facts) -> Iterator[str]:
    """`a.webp` and `a.avif` may both be derived from `a.jpg`. Neither is the other's original."""
    if facts.stems_of:
        yield from (path for path in facts.other_files() if stem_of(path) not in facts.stems_of(path))


def _derived_from(originals: Iterable[str], paths: Iterable[str], facts: Facts) -> Iterator[str]:
    if facts.stems_of and (stems := Fingerprints(map(stem_of, originals))):
        yield from (path for path in paths if any(stem in stems for stem in facts.stems_of(path)))


def _name_of_link(link: str) -> str:
    if f"{QUARANTINE_FOLDER}/" in link:  # the name of its folder is a secret
        return "a link that is still in the quarantine"
    return f"the link {file_unit(link)}"
