"""Give each finding its rows, its cost step by step, and a command that shows more of them."""

import re
import shlex
from statistics import median_low

from rankhouse.formatting import duration
from rankhouse.report.facts import Facts, Row
from rankhouse.transforms.engine.sql_text import literal

_MOST_SERIES = 3
_STEADY_SHARE = 0.9  # of the steps, which cost at least half as much as the worst
_LITTLE = 0.01  # of the step
_ABOUT_WAITING = ("straggler", "pipeline_bubble")
_MS = "duration_ns / 1e6 AS ms"
# For each source of evidence, the columns to show and the one to sort by.
_DETAILS = {
    "kernel_details": (f"step, op_type, input_shapes, module, {_MS}", "ms"),
    "communication_ops": (f"step, name, size_bytes, {_MS}", "ms"),
    "collective_waits": ("step, name, last_rank, wait_ns, transit_ns", "transit_ns"),
    "idle_gaps": (f"step, cause, event, {_MS}", "ms"),
    "get_next_waits": ("seq, queue_size, wait_ns / 1e6 AS wait_ms", "wait_ms"),
    "operator_memory": ("name, size_bytes, allocation_ns, release_ns", "size_bytes"),
    "step_breakdown": ("step, step_ns, computing_ns, exposed_communication_ns, free_ns", "step_ns"),
}


def opened_findings(facts: Facts, warehouse: str | None) -> list[Row]:
    (run,) = facts["run"]
    opened = []
    for finding in facts["findings"]:
        rows, series = (
            [row for row in facts[name] if row["rule"] == finding["rule"]]
            for name in ("evidence", "finding_steps")
        )
        by_step = [own | {"summary": _by_step(own, run)} for own in series[:_MOST_SERIES]]
        command = _command(_query(run, finding, rows), warehouse)
        opened.append(finding | {"rows": rows, "by_step": by_step, "command": command})
    return opened


def _by_step(series: Row, run: Row) -> str:
    steps, costs = series["steps"], series["costs_ns"]
    if len(steps) == 1:
        return "" if steps == [-1] else f"Only step {steps[0]} was replayed."
    most_ns, usual_ns = max(0, *costs), max(0, median_low(costs))
    if not most_ns:
        return "Alone, it costs nothing in any step."
    if most_ns <= _LITTLE * (run["step_ns"] or 0):
        return f"Alone, it costs little in every step: at most {duration(most_ns)}."
    worst = f"{duration(most_ns)} in step {steps[costs.index(most_ns)]}"
    costly = sum(2 * cost >= most_ns for cost in costs)
    if costly >= _STEADY_SHARE * len(steps):
        return f"It is steady: {duration(usual_ns)} in the median step, and at most {worst}."
    return (
        f"It varies: from {duration(max(0, min(costs)))} to {worst}, with a median of "
        f"{duration(usual_ns)}. It reaches half of that peak in {costly:,} of {len(steps):,} steps."
    )


def _query(run: Row, finding: Row, rows: list[Row]) -> str:
    of_run = f"job = {literal(run['job'])} AND run = {run['run']}"
    if not rows:
        own = f"{of_run} AND rule = {literal(finding['rule'])}"
        return f"SELECT rank, cost_ns, evidence FROM findings WHERE {own}"
    worst = rows[0]
    columns, order = _DETAILS[worst["source"]]
    if worst["source"] == "collective_waits" and finding["rule"] in _ABOUT_WAITING:
        order = "wait_ns"
    where = f"{of_run} AND rank = {worst['rank']}"
    if worst["source"] == "kernel_details":
        where += f" AND name = {literal(worst['name'])}" if worst["name"] else ""
    return f"SELECT {columns} FROM {worst['source']} WHERE {where} ORDER BY {order} DESC LIMIT 20"


def _command(query: str, warehouse: str | None) -> str:
    # SQL's single quotes read better inside double ones, where nothing else is special to a shell.
    quoted = shlex.quote(query) if re.search(r'["$`!\\]', query) else f'"{query}"'
    return f"rankhouse sql {quoted}" + (f" -w {shlex.quote(warehouse)}" if warehouse else "")
