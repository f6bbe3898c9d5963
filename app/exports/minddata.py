"""MindSpore's data pipeline as JSON: the series, their averages and the verdict. Times are ms."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports.destination import copy
from rankhouse.exports.selection import CaptureRow

NEEDS = (
    "no data-pipeline files were loaded. MindSpore writes device_queue_profiling_N.txt and "
    "minddata_aicpu_N.txt when its profiler has data_process=True"
)


def write(db: DuckDBPyConnection, capture: CaptureRow, folder: Path) -> list[Path]:
    query = f"""
        WITH queue_series AS (
            SELECT
                list(batch ORDER BY batch, lap) AS batch,
                list(depth ORDER BY batch, lap) AS depth,
                list(capacity ORDER BY batch, lap) AS capacity,
                list(get_ns / 1e6 ORDER BY batch, lap) AS get_ms,
                list(push_ns / 1e6 ORDER BY batch, lap) AS push_ms,
                list(total_ns / 1e6 ORDER BY batch, lap) AS total_ms
            FROM {capture.rows("data_queue_batches")}
        ),
        fetch_series AS (
            SELECT
                list(queue_size ORDER BY seq) AS queue_size,
                list(wait_ns / 1e6 ORDER BY seq) AS wait_ms
            FROM {capture.rows("get_next_waits")}
        )
        SELECT
            job,
            rank,
            struct_pack(data_process, device_queue_op, tdt, get_next, fpbp) AS verdict,
            CASE WHEN queue_batches IS NOT NULL THEN struct_pack(
                batches := queue_batches,
                empty := queue_empty,
                "full" := queue_full,
                get_avg_ms := get_avg_ns / 1e6,
                push_avg_ms := push_avg_ns / 1e6,
                total_avg_ms := total_avg_ns / 1e6,
                series := queue_series
            ) END AS queue,
            CASE WHEN get_next_batches IS NOT NULL THEN struct_pack(
                batches := get_next_batches,
                empty := get_next_empty,
                wait_avg_ms := get_next_avg_ns / 1e6,
                series := fetch_series
            ) END AS get_next
        FROM {capture.rows("data_queue_summary")}, queue_series, fetch_series
    """
    return [copy(db, query, folder / f"minddata_{capture.rank}.json", "FORMAT json")]
