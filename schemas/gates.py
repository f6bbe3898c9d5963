"""Each run, judged against the earlier runs of its job."""

from functools import partial

from rankhouse.schemas.model import Column, Grain, Stage, Table, integer, text

_of_run = partial(Table, Stage.JOB, Grain.RUN)

GATES = _of_run(
    "gates",
    "One row per run: its verdict against the earlier runs that are like it.",
    (),
    text("verdict", "`passed`, `regression` or `cannot_judge`."),
    text("reason", "Why it cannot be judged; otherwise NULL."),
    integer("position", "Its place in the job's history, from 1 for the oldest run."),
    integer("history_runs", "The earlier runs that it was judged against."),
    integer(
        "began_run", "Of a regression, the latest run in which one of its metrics began to fail."
    ),
    text("setup", "What must be equal for runs to be alike; NULL if the run is not whole."),
)

GATE_METRICS = _of_run(
    "gate_metrics",
    "One row per figure of a whole run that the gate watches. Times are those of the median step.",
    ("metric", "name"),
    text("metric", "`step`, `phase`, `memory` or `op_type`."),
    text("name", "The phase, the op type or `all kernels`. Otherwise the same as `metric`."),
    integer("value", "In nanoseconds, or for memory the allocator's peak in bytes."),
    integer("usual", "Its usual value in the history; NULL if that is too short."),
    integer("threshold", "The value above which it is a regression."),
    Column("noise", "DOUBLE", "How much it varies from one run to the next, as a share."),
    text("outcome", "`passed`, `improved`, `regression`, or `unjudged` for lack of history."),
    integer("began_run", "Of a regression, the first of the runs that have it without a break."),
)
