"""Columns that several tables share, each defined once."""

from rankhouse.schemas.model import Column, integer, real, text

SEQ = integer("seq", "Position of the row in its source, from 0.")
STEP = integer("step", "Training step; -1 if the capture marks none, NULL outside every step.")
TIME = integer("time_ns", "When it was recorded, in ns since the Unix epoch.")
START = integer("start_ns", "Start, in ns since the Unix epoch on the rank's own host clock.")
END = integer("end_ns", "End, in ns since the Unix epoch on the rank's own host clock.")
DURATION = integer("duration_ns", "Length; NULL where the source has an end before the start.")
SPAN = (START, DURATION, Column(END.name, END.type, END.doc, formula="start_ns + duration_ns"))

THREAD_ID = integer("thread_id", "Host thread.")
CONNECTION_ID = integer("connection_id", "Joins a host call to the device work that it launched.")
TASK_KEY = integer("task_key", "Joins a task to its kernel or piece. A replayed graph repeats it.")
STREAM_ID = integer("stream_id", "Device stream.")
TASK_ID = integer("task_id", "Number of the task in its stream. It wraps around to 0.")
BATCH_ID = integer(
    "batch_id", "Counts how often task_id has wrapped. Only `sqlite/` folders have it."
)
CONTEXT_ID = integer("context_id", "Sub-task of one launch; NULL if the launch has none.")
MODEL_ID = integer("model_id", "Graph that the work belongs to; NULL outside graph mode.")
ITERATION_ID = integer("iteration_id", "Iteration of the model, from 1.")

KERNEL_NAME = text("kernel_name", "Name of the kernel; NULL for events, copies and the like.")
KERNEL_TYPE = text("kernel_type", "The graph's type for the task, else the runtime's.")
HOST_TYPE = text("host_type", "Task type as the host's runtime recorded it.")
DEVICE_TYPE = text("device_type", "Task type as the device recorded it.")
OP_TYPE = text("op_type", "Operator type, such as MatMulV2. Level 0 records none for kernels.")
TASK_TYPE = text("task_type", "Core type, such as AI_CORE or MIX_AIC, or COMMUNICATION.")
INPUT_SHAPES = text("input_shapes", "Input shapes: `;` between tensors, `,` between dimensions.")
INPUT_DATA_TYPES = text("input_data_types", "Data type of each input, with `;` between.")
KERNEL_TRAITS = (
    integer("block_dim", "Blocks that the kernel was split into."),
    integer("mix_block_dim", "Blocks on the second core type of a mix kernel."),
    text("op_state", "`dynamic` or `static` shapes."),
    text("hf32_eligible", "`YES` if the kernel may use the HF32 format, else `NO`."),
    INPUT_SHAPES,
    INPUT_DATA_TYPES,
    text("input_formats", "Memory format of each input, such as ND, with `;` between."),
    text("output_shapes", "Output shapes, written as the input shapes are."),
    text("output_data_types", "Data type of each output."),
    text("output_formats", "Memory format of each output."),
)

OP_NAME = text("name", "Name of the communication op, such as hcom_allReduce__865_2_1.")
OP_ID = integer("op_id", "Id of the communication op within its capture.")
OP_KIND = text("kind", "`collective` or `p2p`.")
GROUP_NAME = text("group_name", "Name of the communication group, where the capture has it.")
GROUP_HASH = text(
    "group_hash",
    "The vendor's id of the group: an unsigned 64-bit number as text, or only its last three "
    "digits where the capture has no more.",
)
ROLE = text("role", "What the framework uses the group for, such as dp, tp or pp.")
LINK_TYPE = text("link_type", "LOCAL, HCCS, HCCS_SW, PCIE, SIO or RDMA.")
SRC_POSITION = integer("src_position", "Position in the group of the rank that recorded it.")
DST_POSITION = integer("dst_position", "Position in the group of the peer.")
SIZE = integer("size_bytes", "Bytes moved.")
TRANSIT = integer("transit_ns", "Time spent moving data.")
BANDWIDTH = real("gb_per_s", "Bandwidth in 10^9 bytes a second.")

API_LEVEL = text("level", "Layer of the call: acl, node, model, runtime or communication.")
API_NAME = text("name", "Name of the call.")
CALLS = integer("calls", "Number of calls.")
TOTAL = integer("total_ns", "Sum of the durations; overlapping ones each count in full.")
AVG = real("avg_ns", "Mean duration.")
MIN = integer("min_ns", "Shortest duration.")
MAX = integer("max_ns", "Longest duration.")
VARIANCE = real("variance_ns2", "Population variance of the durations, in ns squared.")
DISTRIBUTION = (
    CALLS,
    TOTAL,
    AVG,
    real("stddev_ns", "Sample standard deviation of the durations; NULL for one call."),
    MIN,
    real("q1_ns", "First quartile, interpolated linearly."),
    real("median_ns", "Median, interpolated linearly."),
    real("q3_ns", "Third quartile, interpolated linearly."),
    MAX,
)

COMPUTING = integer("computing_ns", "Time during which at least one compute kernel ran.")
COMMUNICATION = integer("communication_ns", "Time during which a communication op ran.")
OVERLAPPED = integer("overlapped_ns", "Time during which both ran.")
EXPOSED = integer("exposed_communication_ns", "Communication that no computing hid.")
FREE = integer("free_ns", "Time between the first and the last kernel in which neither ran.")
BUBBLE = integer("bubble_ns", "The vendor's bubble: time in ops named hcom_receive.")
PREPARING = integer("preparing_ns", "From the host's start of the step to its first kernel.")

COMPLETE = Column(
    "complete",
    "BOOLEAN",
    "False if the step was cut short or has lost device rows. Means and rules leave it out.",
    default="true",
)

# Columns that come together in several tables.
TASK_IDS = (STREAM_ID, TASK_ID, BATCH_ID, CONTEXT_ID, MODEL_ID, ITERATION_ID, CONNECTION_ID)
STEP_PARTS = (COMPUTING, COMMUNICATION, OVERLAPPED, EXPOSED, FREE)
TOTALS = (TOTAL, AVG, MIN, MAX)
MATCHED_OP = (STEP, OP_NAME, OP_TYPE, OP_KIND, GROUP_HASH)
ANALYSED_OP = (STEP, OP_NAME, GROUP_HASH)
LINK = (STEP, GROUP_HASH, SRC_POSITION, DST_POSITION)
TRAFFIC = (LINK_TYPE, SIZE, TRANSIT)
GROUP = (GROUP_NAME, GROUP_HASH)
API = (API_LEVEL, API_NAME)
POSITIONS = (SRC_POSITION, DST_POSITION)
ITERATION = (MODEL_ID, ITERATION_ID)
INTERVAL = (START, DURATION)
EXTENT = (START, END)
