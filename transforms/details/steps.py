"""Find the step and the iteration of each execution."""

from collections.abc import Sequence
from typing import Literal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.transforms.engine.arrays import Rows, as_rows, split_by


class _Spans:
    """Spans of time, to be searched by one of their edges. Those with equal keys are a series."""

    def __init__(
        self, spans: duckdb.DuckDBPyRelation, keys: list[str], edge: Literal["start_ns", "end_ns"]
    ) -> None:
        self._spans = spans.order(", ".join([*keys, edge])).to_arrow_table()
        self._edge = edge
        self._series, first = [], 0
        for series in split_by(as_rows(self._spans.select([*keys, edge])), keys):
            self._series.append(([series[key][0] for key in keys], first, series[edge].copy()))
            first += len(series)

    def near(self, keys: Sequence[Rows], times: Rows) -> pa.Table:
        """Return for each time the last span to start by then, or the first to end after it."""
        found = np.full(len(times), -1)
        for own_keys, first, edges in self._series:
            if keys[0][0] <= own_keys[0] <= keys[0][-1]:  # the first key is sorted
                is_own = np.logical_and.reduce(
                    [a == b for a, b in zip(keys, own_keys, strict=True)]
                )
                place = np.searchsorted(edges, times[is_own], "right") - (self._edge == "start_ns")
                found[is_own] = np.where((place >= 0) & (place < len(edges)), first + place, -1)
        return self._spans.take(pa.array(found, mask=found < 0))


class StepFinder:
    def __init__(self, steps: duckdb.DuckDBPyRelation, iterations: duckdb.DuckDBPyRelation) -> None:
        self._steps = _Spans(steps, ["capture_number"], "start_ns")
        timed = iterations.filter("end_ns IS NOT NULL").select(
            "capture_number, coalesce(model_id, -1) AS model, iteration_id, start_ns, end_ns"
        )
        self._iterations = _Spans(timed, ["capture_number", "model"], "end_ns")

    def columns(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        """Take rows of `_linked_executions`. A capture without any steps has the one step -1."""
        iteration = pc.coalesce(
            rows["iteration_id"], self._iteration_by_time(rows), rows["described_iteration"]
        )
        only_step = pc.if_else(rows["has_steps"], pa.scalar(None, pa.int64()), -1)
        step = pc.coalesce(rows["step"], self._step_by_time(rows), iteration, only_step)
        return {"step": step, "iteration_id": iteration}

    def _step_by_time(self, rows: pa.RecordBatch) -> pa.Array:
        """The device lags the host, so work belongs to the step in which the host launched it."""
        time = pc.coalesce(rows["own_launch_ns"], rows["start_ns"])
        span = self._steps.near([rows["capture_number"].to_numpy()], time.to_numpy())
        is_within = pc.less_equal(pc.min_element_wise(time, rows["dispatch_ns"]), span["end_ns"])
        cannot_tell = pc.or_(rows["own_launch_ns"].is_null(), span["end_ns"].is_null())
        belongs = pc.or_kleene(is_within, pc.and_(span["is_marked"], cannot_tell))
        return pc.if_else(belongs, span["step"], None)

    def _iteration_by_time(self, rows: pa.RecordBatch) -> pa.Array:
        keys = rows["capture_number"].to_numpy(), rows["model_id"].fill_null(-1).to_numpy()
        span = self._iterations.near(keys, rows["start_ns"].to_numpy())
        has_begun = pc.greater_equal(rows["start_ns"], span["start_ns"]).fill_null(True)
        return pc.if_else(has_begun, span["iteration_id"], None)
