"""Show what is loaded and what failed.

With a job, it lists the job's latest runs, and shows one of them in detail.
Example: rankhouse status llama-0412
"""

import argparse
import json
from typing import TYPE_CHECKING, Any

from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table, say
from rankhouse.cli.reading import reading

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_STARTED = "strftime(make_timestamp_ns(start_ns), '%Y-%m-%d %H:%M:%S')"
_RANKS = (
    "format('{} of {}{}', ranks_loaded, ranks_expected, if(may_have_more_ranks, ' or more', ''))"
)
_COUNTS = """
    SELECT
        job,
        count(*) FILTER (status = 'loaded') AS loaded,
        count(*) FILTER (status = 'partial') AS partial,
        count(*) FILTER (status = 'failed') AS failed
    FROM captures
    GROUP BY job
"""
_JOBS = f"""
    SELECT
        job, runs, loaded, partial, failed, {_STARTED} AS "latest (UTC)", {_RANKS} AS ranks,
        round(step_ns / 1e6, 1) AS "step ms"
    FROM latest_runs JOIN ({_COUNTS}) USING (job)
    ORDER BY job
"""
_ERRORS = """
    SELECT job, rank, message, path FROM problems WHERE severity = 'error' ORDER BY ALL LIMIT 50
"""
_LOOSE_WARNINGS = """
    SELECT message, path FROM problems WHERE job IS NULL AND severity = 'warning'
    ORDER BY ALL LIMIT 50
"""
_MOST_RUNS, _MOST_CAPTURES, _MOST_PROBLEMS = 10, 16, 20
_OF_RUN = "job = $job AND run = $run"
_RUNS = f"""
    SELECT
        run, {_STARTED} AS "started (UTC)", {_RANKS} AS ranks, steps,
        round(step_ns / 1e6, 1) AS "step ms",
        round(100 * step_mfu, 1) AS "MFU %"
    FROM runs WHERE job = $job
    QUALIFY run = $run
        OR row_number() OVER (ORDER BY start_ns DESC NULLS FIRST, run DESC) <= {_MOST_RUNS}
    ORDER BY start_ns, run
"""
_PARTS = f"""
    SELECT
        round(COLUMNS('(preparing|computing|exposed_communication|free|tail)_ns') / 1e6, 1)
            AS "\\1",
        round(step_ns / 1e6, 1) AS step
    FROM runs WHERE {_OF_RUN} AND step_ns IS NOT NULL
"""
_PHASES = f"""
    SELECT
        phase, steps,
        round(median_ns / 1e6, 1) AS "median ms", round(p99_ns / 1e6, 1) AS "p99 ms",
        round(100 * idle_share, 1) AS "idle %"
    FROM phase_statistics WHERE {_OF_RUN} ORDER BY steps DESC, phase
"""
_CAPTURES = f"""
    SELECT
        rank, device_id AS device, host, status, format, level, kernels,
        parse_filename(path) AS folder
    FROM captures WHERE {_OF_RUN} ORDER BY status = 'loaded', rank
"""
# An error in another run may be why that run is not the one shown.
_OWN_PROBLEMS = "job = $job AND (coalesce(run = $run, true) OR severity = 'error')"
_PROBLEMS = f"""
    SELECT severity, run, list_sort(list_distinct(list(rank))) AS ranks, message
    FROM problems WHERE {_OWN_PROBLEMS} GROUP BY ALL ORDER BY severity, run DESC, ranks, message
"""
_FINDINGS = f"""
    SELECT priority, round(cost_ns / 1e6, 1) AS "ms a step", rule, ranks, evidence
    FROM top_findings WHERE {_OF_RUN} AND priority != 'low' ORDER BY place
"""
_VERDICTS = f"""
    SELECT
        round(replayed_ns / 1e6, 1) AS "step ms", round(computing_ns / 1e6, 1) AS computing,
        round(communication_ns / 1e6, 1) AS communication, round(idle_ns / 1e6, 1) AS idle,
        round(unexplained_ns / 1e6, 1) AS unexplained, if(all_clear, 'yes', 'no') AS "all clear"
    FROM verdicts WHERE {_OF_RUN} AND replayed_ns IS NOT NULL
"""
_BLIND_SPOTS = f'SELECT unnest(blind_spots) AS "limit" FROM verdicts WHERE {_OF_RUN}'

