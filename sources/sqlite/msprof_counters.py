"""The counters of `ai_core_op_summary.db`, and the runs that they belong to.

That database is the result of an export, which may cover one model or one iteration of what
`ascend_task.db` holds. Its own `task_time` table says which runs those are.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import staging
from rankhouse.sources.batches import Batch, Batches, Columns, null_where
from rankhouse.sources.counters import check_counter_count, counter_columns
from rankhouse.sources.sqlite.msprof_ids import (
    GRAPH_IDS,
    METRICS,
    TASK_IDS,
    CounterIds,
    fold,
    iteration_of,
    key_of,
)
from rankhouse.sources.sqlite.scan import Database, integer, real, text
from rankhouse.sources.task_types import CONTROL_TYPE

RUNS = "task_time"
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
    """The iteration of each run that the export numbers."""

    runs: pa.Array
    iterations: pa.Array

    @classmethod
    def of(cls, db: Database) -> "ExportedIterations | None":
        numbered = "WHERE index_id >= 1"
        if not db.select(RUNS, "index_id", tail=f"{numbered} LIMIT 1"):
            return None
        rows = _whole(db.scan(RUNS, TASK_IDS | GRAPH_IDS | _START, numbered))
        return cls(fold(key_of(rows), rows["start"]), iteration_of(rows)) if rows else None

    def find(self, task_key: pa.Array, start: pa.Array) -> pa.Array:
        return self.iterations.take(pc.index_in(fold(task_key, start), self.runs, skip_nulls=True))


def read_counters(
    db: Database, ids: CounterIds, clock_offset_ns: int | None, *, covers_all_runs: bool
) -> Batches:
    columns = db.columns(METRICS)
    counters = {name: real(name) for name in columns if name not in _NOT_COUNTERS}
    check_counter_count(len(counters), db.path)
    order = "ORDER BY start_time, rowid LIMIT -1" if "start_time" in columns else ""
    source = f"(SELECT * FROM {METRICS} {order})"
    order_suffices = covers_all_runs and ids.batch
    run_times = None if order_suffices else _run_times(db, ids, source)
    fields = TASK_IDS | _START | {"end": integer("end_time", scale=1)} | counters
    done = 0
    for rows in db.scan(METRICS, fields, source=source):
        time = _middle(rows["start"], pc.subtract(rows["end"], rows["start"]))
        if run_times is not None:
            time = pc.coalesce(run_times.slice(done, len(time)), time)
        done += len(time)
        yield Batch(
            staging.KERNEL_COUNTERS,
            {
                "counter_key": key_of(rows, ids),
                "time_ns": pc.add(time, pa.scalar(clock_offset_ns, pa.int64())),
                **counter_columns({name: rows[name] for name in counters}, ns_per_unit=1000),
            },
        )


def _run_times(db: Database, ids: CounterIds, source: str) -> pa.Array | None:
    """Give each row of counters the middle of its run, where its ids have as many runs as rows."""
    fields = TASK_IDS | _START | {"length": integer("duration_time", scale=1)}
    runs = _whole(db.scan(RUNS, fields | {"type": text("task_type")}))
    counted = _whole(db.scan(METRICS, TASK_IDS, source=source))
    if not (runs and counted):
        return None
    off_core = pc.match_substring_regex(runs["type"].fill_null(""), OFF_CORE_TYPE)
    table = pa.table({"key": key_of(runs, ids), "time": _middle(runs["start"], runs["length"])})
    table = table.filter(pc.invert(off_core)).drop_null().sort_by("time")
    run_laps = _laps(table["key"].combine_chunks())
    places = pc.index_in(_laps(key_of(counted, ids)), run_laps, skip_nulls=True)
    return table["time"].combine_chunks().take(places)


def _laps(keys: pa.Array) -> pa.Array:
    """Fold each key with which of its repeats this is, and with how many there are."""
    own, first, last = (
        pc.rank(keys, tiebreaker=ties).cast(pa.int64()) for ties in ("first", "min", "max")
    )
    return fold(keys, pc.subtract(own, first), pc.subtract(last, first))


def _middle(start: pa.Array, length: pa.Array) -> pa.Array:
    """The middle of a run lies within it however its ends were rounded."""
    return pc.add(null_where(start, pc.less_equal(start, 0)), pc.divide(length, 2))


def _whole(batches: Iterable[Columns]) -> Columns:
    parts = list(batches)
    names = parts[0] if parts else ()
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in names}
