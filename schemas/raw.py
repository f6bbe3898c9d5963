"""Private base tables: what readers write for `transforms/staging`, the same from every form."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.counters import COUNTERS
from rankhouse.schemas.model import Grain, Stage, Table, flag, integer, real, text

_raw = partial(Table, Stage.BASE, Grain.CAPTURE)
_COUNTER_KEY = integer("counter_key", "Joins a kernel to its counters. Repeats pair up in order.")
_OP_KEY = integer("op_key", "Joins a communication op to its pieces.")

# The device_type of a task that ran but has no type. NULL is taken: it says that it never ran.
UNTYPED = "N/A"

TASKS = _raw(
    "_tasks",
    "One row per device task. Adding the capture's clock_offset_ns makes its times epoch times.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    *c.TASK_IDS,
    c.KERNEL_NAME,
    c.HOST_TYPE,
    text("device_type", "As the device recorded it; NULL or UNKNOWN if it never saw the task."),
    flag("is_memory_copy", "It is from the separate list of copies, which has its own ids."),
    *c.INTERVAL,
    integer("end_correction_ns", "End minus start minus duration, where each was rounded alone."),
)

LAUNCHES = _raw(
    "_launches",
    "One row per task that the host's runtime launched.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    c.KERNEL_NAME,
    integer("host_counter", "Raw host clock, good only for ordering."),
)

KERNELS = _raw(
    "_kernels",
    "One row per kernel description. It has either a task_key, and then describes each execution "
    "of that task, or epoch times and ids of its own, as a CSV row does. Labels may reuse a seq.",
    (),
    c.SEQ,
    c.TASK_KEY,
    _COUNTER_KEY,
    text("kind", "`compute`, `schedule` (drives communication) or `label` (only names a task)."),
    text("name", "Name of the kernel."),
    c.OP_TYPE,
    c.TASK_TYPE,
    *c.KERNEL_TRAITS,
    *c.ITERATION,
    c.STEP,
    c.STREAM_ID,
    c.TASK_ID,
    c.CONTEXT_ID,
    c.CONNECTION_ID,
    *c.INTERVAL,
)

KERNEL_COUNTERS = _raw(
    "_kernel_counters",
    "One row per kernel execution with hardware counters. Within one key, seq is in time order.",
    ("seq",),
    c.SEQ,
    _COUNTER_KEY,
    integer("time_ns", "An instant within the execution, for when the order cannot pair them."),
    *COUNTERS,
)

COMMUNICATION_OPS = _raw(
    "_communication_ops",
    "One row per timed communication op. From a CSV, seq counts the kernel rows too.",
    ("seq",),
    c.SEQ,
    _OP_KEY,
    c.OP_NAME,
    c.OP_TYPE,
    *c.GROUP,
    c.STEP,
    c.MODEL_ID,
    c.CONNECTION_ID,
    *c.INTERVAL,
    text("algorithm", "Such as MESH-RING."),
    text("data_type", "Such as FP32."),
    integer("element_count", "Elements."),
    integer("group_size", "Members of the group, where recorded."),
    flag("relay", "It borrowed another device's link."),
    flag("retry", "It was retransmitted."),
)

COMMUNICATION_PIECES = _raw(
    "_communication_pieces",
    "One row per piece of a communication op, with a task_key or with epoch times of its own.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    _OP_KEY,
    text("piece_type", "Such as Memcpy or Notify_Wait."),
    integer("plane_id", "Plane."),
    *c.POSITIONS,
    c.SIZE,
    text("transport", "SDMA, RDMA or LOCAL."),
    text("link_type", "As the profiler names it, such as ON_CHIP, HCCS or ROCE."),
    *c.INTERVAL,
)

ITERATIONS = _raw(
    "_iterations",
    "One row per iteration of a model, as the device ran it.",
    ("model_id", "iteration_id"),
    *c.ITERATION,
    *c.EXTENT,
)

QUEUE_LINES = _raw(
    "_queue_lines",
    "One row per line of a MindSpore queue file.",
    ("seq",),
    c.SEQ,
    text("series", "`get`, `push` or `total` for a time, `depth` for a depth."),
    integer("batch", "Batch number."),
    c.DURATION,
    integer("depth", "Entries in the queue."),
    integer("capacity", "Entries that the queue can hold."),
)

VENDOR_STEPS = _raw(
    "_vendor_steps",
    "One row per step of the vendor's step trace; the step is -1 where it names none.",
    ("step",),
    c.STEP,
    *c.STEP_PARTS,
    c.BUBBLE,
    c.PREPARING,
)

VENDOR_COMMUNICATION = _raw(
    "_vendor_communication",
    "One row per communication op in the vendor's analysis. Its start passed through a double.",
    ("step", "name", "group_hash"),
    *c.ANALYSED_OP,
    *c.INTERVAL,
    c.TRANSIT,
    integer("wait_ns", "Waiting on the main plane."),
    integer("synchronization_ns", "Waiting before the first transfer."),
    integer("idle_ns", "The rest."),
)

VENDOR_LINKS = _raw(
    "_vendor_links",
    "One row per `-total` entry of the vendor's communication matrix.",
    (),
    *c.LINK,
    *c.TRAFFIC,
)

VENDOR_API_STATISTICS = _raw(
    "_vendor_api_statistics",
    "One row per row of the vendor's api_statistic CSV. Slices may repeat a name.",
    (),
    *c.API,
    c.CALLS,
    c.TOTAL,
    c.MIN,
    c.MAX,
    real("variance_ns2", "Population variance."),
)
