"""Writes one short message about a scan, however many issues it touched."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from typing import Literal
from urllib.parse import quote

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from stocktake.core.conditions import CONDITIONS, SEVERITIES, URGENCY
from stocktake.core.config.settings import Config
from stocktake.core.text import printable
from stocktake.core.wording import Amount, command
from stocktake.store.events.digests import DigestItem

Tone = Literal["good", "bad", "grave"]
_CHANGES = ("escalated", "grown", "opened", "resolved")
_MOST_CHARACTERS = 1600  # Discord takes 2,000, the least of the common chat services
_MOST_SENTENCES = 2  # a condition with more issues than this gets one line for all of them
_MOST_NAMES = 3
# Look-alikes for the characters with which a name could mention a channel, or make a link or a tag.
_INERT = str.maketrans({"<": "‹", ">": "›", "@": "＠", "`": "'", "[": "［", "]": "］", "*": "∗"})


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: Tone


@dataclass(frozen=True)
class Sender:
    """The site that a message is about."""

    name: str
    url: str | None = None  # of its pages

    @classmethod
    def of(cls, config: Config, database: str | None = None) -> "Sender":
        """`database` is the watched database's name, if a scan has seen it."""
        if database is None:
            with suppress(ProgrammingError):  # whatever connects with the URL says what is wrong with it
                database = str(conninfo_to_dict(config.urls.watched.text).get("dbname", ""))
        return cls(config.site.name or database or "unnamed site", config.site.url)

    def title(self, subject: str) -> str:
        return f"Stocktake, {_inert(self.name, 80)}: {subject}"

    def details(self, coalesce_key: str | None = None) -> str:
        """Where to read more about one issue, or about all."""
        if coalesce_key is None:
            return f"{self.url}/" if self.url else "stocktake status"
        if self.url:
            return f"{self.url}/issues/{quote(coalesce_key, safe=':')}"
        return _inert(command("issues", "show", coalesce_key).strip("`"), 200)


def write_digest(items: Sequence[DigestItem], site: Sender) -> Message:
    by_change = {change: group for change in _CHANGES if (group := [item for item in items if item.change == change])}
    lines: list[str] = []
    for change, group in by_change.items():
        entries = list(_entries(group, site))
        lines += [f"{change.capitalize()}:", *_within(_MOST_CHARACTERS // len(by_change), entries), ""]
    # A retried digest can arrive after a later one.
    lines.append(f"As of {items[0].finished_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC. Details: {site.details()}")
    counts = ", ".join(f"{len(group):,} {change}" for change, group in by_change.items())
    return Message(site.title(counts), "\n".join(lines), _tone(items))


def _tone(items: Sequence[DigestItem]) -> Tone:
    bad_news = [item for item in items if item.change != "resolved"]
    if any(item.change == "escalated" or item.severity == "critical" for item in bad_news):
        return "grave"
    return "bad" if bad_news else "good"


def _entries(items: Sequence[DigestItem], site: Sender) -> Iterator[str]:
    """The items have one kind of change. The gravest come first, since the last may not fit."""
    alike: defaultdict[tuple[str, bool], list[DigestItem]] = defaultdict(list)
    for item in sorted(items, key=lambda item: (-SEVERITIES.index(item.severity), URGENCY[item.condition])):
        alike[item.condition, item.names_units].append(item)
    for group in alike.values():
        if group[0].change == "resolved":
            yield f"- {_scopes(group)} (was: {_amount(group)})"
        elif len(group) > _MOST_SENTENCES:
            yield (
                f"- {_heading(group)}\n"
                f"  For example: {_inert(group[0].summary, 220)}\n"
                f"  Next: {_advice(CONDITIONS[group[0].condition].next_action)}"
            )
        else:
            for item in group:
                yield (
                    f"- {_heading([item])}. {_inert(item.summary, 220)}\n"
                    f"  Next: {_advice(item.next_action)}\n"
                    f"  Details: {site.details(item.coalesce_key)}"
                )


def _heading(group: Sequence[DigestItem]) -> str:
    """Such as `docs: 26 files are missing, up from 1 (critical)`."""
    earlier = sum(item.earlier_count or 0 for item in group)
    growth = f", up from {earlier:,}" if earlier else ""
    return f"{_scopes(group)}: {_amount(group)}{growth} ({group[0].severity})"


def _amount(group: Sequence[DigestItem]) -> Amount:
    return Amount(group[0].condition, "", sum(item.unit_count or 0 for item in group), group[0].names_units)


def _scopes(group: Sequence[DigestItem]) -> str:
    names = ", ".join(_inert(item.coalesce_key.partition(":")[2], 60) for item in group[:_MOST_NAMES])
    if len(group) > _MOST_NAMES:
        return f"{names} and {len(group) - _MOST_NAMES:,} more"
    return names


def _advice(next_action: str) -> str:
    """Long enough for its command, which is of no use cut short."""
    return _inert(next_action, 400)


def _within(room: int, entries: list[str]) -> Iterator[str]:
    for index, entry in enumerate(entries):
        if len(entry) > room and index:
            yield f"- and {len(entries) - index:,} more"
            return
        # The first entry is always there, if need be without its advice.
        shown = entry if len(entry) <= room else entry.partition("\n")[0]
        room -= len(shown)
        yield shown


def _inert(text: str, longest: int) -> str:
    # The zero-width space keeps chat services from turning a name into a link.
    text = re.sub("://", ":\u200b//", printable(text).translate(_INERT))
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
