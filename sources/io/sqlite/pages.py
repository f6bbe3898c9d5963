"""Decode the numeric columns of a SQLite table straight from its pages, a column at a time.

Any driver asks SQLite for one cell after another, which costs several times what all the rest of
a load does. The big profiler tables hold only short rows of numbers, and for those the file
format (sqlite.org/fileformat2.html) is simple enough to decode with array operations.

This is only a shortcut. Whatever it does not expect, damage included, raises `UnusualPagesError`,
and the caller reads the rest with ADBC, which reports any real damage.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]

_INTERIOR_PAGE, _LEAF_PAGE = 5, 13
_MOST_LEVELS = 20
_CHUNK_BYTES = 2**21
_PADDING = 512  # a value is loaded as 8 bytes, whatever its size, and may be the buffer's last

# A record's header gives each value a serial type: NULL, six sizes of integer, a double, the
# constants 0 and 1, two reserved ones, and then blobs and texts by length.
_NULL, _DOUBLE, _ZERO, _ONE = 0, 7, 8, 9
_SIZES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, *(n // 2 for n in range(244))], np.int64)
_SHIFTS = np.array([0, 56, 48, 40, 32, 16, 0, 0, 0, 0], np.int64)
_KEPT_BITS = np.array([-1] * _ZERO + [0, 0], np.int64)
_INSTANT_DIGITS = 19
_INSTANT_TEXT = 13 + 2 * _INSTANT_DIGITS


class UnusualPagesError(Exception):
    """The table needs SQLite itself."""


class Encoding(Enum):
    INTEGER = auto()
    REAL = auto()
    INSTANT_AS_TEXT = auto()
    ROWID = auto()  # an INTEGER PRIMARY KEY, which is stored as the row's id


@dataclass(frozen=True)
class StoredTable:
    path: Path
    root_page: int
    width: int  # number of columns


class _Values(NamedTuple):
    """Where one column's values are in some rows, and how each is stored."""

    types: Bytes
    offsets: Integers
    lowest: int
    highest: int