_JOBS_AS_JSON = {
    "jobs": f"FROM latest_runs JOIN ({_COUNTS}) USING (job) ORDER BY job",
    "problems": "FROM problems WHERE severity = 'error' OR job IS NULL ORDER BY ALL",
}
_RUN_AS_JSON = {
    "captures": f"FROM captures WHERE {_OF_RUN} ORDER BY rank",
    "problems": f"FROM problems WHERE {_OWN_PROBLEMS} ORDER BY ALL",
    "phases": f"FROM phase_statistics WHERE {_OF_RUN} ORDER BY phase",
    "findings": f"FROM top_findings WHERE {_OF_RUN} ORDER BY place",
    "verdicts": f"FROM verdicts WHERE {_OF_RUN}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", nargs="?", metavar="JOB[@RUN]", help="a JOB alone means its latest run with steps"
    )
    parser.add_argument(
        "--format",
        choices=("text", "table", "json"),
        default="text",
        help="json has every row, and times in ns; table is the same as text",
    )


def run(options: argparse.Namespace) -> Status:
    with reading(options.warehouse) as db:
        if options.format == "json":
            print(json.dumps(_as_json(db, options.job), indent=2))
        elif options.job is None:
            if not show_jobs(db):
                say("The warehouse has no jobs yet. Load some with: rankhouse ingest PATH")
            _show(db, _ERRORS, "Errors (the first 50)")
            _show(db, _LOOSE_WARNINGS, "Warnings about folders")
        else:
            _show_run(db, _find(db, options.job))
    return Status.DONE


def _find(db: "DuckDBPyConnection", name: str) -> dict[str, Any]:
    from rankhouse.lookup import find_run

    return dict(zip(("job", "run"), find_run(db, name), strict=True))


def _as_json(db: "DuckDBPyConnection", name: str | None) -> dict[str, Any]:
    from rankhouse.lookup import records

    if name is None:
        return {key: records(db, query) for key, query in _JOBS_AS_JSON.items()}
    own = _find(db, name)
    runs = records(db, "FROM runs WHERE job = ? ORDER BY start_ns, run", [own["job"]])
    return own | {"runs": runs} | {key: records(db, q, own) for key, q in _RUN_AS_JSON.items()}


def _show_run(db: "DuckDBPyConnection", own: dict[str, Any]) -> None:
    _show(db, _RUNS, "", own)
    ((runs,),) = db.execute("SELECT count(*) FROM runs WHERE job = ?", [own["job"]]).fetchall()
    if runs > 1:
        listed = f"Those are the latest of {runs:,} runs. " * (runs > _MOST_RUNS)
        print(f"\n{listed}The rest is about run {own['run']}; JOB@RUN shows another.")
    _show(db, _PARTS, "The parts of the mean step, in ms", own)
    _show(db, _PHASES, "Phases", own)
    _show(db, _CAPTURES, "Captures", own, _MOST_CAPTURES)
    _show(db, _PROBLEMS, "Problems", own, _MOST_PROBLEMS)
    _show(db, _FINDINGS, "Findings of high and medium priority", own)
    _show(db, _VERDICTS, "Along the critical path", own)
    _show(db, _BLIND_SPOTS, "What the captures cannot show", own)


def show_jobs(db: "DuckDBPyConnection") -> bool:
    return _show(db, _JOBS, "")


def show_findings(db: "DuckDBPyConnection", job: str, title: str) -> None:
    _show(db, _FINDINGS, title, _find(db, job))


def show_phases(db: "DuckDBPyConnection", job: str, title: str) -> None:
    _show(db, _PHASES, title, _find(db, job))


def _show(
    db: "DuckDBPyConnection",
    query: str,
    title: str,
    parameters: dict[str, Any] | None = None,
    most: int | None = None,
) -> bool:
    result = db.execute(query, parameters)
    header = [name for name, *_ in result.description]
    if rows := result.fetchall():
        print_table(header, rows[:most], title)
    if most and rows[most:]:
        print(f"... and {len(rows) - most:,} more, which --format json has")
    return bool(rows)
