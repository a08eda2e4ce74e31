"""Holds millions of small records in little memory, to be joined or looked up by key.

A record is a named tuple of `str`, `int`, `float` and `bool` fields. No string may hold NUL, which PostgreSQL could not
store either. `Packed` keeps records in order. `Buckets` splits them by key, so that two large sets can be joined one
bucket at a time, by `join`.
"""

import base64
import ctypes
import hashlib
import itertools
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints, overload

BUCKETS = 64
_BATCH = 5000
_ESCAPED = b"\xff"  # no UTF-8 begins so
_MANY_RECORDS = 100_000
_LOOSE_FIELDS = 50_000  # joined while still in the processor's cache, a bucket's strings later come out side by side
_UNCOMPRESSED_FIELDS = 1_500_000  # up to here, compressing would cost time and save little

_Chunk = str | bytes  # fields with NUL between them, as they are or compressed
_Item = TypeVar("_Item")
_Record = TypeVar("_Record", bound=tuple[Any, ...])
_Second = TypeVar("_Second", bound=tuple[Any, ...])
_Third = TypeVar("_Third", bound=tuple[Any, ...])


class Text(NamedTuple):
    """The record of one string."""

    text: str


def batches(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch


@cache
def _fields_of(kind: type) -> tuple[tuple[str, ...], dict[int, Callable[[str], object]]]:
    """The names of a record's fields, and how to read back each one that is no string."""
    types = get_type_hints(kind)
    readers: dict[int, Callable[[str], object]] = {}
    for place, field_type in enumerate(types.values()):
        if field_type is bool:
            readers[place] = "True".__eq__
        elif field_type is not str:
            readers[place] = field_type
    return tuple(types), readers


def _compressed(chunk: _Chunk, level: int = 1) -> bytes:
    if isinstance(chunk, bytes):
        return chunk
    try:
        data = chunk.encode()
    except UnicodeEncodeError:  # a wildcard is a lone surrogate, and `surrogatepass` takes ten times as long on those
        data = _ESCAPED + chunk.encode("unicode_escape")
    return zlib.compress(data, level)


def _text_of(chunk: _Chunk) -> str:
    if isinstance(chunk, str):
        return chunk
    data = zlib.decompress(chunk)
    if data.startswith(_ESCAPED):
        return data[1:].decode("unicode_escape")
    return data.decode()


class Packed(Generic[_Record]):
    """Records in the order in which they were added. Plain tuples may be added, and come out named.

    A reader holds one chunk unpacked, so `small_chunks` suits those of which many are read side by side.
    """

    def __init__(
        self, kind: type[_Record], records: Iterable[tuple[Any, ...]] = (), *, small_chunks: bool = False
    ) -> None:
        self._most_loose = _BATCH if small_chunks else _LOOSE_FIELDS
        self._names, self._readers = _fields_of(kind)
        self._make: Callable[[tuple[Any, ...]], _Record] = partial(tuple.__new__, kind)
        self._loose: list[Any] = []  # the fields of the newest records, one after the other
        self._chunks: list[_Chunk] = []
        self._packed_fields = 0
        self.extend(records)

    def extend(self, records: Iterable[tuple[Any, ...]]) -> None:
        for batch in batches(records, _BATCH):
            self.extend_fields(itertools.chain.from_iterable(batch))

    def extend_fields(self, fields: Iterable[Any]) -> None:
        """Add the fields of whole records, one after the other. Records of one field then need no tuples."""
        self._loose += fields
        if len(self._loose) > self._most_loose:
            self._pack(compress=True)

    def to_json(self) -> list[Any]:
        self._pack(compress=True)
        return [self._packed_fields, *(base64.b64encode(_compressed(chunk)).decode() for chunk in self._chunks)]

    @classmethod
    def from_json(cls, kind: type[_Record], given: Sequence[Any]) -> "Packed[_Record]":
        records = cls(kind)
        records._packed_fields, records._chunks = given[0], list(map(base64.b64decode, given[1:]))
        return records

    def column(self, name: str) -> "PackedColumn":
        """One field of every record, as a sequence that is unpacked only while it is read."""
        return PackedColumn(self, self._names.index(name))

    def columns(self, *names: str) -> list[list[Any]]:
        """Some fields of all records, as a list for each name. It is faster than iterating."""
        fields: list[Any] = []
        for chunk in self._unpacked():
            fields += chunk
        return [fields[self._names.index(name) :: len(self._names)] for name in names]

    def __iter__(self) -> Iterator[_Record]:
        return self._records(self._chunks)

    def drain(self) -> Iterator[_Record]:
        """Iterate for the last time, freeing each chunk on the way."""
        return self._records(self._chunks.pop(0) for _ in range(len(self._chunks)))

    def _records(self, chunks: Iterable[_Chunk]) -> Iterator[_Record]:
        for fields in self._unpacked(chunks):
            yield from map(self._make, zip(*[iter(fields)] * len(self._names), strict=True))

    def __len__(self) -> int:
        return (self._packed_fields + len(self._loose)) // len(self._names)

    def _pack(self, *, compress: bool) -> None:
        loose, width = self._loose, len(self._names)
        if loose:
            for place in self._readers:
                loose[place::width] = map(str, loose[place::width])
            text = "\0".join(loose)
            # One wide character would make each character of the text take two or four bytes.
            self._chunks.append(text if text.isascii() and not compress else _compressed(text, level=int(compress)))
            self._packed_fields += len(loose)
            loose.clear()

    def _compress(self) -> None:
        if self._chunks:
            self._chunks = [_compressed("\0".join(map(_text_of, self._chunks)))]

    def _unpacked(self, chunks: Iterable[_Chunk] | None = None, only: int | None = None) -> Iterator[list[Any]]:
        """The fields of each chunk. With `only`, the numbers in all other places stay text."""
        width = len(self._names)
        for chunk in self._chunks if chunks is None else chunks:
            fields: list[Any] = _text_of(chunk).split("\0")
            for place, read in self._readers.items():
                if only in (None, place):
                    fields[place::width] = map(read, fields[place::width])
            yield fields
        yield self._loose


class PackedColumn(Sequence[Any]):
    def __init__(self, records: Packed[Any], place: int) -> None:
        self._records, self._place = records, place

    def __iter__(self) -> Iterator[Any]:
        width = len(self._records._names)
        chunks = self._records._unpacked(only=self._place)
        return itertools.chain.from_iterable(fields[self._place :: width] for fields in chunks)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(itertools.islice(self, *index.indices(len(self))))
        return next(itertools.islice(self, range(len(self))[index], None))


class Buckets(Generic[_Record]):
    """Records split so that equal keys meet in the same bucket, here and in every other `Buckets`, in any process."""

    def __init__(self, kind: type[_Record]) -> None:
        self._kind = kind
        self._buckets = [Packed(kind) for _ in range(BUCKETS)]
        self._width = len(_fields_of(kind)[0])
        self._count = 0
        self._loose_fields = 0
        self._compresses = False

    def extend(self, keyed: Iterable[tuple[str, tuple[Any, ...]]]) -> None:
        """Add each record to the bucket of its key. The key itself is not kept."""
        for batch in batches(keyed, _BATCH):
            self.add(*zip(*batch, strict=True))

    def add(self, keys: Sequence[str], records: Sequence[tuple[Any, ...]]) -> None:
        """The same for one batch of records, with their keys in the same order. It is faster."""
        if not records:
            return
        loose = [bucket._loose for bucket in self._buckets]
        checksums = map(zlib.crc32, "\0".join(keys).encode("utf-8", "surrogatepass").split(b"\0"))
        for checksum, record in zip(checksums, records, strict=True):
            loose[checksum % BUCKETS] += record
        self._count += len(records)
        self._loose_fields += len(records) * self._width
        if self._loose_fields > _LOOSE_FIELDS:
            self._pack()

    def _pack(self) -> None:
        if not self._compresses and self._count * self._width > _UNCOMPRESSED_FIELDS:
            self._compresses = True
            for bucket in self._buckets:
                bucket._compress()
        for bucket in self._buckets:
            bucket._pack(compress=self._compresses)
        self._loose_fields = 0

    def drain(self) -> Iterator[_Record]:
        """Iterate for the last time, freeing each bucket on the way."""
        for (records,) in join(self):
            yield from records

    def __iter__(self) -> Iterator[_Record]:
        return itertools.chain.from_iterable(self._buckets)

    def __len__(self) -> int:
        """How many records were added, also those that have been drained or joined since."""
        return self._count


@overload
def join(first: Buckets[_Record], /, *, keep: bool = False) -> Iterator[tuple[Packed[_Record]]]: ...
@overload
def join(
    first: Buckets[_Record], second: Buckets[_Second], /, *, keep: bool = False
) -> Iterator[tuple[Packed[_Record], Packed[_Second]]]: ...
@overload
def join(
    first: Buckets[_Record], second: Buckets[_Second], third: Buckets[_Third], /, *, keep: bool = False
) -> Iterator[tuple[Packed[_Record], Packed[_Second], Packed[_Third]]]: ...
@overload
def join(*sets: Buckets[Any], keep: bool = False) -> Iterator[tuple[Packed[Any], ...]]: ...
def join(*sets: Buckets[Any], keep: bool = False) -> Iterator[tuple[Packed[Any], ...]]:
    """The sets in steps that fit in memory. All records with the same key come in the same step, whatever their set.

    This empties the sets on the way, unless it is told to `keep` them.
    """
    for number in range(BUCKETS):
        step = tuple(each._buckets[number] for each in sets)
        if not keep:
            for each in sets:
                each._buckets[number] = Packed(each._kind)
        yield step
    if not keep and sum(map(len, sets)) > _MANY_RECORDS:
        release_freed_memory()


def release_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, and the next step may run on another one."""
    with suppress(AttributeError, OSError, TypeError):  # other C libraries have no such call
        ctypes.CDLL(None).malloc_trim(0)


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
