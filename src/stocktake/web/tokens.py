"""Named tokens, and the browser sessions that are opened with them."""

import hashlib
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta

from stocktake.core.errors import ConfigError, NotFound, Refused
from stocktake.core.text import printable
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
ROLES = ("viewer", "approver")
SESSION_LENGTH = timedelta(days=7)
SESSION_KEPT = timedelta(days=90)  # by the browser and the store, so that its end can be explained
_PREFIX = "stk_"
_LONGEST_NAME = 64
_OWN_ACTORS = ("stocktake", "cleanup.auto")  # in the audit log, these mean that no person acted


@dataclass(frozen=True)
class TokenOwner:
    """Whoever showed a live token."""

    token_id: int
    name: str
    role: str

    @property
    def may_write(self) -> bool:
        return self.role == "approver"


@dataclass(frozen=True)
class Token:
    name: str
    role: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None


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


def list_tokens(transaction: Transaction) -> list[Token]:
    return transaction.records(Token, QUERIES["list"])


def revoke_token(transaction: Transaction, name: str) -> Token:
    """`name` may be the token itself, which is all that the finder of a leaked one has."""
    name = tidy_name(name)
    # Statements can reach the server's log, so a secret is sent only as its hash.
    is_secret = _PREFIX in name
    revoked = transaction.record(Token, QUERIES["revoke"], {"name": None if is_secret else name, "hash": _hash(name)})
    if revoked is None:
        problem = "That token is unknown, or already revoked" if is_secret else f"'{name}' has no live token"
        raise NotFound(f"{problem}. `stocktake tokens list` shows the names.")
    return revoked


def owner_of_token(transaction: Transaction, secret: str) -> TokenOwner | None:
    return _admit(transaction, transaction.record(TokenOwner, QUERIES["by_token"], {"hash": _hash(secret.strip())}))


def owner_of_session(transaction: Transaction, secret: str) -> TokenOwner | None:
    return _admit(transaction, transaction.record(TokenOwner, QUERIES["by_session"], {"hash": _hash(secret)}))


def open_session(transaction: Transaction, owner: TokenOwner) -> str:
    secret = secrets.token_hex(32)
    session = {"hash": _hash(secret), "token_id": owner.token_id, "length": SESSION_LENGTH, "kept": SESSION_KEPT}
    transaction.execute(QUERIES["open_session"], session)
    return secret


def close_session(transaction: Transaction, secret: str) -> None:
    transaction.execute(QUERIES["close_session"], {"hash": _hash(secret)})


def why_session_ended(transaction: Transaction, secret: str) -> str:
    """For a session that `owner_of_session` does not accept."""
    was_revoked = transaction.value(QUERIES["was_revoked"], {"hash": _hash(secret)})
    if was_revoked is None:
        return "You have signed out."
    if was_revoked:
        return "The token that you signed in with has been revoked."
    return f"Your session has expired, as each does after {SESSION_LENGTH.days} days."


def _admit(transaction: Transaction, owner: TokenOwner | None) -> TokenOwner | None:
    if owner:
        transaction.execute(QUERIES["note_use"], {"id": owner.token_id})
    return owner


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
