"""Holds millions of small records in little memory, to be looked up by key."""

import hashlib
import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, TypeVar, get_type_hints

_Record = TypeVar("_Record", bound=tuple[Any, ...])


class Keyed(Generic[_Record]):
    """Records that are looked up one at a time, in any order. Each key costs 14 bytes, however long it is.

    Only these records have fields of fixed width: `int`, `float`, `bool`, and `bytes` of length 16.
    """

    def __init__(self, kind: type[_Record], keyed: Iterable[tuple[str, _Record]]) -> None:
        codes = {int: "q", float: "d", bool: "?", bytes: "16s"}
        self._layout = struct.Struct("=" + "".join(codes[each] for each in get_type_hints(kind).values()))
        self._make: Callable[[tuple[Any, ...]], _Record] = partial(tuple.__new__, kind)
        self._shards: dict[bytes, bytearray] = {}
        for key, record in keyed:
            shard, digest = self._digest(key)
            self._shards.setdefault(shard, bytearray()).extend(digest + self._layout.pack(*record))

    def get(self, key: str) -> _Record | None:
        """The first record that was added with this key."""
        shard, digest = self._digest(key)
        records = self._shards.get(shard, b"")
        start = records.find(digest)
        return None if start < 0 else self._make(self._layout.unpack_from(records, start + len(digest)))

    @staticmethod
    def _digest(key: str) -> tuple[bytes, bytes]:
        digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=16).digest()
        return digest[:2], digest[2:]
