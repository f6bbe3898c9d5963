"""Say what a capture lacks once it has been read, and how to get that from its raw data."""

import shlex

from rankhouse.schemas import raw, recorded
from rankhouse.sources.ascend.roles import Role, is_msprof_device
from rankhouse.sources.ascend.unread import name_unread_files
from rankhouse.sources.format import Reading
from rankhouse.sources.io.errors import NoDataError

_PARSE_CODE = {
    "pytorch": "from torch_npu.profiler.profiler import analyse; analyse({!r})",
    "mindspore": "from mindspore import Profiler; Profiler.offline_analyse({!r})",
}


def check_completeness(reading: Reading) -> None:
    source = reading.source
    tables = reading.row_counts.keys() - {recorded.ENVIRONMENT, recorded.PARALLEL_GROUPS}
    lost = name_unread_files(reading)
    if not tables:
        if lost:
            raise NoDataError(source.folder, f"its data is in files that are not read: {lost[0]}")
        if source.files and source.files.keys() <= {Role.QUEUE, Role.GET_NEXT}:
            raise NoDataError(
                source.folder, "its data-pipeline files have no lines that can be used"
            )
        raise NoDataError(
            source.folder,
            "has no parsed data: only side files, raw data or empty tables. If its raw data is "
            f"still there, parse it with: {_parse_command(reading)}",
        )
    if raw.KERNELS in tables or tables <= {raw.QUEUE_LINES, recorded.GET_NEXT_WAITS}:
        return
    if raw.COMMUNICATION_OPS in tables:
        reading.notes.loss(source.folder, "has communication ops but no compute kernels")
        return
    if raw.TASKS in tables:
        lack = (
            "has device tasks but no kernel descriptions (COMPUTE_TASK_INFO, ge_info.db or "
            "op_summary), so it has no kernel_details"
        )
    elif tables & {recorded.HOST_CALLS, recorded.FRAMEWORK_CALLS}:
        lack = "has host data but no device data, as when the NPU activity was not profiled"
    else:
        lack = "has no kernels (no database or kernel_details.csv), only summaries or memory files"
    reading.notes.loss(
        source.folder, f"{lack}. To parse its raw data again: {_parse_command(reading)}"
    )


def _parse_command(reading: Reading) -> str:
    folder = reading.source.folder
    if is_msprof_device(reading.source):
        return f"msprof --export=on --output={shlex.quote(str(folder.parent))}"
    code = _PARSE_CODE[reading.facts.framework or "pytorch"].format(str(folder))
    return f'python -c "{code}"'
