"""A store serves one database. Its issues and plans would be false of any other, however alike.

The store is bound to the first database that it is used with. From then on:

- A standby of that database, or the database after a failover, is the same database.
- If the store was copied or moved together with the database, it follows by itself.
- Otherwise nothing is recorded or applied until a person runs `migrate --rebind`.
"""

from dataclasses import dataclass

from stocktake.core.errors import StocktakeError
from stocktake.db.queries import Queries
from stocktake.db.replica import DatabaseIdentity, identify
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_NOBODY = "stocktake"  # who bound the store, where no person did


class WrongDatabase(StocktakeError):
    """The watched database is not the one that the store serves."""


@dataclass(frozen=True)
class Binding:
    watched: DatabaseIdentity
    store: DatabaseIdentity  # the database that the store itself was in

    def is_copy_of(self, original: "Binding") -> bool:
        """Whether the store and the watched database have come here together."""
        is_inside = self.store.is_same_as(self.watched)
        if self.store.is_same_as(original.store) or is_inside != original.store.is_same_as(original.watched):
            return False
        # When a whole server is upgraded or restored, its staging database must not pass for the watched one.
        return is_inside or self.store.name != original.store.name or self.watched.name == original.watched.name


def bound_database(transaction: Transaction) -> DatabaseIdentity | None:
    binding = _stored(transaction)
    return binding.watched if binding else None


def require_bound(transaction: Transaction, watched: DatabaseIdentity) -> None:
    """Raise `WrongDatabase` unless the store serves `watched`, or may begin to."""
    now = _current(transaction, watched)
    if _is_up_to_date(_stored(transaction), now):
        return
    transaction.lock("issues")
    before = _stored(transaction)
    if before and not before.watched.is_same_as(watched) and not now.is_copy_of(before):
        raise WrongDatabase(
            f"The store serves the database {before.watched}, but {transaction.config.urls.watched.variable} leads "
            f"to {watched}. Give each database a store of its own, with store.schema or STOCKTAKE_STORE_URL. "
            "If this one has replaced the other, run `stocktake migrate --rebind --by NAME`."
        )
    if not _is_up_to_date(before, now):
        _bind(transaction, before, now, _NOBODY)


def rebind(transaction: Transaction, watched: DatabaseIdentity, by: str) -> list[str]:
    """Serve `watched` from now on, and return what that took, as sentences."""
    transaction.lock("issues")
    before, now = _stored(transaction), _current(transaction, watched)
    done = [f"The store serves the database {watched}"]
    if superseded := _bind(transaction, before, now, by):
        done.append(f"Superseded the unfinished plans {', '.join(map(str, superseded))}")
    # The same name on a new server is what a major upgrade leaves, and a person has now said that it is the same site.
    if taken := transaction.column(QUERIES["take_over_plans"], watched._asdict() | {"by": by}):
        done.append(f"Took over {len(taken):,} finished plans, which can be undone here")
    return done


def _stored(transaction: Transaction) -> Binding | None:
    row = transaction.connection.execute(transaction.compose(QUERIES["latest"]), {}).fetchone()
    return Binding(DatabaseIdentity(*row[:2]), DatabaseIdentity(*row[2:])) if row else None


def _current(transaction: Transaction, watched: DatabaseIdentity) -> Binding:
    return Binding(watched, identify(lambda query: transaction.connection.execute(query).fetchall()))


def _is_up_to_date(stored: Binding | None, now: Binding) -> bool:
    """A system identifier that has become readable is news. One that this role may not read is not."""
    return stored is not None and all(
        old.name == new.name and new.system_identifier in (None, old.system_identifier)
        for old, new in ((stored.watched, now.watched), (stored.store, now.store))
    )


def _bind(transaction: Transaction, before: Binding | None, now: Binding, by: str) -> list[int]:
    """Return the plans that this superseded."""
    watched, is_another = now.watched, before is not None and not before.watched.is_same_as(now.watched)
    if before and not is_another:
        watched = watched._replace(system_identifier=watched.system_identifier or before.watched.system_identifier)
    own = {"store_name": now.store.name, "store_identifier": now.store.system_identifier}
    transaction.execute(QUERIES["bind"], watched._asdict() | own | {"by": by})
    if not is_another:
        transaction.execute(QUERIES["claim_plans"], watched._asdict())
        return []
    transaction.execute(QUERIES["forget_what_scans_saw"])
    reason = {"by": by, "reason": f"the store now serves the database {watched}"}
    transaction.execute(QUERIES["withdraw_undos"], reason)
    return transaction.column(QUERIES["supersede_plans"], reason)
