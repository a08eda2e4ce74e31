"""Named tokens, and the browser sessions that are opened with them."""

import hashlib
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import timedelta

from stocktake.db.queries import Queries
from stocktake.errors import ConfigError, NotFound, Refused
from stocktake.store.session import Record, Transaction
from stocktake.text import printable

QUERIES = Queries(__file__)
ROLES = ("viewer", "approver")
SESSION_LENGTH = timedelta(days=7)
_PREFIX = "stk_"
_LONGEST_NAME = 64
_OWN_ACTORS = ("stocktake", "cleanup.auto")  # in the audit log, these mean that no person acted


@dataclass(frozen=True)
class Holder:
    """Whoever showed a live token."""

    token_id: int
    name: str
    role: str

    @property
    def may_write(self) -> bool:
        return self.role == "approver"


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def create_token(transaction: Transaction, name: str, role: str) -> str:
    """Return the secret, which is kept nowhere."""
    name = tidy_name(name)
    if _PREFIX in name:
        raise ConfigError(f"A name cannot hold '{_PREFIX}', which marks a token's secret.")
    if not 0 < len(name) <= _LONGEST_NAME or printable(name) != name:
        raise ConfigError(f"A token's name has 1 to {_LONGEST_NAME} characters, and no control characters.")
    if name.lower() in _OWN_ACTORS:
        raise Refused(f"The audit log uses '{name}' for what Stocktake does by itself. Choose another name.")
    if role not in ROLES:
        raise ConfigError(f"There is no role '{role}'. Choose {' or '.join(ROLES)}.")
    secret = f"{_PREFIX}{secrets.token_hex(32)}"
    if not transaction.execute(QUERIES["create"], {"name": name, "role": role, "hash": _hash(secret)}).rowcount:
        raise Refused(f"'{name}' already has a token. Revoke it first, or choose another name.")
    return secret


def list_tokens(transaction: Transaction) -> list[Record]:
    return transaction.rows(QUERIES["list"])


def revoke_token(transaction: Transaction, name: str) -> Record:
    """`name` may be the token itself, which is all that the finder of a leaked one has."""
    name = tidy_name(name)
    # Statements can reach the server's log, so a secret is sent only as its hash.
    is_secret = _PREFIX in name
    revoked = transaction.row(QUERIES["revoke"], {"name": None if is_secret else name, "hash": _hash(name)})
    if revoked is None:
        problem = "That token is unknown, or already revoked" if is_secret else f"'{name}' has no live token"
        raise NotFound(f"{problem}. `stocktake tokens list` shows the names.")
    return revoked


def holder_of_token(transaction: Transaction, secret: str) -> Holder | None:
    return _admit(transaction, transaction.row(QUERIES["by_token"], {"hash": _hash(secret.strip())}))


def holder_of_session(transaction: Transaction, secret: str) -> Holder | None:
    return _admit(transaction, transaction.row(QUERIES["by_session"], {"hash": _hash(secret)}))


def open_session(transaction: Transaction, holder: Holder) -> str:
    secret = secrets.token_hex(32)
    session = {"hash": _hash(secret), "token_id": holder.token_id, "length": SESSION_LENGTH}
    transaction.execute(QUERIES["open_session"], session)
    return secret


def close_session(transaction: Transaction, secret: str) -> None:
    transaction.execute(QUERIES["close_session"], {"hash": _hash(secret)})


def _admit(transaction: Transaction, token: Record | None) -> Holder | None:
    if token is None:
        return None
    transaction.execute(QUERIES["note_use"], token)
    return Holder(token["id"], token["name"], token["role"])


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
