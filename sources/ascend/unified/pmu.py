"""Pivot TASK_PMU_INFO, one row per kernel and counter, into one row per kernel execution."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw
from rankhouse.sources.ascend.counters import check_counter_count, counter_columns
from rankhouse.sources.ascend.unified.database import UnifiedDatabase
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.sqlite.scan import integer, real

_TABLE = "TASK_PMU_INFO"
_FIELDS = {
    "key": integer("globalTaskId", required=True),
    "name": integer("name", required=True),
    "value": real("value", required=True),
}
_SCHEMA = pa.schema([(name, field.kind.type) for name, field in _FIELDS.items()])
ROWS_AT_ONCE = 1_500_000
KEYS_PER_BLOCK = 2**14
_REPEATS_PER_KEY = 2**24


def read_counters(db: UnifiedDatabase) -> Batches:
    if not db.has_rows(_TABLE):
        return
    batches = (
        pa.record_batch(rows, schema=_SCHEMA)
        for rows in db.scan(_TABLE, _FIELDS, db.own_rows(_TABLE, "globalTaskId"))
    )
    for part in _split_by_key(batches, db.row_count(_TABLE) // ROWS_AT_ONCE + 1, db.scratch):
        if len(part):
            keys, counters = _pivot(part, db)
            yield Batch(
                raw.KERNEL_COUNTERS, counter_columns(counters, ns_per_unit=1), counter_key=keys
            )


def _split_by_key(
    batches: Iterable[pa.RecordBatch], parts: int, scratch: Path
) -> Iterator[pa.Table]:
    """Yield tables that each have all rows of their keys. A big table is regrouped on disk."""
    if parts == 1:
        yield pa.Table.from_batches(batches, _SCHEMA)
        return
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        paths = [f"{folder}/{number}.arrow" for number in range(parts)]
        with ExitStack() as stack:
            writers = [stack.enter_context(pa.ipc.new_stream(path, _SCHEMA)) for path in paths]
            for batch in batches:
                # Neighbouring keys stay together, which keeps the filters and the Parquet small.
                block = pc.abs(pc.divide(batch["key"].fill_null(0), KEYS_PER_BLOCK))
                part = pc.subtract(block, pc.multiply(pc.divide(block, parts), parts))
                for number in pc.unique(part).to_pylist():
                    writers[number].write_batch(batch.filter(pc.equal(part, number)))
        for path in paths:
            with pa.OSFile(path) as file:
                yield pa.ipc.open_stream(file).read_all()


def _pivot(rows: pa.Table, db: UnifiedDatabase) -> tuple[pa.Array, dict[str, pa.Array]]:
    """Return the keys, and a column per counter. The sort is stable, so time order is kept."""
    if any(column.null_count for column in (rows["key"], rows["name"])):
        rows = rows.filter(pc.and_(pc.is_valid(rows["key"]), pc.is_valid(rows["name"])))
    ids = pc.dictionary_encode(rows["name"].combine_chunks())
    check_counter_count(len(ids.dictionary), db.path)
    names = db.names(ids, _TABLE)
    order = pc.sort_indices(names.indices)
    keys, values = (rows[name].combine_chunks().take(order) for name in ("key", "value"))

    series, start = {}, 0
    counts = {each["values"]: each["counts"] for each in names.indices.value_counts().to_pylist()}
    for code, name in enumerate(names.dictionary.to_pylist()):
        series[name] = (keys.slice(start, counts[code]), values.slice(start, counts[code]))
        start += counts[code]
    if not series:
        return keys.slice(0, 0), {}

    first_keys = next(iter(series.values()))[0]
    if all(own_keys.equals(first_keys) for own_keys, _ in series.values()):
        return first_keys, {name: own_values for name, (_, own_values) in series.items()}

    executions = {name: _execution_ids(own_keys) for name, (own_keys, _) in series.items()}
    all_executions = pc.unique(pa.concat_arrays(list(executions.values()))).sort()
    return pc.divide(all_executions, _REPEATS_PER_KEY), {
        name: own_values.take(pc.index_in(all_executions, executions[name]))
        for name, (_, own_values) in series.items()
    }


def _execution_ids(keys: pa.Array) -> pa.Array:
    """Number the repeats of each key, and pack key and repeat into one integer."""
    repeat = pc.subtract(pc.rank(keys, tiebreaker="first"), pc.rank(keys, tiebreaker="min"))
    return pc.add(pc.multiply(keys, _REPEATS_PER_KEY), repeat.cast(pa.int64()))
