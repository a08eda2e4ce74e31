"""Writes one short message about a scan, however many issues it touched."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Literal

from stocktake.conditions import CONDITIONS, URGENCY
from stocktake.events.digests import DigestItem
from stocktake.text import plural, printable

Tone = Literal["good", "bad", "grave"]
_CHANGES = ("escalated", "opened", "resolved")
_MOST_CHARACTERS = 1800  # Discord takes 2,000, the least of the common chat services
_MOST_SENTENCES = 2  # a condition with more issues than this gets one line for all of them
_MOST_NAMES = 3
# Look-alikes for the characters with which a name could mention a channel, or make a link or a tag.
_INERT = str.maketrans({"<": "‹", ">": "›", "@": "＠", "`": "'", "[": "［", "]": "］", "*": "∗"})


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: Tone


def write_digest(items: Sequence[DigestItem]) -> Message:
    """The items about one issue come in the order of their scans."""
    # A digest of several scans may have an issue that resolved and came back. Its resolution is old news.
    last = {item.coalesce_key: item for item in items}
    items = [item for item in items if item.change != "resolved" or last[item.coalesce_key] is item]
    by_change = {change: [item for item in items if item.change == change] for change in _CHANGES}
    counts = ", ".join(f"{len(group):,} {change}" for change, group in by_change.items() if group)
    lines: list[str] = []
    room = _MOST_CHARACTERS // sum(map(bool, by_change.values()))
    for change, group in by_change.items():
        if group:
            lines += [f"{change.capitalize()}:", *_within(room, list(_entries(change, group))), ""]
    # A retried digest can arrive after a later one.
    lines.append(f"As of {items[0].finished_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC. Details: stocktake status")
    tone: Tone = "grave" if by_change["escalated"] else "bad" if by_change["opened"] else "good"
    return Message(f"Stocktake: {counts}", "\n".join(lines), tone)


def _entries(change: str, items: Sequence[DigestItem]) -> Iterator[str]:
    by_condition: defaultdict[str, list[DigestItem]] = defaultdict(list)
    for item in sorted(items, key=lambda item: URGENCY[item.condition]):
        by_condition[item.condition].append(item)
    for condition, group in by_condition.items():
        kind = CONDITIONS[condition]
        if change != "resolved" and len(group) <= _MOST_SENTENCES:
            for item in group:
                heading = f"{kind.title}, {_inert(item.coalesce_key, 80)} ({item.severity})"
                yield f"- {heading}: {_inert(item.summary, 220)}\n  Next: {_advice(item.next_action)}"
            continue
        names = ", ".join(_inert(item.coalesce_key.partition(":")[2], 60) for item in group[:_MOST_NAMES])
        more = f" and {len(group) - _MOST_NAMES:,} more" if len(group) > _MOST_NAMES else ""
        entry = f"- {kind.title} ({condition}): {names}{more}"
        if change != "resolved":
            units = sum(item.unit_count or 0 for item in group)
            entry += f", with {plural(units, 'unit')} in all" if units else ""
            entry += f"\n  Next: {_advice(kind.next_action)}"
        yield entry


def _advice(next_action: str) -> str:
    """Long enough for its command, which is of no use cut short."""
    return _inert(next_action, 400)


def _within(room: int, entries: list[str]) -> Iterator[str]:
    for index, entry in enumerate(entries):
        room -= len(entry)
        if room < 0 and index:
            yield f"- and {len(entries) - index:,} more"
            return
        yield entry


def _inert(text: str, longest: int) -> str:
    # The zero-width space keeps chat services from turning a name into a link.
    text = re.sub("://", ":\u200b//", printable(text).translate(_INERT))
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
