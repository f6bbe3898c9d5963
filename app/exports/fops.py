"""msprof's `fops_<rank>_<model>_<iteration>.json`."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.exports.cells import NO_MODEL
from rankhouse.exports.selection import CaptureRow, named
from rankhouse.files import replacing
from rankhouse.schemas.errors import unknown

_LISTED_TYPES = 19
_COUNTER_GROUP = "ArithmeticUtilization"
_MODEL = f"coalesce(model_id, {NO_MODEL})"
_ENTRIES = f"""
    SELECT model, iteration_id, list((op_type, op_count, fops) ORDER BY entry), sum(total_time_ns)
    FROM (
        SELECT
            model,
            iteration_id,
            least(place, {_LISTED_TYPES + 1}) AS entry,
            CASE WHEN place > {_LISTED_TYPES} THEN 'other' ELSE coalesce(op_type, 'N/A') END
                AS op_type,
            sum(op_count) AS op_count,
            sum(fops) AS fops,
            sum(total_time_ns) AS total_time_ns
        FROM (
            SELECT *, {_MODEL} AS model, row_number() OVER (
                PARTITION BY model_id, iteration_id ORDER BY fops DESC, op_type
            ) AS place
            FROM {{rows}}
        )
        WHERE model = coalesce($model, model) AND iteration_id = coalesce($iteration, iteration_id)
        GROUP BY 1, 2, 3, 4
    )
    GROUP BY ALL
    ORDER BY model, iteration_id
"""


def needs(capture: CaptureRow) -> str:
    if capture.counter_group == _COUNTER_GROUP:
        return (
            f"no kernel has {_COUNTER_GROUP} counters, although they were chosen. They need level "
            "1 or above, task-based collection (msprof --aic-mode=task-based), and an export "
            "(msprof --export=on)"
        )
    taken_with = f", not {capture.counter_group}" if capture.counter_group else ""
    return (
        f"fops need the {_COUNTER_GROUP} counters{taken_with}. Profile again with msprof "
        f"--aic-metrics={_COUNTER_GROUP}, or torch_npu aic_metrics=AiCMetrics.{_COUNTER_GROUP}"
    )


def with_iteration(
    db: DuckDBPyConnection,
    captures: Sequence[CaptureRow],
    model: int | None,
    iteration: int | None,
    warn: Callable[[str], None],
) -> list[CaptureRow]:
    """Keep the captures that have the model and iteration asked for."""
    query = f"""
        SELECT capture, {_MODEL}, iteration_id FROM fops_totals
        WHERE job = ? AND capture IN (SELECT unnest(?))
    """
    found = db.execute(query, [captures[0].job, [each.capture for each in captures]]).fetchall()
    stepless = {capture for capture, _, number in found if number is None}
    found = [row for row in found if row[2] is not None]
    within = f"with fops in {named(captures, captures)}"
    if not found:
        raise unknown(f"step or iteration {within}", [])
    for column, name, wanted in ((1, "model", model), (2, "iteration", iteration)):
        if wanted is not None:
            if wanted not in (existing := sorted({row[column] for row in found})):
                raise unknown(f"{name} {wanted} {within}", existing)
            found = [row for row in found if row[column] == wanted]
            within = f"of {name} {wanted} {within}"

    kept = {capture for capture, _, _ in found}
    if lacking := [each for each in captures if each.capture not in kept]:
        warn(f"nothing to export for {named(lacking, captures)}: no such model and iteration")
    if iteration is None and (some := [each for each in captures if each.capture in stepless]):
        warn(f"{named(some, captures)}: kernels that lie outside every iteration are in no file")
    return [each for each in captures if each.capture in kept]


def write(
    db: DuckDBPyConnection,
    capture: CaptureRow,
    folder: Path,
    model: int | None = None,
    iteration: int | None = None,
) -> Iterator[Path]:
    query = _ENTRIES.format(rows=capture.rows("cluster_fops"))
    reports = db.execute(query, {"model": model, "iteration": iteration}).fetchall()
    for model_id, iteration_id, entries, time_ns in reports:
        path = folder / f"fops_{capture.rank}_{model_id}_{iteration_id}.json"
        with replacing(path) as unfinished:
            unfinished.write_text(json.dumps(_report(entries, time_ns or 0)), encoding="utf-8")
        yield path


def _report(entries: Sequence[tuple[str, int, int]], time_ns: int) -> list[dict[str, Any]]:
    total = sum(fops for _, _, fops in entries)
    ops = sum(count for _, count, _ in entries)
    time_us = time_ns / 1000 if time_ns % 1000 else time_ns // 1000
    totals = {
        "total_fops": _millions(total),
        "total_time": time_us,
        "total_fops_speed": _millions(total / time_us) if time_us else None,
        "total_op_count": ops,
        "total_fops_avg": _millions(total / ops),
    }
    details = [
        {
            op_type: {
                "fops_ratio": round(100 * fops / total, 2) if total else None,
                "op_count": count,
                "fops": _millions(fops),
            }
        }
        for op_type, count, fops in entries
    ]
    return [{"total_fops_info": totals}, {"details": details}]


def _millions(number: float) -> float:
    return round(number * 1e-6, 6)
