"""The ids by which msprof's `sqlite/` tables refer to each other's rows."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.sources.ascend.names import NO_ID
from rankhouse.sources.batches import Columns, null_where
from rankhouse.sources.io.sqlite.scan import integer

METRICS = "ai_core_metrics"
TASK_IDS = {
    "stream_id": integer("stream_id", required=True),
    "task_id": integer("task_id", required=True),
    "batch_id": integer("batch_id"),
    "context_id": integer("context_id", "subtask_id"),
}
GRAPH_IDS = {"model_id": integer("model_id"), "index_id": integer("index_id")}
_MULTIPLIER = 0x5851F42D4C957F2D


@dataclass(frozen=True)
class CounterIds:
    """Which ids the counters carry. Without a batch, repeats of a task id pair up by order."""

    batch: bool = True
    context: bool = True

    @classmethod
    def of(cls, counters: Columns) -> "CounterIds":
        def is_always_set(name: str) -> bool:
            return bool(pc.greater_equal(counters[name], 0).true_count == len(counters[name]))

        return cls(is_always_set("batch_id"), is_always_set("context_id"))


def fold(first: pa.Array, *others: pa.Array) -> pa.Array:
    """Hash several integers into one. Two rows collide with odds of 2^-64."""
    for part in others:
        first = pc.add(pc.multiply(first, _MULTIPLIER), part)
    return first


def key_of(rows: Columns, ids: CounterIds | None = None) -> pa.Array:
    """Hash a task's four ids, or those of them that the counters carry."""
    ids = ids or CounterIds()
    return fold(
        *([rows["context_id"].fill_null(NO_ID)] if ids.context else []),
        *([rows["batch_id"].fill_null(0)] if ids.batch else []),
        rows["stream_id"],
        rows["task_id"],
    )


def iteration_of(rows: Columns) -> pa.Array:
    """Return the iteration. -1 (all were exported) and 0 (a static graph) become NULL."""
    return null_where(rows["index_id"], pc.less(rows["index_id"], 1))
