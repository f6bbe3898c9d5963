"""Clean the columns of the vendor's databases: ids, and text with one lookup per distinct value."""

from collections.abc import Callable
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.sources.ascend.names import CONTROL_NAME, CONTROL_TYPE, NO_ID, NO_NAME
from rankhouse.sources.batches import null_where


def as_id(column: pa.Array) -> pa.Array:
    """Turn the vendor's two ways of saying "no id", -1 and 2^32 - 1, into NULL."""
    return null_where(column, pc.or_(pc.less(column, 0), pc.equal(column, NO_ID)))


def as_name(column: pa.Array) -> pa.Array:
    """Turn `N/A` and its like into NULL. Unlike `translate`, this suits texts that all differ."""
    return null_where(column, pc.is_in(column, pa.array(NO_NAME))).dictionary_encode()


def translate(column: pa.Array, lookup: Callable[[Any], str | None]) -> pa.Array:
    """Apply `lookup` to each distinct value. `N/A` and its like become NULL."""
    return translate_all(column, lambda distinct: list(map(lookup, distinct)))


def translate_all(column: pa.Array, lookup: Callable[[list[Any]], list[str | None]]) -> pa.Array:
    """As `translate`, with one call for all the distinct values."""
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    texts, indices = lookup(encoded.dictionary.to_pylist()), encoded.indices
    distinct = dict.fromkeys(texts)
    for absent in distinct.keys() & {None, *NO_NAME}:
        del distinct[absent]
    if len(distinct) < len(texts):
        codes = dict(zip(distinct, count()))
        indices = pa.array(list(map(codes.get, texts)), pa.int32()).take(indices)
    return pa.DictionaryArray.from_arrays(
        indices, pa.array(list(distinct), pa.string()), safe=False
    )


def unless_control(kind: pa.Array, task_type: pa.Array, name: pa.Array) -> pa.Array:
    """Return `kind`, but `label` for an event or a copy, so that those never count as compute."""
    by_type, by_name = _matches(task_type, CONTROL_TYPE), _matches(name, CONTROL_NAME)
    is_control = pc.coalesce(by_type, by_name, False)
    return (
        pc.if_else(is_control, "label", kind.cast(pa.string())) if is_control.true_count else kind
    )


def _matches(column: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(column.dictionary, pattern).take(column.indices)


def unquoted(shapes: str) -> str:
    return shapes.replace('"', "")


def op_state(state: str) -> str:
    return {"1": "dynamic", "0": "static"}.get(state, state)
