"""A round is a scheduled scan that several workers share. People hear of it once, when its last share is recorded."""

from dataclasses import asdict, dataclass

from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class Share:
    round_id: int
    number: int


@dataclass(frozen=True)
class RoundState:
    is_over: bool
    complete: bool  # whether every source could be read
    site_checks: bool  # whether it included the checks that belong to no registry


def open_round(transaction: Transaction, shares: int) -> list[Share]:
    round_id = transaction.value(QUERIES["open"], {"waiting": list(range(shares))})
    return [Share(round_id, number) for number in range(shares)]


def finish_share(transaction: Transaction, share: Share, own: RoundState) -> RoundState:
    """Add a share's result to its round's. A share that runs a second time counts as a scan of its own."""
    return transaction.record(RoundState, QUERIES["finish"], asdict(share) | asdict(own)) or own
