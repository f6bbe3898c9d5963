"""Internal base tables: what the readers hand to the SQL, the same from every format."""

from rankhouse.schemas import columns as c
from rankhouse.schemas.counters import COUNTERS
from rankhouse.schemas.model import Column, Stage, Table, flag, integer, real, text


def _staged(name: str, doc: str, key: tuple[str, ...], *columns: Column) -> Table:
    return Table(name, Stage.BASE, doc, key, (*c.OF_CAPTURE, *columns))


_COUNTER_KEY = integer("counter_key", "Joins a kernel to its counters, repeats in order.")
_OP_KEY = integer("op_key", "Joins a communication op to its pieces.")

TASKS = _staged(
    "_tasks",
    "One row per device task. Adding the capture's clock_offset_ns makes its times epoch times.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    c.STREAM_ID,
    c.TASK_ID,
    c.BATCH_ID,
    c.CONTEXT_ID,
    c.MODEL_ID,
    c.ITERATION_ID,
    c.CONNECTION_ID,
    c.KERNEL_NAME,
    c.HOST_TYPE,
    text("device_type", "As the device recorded it; NULL or UNKNOWN if it never saw the task."),
    flag("is_memory_copy", "From the separate list of copies, whose ids are no task's."),
    c.START,
    c.DURATION,
    integer("end_correction_ns", "End minus start minus duration, where each was rounded alone."),
)

LAUNCHES = _staged(
    "_launches",
    "One row per task that the host's runtime launched.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    c.KERNEL_NAME,
    integer("host_counter", "Raw host clock, good only for ordering."),
)

KERNELS = _staged(
    "_kernels",
    "One row per kernel description. It has either a task_key, and then describes each run of "
    "that task, or epoch times and ids of its own, as a CSV row does.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    _COUNTER_KEY,
    text("kind", "`compute`, `schedule` (drives communication) or `label` (only names a task)."),
    text("name", "Name of the kernel."),
    c.OP_TYPE,
    c.TASK_TYPE,
    *c.KERNEL_TRAITS,
    c.MODEL_ID,
    c.ITERATION_ID,
    c.STEP,
    c.STREAM_ID,
    c.TASK_ID,
    c.CONTEXT_ID,
    c.CONNECTION_ID,
    c.START,
    c.DURATION,
)

KERNEL_COUNTERS = _staged(
    "_kernel_counters",
    "One row per kernel run that has hardware counters; runs of one key are in running order.",
    ("seq",),
    c.SEQ,
    _COUNTER_KEY,
    integer("time_ns", "An instant within the run, which finds it where order does not."),
    *COUNTERS,
)

COMMUNICATION_OPS = _staged(
    "_communication_ops",
    "One row per timed communication op. From a CSV, seq counts the kernel rows too.",
    ("seq",),
    c.SEQ,
    _OP_KEY,
    c.OP_NAME,
    c.OP_TYPE,
    c.GROUP_NAME,
    c.GROUP_HASH,
    c.STEP,
    c.MODEL_ID,
    c.CONNECTION_ID,
    c.START,
    c.DURATION,
    text("algorithm", "Such as MESH-RING."),
    text("data_type", "Such as FP32."),
    integer("element_count", "Elements."),
    integer("group_size", "Members of the group, where recorded."),
    flag("relay", "It borrowed another device's link."),
    flag("retry", "It was retransmitted."),
)

COMMUNICATION_PIECES = _staged(
    "_communication_pieces",
    "One row per piece of a communication op, with a task_key or with epoch times of its own.",
    ("seq",),
    c.SEQ,
    c.TASK_KEY,
    _OP_KEY,
    text("piece_type", "Such as Memcpy or Notify_Wait."),
    integer("plane_id", "Plane."),
    c.SRC_POSITION,
    c.DST_POSITION,
    c.SIZE,
    text("transport", "SDMA, RDMA or LOCAL."),
    text("link_type", "As the profiler names it, such as ON_CHIP, HCCS or ROCE."),
    c.START,
    c.DURATION,
)

ITERATIONS = _staged(
    "_iterations",
    "One row per iteration of a model, from a cluster import.",
    ("model_id", "iteration_id"),
    c.MODEL_ID,
    c.ITERATION_ID,
    c.START,
    c.END,
)

QUEUE_LINES = _staged(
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

VENDOR_STEPS = _staged(
    "_vendor_steps",
    "One row per step of the vendor's step trace; the step is -1 where it names none.",
    ("step",),
    c.STEP,
    c.COMPUTING,
    c.COMMUNICATION,
    c.OVERLAPPED,
    c.EXPOSED,
    c.FREE,
    c.BUBBLE,
    c.PREPARING,
)

VENDOR_COMMUNICATION = _staged(
    "_vendor_communication",
    "One row per communication op in the vendor's analysis. Its start passed through a double.",
    ("step", "name", "group_hash"),
    c.STEP,
    c.OP_NAME,
    c.GROUP_HASH,
    c.START,
    c.DURATION,
    c.TRANSIT,
    integer("wait_ns", "Waiting on the main plane."),
    integer("synchronization_ns", "Waiting before the first transfer."),
    integer("idle_ns", "The rest."),
)

VENDOR_LINKS = _staged(
    "_vendor_links",
    "One row per `-total` entry of the vendor's communication matrix.",
    (),
    c.STEP,
    c.GROUP_HASH,
    c.SRC_POSITION,
    c.DST_POSITION,
    c.LINK_TYPE,
    c.SIZE,
    c.TRANSIT,
)

VENDOR_API_STATISTICS = _staged(
    "_vendor_api_statistics",
    "One row per row of the vendor's api_statistic CSV. Slices may repeat a name.",
    (),
    c.API_LEVEL,
    c.API_NAME,
    c.CALLS,
    c.TOTAL,
    c.MIN,
    c.MAX,
    real("variance_ns2", "Population variance."),
)
