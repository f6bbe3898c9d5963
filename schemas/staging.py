"""The stored tables of `transforms/staging`. They are private: only other transforms read them."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import RANK, RUN, Grain, Stage, Table, flag, integer, real, text

_per_capture = partial(Table, Stage.CAPTURE, Grain.CAPTURE)

LINK_TRAFFIC = _per_capture(
    "_link_traffic",
    "One row per step, link and class of packet size.",
    ("step", "group_hash", "src_position", "dst_position", "link_type", "size_class"),
    *c.LINK,
    c.LINK_TYPE,
    integer("size_class", "n for packets of 4^n to 4^(n+1) MB; NULL under 1 MB."),
    c.SIZE,
    c.TRANSIT,
)

GROUP_MEMBERSHIPS = _per_capture(
    "_group_memberships",
    "One row per communication group that the capture took part in.",
    ("group_hash",),
    c.GROUP_HASH,
    c.GROUP_NAME,
    integer("position", "The rank's own position in the group."),
    integer("least_size", "The fewest members that the group can have."),
    integer("ops", "Ops of the rank in the group."),
    integer("p2p_ops", "Of those, the point-to-point ones."),
    flag("shows_size", "Metadata, the profiler or the ops' pieces tell of the other members."),
)

EXTENTS = _per_capture(
    "_extents",
    "One row per capture: the time and the steps that it covers.",
    (),
    *c.EXTENT,
    integer("first_step", "Lowest marked step."),
    integer("last_step", "Highest marked step."),
    integer("steps", "Rows in step_breakdown."),
    integer("complete_steps", "Of those, the complete ones."),
    real("step_ns", "Their mean length."),
    integer("kernels", "Rows in kernel_details."),
)

INCOMPLETE_STEPS = _per_capture(
    "_incomplete_steps",
    "One row per step of which the capture holds only a part.",
    ("step",),
    c.STEP,
    *c.EXTENT,
    text("reason", "Completes the words `step N`."),
    flag("is_loss", "Rows were lost. Otherwise the profiler stopped, or the step was empty."),
    flag("has_other_steps", "The capture has complete steps too."),
)

DOUBTS = _per_capture(
    "_doubts",
    "One row per warning that comes from comparing a capture's tables with each other.",
    ("message",),
    text("message", "The warning."),
    flag("is_loss", "Much of the capture is missing, which makes it `partial`."),
)

ATTRIBUTIONS = _per_capture(
    "_attributions",
    "One row per dispatch of device work, and per allocation of a block that is alive at the peak.",
    ("time_ns", "connection_id"),
    integer("connection_id", "NULL for an allocation."),
    c.TIME,
    *(
        text(name, "As in kernel_details.")
        for name in ("torch_op", "module", "direction", "source_line")
    ),
)

USER_RANGES = _per_capture(
    "_user_ranges",
    "One row per `record_function` range.",
    ("start_ns", "name"),
    text("name", "Name of the range."),
    *c.EXTENT,
)

RUN_ASSIGNMENTS = Table(
    Stage.JOB,
    Grain.CAPTURE,
    "_run_assignments",
    "One row per capture: its run.",
    (),
    RUN,
    text("doubt", "Why the assignment may be wrong."),
)

GROUP_MEMBERS = Table(
    Stage.JOB,
    Grain.RUN,
    "_group_members",
    "One row per position in a communication group.",
    ("group_hash", "position"),
    c.GROUP_HASH,
    integer("position", "Position in the group."),
    integer("rank", "Global rank at that position, if it is known or can be inferred."),
    flag("inferred", "The rank continues the pattern of the members seen."),
)

CLOCKS = Table(
    Stage.JOB,
    Grain.RUN,
    "_clocks",
    "One row per rank with data: the offset of its clock from a lower rank's.",
    ("rank",),
    RANK,
    integer("base_rank", "The lowest rank that ops or hosts tie it to."),
    integer("offset_ns", "How far its clock is ahead of that rank's."),
    integer("error_ns", "The median distance between ends that remains, summed along the ties."),
)

MATCHES = Table(
    Stage.JOB,
    Grain.RUN,
    "_matches",
    "One row per communication op in a group of several.",
    ("rank", "op_id"),
    RANK,
    c.OP_ID,
    integer("collective_id", "Shared by the ops that are one."),
    flag("is_refused", "It is alone, since the op that had its turn ran at another time."),
)

_STEP_LOAN = (
    c.STEP,
    integer("start_ns", "Work that starts on the device from now on is in the step."),
    integer("end_ns", "Work that starts after this is not."),
    integer("preparing_ns", "Before its first kernel."),
    integer("host_ns", "Its length on the host, if that is known."),
)

LENT_STEPS = Table(
    Stage.JOB,
    Grain.CAPTURE,
    "_lent_steps",
    "One row per step that a capture without marks is to take from a peer.",
    ("step",),
    *_STEP_LOAN,
)

BORROWED_STEPS = Table(
    Stage.BASE,
    Grain.CAPTURE,
    "_borrowed_steps",
    "The rows of _lent_steps that a capture's tables were made with. Kept in the manifest.",
    ("step",),
    *_STEP_LOAN,
)

INFERRED_STEPS = _per_capture(
    "_inferred_steps",
    "One row per step of a capture that marks none and borrows none.",
    ("step",),
    *_STEP_LOAN,
    text("source", "As in steps."),
)
