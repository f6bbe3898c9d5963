"""Tables that SQL computes from one capture alone."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.counters import COUNTERS
from rankhouse.schemas.model import Column, Grain, Stage, Table, flag, integer, real, text

_detail = partial(Table, Stage.CAPTURE, Grain.CAPTURE)
_STATISTIC_OP_TYPE = text("op_type", "Operator type, or the kernel's name where it has none.")
_FOPS_ITERATION = integer("iteration_id", "Iteration of the model, or else the step.")
_OP_COUNT = integer("op_count", "Kernel executions counted, those with no operations included.")
_FOPS = integer("fops", "Cube plus vector operations, as a plain count.")
_IDLE_CAUSE = text(
    "cause",
    "garbage_collection, data_loader, compile, allocation, device_task, synchronize, "
    "framework_op or host_call if such an event covers at least half of the gap; short_gap under "
    "50 us; else unexplained.",
)

_MODULE = text(
    "module",
    "Path of modules, outermost first, with `/` between. A backward kernel has that of its forward "
    "op. NULL outside all modules, or without with_stack.",
)
_DIRECTION = text("direction", "`forward`, `backward`, `optimizer`, or NULL for other work.")

TASKS = _detail(
    "tasks",
    "One row per task of the device: kernels, copies, events, communication pieces and their "
    "wrappers. Rows overlap (a mix kernel has two), so sum kernel_details instead.",
    ("seq",),
    c.SEQ,
    c.KERNEL_NAME,
    c.KERNEL_TYPE,
    text(
        "group_kind",
        "How the rows with these ids relate: regular, mix, ffts, static_graph (the ids repeat), "
        "memory_copy, or unknown (launched, but never seen on the device).",
    ),
    flag("listed", "The vendor's task_time lists it, and so does task_summary."),
    *c.TASK_IDS,
    c.TASK_KEY,
    c.HOST_TYPE,
    c.DEVICE_TYPE,
    *c.EXTENT,
    c.DURATION,
)

KERNEL_DETAILS = _detail(
    "kernel_details",
    "One row per execution of a kernel or communication op. Start here for what the device did.",
    ("start_ns", "kernel_id"),
    c.STEP,
    text("name", "Name of the kernel or communication op."),
    c.OP_TYPE,
    c.TASK_TYPE,
    text("kind", "`compute`, `communication`, or `schedule` (a kernel that drives an op)."),
    *c.EXTENT,
    c.DURATION,
    integer("wait_ns", "The vendor's Wait Time: start minus the previous row's end. Not idleness."),
    integer("idle_ns", "The true gap before it: start minus the latest end so far."),
    c.STREAM_ID,
    c.TASK_ID,
    c.CONTEXT_ID,
    *c.ITERATION,
    *c.KERNEL_TRAITS,
    integer("kernel_id", "Position in the capture by start, from 1."),
    c.OP_ID,
    c.TASK_KEY,
    c.CONNECTION_ID,
    integer("launch_ns", "Start of the host call that launched it."),
    text("framework_op", "The innermost framework op around its launch, such as aten::addmm."),
    *COUNTERS,
    text(
        "op_class",
        "`matmul`, `attention`, `communication`, `other`, or `fused_communication`: a compute "
        "kernel that also exchanges data (MoE dispatch and combine, MC2), and so waits for peers.",
    ),
    flag(
        "impossible_counters",
        "Its core time is over twice its duration, or its cube utilisation over 2.",
    ),
    _MODULE,
    _DIRECTION,
    text("source_line", "The innermost frame outside the framework's packages. Needs with_stack."),
    real("flops", "Of a matmul, convolution or attention, from its shapes."),
    integer("tensor_bytes", "Size of its inputs and outputs. A GPU trace has only the inputs."),
)

MODULE_TIME = _detail(
    "module_time",
    "One row per module and direction. A kernel counts for its innermost module only, so the rows "
    "add up to all compute kernels.",
    ("module", "direction"),
    _MODULE,
    _DIRECTION,
    integer("kernels", "Compute kernels."),
    c.TOTAL,
)

RANGE_TIME = _detail(
    "range_time",
    "One row per name of a range that the user's code or a library marked. Ranges nest, so do not "
    "add them up.",
    ("name", "source"),
    text("name", "Name of the range."),
    text("source", "`mstx` or `record_function`."),
    c.CALLS,
    integer("host_ns", "Their summed length on the host."),
    integer("kernels", "Compute kernels that any thread launched within them."),
    integer("computing_ns", "The summed length of those kernels."),
    integer("communication_ns", "That of the communication ops launched within them."),
)

COMMUNICATION_PIECES = _detail(
    "communication_pieces",
    "One row per piece of a communication op: a transfer, a wait or a signal. Needs level 1.",
    ("start_ns", "task_key"),
    c.OP_ID,
    text("piece_type", "Such as Memcpy, Reduce_Inline, Notify_Wait or Notify_Record."),
    integer("plane_id", "Plane (parallel lane) of the op."),
    *c.POSITIONS,
    c.SIZE,
    text("transport", "SDMA, RDMA or LOCAL."),
    c.LINK_TYPE,
    *c.SPAN,
    c.TASK_KEY,
)

COMMUNICATION_OPS = _detail(
    "communication_ops",
    "One row per communication op on one rank. A rank without kernels gets its rows from the "
    "vendor's analysis, with starts good to about 15 us.",
    ("start_ns", "op_id"),
    c.OP_ID,
    c.STEP,
    c.OP_NAME,
    c.OP_TYPE,
    c.OP_KIND,
    *c.GROUP,
    *c.SPAN,
    text("algorithm", "Such as MESH-RING."),
    text("data_type", "Type of the elements, such as FP32."),
    integer("element_count", "Number of elements."),
    integer("size_bytes", "Elements times their size."),
    flag("relay", "It borrowed another device's link."),
    flag("retry", "It was retransmitted."),
    integer("group_size", "Members of the group, where the profiler records it."),
    integer("peer_position", "For a point-to-point op with one peer, the position of that peer."),
    integer("waited_for_position", "The peer of its longest Notify_Wait piece."),
    integer("waited_for_ns", "Length of that piece."),
    integer("vendor_transit_ns", "The vendor's transit time, from the main plane alone."),
    integer("vendor_wait_ns", "The vendor's wait time, from the main plane alone."),
    integer("vendor_synchronization_ns", "The vendor's wait before the first transfer."),
    integer("vendor_idle_ns", "The rest of the op's time, by the vendor's figures."),
    real("vendor_wait_ratio", "The vendor's wait / (wait + transit)."),
)

API_STATISTICS = _detail(
    "api_statistics",
    "One row per host API at one level: time on the host. Levels nest; do not add them up.",
    ("level", "name"),
    *c.API,
    c.CALLS,
    *c.TOTALS,
    c.VARIANCE,
)

API_DEVICE_TIME = _detail(
    "api_device_time",
    "One row per host API: the device tasks that it started, as msprof-analyze sums them. A "
    "collective counts with all its pieces and its wrapper, so totals can exceed the step.",
    ("name",),
    c.API_NAME,
    integer("tasks", "Number of device tasks."),
    *c.TOTALS,
)

OP_STATISTICS = _detail(
    "op_statistics",
    "One row per operator type on one core type. Compute kernels only.",
    ("op_type", "task_type"),
    _STATISTIC_OP_TYPE,
    c.TASK_TYPE,
    *c.DISTRIBUTION,
    real("share", "Share of the capture's summed kernel time, 0 to 1."),
)

CLUSTER_FOPS = _detail(
    "cluster_fops",
    "One row per operator type in one iteration: operations counted by the hardware. Needs the "
    "ArithmeticUtilization counters.",
    ("model_id", "iteration_id", "op_type"),
    c.MODEL_ID,
    _FOPS_ITERATION,
    _STATISTIC_OP_TYPE,
    _OP_COUNT,
    _FOPS,
    real("share", "Share of the iteration's operations, 0 to 1; NULL if it has none."),
    integer("total_time_ns", "Core time; a mix kernel counts with its longer side."),
)

FOPS_TOTALS = _detail(
    "fops_totals",
    "One row per iteration: all operations counted by the hardware.",
    ("model_id", "iteration_id"),
    c.MODEL_ID,
    _FOPS_ITERATION,
    _OP_COUNT,
    _FOPS,
    integer("total_time_ns", "Core time of the kernels counted."),
    real("tflops", "fops over that time, in 10^12 a second."),
)

DATA_QUEUE_BATCHES = _detail(
    "data_queue_batches",
    "One row per batch that MindSpore's input pipeline queued.",
    ("batch", "lap"),
    integer("batch", "Batch number."),
    integer("lap", "Batch numbers can start again. This counts the uses of one, from 1."),
    integer("get_ns", "Time to get the batch from the pipeline."),
    integer("push_ns", "Time to push it to the device."),
    integer("total_ns", "Time for both."),
    integer("depth", "Entries in the queue; 0 is empty."),
    integer("capacity", "Entries that the queue can hold."),
)

DATA_QUEUE_SUMMARY = _detail(
    "data_queue_summary",
    "One row per capture with data-pipeline files: whether training waits for its input. Each "
    "stage is `normal`, `warning`, or NULL if the files say nothing of it.",
    (),
    integer("queue_batches", "Batches with a recorded queue depth."),
    integer("queue_empty", "Of those, the ones that found the queue empty."),
    integer("queue_full", "Of those, the ones that found it full."),
    real("get_avg_ns", "Mean time to get a batch."),
    real("push_avg_ns", "Mean time to push a batch."),
    real("total_avg_ns", "Mean time for both."),
    integer("get_next_batches", "Fetches by the device."),
    integer("get_next_empty", "Fetches that found no batch ready."),
    real("get_next_avg_ns", "Mean wait of a fetch."),
    text("data_process", "Verdict on loading and augmenting the data."),
    text("device_queue_op", "Verdict on the op that sends batches."),
    text("tdt", "Verdict on the channel to the device."),
    text("get_next", "Verdict on the device's fetch."),
    text("fpbp", "Verdict on the forward and backward pass, without data sinking."),
)

STEPS = _detail(
    "steps",
    "One row per step, as the host marked it; the device lags behind. Without such a mark, the "
    "step spans its kernels.",
    ("step",),
    c.STEP,
    *c.SPAN,
    Column(
        "source",
        "VARCHAR",
        "`marked` by the framework, an `iteration` of a graph, taken from the rank's `peers`, "
        "`named` by --step-marker, `annotated` by a server, or `inferred` from the kernels.",
        default="'marked'",
    ),
    c.COMPLETE,
    text("phase", "In serving, `prefill`, `decode` or `mixed`; otherwise NULL."),
)

STEP_BREAKDOWN = _detail(
    "step_breakdown",
    "One row per step: where its time went. preparing + computing + exposed_communication + free "
    "+ tail = step, with a NULL part as 0.",
    ("step",),
    c.STEP,
    integer(
        "step_ns",
        "Length on the host, or on the device if that falls behind from step to step. Without "
        "step marks, from its start to its last kernel.",
    ),
    c.PREPARING,
    *c.STEP_PARTS,
    integer("tail_ns", "What remains after the last kernel; negative if the host ran ahead."),
    integer("exposed_p2p_ns", "Point-to-point communication that no computing hid."),
    c.BUBBLE,
    integer("stage_ns", "The vendor's stage: first to last kernel, less the bubble."),
    integer("device_start_ns", "Start of the step's first kernel."),
    text("source", "`kernels`, or `vendor` for a rank that has only the vendor's figures."),
    integer("fused_communication_ns", "The part of computing_ns in kernels that also communicate."),
    c.COMPLETE,
)

COMMUNICATION_BY_ROLE = _detail(
    "communication_by_role",
    "One row per role of a group in a step: its share of the exposed communication, waits "
    "included. Roles that are active at one time share it equally.",
    ("step", "role"),
    c.STEP,
    text("role", "Such as dp, tp or pp; NULL without metadata or without kernels."),
    integer("exposed_ns", "A step's rows add up to its exposed_communication_ns."),
)

IDLE_GAPS = _detail(
    "idle_gaps",
    "One row per gap in a step in which no kernel or communication op ran.",
    ("start_ns", "step"),
    c.STEP,
    *c.SPAN,
    _IDLE_CAUSE,
    text("event", "Name of the event that covers the gap."),
    Column(
        "part",
        "VARCHAR",
        "`preparing` before the step's first kernel, `tail` after its last, or else `free`.",
        default="'free'",
    ),
)

IDLE_TIME = _detail(
    "idle_time",
    "One row per step and cause of idleness: in its preparing time, its free time and its tail.",
    ("step", "cause"),
    c.STEP,
    _IDLE_CAUSE,
    integer("gaps", "Number of gaps."),
    integer("total_ns", "Their summed length."),
    text("longest_event", "The event that covers the longest of them."),
    integer("free_ns", "The part of total_ns between the step's first kernel and its last."),
)

MEMORY_PEAKS = _detail(
    "memory_peaks",
    "One row per memory component: the most it held.",
    ("component",),
    text("component", "As in memory_records."),
    integer("allocated_bytes", "Most bytes allocated."),
    integer("reserved_bytes", "Most bytes reserved."),
    integer("active_bytes", "Most bytes active."),
    integer("time_ns", "When allocation, or else reservation, first reached its peak."),
)

MEMORY_AT_PEAK = _detail(
    "memory_at_peak",
    "One row per op and module: what it holds at the peak of the framework's allocator. The rows "
    "add up to that peak.",
    ("name", "module"),
    text("name", "The op that allocated it; NULL for what predates the capture."),
    _MODULE,
    integer("blocks", "Number of blocks; NULL for what predates the capture."),
    integer("size_bytes", "Their size."),
)

HARDWARE = _detail(
    "hardware",
    "One row per capture: the device's cores and peak speed, as recorded or as estimated.",
    (),
    integer("cube_cores", "Number of cube cores."),
    integer("vector_cores", "Number of vector cores; NULL unless recorded or implied by the chip."),
    integer("mhz", "Nominal frequency."),
    real("peak_tflops", "FP16 peak in 10^12 a second: cube cores x frequency x 8192, or a GPU's."),
    text("source", "Where the peak comes from: `setting`, `device_info` or `estimate`."),
    integer("memory_gb_per_s", "Bandwidth of its memory, as assumed for its model."),
    integer(
        "memory_bytes", "Size of its memory. An NPU's is assumed from its cores and frequency."
    ),
)

MFU = _detail(
    "mfu",
    "One row per step: model FLOPs utilisation, from kernel shapes. Needs level 1. Kernels with "
    "no formula count as no FLOPs, so read step_mfu beside covered_share.",
    ("step",),
    c.STEP,
    real("flops", "FLOPs of the matmul, convolution and attention kernels."),
    real("matmul_flops", "FLOPs of the matmul kernels."),
    real("attention_flops", "An estimate: shapes show neither the layout nor the mask mode."),
    integer("matmul_ns", "Time in the matmul kernels counted."),
    real("matmul_mfu", "matmul_flops over what the device could do in matmul_ns, 0 to 1."),
    real("step_mfu", "flops over what the device could do in the whole step, 0 to 1."),
    real("covered_share", "Share of compute kernel time that has a FLOPs formula, 0 to 1."),
)
