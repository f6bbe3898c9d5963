"""The kinds of file that an Ascend capture can have. The `layout` modules know their names."""

from enum import StrEnum, auto
from functools import partial
from pathlib import Path

from rankhouse.sources.source import Source

Files = dict[str, tuple[Path, ...]]
ascend_source = partial(Source, "ascend", vendor="ascend")
ANALYZER_DB = "communication_analyzer.db"  # MindSpore copies it from msprof's folder


class Role(StrEnum):
    """Manifests store these names, so none may be renamed."""

    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name

    # A framework rank's
    PROFILER_DB = auto()
    ANALYSIS_DB = auto()
    PROFILER_INFO = auto()
    METADATA = auto()
    KERNEL_CSV = auto()
    API_CSV = auto()
    STEP_CSV = auto()
    COMMUNICATION_JSON = auto()
    MATRIX_JSON = auto()
    MEMORY_CSV = auto()
    OPERATOR_MEMORY_CSV = auto()
    MODULE_MEMORY_CSV = auto()
    OPERATOR_CSV = auto()
    L2_CACHE_CSV = auto()
    TRACE = auto()

    # msprof's
    DEVICE_INFO = auto()
    SAMPLE = auto()
    START_INFO = auto()
    HOST_START_INFO = auto()
    HOST_INFO = auto()
    HOST_CLOCK_LOG = auto()
    END_INFO = auto()
    ASCEND_TASK_DB = auto()
    OP_SUMMARY_DB = auto()
    MEMORY_COPY_DB = auto()
    GE_INFO_DB = auto()
    GE_HASH_DB = auto()
    RUNTIME_DB = auto()
    API_EVENT_DB = auto()
    HCCL_DB = auto()
    ANALYZER_DB = auto()
    MSPROF_DB = auto()
    TASK_TIME_CSV = auto()
    OP_SUMMARY_CSV = auto()
    CLUSTER_RANK_DB = auto()
    CLUSTER_STEPS_DB = auto()

    # MindSpore's data pipeline
    QUEUE = auto()
    GET_NEXT = auto()


# The files that can hold a capture's device work, richest first, with their `captures.format`.
DEVICE_FORMS: dict[str, str] = {
    Role.PROFILER_DB: "db",
    Role.KERNEL_CSV: "text",
    Role.ASCEND_TASK_DB: "msprof_sqlite",
    Role.OP_SUMMARY_DB: "msprof_sqlite",
    Role.MSPROF_DB: "msprof_db",
    Role.OP_SUMMARY_CSV: "msprof_csv",
    Role.TASK_TIME_CSV: "msprof_csv",
    Role.TRACE: "text",
    Role.MEMORY_COPY_DB: "msprof_sqlite",
}
OTHER_FORMS: dict[str, str] = {
    Role.ANALYSIS_DB: "text",
    Role.STEP_CSV: "text",
    Role.API_EVENT_DB: "msprof_sqlite",
    Role.QUEUE: "minddata",
    Role.GET_NEXT: "minddata",
}


def is_msprof_device(source: Source) -> bool:
    return source.device_id is not None and not is_one_of_several(source)


def is_one_of_several(source: Source) -> bool:
    """Whether it is one device of a framework process that used several."""
    own_files = (Role.PROFILER_DB, Role.STEP_CSV, Role.ANALYSIS_DB, Role.KERNEL_CSV)
    return source.device_id is not None and source.has(*own_files)
