"""The stored tables of `transforms/staging`. They are private: only other transforms read them."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import RUN, Grain, Stage, Table, flag, integer, real, text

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
)

EXTENTS = _per_capture(
    "_extents",
    "One row per capture: the time and the steps that it covers.",
    (),
    *c.EXTENT,
    integer("first_step", "Lowest marked step."),
    integer("last_step", "Highest marked step."),
    integer("steps", "Rows in step_breakdown."),
    real("step_ns", "Their mean length."),
    integer("kernels", "Rows in kernel_details."),
)

DOUBTS = _per_capture(
    "_doubts",
    "One row per warning that comes from comparing a capture's tables with each other.",
    ("message",),
    text("message", "The warning."),
    flag("is_loss", "Much of the capture is missing, which makes it `partial`."),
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
