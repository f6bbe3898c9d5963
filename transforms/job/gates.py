"""gates and gate_metrics: each run's verdict against its history."""

from collections import defaultdict
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from rankhouse.transforms.engine.sharing import true_number
from rankhouse.transforms.gating.judge import Judge, Key, Measured
from rankhouse.transforms.gating.series import LEAST_RUNS
from rankhouse.transforms.gating.setups import differences

MAKES = ("gates", "gate_metrics")


def compute(
    _run_setups: duckdb.DuckDBPyRelation, _run_metrics: duckdb.DuckDBPyRelation
) -> Iterator[tuple[str, pa.Table]]:
    measured: dict[int, dict[Key, Measured]] = defaultdict(dict)
    for run, metric, name, value, share in _run_metrics.filter("value > 0").fetchall():
        measured[run][metric, name] = Measured(value, share)
    judges: dict[tuple[str, str], Judge] = defaultdict(Judge)  # by job and setup
    previous_setups: dict[str, str] = {}  # by job
    gates, metrics = [], []
    for job, run, position, flaw, setup in _run_setups.order("job, position").fetchall():
        gate = {"run": run, "position": position, "verdict": "cannot_judge", "reason": flaw}
        gate |= {"history_runs": 0, "began_run": None, "setup": None if flaw else setup}
        if not flaw:
            verdict = judges[job, setup].judge(true_number(run), measured[run])._asdict()
            metrics += [{"run": run} | each._asdict() for each in verdict.pop("metrics")]
            gate |= verdict
            previous = previous_setups.get(job, setup)
            if gate["history_runs"] < LEAST_RUNS and previous != setup:
                gate["reason"] += f". It is unlike the run before: {differences(previous, setup)}"
            previous_setups[job] = setup
        gates.append(gate)
    for table, rows in (("gates", gates), ("gate_metrics", metrics)):
        if rows:
            yield table, pa.Table.from_pylist(rows)
