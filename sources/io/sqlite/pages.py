"""Decode a SQLite table straight from its pages, a column at a time.

Any driver asks SQLite for one cell after another, which costs several times what all the rest of
a load does. The big profiler tables hold only rows that fit in a page, and for those the file
format (sqlite.org/fileformat2.html) is simple enough to decode with array operations.

This is only a shortcut. Whatever it does not expect, damage included, raises `UnusualPagesError`,
and the caller reads the rest with ADBC, which reports any real damage.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rankhouse.sources.io.sqlite.cells import (
    NULL,
    SIZES,
    Bytes,
    Cells,
    Encoding,
    Integers,
    UnusualPagesError,
    as_arrow,
    expect,
    numbers,
    overlapping,
    texts,
    words,
)

_INTERIOR_PAGE, _LEAF_PAGE = 5, 13
_MOST_LEVELS = 20
_CHUNK_BYTES = 2**21
_PADDING = 512  # a value is loaded as 8 bytes, whatever its size, and may be the buffer's last


@dataclass(frozen=True)
class StoredTable:
    path: Path
    root_page: int
    width: int  # number of columns


class Wanted(NamedTuple):
    position: int
    encoding: Encoding
    scale: int | None = None


def decode_table(table: StoredTable, wanted: Sequence[Wanted]) -> Iterator[list[pa.Array]]:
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
        expect(is_plain_utf8 and self.size >= 512, "a layout that the profiler does not write")
        self._count = os.fstat(descriptor).st_size // self.size

    def read(self, pages: Integers) -> Bytes:
        """Put these pages side by side, with one read for each stretch of adjacent pages."""
        expect(pages.min() > 1 and pages.max() <= self._count, "a page outside the file")
        data = np.empty(len(pages) * self.size + _PADDING, np.uint8)
        data[-_PADDING:] = 0
        view = data.data
        breaks = ((pages[1:] != pages[:-1] + 1).nonzero()[0] + 1).tolist()
        for first, last in pairwise([0, *breaks, len(pages)]):
            target = view[first * self.size : last * self.size]
            got = os.preadv(self._descriptor, [target], (int(pages[first]) - 1) * self.size)
            expect(got == len(target), "a short read")
        return data

    def leaves_below(self, root: int) -> Integers:
        """Descend level by level. All leaves are equally deep, and come in row order."""
        level = np.array([root], np.int64)
        for _ in range(_MOST_LEVELS):
            expect(1 < level[0] <= self._count, "a page outside the file")
            if os.pread(self._descriptor, 1, (level[0] - 1) * self.size) == bytes([_LEAF_PAGE]):
                return level
            data = self.read(level)
            starts, counts, cells = self.cells(data, _INTERIOR_PAGE, header_bytes=12)
            # Each page's last child has no cell: it is in the page's header.
            pointers = np.insert(cells, np.cumsum(counts), starts + 8)
            level = (words(data, pointers) >> 32) & 0xFFFFFFFF
            expect(len(set(level.tolist())) == len(level), "a page with two parents")
        raise UnusualPagesError("a tree too deep")

    def cells(
        self, data: Bytes, page_type: int, header_bytes: int
    ) -> tuple[Integers, Integers, Integers]:
        """Return each page's offset and number of cells, and every cell's offset."""
        starts = np.arange(0, len(data) - _PADDING, self.size)
        expect((data[starts] == page_type).all(), "a page of another type")
        counts = (words(data, starts + 3) >> 48) & 0xFFFF
        most = int(counts.max())
        expect(counts.min() > 0 and header_bytes + 2 * most < self.size, "an odd cell count")
        halves = data[:-_PADDING].view(">u2").reshape(len(starts), -1)
        pointers = halves[:, header_bytes // 2 : header_bytes // 2 + most]
        offsets = pointers[np.arange(most) < counts[:, None]].astype(np.int64)
        expect(offsets.min() > header_bytes and offsets.max() < self.size, "a stray cell")
        return starts, counts, offsets + np.repeat(starts, counts)


def _decode_leaves(
    pages: _Pages, leaves: Integers, width: int, wanted: Sequence[Wanted]
) -> list[pa.Array]:
    """Decode rows. Each is stored as its length, row id, header length, types and values."""
    data = pages.read(leaves)
    _, _, cells = pages.cells(data, _LEAF_PAGE, header_bytes=8)
    lengths, after_length = _varints(data, cells)
    expect(lengths.max() <= pages.size - 35, "a row that overflows its page")
    row_ids, header = _varints(data, after_length)
    expect((row_ids[1:] > row_ids[:-1]).all(), "rows out of order")

    types, offset = _serial_types(data, header, width)
    columns = []
    for own, low, high in zip(types, types.min(1).tolist(), types.max(1).tolist(), strict=True):
        columns.append(Cells(own, offset, low, high))
        if high != NULL:
            offset = offset + (SIZES[low] if low == high else SIZES.take(own))
    expect((offset - header == lengths).all(), "a row of the wrong length")

    if any(each.encoding is Encoding.TEXT for each in wanted):
        as_stored = np.argsort(cells, kind="stable")
        places = np.empty_like(as_stored)
        places[as_stored] = np.arange(len(cells))
    decoded = []
    for position, encoding, scale in wanted:
        if encoding is Encoding.TEXT:
            decoded.append(texts(data, columns[position], as_stored, places))
        # An INTEGER PRIMARY KEY leaves a NULL in the record, unless it was declared DESC.
        elif encoding is Encoding.ROWID and columns[position].highest == NULL:
            decoded.append(as_arrow(row_ids))
        else:
            decoded.append(numbers(data, columns[position], encoding, scale))
    return decoded


def _serial_types(data: Bytes, headers: Integers, width: int) -> tuple[NDArray[Any], Integers]:
    """Return the types of the records' values, by column, and where each record's values begin."""
    if width < 0x7F and (data.take(headers) == width + 1).all():  # each type is one byte
        by_row = overlapping(data, f"V{width}")[headers + 1].view(np.uint8).reshape(-1, width)
        expect(by_row.max() < 0x80, "a row with fewer columns")
        return by_row.T.copy(), headers + (width + 1)
    header_bytes, offsets = _varints(data, headers)
    types = np.empty((width, len(headers)), np.int64)
    for own in types:
        own[:], offsets = _varints(data, offsets)
    expect((offsets - headers == header_bytes).all(), "a row with fewer columns")
    return types, offsets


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
