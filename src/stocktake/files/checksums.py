"""Checksums as rows hold them: MD5, SHA-1, SHA-256 or SHA-512, in hex, base64 or `bytea`."""

import base64
import hashlib
import re
from typing import Any, NamedTuple

_BY_LENGTH = {16: "md5", 20: "sha1", 32: "sha256", 64: "sha512"}
# A bytea's text starts with \x. Some applications put the algorithm first, as in `SHA1:…` or `sha256-…`.
_FORMS = re.compile(r"(?i:\\x|(?:md5|sha-?(?:1|256|512))[:=-])?(?:([0-9a-fA-F]+)|([\w+/-]+)={0,2})", re.ASCII)
_HEX_TEXT = re.compile(rb"[0-9a-fA-F]{32,}")


class Checksum(NamedTuple):
    algorithm: str  # as hashlib names it
    digest: bytes

    def __str__(self) -> str:
        return self.digest.hex()

    def hasher(self) -> Any:
        return hashlib.new(self.algorithm, usedforsecurity=False)


def parse_checksum(text: str) -> Checksum | None:
    """The checksum that a row's value spells; None if it spells none. Its length tells the algorithm."""
    # PostgreSQL's own base64 breaks long lines, and an ETag is often stored with its quotes.
    found = _FORMS.fullmatch("".join(text.split()).strip('"'))
    if found is None:
        return None
    if found[1] and len(found[1]) in (32, 40, 64, 80, 128, 256):
        digest = bytes.fromhex(found[1])
        # A bytea may hold the hex text itself. The odds that a real digest is all hex digits are below 1 in 10^34.
        if _HEX_TEXT.fullmatch(digest):
            digest = bytes.fromhex(digest.decode())
    else:
        letters = found[1] or found[2]
        digest = base64.b64decode(letters + "==", altchars=b"-_") if len(letters) in (22, 27, 43, 86) else b""
    return Checksum(_BY_LENGTH[len(digest)], digest) if len(digest) in _BY_LENGTH else None
