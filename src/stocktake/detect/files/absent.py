"""The second look at rows whose file seemed absent or different."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from stocktake.buckets import Buckets
from stocktake.detect.files.pairing import Claims
from stocktake.integrations.file_store import FileFacts, Inspector
from stocktake.packing import batches
from stocktake.references.rules import FileRule
from stocktake.units import Units, file_unit

_BATCH = 20_000
_EXAMPLES = 5
_REASONS = {
    "no_path": "has no path",
    "absent": "is absent",
    "outside_the_root": "lies outside the root",
    "case_or_unicode_form": "differs in case or Unicode form",
    "size": "has another size",
}


class RowVerdicts:
    """Confirms suspects. The file is looked at first and the row afterwards, so a fault held while the row stood."""

    def __init__(self, claims: Claims) -> None:
        self._holder = claims.holder
        self.reasons: Counter[str] = Counter()
        self.tally = claims.tally
        self.absent_folders: set[str] = set()
        self.examples: dict[str, dict[str, str]] = {"phantom": {}, "file_mismatch": {}}
        faulty = {"phantom": Buckets(), "file_mismatch": Buckets()}
        inspect = self._holder.store.inspector(len(claims.suspects))
        for batch in batches(claims.suspects.drain(), _BATCH):
            verdicts = list(self._judge(batch, inspect))
            for condition, units in faulty.items():
                units.extend((unit, (unit,)) for kind, unit in verdicts if kind == condition)
        self.phantoms = Units.of(unit for (unit,) in faulty["phantom"].drain())
        self.mismatches = Units.of(unit for (unit,) in faulty["file_mismatch"].drain())

    def _judge(self, suspects: list[tuple[str, ...]], inspect: Inspector) -> Iterator[tuple[str, str]]:
        facts = [inspect(twin or path) if path else None for _, path, twin, _ in suspects]
        current = _current_rows(self._holder, [suspect[0] for suspect in suspects])
        for (unit, path, twin, size_before), found in zip(suspects, facts, strict=True):
            reason = self._reason(current.get(unit), path, twin, size_before, found)
            self._account(reason, path, listed=bool(twin or size_before.isdigit()), found=found is not None)
            if reason:
                condition = "phantom" if reason in ("no_path", "absent") else "file_mismatch"
                self.reasons[reason] += 1
                self._note_example(condition, unit, f"{file_unit(path)} {_REASONS[reason]}".strip())
                yield condition, unit

    def _reason(
        self, rows: list[tuple[str, str]] | None, path: str, twin: str, size_before: str, found: FileFacts | None
    ) -> str | None:
        """Why the row is at fault; None if it is sound, or has changed since the first look."""
        for value, size in rows or ():
            if (self._holder.store.path_of(value) or "" if value else "") != path:
                continue
            if not path:
                return "outside_the_root" if value else "no_path" if self._holder.settings.required else None
            if found is None:
                return None if twin else "absent"
            if twin:
                return "case_or_unicode_form"
            still_growing = size_before.isdigit() and int(size_before) != found.size
            if size and not still_growing and not _equals(size, found.size):
                return "size"
        return None

    def _account(self, reason: str | None, path: str, *, listed: bool, found: bool) -> None:
        if reason == "absent":
            self.absent_folders.add(path.rpartition("/")[0] + "/")
        if reason in ("no_path", "absent"):
            self.tally["phantoms"] += 1
        elif reason == "outside_the_root":
            self.tally["rows_outside_the_root"] += 1
        elif found:
            self.tally["own_files" if listed else "rows_whose_file_is_not_listed"] += 1
        else:
            self.tally["rows_changed_during_the_scan"] += 1

    def _note_example(self, condition: str, unit: str, what: str) -> None:
        """Keep the first few in unit order, whatever order they are judged in."""
        examples = self.examples[condition]
        if len(examples) < _EXAMPLES or (len(unit), unit) < _order(next(reversed(examples))):
            examples[unit] = what
            self.examples[condition] = {name: examples[name] for name in sorted(examples, key=_order)[:_EXAMPLES]}


def _order(unit: str) -> tuple[int, str]:
    return len(unit), unit


def _equals(stored_size: str, size: int) -> bool:
    with suppress(InvalidOperation):
        return Decimal(stored_size) == size
    return False


def _current_rows(holder: FileRule, units: list[str]) -> dict[str, list[tuple[str, str]]]:
    """Each unit's value and size now. A configured key need not be unique, so a unit may have several."""
    rows, wanted = holder.registry.rows, set(units)
    near, parameters = rows.near(units)
    current: dict[str, list[tuple[str, str]]] = {}
    with holder.reader.snapshot(rows.table) as snapshot:
        query = rows.select(rows.unit, holder.value_sql, holder.size_sql, where=near)
        for unit, value, size in snapshot.stream(query, *parameters):
            if unit in wanted:
                current.setdefault(unit, []).append((holder.stripped(value), size))
    return current
