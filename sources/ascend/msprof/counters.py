"""The counters of `ai_core_op_summary.db`, and the executions that they belong to.

That database is the result of an export, which may cover one model or one iteration of what
`ascend_task.db` holds. Its own `task_time` table says which executions those are.
"""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw
from rankhouse.sources.ascend.counters import check_counter_count, counter_columns
from rankhouse.sources.ascend.msprof.ids import (
    GRAPH_IDS,
    METRICS,
    TASK_IDS,
    CounterIds,
    fold,
    iteration_of,
    key_of,
)
from rankhouse.sources.ascend.names import CONTROL_TYPE
from rankhouse.sources.batches import Batch, Columns, null_where
from rankhouse.sources.io.sqlite.scan import Database, integer, real, text

EXPORTED_TASKS = "task_time"
OFF_CORE_TYPE = f"{CONTROL_TYPE}|CPU|DSA|DVPP|VPC|JPEG"
"""The types of task that never have counters."""
_NOT_COUNTERS = {
    *TASK_IDS,
    *GRAPH_IDS,
    *("subtask_id", "task_type", "start_time", "end_time", "ffts_type", "core_type"),
    *("aic_vector_fops", "aiv_cube_fops"),  # placeholders
}
_START = {"start": integer("start_time", scale=1)}


@dataclass(frozen=True)
class ExportedIterations:
    """The iteration of each execution that the export numbers."""

    executions: pa.Array
    iterations: pa.Array

    @classmethod
    def of(cls, db: Database) -> "ExportedIterations | None":
        numbered = "WHERE index_id >= 1"
        if not db.select(EXPORTED_TASKS, "index_id", tail=f"{numbered} LIMIT 1"):
            return None
        rows = _whole(db.scan(EXPORTED_TASKS, TASK_IDS | GRAPH_IDS | _START, numbered))
        return cls(fold(key_of(rows), rows["start"]), iteration_of(rows)) if rows else None

    def find(self, task_key: pa.Array, start: pa.Array) -> pa.Array:
        return self.iterations.take(
            pc.index_in(fold(task_key, start), self.executions, skip_nulls=True)
        )


def read_counters(
    db: Database, clock_offset_ns: int | None, *, covers_all_tasks: bool
) -> Generator[Batch, None, CounterIds]:
    """Yield the counters, and return which ids their keys are made of."""
    columns = db.columns(METRICS)
    counters = {name: real(name) for name in columns if name not in _NOT_COUNTERS}
    check_counter_count(len(counters), db.path)
    if not (starts := _whole(db.scan(METRICS, _START | TASK_IDS))):
        return CounterIds()
    ids = CounterIds.of(starts)
    # The rows are read as they are stored, and `seq` gives their order in time.
    in_order = pc.array_sort_indices(starts["start"], null_placement="at_start").cast(pa.int64())
    seq = pc.inverse_permutation(in_order)
    execution_times = None
    if not (covers_all_tasks and ids.batch):
        execution_times = _execution_times(db, ids, key_of(starts, ids).take(in_order))
    del starts, in_order
    fields = TASK_IDS | _START | {"end": integer("end_time", scale=1)} | counters
    done = 0
    for rows in db.scan(METRICS, fields):
        time = _middle(rows["start"], pc.subtract(rows["end"], rows["start"]))
        own_seq = seq.slice(done, len(time))
        if execution_times is not None:
            time = pc.coalesce(execution_times.take(own_seq), time)
        done += len(time)
        yield Batch(
            raw.KERNEL_COUNTERS,
            counter_columns({name: rows[name] for name in counters}, ns_per_unit=1000),
            seq=own_seq,
            counter_key=key_of(rows, ids),
            time_ns=pc.add(time, pa.scalar(clock_offset_ns, pa.int64())),
        )
    return ids


def _execution_times(db: Database, ids: CounterIds, keys: pa.Array) -> pa.Array | None:
    """Return the middle of the execution for each key of the counters, where the counts agree."""
    fields = TASK_IDS | _START | {"length": integer("duration_time", scale=1)}
    tasks = _whole(db.scan(EXPORTED_TASKS, fields | {"type": text("task_type")}))
    if not tasks:
        return None
    off_core = pc.match_substring_regex(tasks["type"].fill_null(""), OFF_CORE_TYPE)
    table = pa.table({"key": key_of(tasks, ids), "time": _middle(tasks["start"], tasks["length"])})
    table = table.filter(pc.invert(off_core)).drop_null().sort_by("time")
    occurrences = _occurrences(table["key"].combine_chunks())
    places = pc.index_in(_occurrences(keys), occurrences, skip_nulls=True)
    return table["time"].combine_chunks().take(places)


def _occurrences(keys: pa.Array) -> pa.Array:
    """Hash each key with its position among its repeats, and with their number."""
    own, first, last = (
        pc.rank(keys, tiebreaker=ties).cast(pa.int64()) for ties in ("first", "min", "max")
    )
    return fold(keys, pc.subtract(own, first), pc.subtract(last, first))


def _middle(start: pa.Array, length: pa.Array) -> pa.Array:
    """Return the middle of a span, which lies within it however its ends were rounded."""
    return pc.add(null_where(start, pc.less_equal(start, 0)), pc.divide(length, 2))


def _whole(batches: Iterable[Columns]) -> Columns:
    parts = list(batches)
    names = parts[0] if parts else ()
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in names}
