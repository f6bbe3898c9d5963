"""What was loaded, what went wrong, and what the advisor found."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.facts import fact_columns
from rankhouse.schemas.model import (
    CAPTURE,
    RANK,
    RUN,
    Column,
    Grain,
    Stage,
    Table,
    flag,
    integer,
    integers,
    text,
)

_in_manifest = partial(Table, Stage.BASE, Grain.CAPTURE)
_per_job = partial(Table, Stage.JOB)
_VENDOR = Column("vendor", "VARCHAR", "Maker of the device: `ascend`.", default="'ascend'")
_RULE = text("rule", "Name of the advisor rule.")
_OUTCOME = text("outcome", "`fired`, `passed` or `skipped`.")
_REASON = text("reason", "Why it was skipped, or what it saw.")
_TITLE = text("title", "The finding in a few words.")
_EVIDENCE = text("evidence", "What the rule saw.")
_ADVICE = text("advice", "What to do.")
_PROBLEM = (
    text("path", "The file or folder concerned."),
    text("severity", "`error`: a file could not be used. `warning`: a gap or a doubt."),
    text("message", "What happened and what to do."),
)
_RESULT = (
    *(_RULE, _OUTCOME, _REASON, _TITLE, _EVIDENCE, _ADVICE),
    flag("broken", "The rule's header is wrong, or its SQL failed."),
    integer("cost_ns", "Time lost over all steps."),
    text("_priority", "For a finding that costs no time, and matters all the same."),
)

CAPTURE_FACTS = _in_manifest(
    "_captures",
    "One row per capture: what its own files say of it. Kept in the manifest, not in Parquet.",
    (),
    *fact_columns(public=True),
    *fact_columns(public=False),
    _VENDOR,
)

READ_PROBLEMS = _in_manifest(
    "_read_problems",
    "One row per problem met while reading. Kept in the manifest, not in Parquet.",
    (),
    *_PROBLEM,
)

PUBLISHED_RUNS = _in_manifest(
    "_published_runs",
    "One row per capture: the run that it was last published in. Kept in the manifest.",
    (),
    RUN,
    flag("is_set_aside", "Its stored files are damaged, so nothing can show that it has moved."),
    integer("last_run", "The highest number that a run of the job ever had."),
)

CAPTURES = _per_job(
    Grain.CAPTURE,
    "captures",
    "One row per capture: one profiling window of one rank on one device.",
    (),
    RUN,
    *fact_columns(public=True),
    *c.EXTENT,
    integer("steps", "Rows in step_breakdown."),
    integer("kernels", "Rows in kernel_details."),
    _VENDOR,
)

PROBLEMS = _per_job(
    Grain.JOB,
    "problems",
    "One row per thing that was skipped or doubted.",
    ("severity", "path", "message"),
    *(*_PROBLEM, RANK, CAPTURE),
)

CAPTURE_RULE_RESULTS = Table(
    Stage.CAPTURE,
    Grain.CAPTURE,
    "_capture_rule_results",
    "One row per finding of a rule on a capture, or one row if it has none.",
    ("rule", "evidence"),
    *_RESULT,
    text("shortens", "What its fix takes time from: `idle`, `computing` or `communication`."),
    Column("spans", "BIGINT[][]", "The start and end of each stretch that it takes."),
)

RUN_RULE_RESULTS = _per_job(
    Grain.RUN,
    "_run_rule_results",
    "One row per finding of a rule on a run, or one row if it has none.",
    ("rule", "rank", "evidence"),
    *(RANK, *_RESULT),
    integers("_ranks", "All the ranks concerned."),
    text("_fix", "Its row of _savings."),
)

FINDINGS = _per_job(
    Grain.RUN,
    "findings",
    "One row per advisor rule that fired. Costs of different rules overlap: do not add them up.",
    ("rule", "rank", "evidence"),
    integer("rank", "The rank most concerned, profiled or not; NULL for the whole run."),
    _RULE,
    text(
        "priority",
        "`high` from 5% of the step, `medium` from 3%, else `low`. Where findings hide each other, "
        "the first to fix goes by together_ns. A leak and a nearly full memory are `medium`.",
    ),
    integer("cost_ns", "What fixing it alone gives back in a mean step; NULL if that is unknown."),
    *(_EVIDENCE, _ADVICE, _TITLE),
    integers("ranks", "All the ranks concerned."),
    text(
        "priced_by",
        "How cost_ns was got: `replay`; `bound`, a replay that lacks some ranks, which may give "
        "back less; or `estimate`, the rule's own figure.",
    ),
    integer(
        "together_ns",
        "If other findings hide some of it: what fixing it and those gives back. Otherwise NULL.",
    ),
)

CHECKS = _per_job(
    Grain.CAPTURE,
    "checks",
    "One row per advisor rule on a capture. It shows which rules could not run, and why.",
    ("rule",),
    *(_RULE, _OUTCOME, _REASON, RUN),
)
