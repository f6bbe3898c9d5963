"""The task tables of msprof's `sqlite/` folders."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .database import Row, new_database
from .hardware import CUBE_CORES, FREQUENCY_MHZ, MODEL_ID, NO_ID, VECTOR_CORES

_STREAM_ID = 2
_THREAD_ID = 40_000
_WHOLE_RUN = -1
_NO_BATCH = -1
_TASKS_PER_INSERT = 10_000
_WRAPPER_MARGIN_NS = 500

_TENSOR_COLUMNS = (
    "tensor_num INTEGER, input_formats TEXT, input_data_types TEXT, input_shapes TEXT, "
    "output_formats TEXT, output_data_types TEXT, output_shapes TEXT"
)
_TENSORS = (3, "ND;ND", "FLOAT16;FLOAT16", '"1024,1024;1024,1024"', "ND", "FLOAT16", '"1024,1024"')
_CUBE_COUNTERS = ("total_time", "total_cycles", "mac_fp16_ratio", "mac_int8_ratio")
_VECTOR_RATIOS = ("vec_fp32_ratio", "vec_fp16_ratio", "vec_int32_ratio", "vec_misc_ratio")


@dataclass(slots=True)
class Task:
    """A kernel of an msprof run. Times are nanoseconds on the host's monotonic clock."""

    number: int
    task_id: int
    batch_id: int
    op_type: str
    task_type: str
    start_ns: int
    duration_ns: int
    wait_ns: int
    cube_fops: int
    vector_fops: int

    @property
    def context_id(self) -> int:
        return 0 if self.task_type == "MIX_AIC" else NO_ID

    @property
    def op_name(self) -> str:
        return f"Default/network/{self.op_type}-op{self.task_id}"

    @property
    def blocks(self) -> tuple[int, int]:
        if self.task_type == "AI_VECTOR_CORE":
            return VECTOR_CORES, 0
        return CUBE_CORES, VECTOR_CORES if self.task_type == "MIX_AIC" else 0

    @property
    def host_type(self) -> str:
        return "KERNEL_AIVEC" if self.task_type == "AI_VECTOR_CORE" else "KERNEL_AICORE"


def write_task_tables(
    host: Path, device: Path, device_id: int, platform: str, tasks: Iterable[Task]
) -> None:
    """Fill the four databases in one pass, holding only a bounded number of tasks."""
    with ExitStack() as stack:
        ascend_task, op_summary, ge_info, runtime = (
            stack.enter_context(new_database(folder / "sqlite" / f"{name}.db"))
            for folder, name in (
                (device, "ascend_task"),
                (device, "ai_core_op_summary"),
                (host, "ge_info"),
                (host, "runtime"),
            )
        )
        ascend_task.create(
            "AscendTask",
            "model_id INTEGER, index_id INTEGER, stream_id INTEGER, task_id INTEGER, "
            "context_id INTEGER, batch_id INTEGER, start_time NUMERIC, duration NUMERIC, "
            "host_task_type TEXT, device_task_type TEXT, connection_id INTEGER",
        )
        op_summary.create(
            "ge_summary",
            "model_id INTEGER, task_id INTEGER, stream_id INTEGER, op_name TEXT, op_type TEXT, "
            "op_state TEXT, block_num INTEGER, mix_block_num INTEGER, task_type TEXT, "
            f"{_TENSOR_COLUMNS}, index_id INTEGER, timestamp TEXT, batch_id INTEGER, "
            "context_id INTEGER, op_flag TEXT",
        )
        op_summary.create(
            "task_time",
            "task_id INTEGER, stream_id INTEGER, start_time INTEGER, duration_time INTEGER, "
            "wait_time INTEGER, task_type INTEGER, index_id INTEGER, model_id INTEGER, "
            "batch_id INTEGER, subtask_id INTEGER",
        )
        op_summary.create("ai_core_metrics", _metrics_columns(platform))
        ge_info.create(
            "TaskInfo",
            "model_id INTEGER, op_name TEXT, stream_id INTEGER, task_id INTEGER, "
            "block_num INTEGER, mix_block_num INTEGER, op_state TEXT, task_type TEXT, "
            "op_type TEXT, index_id INTEGER, thread_id INTEGER, timestamp NUMERIC, "
            f"batch_id INTEGER, {_TENSOR_COLUMNS}, device_id INTEGER, context_id INTEGER, "
            "op_flag TEXT, hashid TEXT",
        )
        runtime.create(
            "HostTask",
            "model_id INTEGER, request_id INTEGER, stream_id INTEGER, task_id INTEGER, "
            "context_ids TEXT, batch_id INTEGER, task_type TEXT, kernel_name TEXT, "
            "device_id INTEGER, timestamp NUMERIC, connection_id INTEGER, thread_id NUMERIC",
        )
        remaining = iter(tasks)
        while chunk := list(islice(remaining, _TASKS_PER_INSERT)):
            ascend_task.append("AscendTask", _ascend_task_rows(chunk))
            op_summary.append("ge_summary", map(_ge_summary_row, chunk))
            op_summary.append("task_time", _task_time_rows(chunk))
            op_summary.append("ai_core_metrics", (_metrics_row(task, platform) for task in chunk))
            ge_info.append("TaskInfo", (_task_info_row(task, device_id) for task in chunk))
            runtime.append("HostTask", (_host_task_row(task, device_id) for task in chunk))


