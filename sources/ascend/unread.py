"""Name the profiler's files that are recognised, but not read.

A file that only repeats what was read from another form is not named.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas import raw, recorded
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Table
from rankhouse.sources.ascend.roles import Role, is_msprof_device
from rankhouse.sources.format import Reading
from rankhouse.sources.io.compression import GZ, unzipped_name
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.source import Source

_NAMES_SHOWN = 12
_KERNEL_LISTS = (Role.MSPROF_DB, Role.ASCEND_TASK_DB, Role.OP_SUMMARY_DB, Role.OP_SUMMARY_CSV)


class _Kind(NamedTuple):
    name: re.Pattern[str]
    why: str
    repeats: Collection[Table] = ()  # it adds nothing to a capture with rows in one of these
    is_loss: bool = False  # the diagnosis lacks something without it


def _named(stems: str, endings: str) -> re.Pattern[str]:
    return re.compile(rf"({stems})(_\d+)*(_slice_\d+)?(_\d+)?\.({endings}){GZ}", re.IGNORECASE)


MINDINSIGHT_FILE = re.compile(
    r"(ai(core|cpu)_intermediate|output_(timeline_data|op_compute_time)|framework_raw|hccl_raw|flops"
    rf"|flops_summary|step_trace_(raw|point_info)|ascend_timeline_[a-z]+)_(?P<rank>\d+)\w*"
    rf"\.(csv|txt|json){GZ}"
)
_MINDINSIGHT = _Kind(
    MINDINSIGHT_FILE,
    "these operator and step files are in MindInsight's old layout. Ingest the PROF_* folder of "
    "the run, or profile again with a MindSpore that writes ASCEND_PROFILER_OUTPUT",
    [raw.KERNELS],
    is_loss=True,
)
_PACKED_DATABASE = _Kind(
    re.compile(r"(ascend_\w+_profiler|msprof)(_\d+)?\.db\.gz"),
    "a database cannot be read while gzipped. Unpack it",
    [raw.KERNELS],
    is_loss=True,
)
_TIMELINE = _Kind(
    _named("msprof|task_time|hccl", "json"),
    "of msprof's timeline, one file is read. Export the run as CSV or as a database",
    is_loss=True,
)
_NO_TABLE = "no table holds this kind of data"
_KINDS = (
    _MINDINSIGHT,
    _PACKED_DATABASE,
    _Kind(re.compile(r"(?!ascend_\w+_profiler|msprof)\w+\.db\.gz"), _PACKED_DATABASE.why),
    _Kind(
        _named("step_trace", "csv|json"),
        "iterations are read from a cluster import or a whole timeline",
        [recorded.STEPS, raw.ITERATIONS],
    ),
    _Kind(
        _named("hbm|llc|llc_read_write|soc_profiler", "csv|json|db"),
        "bandwidth is read from the unified database or a trace",
        [recorded.MEMORY_BANDWIDTH],
    ),
    _Kind(
        _named("npu_mem|npu_module_mem|memory_record|operator_memory|task_memory", "csv|db"),
        "memory is read from the unified database or a framework's CSVs",
        [recorded.MEMORY_RECORDS, recorded.MODULE_MEMORY, recorded.OPERATOR_MEMORY],
    ),
    _Kind(_named("l2cache", "db"), "the cache is read from its CSV", [recorded.L2_CACHE]),
    _Kind(
        _named("op_statistic", "csv"), "op statistics are computed from the kernels", [raw.KERNELS]
    ),
    _Kind(
        _named("(hccl|communication)_statistic", "csv"),
        "communication statistics are computed from the ops",
        [raw.COMMUNICATION_OPS],
    ),
    _Kind(
        _named("(acl|runtime_api|ge_op_execute)(_statistic)?", "csv|json"),
        "host calls are read from a database or a whole timeline",
        [recorded.HOST_CALLS],
    ),
    _Kind(
        _named("msprof_tx", "csv|json"),
        "marks are read from a database or a trace",
        [recorded.MARKERS],
    ),
    _Kind(_named("nic|roce|pcie|hccs|ddr|sio|qos", "csv|json|db"), _NO_TABLE),
    _Kind(
        _named(
            "static_op_mem|fusion_op|aicpu|aicpu_mi|dp|data_preprocess|dataset|dvpp|soc_pmu"
            "|ai_(vector_)?core_utilization|(host|process)_[a-z]+_usage|(cpu|sys_mem|process_mem)(_usage)?"
            "|os_runtime_statistic|pipeline_profiling|minddata_(pipeline_[a-z]+|cpu_utilization)",
            "csv|json",
        ),
        _NO_TABLE,
    ),
)


def name_unread_files(reading: Reading) -> list[str]:
    """Note the files that a capture's reading passed over, and return those that are a loss."""
    source = reading.source
    paths = _files_left_over(source)
    # Beside a CSV or a database, the other files of a timeline hold no further kernels.
    has_only_timeline = is_msprof_device(source) and not source.has(*_KERNEL_LISTS)
    by_reason: dict[tuple[str, bool], list[Path]] = {}
    for kind in (*_KINDS, *([_TIMELINE] if has_only_timeline else [])):
        if not any(reading.row_counts[table] for table in kind.repeats):
            found = [path for path in paths if kind.name.fullmatch(path.name)]
            by_reason.setdefault((kind.why, kind.is_loss), []).extend(found)
    lost = []
    for (why, is_loss), found in by_reason.items():
        if found:
            note = reading.notes.loss if is_loss else reading.notes.doubt
            note(source.folder, _message(found, why))
            lost += [path.name for path in found if is_loss]
    return lost


def unread_outside_captures(folder: Listing, pipelines: Iterable[Source]) -> list[Problem]:
    """Name the profiler's files in a folder, except those that its data pipelines will name."""
    problems, ranks = [], {source.rank for source in pipelines}
    for kind in (_MINDINSIGHT, _PACKED_DATABASE):
        found = [
            path for path, _ in folder.matches(kind.name) if not ranks or _is_foreign(path, ranks)
        ]
        if found:
            message = f"{folder.path.name}: {_message(found, kind.why)}"
            problems.append(Problem(str(folder.path), "warning", message))
    return problems


def _files_left_over(source: Source) -> list[Path]:
    """List the files in the capture's folders that it does not have, in any packing."""
    own = source.all_files()
    folders = {source.folder, *(path.parent for path in own)}
    folders |= {
        source.folder / name for name in ("ASCEND_PROFILER_OUTPUT", "timeline", "summary", "sqlite")
    }
    if is_msprof_device(source):
        folders.add(source.folder.parent / "mindstudio_profiler_output")
    taken = {path.with_name(unzipped_name(path.name)) for path in own}
    return [
        folder / name
        for folder in sorted(filter(Path.is_dir, folders))
        for name in Listing.of(folder).files
        if folder / unzipped_name(name) not in taken
        and not _is_foreign(folder / name, {source.rank})
        and (folder / name).stat().st_size
    ]


def _is_foreign(path: Path, ranks: Collection[int | None]) -> bool:
    """Whether it is a MindInsight file of some other rank. One folder holds those of all ranks."""
    name = MINDINSIGHT_FILE.fullmatch(path.name)
    return bool(name and None not in ranks and int(name["rank"]) not in ranks)


def _message(paths: list[Path], why: str) -> str:
    names = sorted({path.name for path in paths})
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"did not read {', '.join(names[:_NAMES_SHOWN])}{more}: {why}"
