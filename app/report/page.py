"""Put the page of one run together."""

import shlex

from duckdb import DuckDBPyConnection

from rankhouse.lookup import find_run
from rankhouse.report.charts import charts
from rankhouse.report.facts import read_facts
from rankhouse.report.findings import opened_findings
from rankhouse.report.templating import render
from rankhouse.report.timeline import read_timeline
from rankhouse.report.verdict import verdict


def render_report(db: DuckDBPyConnection, name: str, warehouse: str | None = None) -> str:
    """Return the page for the run named as JOB or JOB@RUN. Its commands name `warehouse`."""
    return render_run(db, *find_run(db, name), warehouse, in_site=False)


def render_run(
    db: DuckDBPyConnection, job: str, number: int, warehouse: str | None, *, in_site: bool
) -> str:
    facts = read_facts(db, job, number)
    if in_site:
        facts["history"] = []  # the job's page has it, so that a new run changes no other's page
    (run,) = facts["run"]
    findings = opened_findings(facts, warehouse)
    export = ["rankhouse", "export", "timeline", f"--job={job}", f"--run={number}", "-o", "."]
    return render(
        "report.html",
        **facts | {"run": run, "findings": findings},
        verdict=verdict(facts),
        charts=charts(facts),
        timeline=read_timeline(db, findings),
        export_command=shlex.join(export + (["-w", warehouse] if warehouse else [])),
        unit="capture" if run["unmarked"] else "step",
        a_step="" if run["unmarked"] else " a step",
        in_site=in_site,
    )