def _executions(tasks: list[Task]) -> Iterator[tuple[Task, int, int, int]]:
    """Yield context, start and duration. A mix kernel comes with a second, enclosing, row."""
    for task in tasks:
        if task.context_id != NO_ID:
            margin_ns = _WRAPPER_MARGIN_NS
            yield task, NO_ID, task.start_ns - margin_ns, task.duration_ns + 2 * margin_ns
        yield task, task.context_id, task.start_ns, task.duration_ns


def _ascend_task_rows(tasks: list[Task]) -> Iterator[Row]:
    for task, context_id, start_ns, duration_ns in _executions(tasks):
        ids = _STREAM_ID, task.task_id, context_id, task.batch_id
        types = task.host_type, "MIX_AIC" if context_id == 0 else "AI_CORE"
        yield MODEL_ID, _WHOLE_RUN, *ids, start_ns, duration_ns, *types, task.number


def _task_time_rows(tasks: list[Task]) -> Iterator[Row]:
    for task, context_id, start_ns, duration_ns in _executions(tasks):
        times = start_ns, duration_ns, task.wait_ns
        ids = _WHOLE_RUN, MODEL_ID, task.batch_id, context_id
        yield task.task_id, _STREAM_ID, *times, task.task_type, *ids


def _host_ticks(task: Task) -> int:
    """When the host launched a task, on its 100 MHz counter."""
    return (task.start_ns - 50_000) // 10


def _ge_summary_row(task: Task) -> Row:
    op = task.op_name, task.op_type, "dynamic", *task.blocks, task.task_type
    launch = _WHOLE_RUN, _host_ticks(task), task.batch_id, task.context_id
    return MODEL_ID, task.task_id, _STREAM_ID, *op, *_TENSORS, *launch, "NO"


def _task_info_row(task: Task, device_id: int) -> Row:
    op = task.op_name, _STREAM_ID, task.task_id, *task.blocks, "dynamic", task.task_type
    launch = _WHOLE_RUN, _THREAD_ID, _host_ticks(task), task.batch_id
    return MODEL_ID, *op, task.op_type, *launch, *_TENSORS, device_id, task.context_id, "NO", "N/A"


def _host_task_row(task: Task, device_id: int) -> Row:
    ids = _STREAM_ID, task.task_id, str(task.context_id), task.batch_id
    launch = device_id, _host_ticks(task), task.number, _THREAD_ID
    return MODEL_ID, _WHOLE_RUN, *ids, task.host_type, task.op_name, *launch


def _metrics_columns(platform: str) -> str:
    counters: tuple[str, ...] = (*_CUBE_COUNTERS, *_VECTOR_RATIOS, "cube_fops", "vector_fops")
    if platform == "15":
        counters = (*_CUBE_COUNTERS, "cube_fops")
    if platform == "1":
        ids = "task_id INT, stream_id INT, core_type INT, batch_id INT"
    else:
        counters = tuple(f"{core}_{name}" for core in ("aic", "aiv") for name in counters)
        ids = (
            "task_id INT, stream_id INT, subtask_id INT, task_type INT, start_time INT, "
            "end_time INT, ffts_type INT, core_type INT, batch_id INT"
        )
    return ", ".join([*(f"{name} NUMERIC" for name in counters), ids])


def _metrics_row(task: Task, platform: str) -> Row:
    if platform == "1":
        counters = _counters(
            platform, task.duration_ns, CUBE_CORES, task.cube_fops, task.vector_fops
        )
        return *counters, task.task_id, _STREAM_ID, 0, _NO_BATCH
    is_vector = task.task_type == "AI_VECTOR_CORE"
    cube_ns = 0 if is_vector else task.duration_ns
    vector_ns = 0 if task.task_type == "AI_CORE" else task.duration_ns
    return (
        *_counters(platform, cube_ns, CUBE_CORES, task.cube_fops, 0),
        *_counters(platform, vector_ns, VECTOR_CORES, 0, task.vector_fops),
        *(task.task_id, _STREAM_ID, task.context_id, 0),
        *(task.start_ns, task.start_ns + task.duration_ns),
        *(0, int(is_vector), task.batch_id),
    )


def _counters(platform: str, time_ns: int, cores: int, cube_fops: int, vector_fops: int) -> Row:
    cycles = time_ns * cores * FREQUENCY_MHZ // 1000
    cube = time_ns / 1000, cycles, 0.65 if cube_fops else 0, 0
    if platform == "15":
        return *cube, cube_fops
    return *cube, 0, 0.4 if vector_fops else 0, 0, 0, cube_fops, vector_fops
