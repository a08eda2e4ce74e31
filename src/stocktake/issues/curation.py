"""What people settle about the surface: ratified definitions, and pins."""

from dataclasses import dataclass
from datetime import datetime

from stocktake.conditions import CONDITIONS
from stocktake.db.queries import Queries
from stocktake.errors import NotFound
from stocktake.events.outbox import Event, emit
from stocktake.store.session import Transaction
from stocktake.text import suggestion

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class Definition:
    condition: str
    status: str
    ratified_by: str | None
    ratified_at: datetime | None


@dataclass(frozen=True)
class Pin:
    id: int
    code: str
    pinned_at: datetime
    removed_at: datetime | None


def ratify(transaction: Transaction, condition: str, by: str) -> Definition:
    """Ratify a definition, and return its row. The first ratification stands."""
    transaction.execute(QUERIES["ratify"], {"condition": condition, "by": by})
    definition = transaction.record(Definition, QUERIES["definition"], {"condition": condition})
    if definition is None:
        choices = " and ".join(name for name, kind in CONDITIONS.items() if kind.needs_ratifying)
        raise NotFound(f"'{condition}' needs no ratifying; only {choices} do.")
    return definition


def pin(transaction: Transaction, code: str, by: str | None = None) -> bool:
    """Return whether anything changed."""
    _require_registry(transaction, code)
    return _signal_pin(transaction, "pin.created", transaction.value(QUERIES["pin"], {"code": code}), code, by)


def unpin(transaction: Transaction, code: str, by: str | None = None) -> bool:
    """Return whether anything changed. The pin of a registry that is gone can still be removed."""
    changed = _signal_pin(transaction, "pin.removed", transaction.value(QUERIES["unpin"], {"code": code}), code, by)
    if not changed:
        _require_registry(transaction, code)
    return changed


def find_pin(transaction: Transaction, pin_id: str) -> Pin | None:
    return transaction.record(Pin, QUERIES["find_pin"], {"id": pin_id})


def _signal_pin(transaction: Transaction, event_type: str, pin_id: int | None, code: str, by: str | None) -> bool:
    if pin_id is not None:
        emit(transaction, Event(event_type, "pins", str(pin_id), actor=by, note=code))
    return pin_id is not None


def _require_registry(transaction: Transaction, code: str) -> None:
    codes = [*transaction.config.registry, *transaction.column(QUERIES["codes"])]
    if code not in codes:
        raise NotFound(f"No scan has recorded a registry '{code}'.{suggestion(code, codes)}")
