"""What a report says of a root besides its findings: where its files are, and what was left out.

Each figure and remark goes to one of the registries that share the root, so that a report gives it once.
"""

from itertools import compress
from typing import Any

from stocktake.core.packing import Packed
from stocktake.detect.files.abandoned import Stray
from stocktake.detect.files.owners import FileAmount
from stocktake.detect.files.root_check import RootCheck
from stocktake.detect.outcome import Outcome


def add_figures(outcome: Outcome, check: RootCheck, *, tells_kinds: bool) -> None:
    """Comes before the findings are made, which empties the check of its strays."""
    counts, root = check.counts, check.root
    main = max(check.codes, key=counts.files.__getitem__)
    tally = outcome.tallies[main]
    tally.details.setdefault("roots", []).append(_whereabouts(check, tells_kinds=tells_kinds))
    if check.strays is None:
        return
    # Each file counts once: for the first registry that refers to it or has it as a stray, or else for the main one.
    by_registry = counts.watched + counts.unwatched
    for code in check.codes:
        by_registry[code] += len(check.strays[code])
        outcome.tallies[code].checked["file"] += by_registry[code]
    tally.checked["file"] += counts.own_count - counts.own_ignored.count - by_registry.total()
    _say_what_is_ignored(outcome, check, main)
    if check.mentions:
        tally.left_out += check.mentions.left_out()
    with outcome.isolate_failure(*check.scopes):
        figures, notes = root.store.remarks(root.grace)
        tally.details |= figures
        tally.notes += notes


def _whereabouts(check: RootCheck, *, tells_kinds: bool) -> dict[str, Any]:
    """A figure that was not measured is None."""
    counts = check.counts
    figures: dict[str, Any] = {"place": check.root.name}
    figures |= dict.fromkeys(("files", "bytes", "watched", "in_use", "mentioned", "mentioned_in"))
    figures |= dict.fromkeys(("abandoned", "unexplained", "stray", "pending", "ignored", "quarantined"))
    figures["repeated_checksums"] = None
    if check.has_failed:
        return figures
    figures |= {"files": counts.own_count, "bytes": counts.bytes, "watched": counts.watched.total()}
    amounts = {"ignored": counts.own_ignored, "quarantined": counts.quarantined}
    amounts["repeated_checksums"] = counts.repeated_checksums
    if check.strays is not None:
        strays = abandoned = FileAmount()
        for own in check.strays.values():
            strays += amount_of(own)
            sizes = list(compress(own.column("size"), own.column("abandoned_by")))
            abandoned += FileAmount(len(sizes), sum(sizes))
        mentioned, pending = sum(check.mentioned_in.values(), FileAmount()), amount_of(check.pending)
        in_use = FileAmount(counts.own_count, counts.bytes) - counts.own_ignored - strays - mentioned - pending
        amounts |= {"in_use": in_use, "mentioned": mentioned, "stray": strays, "pending": pending}
        if tells_kinds:
            amounts |= {"abandoned": abandoned, "unexplained": strays - abandoned}
        columns = sorted(check.mentioned_in.items(), key=lambda each: (-each[1].count, each[0]))
        figures["mentioned_in"] = {column: amount.to_json() for column, amount in columns}
    return figures | {name: amount.to_json() for name, amount in amounts.items()}


def amount_of(strays: Packed[Stray]) -> FileAmount:
    return FileAmount(len(strays), sum(strays.column("size")))


def _say_what_is_ignored(outcome: Outcome, check: RootCheck, main: str) -> None:
    speakers: dict[str, str] = {}
    for rule in check.root.rules:
        for line in rule.settings.ignore:
            speakers.setdefault(line, rule.code if rule.code in check.codes else main)
    for code in set(speakers.values()):
        lines = ", ".join(line for line, speaker in speakers.items() if speaker == code)
        outcome.tallies[code].left_out.append(f"Not checked in {check.root.place}, because of `ignore`: {lines}")
