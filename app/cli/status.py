"""Show what is loaded and what failed.

Example: rankhouse status llama-0412
"""

import argparse
from typing import TYPE_CHECKING

from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table, say
from rankhouse.cli.reading import reading

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_STARTED = "strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M:%S')"
_RANKS = (
    "format('{} of {}{}', ranks_loaded, ranks_expected, if(may_have_more_ranks, ' or more', ''))"
)
_JOBS = f"""
    WITH counts AS (
        SELECT
            job,
            count(*) FILTER (status = 'loaded') AS loaded,
            count(*) FILTER (status = 'partial') AS partial,
            count(*) FILTER (status = 'failed') AS failed
        FROM captures
        GROUP BY job
    )
    SELECT
        job, runs, loaded, partial, failed, {_STARTED} AS "latest (UTC)", {_RANKS} AS ranks,
        round(step_ns / 1e6, 1) AS "step ms"
    FROM latest_runs JOIN counts USING (job)
    ORDER BY job
"""
_ERRORS = """
    SELECT job, rank, message, path FROM problems WHERE severity = 'error' ORDER BY ALL LIMIT 50
"""
_LOOSE_WARNINGS = """
    SELECT message, path FROM problems WHERE job IS NULL AND severity = 'warning'
    ORDER BY ALL LIMIT 50
"""
_RUNS = f"""
    SELECT
        run, {_STARTED} AS "started (UTC)", {_RANKS} AS ranks, steps,
        round(step_ns / 1e6, 1) AS "step ms", round(computing_ns / 1e6, 1) AS computing,
        round(exposed_communication_ns / 1e6, 1) AS "exposed comm.",
        round(free_ns / 1e6, 1) AS free, round(100 * step_mfu, 1) AS "MFU %"
    FROM runs WHERE job = $job ORDER BY start_ns, run
"""
_PHASES = """
    SELECT
        run, phase, steps,
        round(median_ns / 1e6, 1) AS "median ms", round(p99_ns / 1e6, 1) AS "p99 ms",
        round(100 * idle_share, 1) AS "idle %"
    FROM phase_statistics WHERE job = $job ORDER BY run, steps DESC, phase
"""
_CAPTURES = """
    SELECT
        run, rank, device_id AS device, host, status, format, level, kernels,
        parse_filename(path) AS folder
    FROM captures WHERE job = $job ORDER BY run, rank
"""
_PROBLEMS = """
    SELECT severity, rank, message FROM problems WHERE job = $job ORDER BY ALL
"""
_FINDINGS = """
    SELECT run, priority, round(cost_ns / 1e6, 1) AS "ms a step", rule, ranks, evidence
    FROM top_findings WHERE job = $job AND priority != 'low' ORDER BY run, place
"""
_VERDICTS = """
    SELECT
        run, round(replayed_ns / 1e6, 1) AS "step ms", round(computing_ns / 1e6, 1) AS computing,
        round(communication_ns / 1e6, 1) AS communication, round(idle_ns / 1e6, 1) AS idle,
        round(unexplained_ns / 1e6, 1) AS unexplained, if(all_clear, 'yes', 'no') AS "all clear"
    FROM verdicts WHERE job = $job AND replayed_ns IS NOT NULL ORDER BY run
"""
_BLIND_SPOTS = """
    SELECT list(run ORDER BY run) AS runs, sentence AS "limit"
    FROM (SELECT run, unnest(blind_spots) AS sentence FROM verdicts WHERE job = $job)
    GROUP BY sentence ORDER BY ALL
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="show this job in detail")


def run(options: argparse.Namespace) -> Status:
    from rankhouse.lookup import require_job

    with reading(options.warehouse) as db:
        if options.job is None:
            if not show_jobs(db):
                say("The warehouse has no jobs yet. Load some with: rankhouse ingest PATH")
            _show(db, _ERRORS, "Errors (the first 50)")
            _show(db, _LOOSE_WARNINGS, "Warnings about folders")
        else:
            require_job(db, options.job)
            _show(db, _RUNS, "", options.job)
            show_phases(db, options.job, "Phases")
            _show(db, _CAPTURES, "Captures", options.job)
            _show(db, _PROBLEMS, "Problems", options.job)
            show_findings(db, options.job, "Findings of high and medium priority")
            _show(db, _VERDICTS, "Along the critical path", options.job)
            _show(db, _BLIND_SPOTS, "What the captures cannot show", options.job)
    return Status.DONE


def show_jobs(db: "DuckDBPyConnection") -> bool:
    return _show(db, _JOBS, "")


def show_findings(db: "DuckDBPyConnection", job: str, title: str) -> None:
    _show(db, _FINDINGS, title, job)


def show_phases(db: "DuckDBPyConnection", job: str, title: str) -> None:
    _show(db, _PHASES, title, job)


def _show(db: "DuckDBPyConnection", query: str, title: str, job: str | None = None) -> bool:
    result = db.execute(query, {} if job is None else {"job": job})
    header = [name for name, *_ in result.description]
    if rows := result.fetchall():
        print_table(header, rows, title)
    return bool(rows)
