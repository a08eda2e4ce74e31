"""The status, written for a person."""

from collections.abc import Sequence

from stocktake.cli.output import STYLES, print_table, say, shown
from stocktake.cli.report_text import print_checked
from stocktake.issues.blind_spots import BlindSpot
from stocktake.issues.surface import Flag, RegistryStatus, Total
from stocktake.issues.verdict import ONLY_COUNTED, Status, in_sections
from stocktake.text import plural
from stocktake.wording import FIGURES

_MOST_BLIND_SPOTS = 5


def print_status(status: Status, totals: Sequence[Total] = (), *, everything: bool = False) -> None:
    """With `totals`, those stand in for the registries."""
    rows = [] if totals else _print_registries(status.registries, everything=everything)
    if totals:
        cells = ([row.value or "(none)", row.registries, *_figures(row)] for row in totals)
        print_table([totals[0].dimension, "registries", *FIGURES], cells)
    if status.total:
        _print_total(status.total)
    for row in rows:
        _print_notes(row)
    if status.outside:
        say()
        say("Outside the registries:", "bold")
        for flag in status.outside:
            _print_flag(flag)
    say()
    if status.last_scan:
        for note in status.notes:
            say(note)
        print_checked(status.checked)
    print_blind_spots(status.blind_spots)
    if status.dead_jobs:
        say(f"dead jobs: {status.dead_jobs:,}; `stocktake events dead` lists them.", "yellow")
    verdict = status.verdict
    say(f"{verdict.headline}. {verdict.summary}".strip(), f"bold {STYLES[verdict.status]}")
    if status.last_scan:
        say(str(status.last_scan))


def print_blind_spots(spots: Sequence[BlindSpot]) -> None:
    for spot in spots[:_MOST_BLIND_SPOTS]:
        say(spot.text, "yellow")
    if more := len(spots[_MOST_BLIND_SPOTS:]):
        say(f"... and {more:,} more, which `stocktake status --format json` lists.", "yellow")


def _print_registries(registries: Sequence[RegistryStatus], *, everything: bool) -> list[RegistryStatus]:
    """Return those that were shown."""
    sections = [each for each in in_sections(registries) if everything or each.title != ONLY_COUNTED]
    rows = [row for section in sections for row in section.rows]
    has_content = any(row.content for row in rows)

    def cells(row: RegistryStatus) -> list[object]:
        label = f"{'  ' * row.depth}{row.code}{' (pinned)' if row.pinned else ''}"
        read = [row.content and f"{row.content.percent}%"] if has_content else []
        return [label, *_figures(row), row.verification_status, *read, row.pace, row.time_taken]

    if rows:
        print_table(
            ["registry", *FIGURES, "status", *(["read"] if has_content else []), "every", "took"], map(cells, rows)
        )
    if folded := len(registries) - len(rows):
        say(f"{plural(folded, 'table')} are only counted, and in order (--all lists them).", "dim")
    return rows


def _figures(row: RegistryStatus | Total) -> list[int | None]:
    return [getattr(row, name) for name in FIGURES]


def _print_total(total: Total) -> None:
    figures = dict(zip(FIGURES, map(shown, _figures(total)), strict=True))
    unratified = total.phantom_status == "PIVOT_MISSING"
    if unratified:
        figures["phantom"] = f"PIVOT_MISSING ({figures['phantom']} unconfirmed)"
    say()
    say(f"Total: {', '.join(f'{name} {figure}' for name, figure in figures.items())}.")
    if total.unmeasured:
        say(f"A dash is a figure that could not be measured, in {plural(total.unmeasured, 'registry')}.", "dim")
    if unratified:
        say("PIVOT_MISSING: nobody has yet confirmed what a phantom is (stocktake ratify phantom --by NAME).", "dim")


def _print_notes(row: RegistryStatus) -> None:
    groups = row.details.get("groups")
    if not (row.warning_flags or groups):
        return
    say()
    say(f"{row.code}: {', '.join(row.warning_flags) or row.verification_status}", "bold")
    for flag in row.flags:
        _print_flag(flag)
    for title in row.state_flags.values():
        say(f"{title}.", indent=2)
    if row.next_action and not row.flags:
        say(f"Next: {row.next_action}", indent=2)
    if groups:
        listed = ", ".join(f"{group['label']} {group['rows']:,}" for group in groups)
        say(f"By {row.group_by}: {listed}", indent=2)


def _print_flag(flag: Flag) -> None:
    say(f"{flag.title} ({flag.coalesce_key}{', archived' if flag.archived else ''}): {flag.summary}", indent=2)
    if not flag.archived:
        say(f"Next: {flag.next_action}", indent=4)
