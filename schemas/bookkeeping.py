"""What was loaded, what went wrong, and what the advisor found."""

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import Stage, Table, flag, integer, text

_RULE = text("rule", "Name of the advisor rule.")
_OUTCOME = text("outcome", "`fired`, `passed` or `skipped`.")
_REASON = text("reason", "Why it was skipped, or what it saw.")
_TITLE = text("title", "The finding in a few words.")
_EVIDENCE = text("evidence", "What the rule saw.")
_ADVICE = text("advice", "What to do.")
_PATH = text("path", "The file or folder concerned.")
_SEVERITY = text("severity", "`error`: a file could not be used. `warning`: a gap or a doubt.")
_MESSAGE = text("message", "What happened and what to do.")

_IDENTITY = (
    integer("device_id", "Number of the device in its host."),
    text("path", "Absolute path of the capture; for msprof, its device_N folder."),
    text("format", "Richest form read: db, text, msprof_sqlite, msprof_db, msprof_csv, minddata."),
    text("framework", "`pytorch`, `mindspore` or NULL."),
    text("framework_version", "Version of torch_npu or MindSpore."),
    text("cann_version", "Version of CANN."),
    text("chip", "Such as Ascend910B."),
    text("host", "Name of the host."),
    text("host_id", "Unique id of the host; names such as `ubuntu` repeat."),
    integer("level", "Profiler level: 0, 1 or 2."),
    text("status", "`loaded`, `partial` (problems says what it lacks) or `failed` (no rows)."),
    text("rank_source", "`rank_id`, or `device_id` for a capture that records no rank."),
    text("counter_group", "The hardware counters chosen, such as PipeUtilization."),
    flag("with_stack", "Python stacks were recorded, which slows the host."),
    flag("with_modules", "Module names were recorded, which slows the host."),
    flag("record_shapes", "Framework shapes were recorded, which slows the host."),
    flag("profile_memory", "Allocations were recorded, which slows the host."),
    integer("world_size", "Ranks in the job."),
    integer("tensor_parallel_size", "Size of a tensor-parallel group."),
    integer("pipeline_parallel_size", "Number of pipeline stages."),
    integer("data_parallel_size", "Size of a data-parallel group."),
    integer("context_parallel_size", "Size of a context-parallel group."),
    integer("expert_parallel_size", "Size of an expert-parallel group."),
    flag("sequence_parallel", "Sequence parallelism was on."),
)

CAPTURE_FACTS = Table(
    "_captures",
    Stage.BASE,
    "One row per capture: what its own files say of it. Kept in the manifest, not in Parquet.",
    (),
    (
        *c.OF_CAPTURE,
        *_IDENTITY,
        text("platform", "msprof's platform_version."),
        integer("cube_cores", "From the device's info file."),
        integer("vector_cores", "From the device's info file."),
        integer("mhz", "From the device's info file."),
        integer("session_start_ns", "When profiling began."),
        integer("session_end_ns", "When profiling ended."),
        integer("listed_from_ns", "task_summary leaves out the tasks that ended before this."),
        integer("clock_offset_ns", "Turns the times in _tasks into epoch times; NULL for 0."),
        text("cluster_import", "The cluster root whose import lists the capture."),
    ),
)

RUN_ASSIGNMENTS = Table(
    "_run_assignments",
    Stage.JOB,
    "One row per capture: its run.",
    (),
    (*c.OF_CAPTURE, c.RUN, text("doubt", "Why the assignment may be wrong.")),
)

READ_PROBLEMS = Table(
    "_read_problems",
    Stage.BASE,
    "One row per problem met while reading. Kept in the manifest, not in Parquet.",
    (),
    (*c.OF_CAPTURE, _PATH, _SEVERITY, _MESSAGE),
)

CAPTURES = Table(
    "captures",
    Stage.JOB,
    "One row per capture: one profiling window of one rank on one device.",
    (),
    (
        *c.OF_CAPTURE,
        c.RUN,
        *_IDENTITY,
        c.START,
        c.END,
        integer("steps", "Rows in step_breakdown."),
        integer("kernels", "Rows in kernel_details."),
    ),
)

PROBLEMS = Table(
    "problems",
    Stage.JOB,
    "One row per thing that was skipped or doubted.",
    ("severity", "path", "message"),
    (c.JOB, _PATH, _SEVERITY, _MESSAGE, c.RANK, c.CAPTURE),
)

_RESULT = (
    _RULE,
    _OUTCOME,
    _REASON,
    flag("broken", "The rule's SQL failed."),
    _TITLE,
    integer("cost_ns", "Time lost over all steps."),
    _EVIDENCE,
    _ADVICE,
)

CAPTURE_RULE_RESULTS = Table(
    "_capture_rule_results",
    Stage.CAPTURE,
    "One row per finding of a rule on a capture, or one row if it has none.",
    ("rule", "evidence"),
    (*c.OF_CAPTURE, *_RESULT),
)

RUN_RULE_RESULTS = Table(
    "_run_rule_results",
    Stage.JOB,
    "One row per finding of a rule on a run, or one row if it has none.",
    ("run", "rule", "rank", "evidence"),
    (*c.OF_RUN, c.RANK, *_RESULT),
)

FINDINGS = Table(
    "findings",
    Stage.JOB,
    "One row per advisor rule that fired. Costs of different rules overlap: do not add them up.",
    ("run", "rule", "rank", "evidence"),
    (
        *c.OF_RUN,
        integer("rank", "The rank concerned, profiled or not; NULL for the whole run."),
        _RULE,
        text("priority", "`high` from 5% of the step, `medium` from 3%, else `low`."),
        integer("cost_ns", "Time lost in a mean step; NULL where the rule cannot price it."),
        _EVIDENCE,
        _ADVICE,
        _TITLE,
    ),
)

CHECKS = Table(
    "checks",
    Stage.JOB,
    "One row per advisor rule on a capture, so that silence never hides a rule that did not run.",
    ("rule",),
    (*c.OF_CAPTURE, _RULE, _OUTCOME, _REASON, c.RUN),
)
