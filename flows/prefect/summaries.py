"""Describe jobs in Markdown: one job for its artifact, and the newest for the deployment's page."""

from typing import TYPE_CHECKING

from rankhouse.flows.prefect.markdown import as_text
from rankhouse.flows.wording import name_ranks

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_NEWEST_JOBS = 10
_MOST_RANGES = 64  # a page has more room for ranks than a task's name has
_RUN_COLUMNS = """
    run, strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M') AS "started (UTC)",
    format('{} of {}{}', ranks_loaded, ranks_expected, if(may_have_more_ranks, ' or more', ''))
        AS ranks, steps,
    format('{:,.1f} ms', step_ns / 1e6) AS step,
    format('{:,.1f} ms', computing_ns / 1e6) AS computing,
    format('{:,.1f} ms', exposed_communication_ns / 1e6) AS "exposed communication",
    format('{:,.1f} ms', free_ns / 1e6) AS free,
    format('{:.1f}%', 100 * step_mfu) AS MFU
"""
_NEWEST_FIRST = "ORDER BY start_ns DESC NULLS LAST, job, run DESC"
_FINDINGS = """
    SELECT priority, cost_ns, ranks, title, evidence, advice
    FROM top_findings
    WHERE job = $job AND run = (SELECT run FROM latest_runs WHERE job = $job)
    ORDER BY place LIMIT $most
"""


def job_summary(db: "DuckDBPyConnection", job: str) -> str | None:
    """Describe a job. Return None if it is gone, as when all its captures moved."""
    latest = db.execute("SELECT run FROM latest_runs WHERE job = $job", {"job": job}).fetchone()
    if not latest:
        return None
    return "\n\n".join(
        [
            f"## {as_text(job)}",
            _table_of_runs(db, "runs", job),
            f"### Top findings of the latest run, number {latest[0]}",
            *_findings(db, job, most=5),
        ]
    )


def latest_findings(db: "DuckDBPyConnection") -> str:
    """Describe the latest run of the jobs that were profiled last."""
    jobs = [job for (job,) in db.execute(f"SELECT job FROM latest_runs {_NEWEST_FIRST}").fetchall()]
    parts = ["## Latest findings"]
    for job in jobs[:_NEWEST_JOBS]:
        parts += [f"### {as_text(job)}", _table_of_runs(db, "latest_runs", job)]
        parts += _findings(db, job, most=3)
    if not jobs:
        parts.append("No job is loaded yet.")
    elif len(jobs) > _NEWEST_JOBS:
        parts.append(
            f"These are the newest {_NEWEST_JOBS} of {len(jobs):,} jobs. "
            "`rankhouse status` lists them all."
        )
    return "\n\n".join(parts)


def _table_of_runs(db: "DuckDBPyConnection", table: str, job: str) -> str:
    query = f"SELECT {_RUN_COLUMNS} FROM {table} WHERE job = $job {_NEWEST_FIRST} LIMIT 10"
    header = [name for name, *_ in db.execute(query, {"job": job}).description]
    lines = [header, ["---"] * len(header), *db.fetchall()]
    return "\n".join(f"| {' | '.join(map(as_text, line))} |" for line in lines)


def _findings(db: "DuckDBPyConnection", job: str, most: int) -> list[str]:
    rows = db.execute(_FINDINGS, {"job": job, "most": most}).fetchall()
    paragraphs = [_finding(*row) for row in rows]
    return paragraphs or ["No rule fired. The table `checks` says which could not run."]


def _finding(
    priority: str, cost_ns: int | None, ranks: list[int], title: str, evidence: str, advice: str
) -> str:
    facts = [priority]
    if cost_ns:
        facts.append(f"{cost_ns / 1e6:,.1f} ms a step")
    if ranks:
        facts.append(name_ranks(ranks, most_ranges=_MOST_RANGES))
    return f"**{as_text(title)}** ({', '.join(facts)}). {as_text(evidence)} {as_text(advice)}"
