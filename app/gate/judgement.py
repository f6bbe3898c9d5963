"""Read a run's verdict, and add the drift from a baseline."""

import math
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.flows.options import UsageError
from rankhouse.gate.explanation import Explanation, explain
from rankhouse.lookup import find_run, newest_run, records, require_job, split_run, unread_input
from rankhouse.transforms.gating.judge import LEAST_RISE
from rankhouse.transforms.gating.setups import differences

Row = dict[str, Any]

_DRIFT_SIGMAS = 3.5
_NOT_YET = "it was loaded by an earlier release. The next ingest or rebuild judges it"
_METRICS = """
    SELECT * EXCLUDE (job, run), value / usual - 1 AS change
    FROM gate_metrics WHERE job = ? AND run = ?
    ORDER BY list_position(['step', 'phase', 'memory', 'op_type'], metric), value DESC, name
"""
# The last run like it, before the regression began.
_LAST_GOOD = """
    SELECT arg_max(run, position) FROM gates
    WHERE job = $job AND setup = $setup
        AND position < (SELECT position FROM gates WHERE job = $job AND run = $began)
"""


@dataclass
class Judgement:
    job: str
    run: int
    verdict: str  # passed, regression or cannot_judge
    reason: str | None = None
    history_runs: int = 0
    began_run: int | None = None
    metrics: list[Row] = field(default_factory=list)
    baseline: str | None = None
    explanation: Explanation | None = None


def judge(db: DuckDBPyConnection, name: str, baseline: str | None = None) -> Judgement:
    """Judge JOB@RUN, or the newest run of JOB even if that is broken."""
    job, number = split_run(db, name)
    require_job(db, job)
    run = newest_run(db, job) if number is None else find_run(db, name)[1]
    pinned = None if baseline is None else _find_baseline(db, job, baseline)
    if not (gate := _gate(db, job, run)):
        return Judgement(job, run, "cannot_judge", _NOT_YET)
    metrics = records(db, _METRICS, [job, run])
    began = gate["began_run"]
    result = Judgement(
        job, run, gate["verdict"], gate["reason"], gate["history_runs"], began, metrics
    )
    if began is not None:
        place = {"job": job, "setup": gate["setup"], "began": began}
        ((good,),) = db.execute(_LAST_GOOD, place).fetchall()
        result.explanation = explain(db, (job, good), (job, began), (job, run), metrics)
    if pinned:
        _add_drift(db, result, gate, pinned)
    if result.verdict == "passed" and number is None and (unread := unread_input(db, job, run)):
        result.verdict, result.reason = "cannot_judge", unread
    return result


def _find_baseline(db: DuckDBPyConnection, job: str, name: str) -> tuple[str, int]:
    if not name.strip():
        raise UsageError("--baseline needs a run's number, or JOB@RUN")
    return find_run(db, f"{job}@{name}" if name.isdecimal() or name == "prev" else name)


def _gate(db: DuckDBPyConnection, job: str, run: int) -> Row | None:
    return next(iter(records(db, "FROM gates WHERE job = ? AND run = ?", [job, run])), None)


def _add_drift(
    db: DuckDBPyConnection, result: Judgement, gate: Row, pinned: tuple[str, int]
) -> None:
    """A slow drift moves the history along with it. Only a fixed run shows it."""
    result.baseline = f"{pinned[0]}@{pinned[1]}"
    if not gate["setup"]:
        return
    if fault := _why_no_baseline(_gate(db, *pinned), gate):
        if result.verdict == "passed":
            result.verdict, result.reason = "cannot_judge", f"the baseline {fault}"
        return
    values = {(m["metric"], m["name"]): m["value"] for m in records(db, _METRICS, pinned)}
    for metric in result.metrics:
        if value := values.get((metric["metric"], metric["name"])):
            metric |= {
                "baseline": value,
                "drift": metric["value"] / value - 1,
                "has_drifted": False,
            }
            if metric["noise"] is not None:
                by_noise = math.expm1(_DRIFT_SIGMAS * math.sqrt(2) * metric["noise"])
                metric["has_drifted"] = metric["drift"] > max(
                    LEAST_RISE[metric["metric"]], by_noise
                )
    if result.verdict != "regression" and any(m.get("has_drifted") for m in result.metrics):
        result.verdict, result.reason, own = "regression", None, (result.job, result.run)
        result.explanation = explain(db, pinned, own, own, result.metrics)


def _why_no_baseline(pinned: Row | None, gate: Row) -> str | None:
    if not pinned:
        return f"has no figures: {_NOT_YET}"
    if pinned == gate:
        return "is this run itself"
    if not pinned["setup"]:
        return f"is not whole: {pinned['reason']}"
    if pinned["setup"] != gate["setup"]:
        return f"is unlike this run: {differences(pinned['setup'], gate['setup'])}"
    return None
