"""Decode the values of one column from the bytes of SQLite's records, with array operations."""

from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]

# A record's header gives each value a serial type: NULL, six sizes of integer, a double, the
# constants 0 and 1, two reserved ones, and then blobs (even) and texts (odd) by length.
NULL, _DOUBLE, _ZERO, _ONE, _EMPTY_TEXT = 0, 7, 8, 9, 13
SIZES = np.concatenate(([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0], np.arange(2**16) // 2))
_SHIFTS = np.array([0, 56, 48, 40, 32, 16, 0, 0, 0, 0], np.int64)
_KEPT_BITS = np.array([-1] * _ZERO + [0, 0], np.int64)
_INSTANT_DIGITS = 19
_EXACT_DOUBLES = 2**52  # from here on, a double has no fraction


class UnusualPagesError(Exception):
    """The table needs SQLite itself."""


class Encoding(Enum):
    INTEGER = auto()
    REAL = auto()
    FRACTION = auto()  # what rounding to a whole number takes away
    TEXT = auto()
    INSTANT_AS_TEXT = auto()
    ROWID = auto()  # an INTEGER PRIMARY KEY, which is stored as the row's id


class Cells(NamedTuple):
    """Where one column's values are in some rows, and how each is stored."""

    types: NDArray[Any]
    offsets: Integers
    lowest: int
    highest: int


def numbers(data: Bytes, cells: Cells, encoding: Encoding, scale: int | None = None) -> pa.Array:
    """With a `scale`, an integer is multiplied by it, and may be stored with a fraction."""
    types, offsets, lowest, highest = cells
    if (
        encoding is Encoding.INSTANT_AS_TEXT
        and lowest == highest == _EMPTY_TEXT + 2 * _INSTANT_DIGITS
    ):
        return _instants(data, offsets)
    expect(highest <= _ONE, "text among numbers")
    is_double = types == _DOUBLE if lowest <= _DOUBLE <= highest else None
    if encoding is Encoding.FRACTION:
        if is_double is None:
            return as_arrow(np.zeros(len(types)))
        doubles = _doubles(data, offsets, is_double)
        return as_arrow(doubles - _rounded(doubles))
    if highest == NULL:
        return pa.nulls(len(types), pa.float64() if encoding is Encoding.REAL else pa.int64())

    values: NDArray[Any] = _integers(data, cells)
    if encoding is Encoding.REAL:
        as_stored = values.view(np.float64)  # the eight bytes of a double are not shifted
        values = values.astype(np.float64)
        values = values if is_double is None else np.where(is_double, as_stored, values)
    elif scale:
        fractions: Integers | int = 0
        if is_double is not None:
            doubles = _doubles(data, offsets, is_double)
            values = np.where(is_double, doubles.astype(np.int64), values)
            fractions = _rounded((doubles - np.trunc(doubles)) * scale).astype(np.int64)
        stated = values[types != NULL] if lowest == NULL else values
        most = max(-int(stated.min()), int(stated.max()))
        expect(most < 2**62 // scale, "a number too large to scale")
        values = values * scale + fractions
    else:
        expect(is_double is None or not is_double.any(), "a fraction among integers")
    return as_arrow(values, valid=types != NULL if lowest == NULL else None)


def texts(data: Bytes, cells: Cells, as_stored: Integers, places: Integers) -> pa.Array:
    """`as_stored` sorts the rows by their offsets, and `places` is each row's place in that order.

    The bytes are not checked to be UTF-8.
    """
    types, offsets, lowest, highest = cells
    if highest == NULL:
        return pa.nulls(len(types), pa.string())
    is_null = types == NULL
    expect((is_null | (types >= _EMPTY_TEXT) & (types & 1 == 1)).all(), "a number among texts")
    # Seen as one array, the bytes are each row's text, and between two of them all the rest.
    bounds = np.empty(2 * len(types), np.int32)
    bounds[::2] = offsets[as_stored]
    bounds[1::2] = bounds[::2] + SIZES.take(types[as_stored])
    expect((bounds[1:] >= bounds[:-1]).all() and bounds[-1] <= len(data), "rows that overlap")
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
    return pieces.take(as_arrow(2 * places, valid=~is_null if lowest == NULL else None))


def _integers(data: Bytes, cells: Cells) -> Integers:
    types, offsets, lowest, highest = cells
    if lowest >= _ZERO:
        return types.astype(np.int64) - _ZERO
    if lowest == highest == 1:
        return data.view(np.int8).take(offsets).astype(np.int64)
    values = words(data, offsets)
    values >>= _SHIFTS[lowest] if lowest == highest else _SHIFTS.take(types)
    if highest >= _ZERO:
        values &= _KEPT_BITS.take(types)
        values |= types == _ONE
    return values


def _doubles(data: Bytes, offsets: Integers, is_double: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Load the values that are doubles, and 0 for the others."""
    doubles = np.where(is_double, words(data, offsets).view(np.float64), 0)
    expect((np.abs(doubles) < _EXACT_DOUBLES).all(), "a double beyond whole numbers")
    return doubles


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Round as SQLite does: a half away from zero."""
    rounded: NDArray[np.float64] = np.trunc(values + np.copysign(0.5, values))
    return rounded


def _instants(data: Bytes, offsets: Integers) -> pa.Array:
    digits = overlapping(data, f"V{_INSTANT_DIGITS}")[offsets]
    ends = np.arange(0, (len(digits) + 1) * _INSTANT_DIGITS, _INSTANT_DIGITS, dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(digits)]
    try:
        return pa.Array.from_buffers(pa.binary(), len(digits), buffers).cast(pa.int64())
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise UnusualPagesError("text that is no number") from error


def words(data: Bytes, offsets: Integers) -> Integers:
    """Load the big-endian 8 bytes at each offset."""
    return overlapping(data, "V8")[offsets].view(">i8").astype(np.int64)


def overlapping(data: Bytes, item_type: str) -> NDArray[Any]:
    """View the bytes as items that start at every offset."""
    item = np.dtype(item_type)
    return np.ndarray(len(data) - item.itemsize + 1, item, data.data, strides=(1,))


def as_arrow(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    arrow_type = pa.float64() if values.dtype == np.float64 else pa.int64()
    return pa.Array.from_buffers(arrow_type, len(values), [bitmap, pa.py_buffer(values)])


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnusualPagesError(otherwise)
