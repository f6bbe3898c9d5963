"""kernel_details: one row per execution of a kernel or communication op.

SQL links and sorts a few narrow columns. The descriptions and the counters, which make up most of a
row, are attached on the way to the file: joining and sorting them takes several times as long.
"""

from collections.abc import Iterator

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from rankhouse.schemas.raw import KERNEL_COUNTERS
from rankhouse.transforms.details.counters import Counters
from rankhouse.transforms.details.stash import stash_query
from rankhouse.transforms.details.steps import StepFinder
from rankhouse.transforms.details.succession import Succession
from rankhouse.transforms.engine.session import Session

IN_ORDER = ("kernel_details",)
_BATCH_ROWS = 40_000


def compute(
    session: Session,
    _linked_executions: duckdb.DuckDBPyRelation,
    _descriptions: duckdb.DuckDBPyRelation,
    _step_spans: duckdb.DuckDBPyRelation,
    _iterations: duckdb.DuckDBPyRelation,
    _capture_order: duckdb.DuckDBPyRelation,
) -> Iterator[pa.Table]:
    descriptions = stash_query(_descriptions, "description", session.scratch / "descriptions")
    steps = StepFinder(_step_spans, _iterations.join(_capture_order, "capture"))
    succession = Succession()
    with pa.OSFile(str(session.one_file_of(KERNEL_COUNTERS))) as file:
        counters = Counters(pq.ParquetFile(file), session.owners["capture"])
        in_order = _linked_executions.order("capture_number, start_ns, seq, op_id")
        for rows in in_order.to_arrow_reader(_BATCH_ROWS):
            columns = dict(zip(rows.column_names, rows.columns, strict=True))
            columns |= steps.columns(rows) | succession.columns(rows) | counters.columns(rows)
            yield pa.table(columns | descriptions.pick(rows["description"]))
