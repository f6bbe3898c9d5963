"""Explain a regression: where the time or the memory went, and what changed when it began."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.compare import Comparison, compare
from rankhouse.compare.changes import Change
from rankhouse.flows.wording import name_ranks, shortened
from rankhouse.formatting import duration, size
from rankhouse.lookup import records

RunName = tuple[str, int]

_MOST = 3
_MOST_VALUES = 8
_SETTINGS = """
    SELECT name, list(DISTINCT value ORDER BY value) AS values
    FROM (
        FROM (
            SELECT framework_version, cann_version, coalesce(host, host_id) AS hosts
            FROM captures WHERE job = $job AND run = $run
        ) UNPIVOT (value FOR name IN (framework_version, cann_version, hosts))
        UNION ALL BY NAME
        SELECT name, value FROM environment WHERE job = $job AND run = $run AND value != ''
    )
    GROUP BY name
"""
_URGENT = "FROM top_findings WHERE job = ? AND run = ? AND priority != 'low' ORDER BY place"


@dataclass(frozen=True)
class Explanation:
    against: str  # the last good run, as JOB@RUN
    costs: list[str]
    new_findings: list[str]
    changes: list[str]  # in versions, variables and hosts


def explain(
    db: DuckDBPyConnection,
    good: RunName,
    first_bad: RunName,
    judged: RunName,
    metrics: Sequence[Mapping[str, Any]],
) -> Explanation:
    failed = [m for m in metrics if m["outcome"] == "regression" or m.get("has_drifted")]
    # A phase can be compared only if the good run has it too.
    had = {
        row["phase"] for row in records(db, "FROM phase_statistics WHERE job = ? AND run = ?", good)
    }
    phases = [m["name"] for m in metrics if m["metric"] == "phase" and m["name"] in had]
    phases.sort(key=lambda phase: (all(m["name"] != phase for m in failed), phase))
    base, new = (f"{job}@{run}" for job, run in (good, judged))
    costs = []
    if phases or not had:
        comparison = compare(db, base, new, next(iter(phases), None))
        costs = list(_costs(comparison, {metric["metric"] for metric in failed}))
    known = _findings(db, good)
    findings = [finding for finding in _findings(db, judged) if finding not in known]
    return Explanation(base, costs, findings, list(_changes(db, good, first_bad)))


def _findings(db: DuckDBPyConnection, run: RunName) -> list[str]:
    return [
        row["title"] + (f" ({name_ranks(row['ranks'])})" if row["ranks"] else "")
        for row in records(db, _URGENT, run)
    ]


def _costs(comparison: Comparison, failed: set[str]) -> Iterator[str]:
    lists: dict[str, Sequence[Change]] = {
        "Parts of the step": comparison.parts,
        "Ops": comparison.op_types,
        "Modules": comparison.modules,
    }
    for title, changes in lists.items() if failed != {"memory"} else ():
        grown = sorted((c for c in changes if c.change_ns > 0), key=lambda c: -c.change_ns)[:_MOST]
        if shown := [c for c in grown if 10 * c.change_ns >= grown[0].change_ns]:
            yield f"{title}: " + "; ".join(f"{c.name} {duration(c.change_ns, '+')}" for c in shown)
    holders = [each for each in comparison.memory[1:] if each.change_bytes > 0][:_MOST]
    if holders and "memory" in failed:
        yield "Memory: " + "; ".join(f"{each.name} +{size(each.change_bytes)}" for each in holders)


def _changes(db: DuckDBPyConnection, good: RunName, bad: RunName) -> Iterator[str]:
    was, now = (
        {row["name"]: row["values"] for row in records(db, _SETTINGS, {"job": job, "run": run})}
        for job, run in (good, bad)
    )
    for name in sorted(was | now):
        old, new = was.get(name, []), now.get(name, [])
        if name == "hosts" and old != new:
            for verb, own, other in (("joined", new, old), ("left", old, new)):
                if hosts := [host for host in own if host not in other]:
                    yield f"hosts that {verb}: {_listed(hosts)}"
        elif old != new:
            yield f"{name}: {_listed(old)} → {_listed(new)}"


def _listed(values: Sequence[str]) -> str:
    rest = f" and {len(values) - _MOST_VALUES:,} more" if values[_MOST_VALUES:] else ""
    return shortened(", ".join(values[:_MOST_VALUES]) or "not set") + rest
