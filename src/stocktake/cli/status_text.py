"""The status, written for a person."""

from collections.abc import Mapping, Sequence

from stocktake.cli.output import STYLES, print_table, say, shown
from stocktake.cli.report_text import print_checked
from stocktake.core.measured import WHEREABOUTS, Quantity, RootFigures
from stocktake.core.text import plural, rough_size
from stocktake.core.wording import FIGURES
from stocktake.store.issues.blind_spots import BlindSpot
from stocktake.store.issues.surface import PLAIN_FIGURES, Flag, RegistryStatus, Total
from stocktake.store.issues.verdict import ONLY_COUNTED, Status, in_sections

_MOST_BLIND_SPOTS = 5


def print_status(status: Status, totals: Sequence[Total] = (), *, everything: bool = False) -> None:
    """With `totals`, those stand in for the registries."""
    rows = [] if totals else _print_registries(status, everything=everything)
    if totals:
        cells = ([row.value or "(none)", row.registries, *_figures(row)] for row in totals)
        print_table([totals[0].dimension, "registries", *FIGURES], cells)
    _print_sums(status)
    for row in rows:
        _print_notes(row, has_catalog=status.has_catalog)
    if status.outside:
        say()
        say("Outside the registries:", "bold")
        for flag in status.outside:
            _print_flag(flag)
    say()
    if status.last_scan:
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


def _print_registries(status: Status, *, everything: bool) -> list[RegistryStatus]:
    """Return those that were shown."""
    sections = [each for each in in_sections(status.registries) if everything or each.title != ONLY_COUNTED]
    rows = [row for section in sections for row in section.rows]

    def cells(row: RegistryStatus) -> list[object]:
        label = f"{'  ' * row.depth}{row.code}{' (pinned)' if row.pinned else ''}"
        figures = _figures(row) if status.has_catalog else _plain_cells(row.plain_figures)
        return [label, *figures, row.standing, row.pace, row.time_taken]

    if rows:
        headings = FIGURES if status.has_catalog else PLAIN_FIGURES
        print_table(["registry", *headings, "status", "every", "took"], map(cells, rows))
    if folded := len(status.registries) - len(rows):
        say(f"{plural(folded, 'table')} are only counted (--all lists them).", "dim")
    return rows


def _plain_cells(figures: Mapping[str, Quantity | None]) -> list[object]:
    """A figure that a registry does not have is blank, and one that could not be measured is a dash."""
    cells: dict[str, object] = dict.fromkeys(PLAIN_FIGURES, "")
    for name, quantity in figures.items():
        cells[name] = quantity and quantity.number
    return list(cells.values())


def _amount(quantity: Quantity | None) -> str:
    if quantity is None:
        return "not known"
    return f"{quantity.number:,} ({rough_size(quantity.bytes)})" if quantity.bytes else f"{quantity.number:,}"


def _print_sums(status: Status) -> None:
    if status.total and status.has_catalog:
        _print_total(status.total)
        for each in status.ratified:
            say(f"{each.ratified_by} confirmed the definition of {each.condition} on {shown(each.ratified_at)}.", "dim")
    elif status.total:
        _print_plain_total(status.plain_totals)
    for root in status.checked.roots:
        _print_root(root)


def _print_plain_total(totals: Mapping[str, Quantity | None]) -> None:
    say()
    say(f"Total: {', '.join(f'{name} {_amount(totals[name])}' for name in PLAIN_FIGURES if name in totals)}.")


def _print_root(root: RootFigures) -> None:
    parts = [f"{WHEREABOUTS[name].lower()} {_amount(each)}" for name, each in root.whereabouts.items() if each.number]
    if parts:
        say(f"Files in {root.place}: {', '.join(parts)}.")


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


def _print_notes(row: RegistryStatus, *, has_catalog: bool) -> None:
    groups = row.details.get("groups")
    if not (row.warning_flags or groups):
        return
    say()
    flags = ", ".join(row.warning_flags) if has_catalog else ""
    say(f"{row.code}: {flags or row.standing}", "bold")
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
