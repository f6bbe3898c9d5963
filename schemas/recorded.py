"""Public base tables: what the profiler recorded, with ids resolved and units converted."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import Column, Grain, Stage, Table, integer, integers, real, text

_recorded = partial(Table, Stage.BASE, Grain.CAPTURE)
_LINK_ID = integer("link_id", "Joins framework_calls to framework_links.")
_CALL_STACK_ID = integer("call_stack_id", "Joins framework_calls to call_stacks.")
_RESERVED = integer("reserved_bytes", "Bytes reserved from the device.")
_ALLOCATED = integer("allocated_bytes", "Bytes allocated to tensors.")

STEPS = _recorded(
    "_step_marks",
    "One row per step that the framework marked, as the host saw it.",
    ("step",),
    c.STEP,
    *c.SPAN,
)

HOST_CALLS = _recorded(
    "host_calls",
    "One row per call into CANN, CUDA or HIP on the host. Levels nest, so a sum over levels counts "
    "time twice. The devices of one process each show all of its calls.",
    (),
    *c.API,
    *c.SPAN,
    c.THREAD_ID,
    c.CONNECTION_ID,
)

FRAMEWORK_CALLS = _recorded(
    "framework_calls",
    "One row per PyTorch or MindSpore event on the host. Events nest.",
    (),
    text("kind", "`op`, `queue` (hand-over to the launch thread), `trace` (Python) or `mstx`."),
    c.API_NAME,
    *c.SPAN,
    c.THREAD_ID,
    _LINK_ID,
    integer("sequence_number", "Shared by a forward op and its backward op."),
    c.INPUT_SHAPES,
    c.INPUT_DATA_TYPES,
    _CALL_STACK_ID,
)

FRAMEWORK_LINKS = _recorded(
    "framework_links",
    "One row per link from a framework call to device work. Only the links of calls of kind `op` "
    "lead to kernels; kernel_details.framework_op has the join done.",
    ("link_id", "connection_id"),
    _LINK_ID,
    c.CONNECTION_ID,
)

CALL_STACKS = _recorded(
    "call_stacks",
    "One row per frame of a Python stack. Needs with_stack.",
    ("call_stack_id", "depth"),
    _CALL_STACK_ID,
    integer("depth", "Position in the stack, from 0."),
    text("frame", "File, line and function."),
)

MARKERS = _recorded(
    "markers",
    "One row per user mark or range (mstx).",
    (),
    text("message", "Text of the mark."),
    text("domain", "Domain of the mark."),
    text("event_type", "Such as marker or start/end."),
    *c.SPAN,
    c.THREAD_ID,
    c.CONNECTION_ID,
)

GARBAGE_COLLECTIONS = _recorded(
    "garbage_collections",
    "One row per Python garbage collection above the profiler's gc_detect_threshold.",
    ("start_ns",),
    *c.SPAN,
    c.THREAD_ID,
)

FREQUENCIES = _recorded(
    "frequencies",
    "One row per change of the AI cores' clock. A value holds until the next.",
    ("time_ns",),
    c.TIME,
    integer("mhz", "Frequency in MHz."),
)

MEMORY_RECORDS = _recorded(
    "memory_records",
    "One row per reading of device memory. Components overlap: never add them up.",
    (),
    text(
        "component",
        "PTA, PyTorch or MindSpore (framework), GE (graph engine), their sum, APP (process) or "
        "DEVICE.",
    ),
    c.TIME,
    _ALLOCATED,
    _RESERVED,
    integer("active_bytes", "Bytes allocated, or freed but still in use by another stream."),
)

OPERATOR_MEMORY = _recorded(
    "operator_memory",
    "One row per block of device memory that a framework op allocated.",
    (),
    text("name", "The op that allocated it."),
    integer("size_bytes", "Size of the block."),
    integer("allocation_ns", "When it was allocated; NULL if before the capture."),
    integer("release_ns", "When it was released; NULL if it outlived the capture."),
    integer("active_release_ns", "When the last stream stopped using it."),
    integer("allocated_bytes", "All bytes allocated just after this allocation."),
    integer("reserved_bytes", "All bytes reserved just after this allocation."),
)

MODULE_MEMORY = _recorded(
    "module_memory",
    "One row per reading of the memory that a CANN module holds.",
    (),
    text("module", "Such as HCCL or RUNTIME."),
    c.TIME,
    _RESERVED,
)

GRAPH_MEMORY = _recorded(
    "graph_memory",
    "One row per allocation or release by the graph engine.",
    (),
    text("name", "The op that it was for."),
    text("action", "`allocate` or `release`."),
    integer("size_bytes", "Size of the block."),
    c.TIME,
    _ALLOCATED,
    _RESERVED,
)

OPERATOR_DETAILS = _recorded(
    "operator_details",
    "One row per call of a framework op in operator_details.csv. Calls nest, so add up only the "
    "`self` times. MindSpore records no times here.",
    ("seq",),
    c.SEQ,
    c.API_NAME,
    c.INPUT_SHAPES,
    text("call_stack", "Python frames, innermost first, with `;` between. Needs with_stack."),
    integer("host_self_ns", "Host time, without the ops that it called."),
    integer("host_total_ns", "Host time, with the ops that it called."),
    integer("device_self_ns", "Time of the kernels that it launched itself."),
    integer("device_total_ns", "Time of its kernels and those of the ops that it called."),
    integer("core_self_ns", "The part of device_self_ns that ran on the AI cores."),
    integer("core_total_ns", "The part of device_total_ns that ran on the AI cores."),
)

L2_CACHE = _recorded(
    "l2_cache",
    "One row per kernel execution whose use of the L2 cache was counted. Needs l2_cache=True.",
    ("seq",),
    c.SEQ,
    text("name", "Name of the kernel."),
    c.STREAM_ID,
    c.TASK_ID,
    real("hit_rate", "Share of the requests that hit the cache, from 0 to 1."),
    real("victim_rate", "Share of the requests that evicted a line, from 0 to 1."),
)

MEMORY_BANDWIDTH = _recorded(
    "memory_bandwidth",
    "One row per sample of the traffic on one channel of a memory, in one direction.",
    (),
    text("memory", "`HBM`, or `LLC` for the last-level cache."),
    integer("channel", "Number of the HBM stack or the cache bank."),
    text("direction", "`read` or `write`."),
    c.TIME,
    c.BANDWIDTH,
    real("hit_rate", "For LLC, the share of the requests that hit, from 0 to 1."),
)

SOC_BANDWIDTH_LEVELS = _recorded(
    "soc_bandwidth_levels",
    "One row per sample of the load on the chip's buses. A level is a grade, and has no unit.",
    (),
    c.TIME,
    integer("l2_buffer_level", "Load on the L2 buffer."),
    integer("mata_level", "Load on the path to the device's memory, which the vendor calls Mata."),
)

ENVIRONMENT = _recorded(
    "environment",
    "One row per environment variable that the profiler looked at.",
    ("name",),
    text("name", "Name of the variable."),
    text("value", "Its value; NULL if it was not set."),
)

PARALLEL_GROUPS = _recorded(
    "parallel_groups",
    "One row per communication group that the rank's metadata lists.",
    ("group_name",),
    *c.GROUP,
    c.ROLE,
    integer("position", "The rank's position in the group, from 0."),
    integers("global_ranks", "The members, by position."),
)

COMMUNICATION_BANDWIDTH = _recorded(
    "communication_bandwidth",
    "One row per communication op and link type, from the vendor's analysis. The vendor's SDMA "
    "row repeats HCCS, PCIE and SIO, and is kept only where it has none of them.",
    ("step", "name", "group_hash", "link_type"),
    *c.ANALYSED_OP,
    *c.TRAFFIC,
    integer("packets", "Number of transfers."),
    real("large_packet_ratio", "Share of the transfers that the vendor calls large."),
    Column("gb_per_s", "DOUBLE", c.BANDWIDTH.doc, formula="size_bytes / nullif(transit_ns, 0)"),
)

GET_NEXT_WAITS = _recorded(
    "get_next_waits",
    "One row per fetch of a batch by the device (MindSpore's GetNext).",
    ("seq",),
    c.SEQ,
    integer("clock_ns", "Start on the device's own clock, which is not epoch time."),
    integer("wait_ns", "How long the device waited for the batch."),
    integer("queue_size", "Batches that were ready; 0 is an empty fetch."),
)