def decode_table(
    table: StoredTable, wanted: Sequence[tuple[int, Encoding]]
) -> Iterator[list[pa.Array]]:
    """Yield the wanted columns, given by position, for one chunk of rows after another."""
    with table.path.open("rb", buffering=0) as file:
        pages = _Pages(file.fileno())
        leaves = pages.leaves_below(table.root_page)
        step = max(1, _CHUNK_BYTES // pages.size)
        for first in range(0, len(leaves), step):
            try:
                yield _decode_leaves(pages, leaves[first : first + step], table.width, wanted)
            except IndexError as error:
                raise UnusualPagesError("an offset points outside its page") from error


class _Pages:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        header = os.pread(descriptor, 100, 0)
        self.size = int.from_bytes(header[16:18])
        is_plain_utf8 = header[20:21] == b"\0" and header[56:60] == b"\0\0\0\1"
        _expect(is_plain_utf8 and self.size >= 512, "a layout that the profiler does not write")
        self._count = os.fstat(descriptor).st_size // self.size

    def read(self, numbers: Integers) -> Bytes:
        """Put these pages side by side, with one read for each stretch of adjacent pages."""
        _expect(numbers.min() > 1 and numbers.max() <= self._count, "a page outside the file")
        data = np.empty(len(numbers) * self.size + _PADDING, np.uint8)
        data[-_PADDING:] = 0
        view = data.data
        breaks = ((numbers[1:] != numbers[:-1] + 1).nonzero()[0] + 1).tolist()
        for first, last in pairwise([0, *breaks, len(numbers)]):
            target = view[first * self.size : last * self.size]
            got = os.preadv(self._descriptor, [target], (int(numbers[first]) - 1) * self.size)
            _expect(got == len(target), "a short read")
        return data

    def leaves_below(self, root: int) -> Integers:
        """Descend level by level. All leaves are equally deep, and come in row order."""
        level = np.array([root], np.int64)
        for _ in range(_MOST_LEVELS):
            _expect(1 < level[0] <= self._count, "a page outside the file")
            if os.pread(self._descriptor, 1, (level[0] - 1) * self.size) == bytes([_LEAF_PAGE]):
                return level
            data = self.read(level)
            starts, counts, cells = self.cells(data, _INTERIOR_PAGE, header_bytes=12)
            # Each page's last child has no cell: it is in the page's header.
            pointers = np.insert(cells, np.cumsum(counts), starts + 8)
            level = (_words(data, pointers) >> 32) & 0xFFFFFFFF
            _expect(len(set(level.tolist())) == len(level), "a page with two parents")
        raise UnusualPagesError("a tree too deep")

    def cells(
        self, data: Bytes, page_type: int, header_bytes: int
    ) -> tuple[Integers, Integers, Integers]:
        """Return each page's offset and number of cells, and every cell's offset."""
        starts = np.arange(0, len(data) - _PADDING, self.size)
        _expect((data[starts] == page_type).all(), "a page of another type")
        counts = (_words(data, starts + 3) >> 48) & 0xFFFF
        most = int(counts.max())
        _expect(counts.min() > 0 and header_bytes + 2 * most < self.size, "an odd cell count")
        halves = data[:-_PADDING].view(">u2").reshape(len(starts), -1)
        pointers = halves[:, header_bytes // 2 : header_bytes // 2 + most]
        offsets = pointers[np.arange(most) < counts[:, None]].astype(np.int64)
        _expect(offsets.min() > header_bytes and offsets.max() < self.size, "a stray cell")
        return starts, counts, offsets + np.repeat(starts, counts)


def _decode_leaves(
    pages: _Pages, leaves: Integers, width: int, wanted: Sequence[tuple[int, Encoding]]
) -> list[pa.Array]:
    """Decode rows. Each is stored as its length, row id, header length, types and values."""
    data = pages.read(leaves)
    _, _, cells = pages.cells(data, _LEAF_PAGE, header_bytes=8)
    lengths, after_length = _varints(data, cells)
    _expect(lengths.max() <= pages.size - 35, "a row that overflows its page")
    row_ids, header = _varints(data, after_length)
    _expect((row_ids[1:] > row_ids[:-1]).all(), "rows out of order")
    _expect((data.take(header) == width + 1).all(), "a row with fewer columns, or a long text")

    types = _overlapping(data, f"V{width}")[header + 1].view(np.uint8).reshape(-1, width).T.copy()
    lowest, highest = types.min(axis=1).tolist(), types.max(axis=1).tolist()
    stored = []
    offset = header + (width + 1)
    for own, low, high in zip(types, lowest, highest, strict=True):
        stored.append(_Values(own, offset, low, high))
        if high != _NULL:
            offset = offset + (_SIZES[low] if low == high else _SIZES.take(own))
    _expect((offset - header == lengths).all(), "a row of the wrong length")

    # An INTEGER PRIMARY KEY leaves a NULL in the record, unless it was declared DESC.
    return [
        _as_arrow(row_ids, pa.int64())
        if encoding is Encoding.ROWID and stored[position].highest == _NULL
        else _column(data, stored[position], encoding)
        for position, encoding in wanted
    ]


def _column(data: Bytes, stored: _Values, encoding: Encoding) -> pa.Array:
    types, offsets, lowest, highest = stored
    if encoding is Encoding.INSTANT_AS_TEXT and lowest == highest == _INSTANT_TEXT:
        return _instants(data, offsets)
    arrow_type = pa.float64() if encoding is Encoding.REAL else pa.int64()
    if highest == _NULL:
        return pa.nulls(len(types), arrow_type)
    _expect(highest <= _ONE, "text among numbers")

    words = _words(data, offsets)
    values: NDArray[Any] = words >> (_SHIFTS[lowest] if lowest == highest else _SHIFTS.take(types))
    if highest >= _ZERO:
        values &= _KEPT_BITS.take(types)
        values |= types == _ONE
    if encoding is Encoding.REAL:
        values = np.where(types == _DOUBLE, words.view(np.float64), values)
    elif lowest <= _DOUBLE <= highest:
        _expect(not (types == _DOUBLE).any(), "a fraction among integers")
    return _as_arrow(values, arrow_type, valid=types != _NULL if lowest == _NULL else None)


def _instants(data: Bytes, offsets: Integers) -> pa.Array:
    texts = _overlapping(data, f"V{_INSTANT_DIGITS}")[offsets]
    ends = np.arange(0, (len(texts) + 1) * _INSTANT_DIGITS, _INSTANT_DIGITS, dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(texts)]
    try:
        return pa.Array.from_buffers(pa.binary(), len(texts), buffers).cast(pa.int64())
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise UnusualPagesError("text that is no number") from error


def _varints(data: Bytes, offsets: Integers) -> tuple[Integers, Integers]:
    """Decode SQLite's variable-length integers. Return them, and the offsets just after them."""
    byte = data.take(offsets)
    values, more, ends = (byte & 0x7F).astype(np.int64), byte > 0x7F, offsets + 1
    for _ in range(8):
        if not more.any():
            return values, ends
        byte = data.take(ends)
        longer = (values << 7) | (byte & 0x7F)
        values = longer if more.all() else np.where(more, longer, values)
        ends = ends + more
        more &= byte > 0x7F
    raise UnusualPagesError("a negative or huge row id")


def _words(data: Bytes, offsets: Integers) -> Integers:
    """Load the big-endian 8 bytes at each offset."""
    return _overlapping(data, "V8")[offsets].view(">i8").astype(np.int64)


def _overlapping(data: Bytes, item_type: str) -> NDArray[Any]:
    """View the bytes as items that start at every offset."""
    item = np.dtype(item_type)
    return np.ndarray(len(data) - item.itemsize + 1, item, data.data, strides=(1,))


def _as_arrow(
    values: NDArray[Any], arrow_type: pa.DataType, valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(arrow_type, len(values), [bitmap, pa.py_buffer(values)])


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnusualPagesError(otherwise)
