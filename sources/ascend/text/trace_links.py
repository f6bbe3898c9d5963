"""What a trace knows about the rows of the kernel CSV beside it."""

from __future__ import annotations

from rankhouse.sources.io.chrome_trace import EventStore
from rankhouse.sources.io.lazy_polars import pl

# One file may have been rounded through a double, whose step at these instants is 250 ns.
SLACK_NS = 300

_LAUNCHED = """
SELECT name, start_ns, stream_id, connection_id, task_key AS traced_task, NULL::BIGINT AS op_key,
    NULL::VARCHAR AS group_name, NULL::VARCHAR AS group_hash, NULL::VARCHAR AS algorithm,
    NULL::VARCHAR AS data_type, NULL::BIGINT AS element_count
FROM tasks WHERE is_kernel AND start_ns BETWEEN $1 AND $2
UNION ALL
SELECT name, start_ns, NULL, connection_id, NULL, op_key,
    group_name, group_hash, algorithm, data_type, element_count
FROM communication_ops WHERE start_ns BETWEEN $1 AND $2
ORDER BY start_ns
"""


class TraceLinks:
    """Looks rows up in the trace, so it works only while that is open."""

    def __init__(self, events: EventStore, *, label_tasks: bool) -> None:
        self._events = events
        self._label_tasks = label_tasks

    def labels(self, kernels: pl.DataFrame) -> pl.DataFrame:
        """Give the trace's tasks the CSV's core types: some traces call every kernel AI_CORE."""
        if not self._label_tasks or kernels.is_empty():
            return pl.DataFrame()
        return kernels.drop_nulls(["traced_task", "task_type"]).select(
            "task_type", task_key="traced_task", kind=pl.lit("label")
        )

    def attach(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add to each row the ids of the trace event with the same name and the nearest start.

        Names are compared after their last `/`, since MindSpore's CSV puts more in front of them.
        """
        if rows.is_empty():
            return rows
        leaf = pl.col("name").str.split("/").list.last()
        rows = rows.drop("op_key").with_columns(leaf=leaf).sort("start_ns")
        window = rows["start_ns"][0] - SLACK_NS, rows["start_ns"][-1] + SLACK_NS
        events = pl.DataFrame(self._events.table(_LAUNCHED, window))
        events = events.with_columns(leaf=leaf).rename({"name": "traced_name"})
        # Kernels of one name can start together on two streams. Level 0 names no streams.
        has_stream = pl.col("stream_id").is_not_null()
        on_stream = _nearest(rows.filter(has_stream), events, ["leaf", "stream_id"])
        is_found = pl.col("connection_id").is_not_null()
        found = on_stream.filter(is_found)
        rest = rows.join(found, "seq", "anti", maintain_order="left")
        by_name = _nearest(rest, events.drop("stream_id"), ["leaf"])
        linked = pl.concat([found, by_name]).sort("seq")
        return linked.with_columns(name=pl.coalesce("traced_name", "name"))


def _nearest(rows: pl.DataFrame, events: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    return rows.join_asof(
        events,
        on="start_ns",
        by=keys,
        strategy="nearest",
        tolerance=SLACK_NS,
        check_sortedness=False,
    )
