"""Questions that the catalog answers when asked. Status, the report and Prefect all use them."""

from functools import partial

from rankhouse.schemas import bookkeeping, summaries
from rankhouse.schemas import columns as c
from rankhouse.schemas.model import Column, Grain, Stage, Table, integer, integers, text

_view = partial(Table, Stage.VIEW)
_FINDING = {column.name: column for column in bookkeeping.FINDINGS.columns}

LATEST_RUNS = _view(
    Grain.JOB,
    "latest_runs",
    "One row per job: its latest run that has steps, or else its latest run. This is the run "
    "that a command means by JOB without @RUN.",
    (),
    *summaries.RUNS.columns[1:],
    integer("runs", "Runs that the job has."),
)

TOP_FINDINGS = _view(
    Grain.RUN,
    "top_findings",
    "One row per rule that fired in a run: what to fix first. Ranks lose their time side by side, "
    "so a rule is shown by its costliest finding, not by their sum.",
    ("place",),
    integer("place", "Position in the run from 1: by priority, then by cost."),
    *(_FINDING[name] for name in ("rule", "priority", "cost_ns", "rank")),
    integers("ranks", "All the ranks that the rule fired on."),
    *(_FINDING[name] for name in ("title", "evidence", "advice")),
    *(_FINDING[name] for name in ("priced_by", "together_ns")),
)

TASK_SUMMARY = _view(
    Grain.CAPTURE,
    "task_summary",
    "One row per task as the vendor's task_time lists it: a mix kernel once, no ffts group, and "
    "nothing that ended before the collection began.",
    ("start_ns", "seq"),
    *(c.KERNEL_NAME, c.KERNEL_TYPE, c.STREAM_ID, c.TASK_ID, c.BATCH_ID, c.CONTEXT_ID),
    *(c.START, c.END, c.DURATION, c.SEQ),
)

REPEAT_STRAGGLERS = _view(
    Grain.WAREHOUSE,
    "repeat_stragglers",
    "One row per device that was a steady straggler, or on a host whose ranks all straggled, over "
    "all jobs. Where no capture names the host, a row is one rank of one job.",
    ("host_id", "device_id", "jobs", "rank"),
    text("host", "Name of the rank's host."),
    text("host_id", "The host's unique id, or else its name."),
    integer("device_id", "Number of the device in its host."),
    integer("runs", "Runs that it took part in."),
    integer("straggling_runs", "Runs in which it straggled."),
    integer("straggling_jobs", "Jobs in which it straggled."),
    integer("host_straggling_jobs", "Jobs in which any device of its host straggled."),
    Column("jobs", "VARCHAR[]", "Names of the jobs in which it straggled."),
    Column("causes", "VARCHAR[]", "The causes found."),
    integer("wait_caused_ns", "The wait that it caused in those runs."),
    integer("rank", "The rank in its job, if the host is unknown."),
)
