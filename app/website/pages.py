"""Write the pages that have changed. A page is written before those that link to it."""

import hashlib
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from plotly.offline import get_plotlyjs

from rankhouse.exports.destination import refuse_source_folder
from rankhouse.flows.result import Progress
from rankhouse.flows.wording import job_page, run_page
from rankhouse.lookup import records, stored_query
from rankhouse.report.charts import history_chart
from rankhouse.report.page import render_run
from rankhouse.report.templating import CHART_LIBRARY_FILE, render
from rankhouse.website.folder import SiteFolder

Row = dict[str, Any]


def write_site(
    db: DuckDBPyConnection, path: Path, warehouse: str, progress: Progress
) -> tuple[int, int]:
    """Return how many files were written, and how many the site has."""
    refuse_source_folder(db, [path])
    runs, slow_hosts, problems = (
        records(db, stored_query(__package__, name))
        for name in ("runs", "slow_hosts", "loose_problems")
    )
    jobs = {job: list(own) for job, own in groupby(runs, lambda run: run["job"])}
    folder, layout = SiteFolder(path), _layout_digest()
    try:
        folder.put(CHART_LIBRARY_FILE, version("plotly"), get_plotlyjs)
        for done, run in enumerate(runs, start=1):
            page = partial(render_run, db, run["job"], run["run"], warehouse, in_site=True)
            folder.put(
                run_page(run["job"], run["run"]), f"{run['digest']} {layout} {warehouse}", page
            )
            progress("writing pages", done, len(runs))
        for job, own in jobs.items():
            folder.put(job_page(job), f"{own} {layout}", partial(_job_page, job, own))
        summaries = sorted(map(_summary, jobs.values()), key=lambda job: -(job["start_ns"] or 0))
        shown = {"jobs": summaries, "slow_hosts": slow_hosts, "problems": problems}
        folder.put("index.html", render("site.html", **shown, charts={}, in_site=True))
        folder.remove_unwanted()
    finally:
        folder.save()
    return folder.written, len(folder.wanted)


def _layout_digest() -> str:
    """Return a text that changes with the release, and with any template."""
    templates = sorted((files("rankhouse.report") / "templates").iterdir(), key=lambda t: t.name)
    content = b"".join(template.read_bytes() for template in templates)
    return f"{version('rankhouse')} {hashlib.sha256(content).hexdigest()}"


def _job_page(job: str, runs: list[Row]) -> str:
    timed = [run for run in runs if run["step_ns"]]
    charts = {"history": history_chart(timed)} if timed else {}
    return render("job.html", job=job, runs=runs, charts=charts, in_site=True)


def _summary(runs: list[Row]) -> Row:
    """Describe a job by its latest run that has steps, and by any later one that has none."""
    latest = next(run for run in runs if run["is_latest"])
    # A run whose captures all failed has no time, and may be the newest.
    later = [run for run in runs[runs.index(latest) + 1 :] if run["failed"] or run["start_ns"]]
    return latest | {"runs": len(runs), "later_without_steps": len(later)}
