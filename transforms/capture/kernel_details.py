"""kernel_details: one row per execution of a kernel or communication op.

SQL links and sorts a few narrow columns. The descriptions and the counters, which make up most of a
row, are attached on the way to the file: joining and sorting them takes several times as long.
"""

from collections.abc import Iterator, Mapping

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.raw import KERNEL_COUNTERS
from rankhouse.transforms.details.stash import stash_counters, stash_query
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
    captures = _capture_order.order("capture_number").to_arrow_table()["capture"]
    counters = stash_counters(session.one_file_of(KERNEL_COUNTERS), captures)
    steps = StepFinder(_step_spans, _iterations.join(_capture_order, "capture"))
    succession = Succession()
    in_order = _linked_executions.order("capture_number, start_ns, seq, op_id")
    for rows in in_order.to_arrow_reader(_BATCH_ROWS):
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        columns |= steps.columns(rows) | succession.columns(rows)
        columns |= descriptions.pick(rows["description"]) | counters.pick(rows["counters_id"])
        yield pa.table(columns | {"impossible_counters": _are_impossible(columns)})


def _are_impossible(columns: Mapping[str, pa.Array]) -> pa.Array:
    """Tell which counters cannot be true. Some chips add up two cores' time, so twice can be."""
    most_ns = pc.add(pc.multiply(columns["duration_ns"], 2), 10_000)
    limits = {"aic_total_time_ns": most_ns, "aiv_total_time_ns": most_ns, "cube_utilization": 2}
    impossible = pa.repeat(False, len(most_ns))
    for name in limits.keys() & columns.keys():
        impossible = pc.or_(impossible, pc.greater(columns[name], limits[name]).fill_null(False))
    return impossible
