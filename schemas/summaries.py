"""Tables that SQL computes across the ranks of a job."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import (
    RANK,
    RUN,
    Grain,
    Stage,
    Table,
    flag,
    integer,
    integers,
    real,
    text,
)

_of_run = partial(Table, Stage.JOB, Grain.RUN)
_of_capture = partial(Table, Stage.JOB, Grain.CAPTURE)
_DST_RANK = integer("dst_rank", "Global rank of the peer; NULL if the data cannot tell.")
_COLLECTIVE_ID = integer("collective_id", "Id of the matched op within its run.")
_LAST_RANK = integer("last_rank", "The member that arrived last, profiled or not.")
_RANKS = integer("ranks", "Ranks that contribute.")
_EXTREME_RANKS = (
    integer("min_rank", "The lowest rank that has the shortest call."),
    integer("max_rank", "The lowest rank that has the longest call."),
)

COMMUNICATION_GROUPS = _of_run(
    "communication_groups",
    "One row per communication group that ran an op, with the members seen and expected.",
    ("group_hash",),
    c.GROUP_HASH,
    c.GROUP_NAME,
    c.ROLE,
    integers("ranks_seen", "Members whose captures show ops of the group."),
    integer("members_expected", "Size of the group; without metadata, a lower bound."),
    integers("ranks_missing", "Members not seen, as far as they can be named."),
    flag("ranks_inferred", "The missing ranks were inferred from positions, not from metadata."),
    flag(
        "complete", "Every member was seen. NULL if nothing shows the group's size, as at level 0."
    ),
)

COLLECTIVE_WAITS = _of_capture(
    "collective_waits",
    "One row per rank in a communication op matched across ranks: its wait and its transit. "
    "Ops are matched by their order and their ends, and the clocks need not agree. "
    "Groups of one are left out.",
    ("collective_id",),
    RUN,
    _COLLECTIVE_ID,
    c.OP_ID,
    *c.MATCHED_OP,
    c.DURATION,
    integer("transit_ns", "The shortest member's time, less its wait for any unprofiled rank."),
    integer("wait_ns", "duration_ns minus transit_ns."),
    integer("late_ns", "How much later than the median member this rank arrived."),
    _LAST_RANK,
)

COLLECTIVES = _of_run(
    "collectives",
    "One row per communication op matched across the ranks of a run.",
    ("collective_id",),
    _COLLECTIVE_ID,
    *c.MATCHED_OP,
    integer("members_seen", "Ranks that recorded it."),
    integer(
        "members_expected", "Ranks that took part. If some are unseen, transit may hide a wait."
    ),
    c.TRANSIT,
    integer("total_wait_ns", "The members' summed wait."),
    integer("max_wait_ns", "The longest wait of one member."),
    _LAST_RANK,
)

KERNEL_WAITS = _of_capture(
    "kernel_waits",
    "One row per rank in a kernel that communicates (MoE dispatch and combine, MC2), matched "
    "across ranks as communication ops are.",
    ("collective_id",),
    RUN,
    _COLLECTIVE_ID,
    integer("kernel_id", "Its row of kernel_details."),
    c.STEP,
    text("name", "Name of the kernel."),
    c.OP_TYPE,
    c.DURATION,
    integer("transit_ns", "The shortest member's time, which includes its own computing."),
    integer("wait_ns", "duration_ns minus transit_ns."),
    integer("last_rank", "The member that arrived last."),
)

CLOCK_OFFSETS = _of_run(
    "clock_offsets",
    "One row per rank with data: how far its clock is ahead, from the ops that end together.",
    ("rank",),
    RANK,
    integer(
        "offset_ns",
        "Subtract it to reach the clock of the run's first rank. NULL if no op or host ties them.",
    ),
    integer("error_ns", "The median distance between ends that remains, summed along the ties."),
)

COMMUNICATION_STATISTICS = _of_run(
    "communication_statistics",
    "One row per type of communication op, over all ranks of a run.",
    ("op_type",),
    c.OP_TYPE,
    *c.DISTRIBUTION,
    *_EXTREME_RANKS,
    integer("wait_ns", "The part of total_ns spent waiting for other members."),
    c.SIZE,
)

KERNEL_STATISTICS = _of_run(
    "kernel_statistics",
    "One row per operator type on one core type, over all ranks of a run.",
    ("op_type", "task_type"),
    text("op_type", "Operator type, or the kernel's name where it has none."),
    c.TASK_TYPE,
    *c.DISTRIBUTION,
    *_EXTREME_RANKS,
    real("share", "Share of the run's summed kernel time, 0 to 1."),
)

HOST_CALL_STATISTICS = _of_run(
    "host_call_statistics",
    "One row per host API at one level, over all ranks of a run. Quartiles, deviation and ranks "
    "are NULL if some rank has only the vendor's summary of its calls.",
    ("level", "name"),
    *c.API,
    *c.DISTRIBUTION,
    *_EXTREME_RANKS,
    real("share", "Share of the level's summed time, 0 to 1."),
)

LINKS = _of_capture(
    "links",
    "The link matrix: one row per step, group and peer that a rank moved data with.",
    ("step", "group_hash", "dst_position", "link_type"),
    RUN,
    *c.LINK,
    _DST_RANK,
    *c.TRAFFIC,
    c.BANDWIDTH,
)

LINK_HEALTH = _of_capture(
    "link_health",
    "One row per link of a rank, against the run's other links of that type at similar packet "
    "sizes. Packets under 1 MB are left out.",
    ("dst_rank", "dst_position", "link_type"),
    RUN,
    _DST_RANK,
    integer("dst_position", "Position of the peer in its group, where dst_rank is NULL."),
    *c.TRAFFIC,
    c.BANDWIDTH,
    real("median_gb_per_s", "What the median link gives for the same mix of packets."),
    real("ratio", "gb_per_s over median_gb_per_s."),
    flag("slow", "The ratio is under 0.8."),
    integer("excess_ns", "Time beyond what the median link would have taken."),
)

STRAGGLERS = _of_run(
    "stragglers",
    "One row per rank of a run, profiled or not: how much it kept the others waiting, and why. "
    "Ranks are compared within their pipeline stage. Times are sums over the run.",
    ("rank",),
    RANK,
    flag("profiled", "The run has data from this rank."),
    integer("wait_caused_ns", "Other members' summed wait in the ops and kernels it reached last."),
    text(
        "cause",
        "compute (its kernels are slower), host (its device idles more), not_profiled, "
        "failed_to_load, stage_imbalance (its whole stage has more work), expert_imbalance (its "
        "experts get more tokens), unexplained (late for none of these), or NULL. A rank that only "
        "passes on a delay has NULL.",
    ),
    integer("collective_wait_caused_ns", "The part of wait_caused_ns in collectives."),
    integer("p2p_wait_caused_ns", "The part of wait_caused_ns in point-to-point ops."),
    integer("wait_suffered_ns", "Its own wait for others."),
    integer("delay_ns", "Its own lateness. `findings` says what fixing it gives back."),
    real("delay_share", "delay_ns over the run's summed step time, 0 to 1."),
    integer("stage", "Pipeline stage, from 0."),
    integer("excess_computing_ns", "Its computing beyond the median of its stage."),
    integer("excess_idle_ns", "Its device's idle time beyond the median of its stage."),
    integer("stage_excess_ns", "Its stage's median computing beyond that of the lightest stage."),
    text("pattern", "`steady`, `some_steps`, or `rotating`: the delay moves from rank to rank."),
)

PHASE_STATISTICS = _of_run(
    "phase_statistics",
    "One row per phase of a serving run. Pauses between requests are in no step.",
    ("phase",),
    text("phase", "`prefill`, `decode` or `mixed`."),
    integer("steps", "Complete steps in this phase."),
    real("median_ns", "Their median length, each on its slowest rank."),
    real("p99_ns", "Their 99th percentile, interpolated linearly."),
    real("idle_share", "Share of their time in which the device idled, 0 to 1."),
)

FOPS_BALANCE = _of_run(
    "fops_balance",
    "One row per iteration, over the ranks of a run: operations and how evenly they are spread.",
    ("model_id", "iteration_id"),
    *c.ITERATION,
    _RANKS,
    real("fops", "Operations of all ranks."),
    integer("min_fops", "Fewest on one rank."),
    integer("max_fops", "Most on one rank."),
    integer("min_rank", "The rank with the fewest."),
    integer("max_rank", "The rank with the most."),
    real("imbalance", "max_fops over the mean; 1 is even."),
    real("tflops", "Mean speed of a rank's cores, in 10^12 a second."),
)

RUNS = _of_run(
    "runs",
    "One row per run: a job's history. Times are means over ranks and complete steps.",
    (),
    *c.EXTENT,
    integer("ranks_loaded", "Ranks with data."),
    integer("ranks_expected", "The world size, or the least that ranks and groups imply."),
    integer("steps", "Most complete steps on one rank."),
    integer("step_ns", "Length of a step."),
    c.PREPARING,
    c.COMPUTING,
    c.EXPOSED,
    c.FREE,
    integer("tail_ns", "From the last kernel to the host's end of the step."),
    real("matmul_mfu", "Matmul MFU, weighted by matmul time."),
    real("step_mfu", "Step MFU."),
    real("step_change", "Relative change in step_ns since the run before it in time."),
    flag("may_have_more_ranks", "Nothing shows the size of the job, so ranks may be missing."),
)
