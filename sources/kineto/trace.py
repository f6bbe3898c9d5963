"""Read one trace into the base tables."""

from importlib.resources import files
from typing import Any

import pyarrow as pa

from rankhouse.schemas import raw, recorded
from rankhouse.sources.batches import Batch, Batches, batches_of_records
from rankhouse.sources.format import Reading
from rankhouse.sources.io.chrome_trace import open_events
from rankhouse.sources.io.errors import NoDataError
from rankhouse.sources.io.values import as_number, as_text, member
from rankhouse.sources.kineto.groups import find_groups

_YEAR_2001_NS = 10**18
_TABLES = (
    *(recorded.STEPS, recorded.HOST_CALLS, recorded.FRAMEWORK_CALLS, recorded.FRAMEWORK_LINKS),
    *(recorded.CALL_STACKS, recorded.MEMORY_RECORDS, recorded.OPERATOR_MEMORY),
    *(raw.TASKS, raw.KERNELS, raw.COMMUNICATION_OPS),
)
_OVERVIEW = """
SELECT
    count(*) AS events,
    count(*) FILTER (start_ns IS NULL) AS unstarted,
    count(*) FILTER (start_ns IS NOT NULL AND duration_ns IS NULL) AS unended,
    min(start_ns) AS first_ns,
    bool_or(kind = 'runtime' AND starts_with(name, 'hip')) AS calls_hip,
    bool_or(kind = 'runtime' AND starts_with(name, 'cuda')) AS calls_cuda,
    bool_or(kind = 'python' OR call_stack IS NOT NULL) AS with_stack,
    count(input_dims) > 0 AS record_shapes,
    bool_or(kind = 'memory') AS profile_memory
FROM events
"""
_DEVICES = """
SELECT device, count(*) FILTER (kind = 'KERNEL') AS kernels FROM events
WHERE device IS NOT NULL GROUP BY device ORDER BY kernels DESC, count(*) DESC, device
"""


class Trace:
    """Opening a trace parses it, and fills in the capture's facts."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._path = reading, reading.source.folder
        self._events = reading.enter_context(
            open_events(self._path, _script("events"), reading.scratch, reading.memory_bytes)
        )
        self._distributed = member(self._events.members, "distributedInfo")
        (self._overview,) = self._records(_OVERVIEW)
        self._device = self._busiest_device()
        self._identify()

    def read(self) -> Batches:
        self._check_events()
        own = "true" if self._device is None else f"coalesce(device = {self._device}, true)"
        self._events.run(
            f"CREATE VIEW timed AS SELECT * REPLACE (start_ns + {self._base_ns()} AS start_ns) "
            f"FROM events WHERE start_ns IS NOT NULL AND {own}"
        )
        for script in ("work", "collectives", "memory"):
            self._events.run(_script(script))
        yield from self._groups()
        for table in _TABLES:
            for columns in self._events.columns(table.name.lstrip("_"), table.column_names):
                yield Batch(table, columns)
        self._note_gaps()

    def _records(self, sql: str) -> list[dict[str, Any]]:
        return list(self._events.table(sql).to_pylist())

    def _busiest_device(self) -> int | None:
        busiest, *others = self._records(_DEVICES) or [{"device": None}]
        if unread := [each["device"] for each in others if each["kernels"]]:
            self._reading.notes.loss(
                self._path, f"only its device {busiest['device']} is read, and not {unread}"
            )
        return as_number(busiest["device"])

    def _identify(self) -> None:
        facts, members = self._reading.facts, self._events.members
        if (rank := as_number(self._distributed.get("rank"))) is not None:
            facts.rank = rank  # it outweighs the file's name
        device = self._device_properties()
        chip = as_text(device.get("name"))
        facts.offer(
            format="kineto",
            vendor=self._vendor(chip or ""),
            chip=chip,
            memory_bytes=as_number(device.get("totalGlobalMem")) or None,
            device_id=self._device,
            host=as_text(members.get("host_name")),
            world_size=as_number(self._distributed.get("world_size")) or None,
            with_modules=bool(members["with_modules"]) if "with_modules" in members else None,
            **{n: self._overview[n] for n in ("with_stack", "record_shapes", "profile_memory")},
        )

    def _device_properties(self) -> dict[str, Any]:
        """On ROCm the kernels' device numbers count the CPUs too, so any listed GPU may serve."""
        members = self._events.members
        listed = members.get("deviceProperties") or members.get("computeProperties")
        devices = [d for d in listed if isinstance(d, dict)] if isinstance(listed, list) else []
        devices.sort(key=lambda device: device.get("id") != self._device)
        return devices[0] if devices else {}

    def _vendor(self, chip: str) -> str | None:
        members = self._events.members
        if self._overview["calls_hip"] or "hip_runtime_version" in members or "AMD" in chip:
            return "amd"
        if self._overview["calls_cuda"] or "cuda_runtime_version" in members or "NVIDIA" in chip:
            return "nvidia"
        return None

    def _check_events(self) -> None:
        counts = self._overview
        if counts["first_ns"] is None:
            raise NoDataError(self._path, "has no timed ops, calls or kernels")
        for count, cause in (
            ("unstarted", "have no usable start (ts); skipped"),
            ("unended", "have a negative or missing length (dur); read as NULL"),
        ):
            if counts[count]:
                message = f"{counts[count]:,} of {counts['events']:,} events {cause}"
                self._reading.notes.loss(self._path, message)

    def _base_ns(self) -> int:
        if self._overview["first_ns"] >= _YEAR_2001_NS:
            return 0
        if not (base_ns := as_number(self._events.members.get("baseTimeNanoseconds"))):
            self._reading.notes.doubt(
                self._path, "its times do not count from 1970, and are kept as they are"
            )
        return base_ns or 0

    def _groups(self) -> Batches:
        used = self._records(
            "SELECT DISTINCT group_name, description, listed_ranks, group_size FROM collectives "
            "ORDER BY ALL"
        )
        groups = find_groups(self._distributed, used)
        keys = {"group_name": [g.name for g in groups], "group_hash": [g.key for g in groups]}
        self._events.add("group_keys", pa.table(keys, pa.schema(dict.fromkeys(keys, pa.string()))))
        rank = self._reading.facts.settle_rank()
        return batches_of_records(recorded.PARALLEL_GROUPS, [group.row(rank) for group in groups])

    def _note_gaps(self) -> None:
        notes, counts = self._reading.notes, self._reading.row_counts
        if not counts[raw.KERNELS]:
            notes.loss(self._path, "has no compute kernels. Profile with ProfilerActivity.CUDA too")
        if "Exceeded max GPU buffer count" in str(self._events.members.get("WARNING")):
            notes.loss(self._path, "lacks its later kernels: the profiler's GPU buffers were full")
        if self._records("SELECT 1 FROM collectives WHERE group_name IS NULL LIMIT 1"):
            notes.doubt(
                self._path,
                "has collectives without a process group. Those on one stream are taken for one "
                "group, and matched across ranks only where they end together",
            )
        if counts[recorded.OPERATOR_MEMORY] and not counts[recorded.MEMORY_RECORDS]:
            notes.doubt(
                self._path,
                "its memory events have no addresses or totals, so releases and peaks are unknown",
            )


def _script(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sql").read_text(encoding="utf-8")
