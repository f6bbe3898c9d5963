"""What a capture's own files say about it: one typed field for each column of `_captures`."""

from dataclasses import dataclass, field, fields
from typing import Any, get_args

from rankhouse.schemas.model import Column

VENDORS = ("ascend", "nvidia", "amd")
FRAMEWORKS = ("pytorch", "mindspore")
_SQL_TYPES: dict[object, str] = {int: "BIGINT", str: "VARCHAR", bool: "BOOLEAN"}


def _fact(doc: str, *, public: bool = True, default: Any = None) -> Any:
    return field(default=default, metadata={"doc": doc, "public": public})


@dataclass(slots=True)
class CaptureFacts:
    rank: int | None = None
    vendor: str | None = None
    device_id: int | None = _fact("Number of the device in its host.")
    path: str = _fact(
        "Absolute path of the capture; for msprof, its device_N folder; for a GPU, its file.",
        default="",
    )
    format: str | None = _fact(
        "Richest form read: db, text, msprof_sqlite, msprof_db, msprof_csv, minddata, kineto."
    )
    framework: str | None = _fact("`pytorch`, `mindspore` or NULL.")
    framework_version: str | None = _fact("Version of torch_npu or MindSpore.")
    cann_version: str | None = _fact("Version of CANN.")
    chip: str | None = _fact("Such as Ascend910B, or a GPU's name.")
    host: str | None = _fact("Name of the host.")
    host_id: str | None = _fact("Unique id of the host. Many hosts share a name such as `ubuntu`.")
    level: int | None = _fact("Profiler level: 0, 1 or 2.")
    status: str | None = _fact(
        "`loaded`, `partial` (problems says what it lacks) or `failed` (no rows)."
    )
    rank_source: str | None = _fact("`rank_id`, or `device_id` for a capture that records no rank.")
    counter_group: str | None = _fact("The hardware counters chosen, such as PipeUtilization.")
    with_stack: bool | None = _fact("Python stacks were recorded, which slows the host.")
    with_modules: bool | None = _fact("Module names were recorded, which slows the host.")
    record_shapes: bool | None = _fact("Framework shapes were recorded, which slows the host.")
    profile_memory: bool | None = _fact("Allocations were recorded, which slows the host.")
    world_size: int | None = _fact("Ranks in the job.")
    tensor_parallel_size: int | None = _fact("Size of a tensor-parallel group.")
    pipeline_parallel_size: int | None = _fact("Number of pipeline stages.")
    data_parallel_size: int | None = _fact("Size of a data-parallel group.")
    context_parallel_size: int | None = _fact("Size of a context-parallel group.")
    expert_parallel_size: int | None = _fact("Size of an expert-parallel group.")
    sequence_parallel: bool | None = _fact("Sequence parallelism was on.")

    platform: str | None = _fact("msprof's platform_version.", public=False)
    cube_cores: int | None = _fact("Cube cores of the device.", public=False)
    vector_cores: int | None = _fact("Vector cores of the device.", public=False)
    mhz: int | None = _fact("Nominal frequency of the cores.", public=False)
    memory_bytes: int | None = _fact("Size of the device's memory.", public=False)
    session_start_ns: int | None = _fact("When profiling began.", public=False)
    session_end_ns: int | None = _fact("When profiling ended.", public=False)
    listed_from_ns: int | None = _fact("task_summary omits tasks that ended earlier.", public=False)
    clock_offset_ns: int | None = _fact("Added to _tasks' times for epoch times.", public=False)
    cluster_import: str | None = _fact("The msprof cluster import that lists it.", public=False)

    def offer(self, **facts: int | str | bool | None) -> None:
        """Set those of these facts that are still unknown: the first file to state one wins."""
        for name, value in facts.items():
            if getattr(self, name) is None:
                setattr(self, name, value)

    def settle_rank(self) -> int:
        """Return the rank. If no file has stated one, the device id becomes the rank."""
        self.offer(rank_source="device_id" if self.rank is None else "rank_id")
        if self.rank is None:
            self.rank = self.device_id or 0
        return self.rank

    def as_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def fact_columns(*, public: bool) -> list[Column]:
    return [
        Column(each.name, _SQL_TYPES[(*get_args(each.type), each.type)[0]], each.metadata["doc"])
        for each in fields(CaptureFacts)
        if each.metadata.get("public") is public
    ]
