"""Which files of a `PROF_*` folder belong to which device."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.sources.ascend.roles import ANALYZER_DB, Files, Role, ascend_source
from rankhouse.sources.io.compression import GZ, unzipped_name
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.source import Source

OUTPUT_FOLDER = "mindstudio_profiler_output"
DEVICE_FOLDER = re.compile(r"device_(\d{1,9})")
_UNIFIED_DB = re.compile(r"msprof(_\d+)?\.db")
_SIDE_FILES = {
    Role.DEVICE_INFO: re.compile(rf"info\.json(\.\d+)?{GZ}"),
    Role.SAMPLE: re.compile(rf"sample\.json{GZ}"),
    Role.START_INFO: re.compile(rf"start_info(\.\d+)?{GZ}"),
    Role.END_INFO: re.compile(rf"end_info(\.\d+)?{GZ}"),
}
_DEVICE_DATABASES = {
    Role.ASCEND_TASK_DB: "ascend_task.db",
    Role.OP_SUMMARY_DB: "ai_core_op_summary.db",
    Role.MEMORY_COPY_DB: "memory_copy.db",
    Role.HCCL_DB: "hccl_single_device.db",
}
_HOST_DATABASES = {
    Role.GE_INFO_DB: "ge_info.db",
    Role.RUNTIME_DB: "runtime.db",
    Role.API_EVENT_DB: "api_event.db",
}
_HOST_ROLES = {Role.START_INFO: Role.HOST_START_INFO, Role.DEVICE_INFO: Role.HOST_INFO}
_HOST_CLOCK_LOG = re.compile(rf"host_start\.log{GZ}")
# The whole timeline, or else the 2023 file that has the device's tasks.
_TIMELINES = [
    re.compile(rf"{kind}(_\d{{1,10}})*(_slice_0)?(_\d{{14,17}})?\.json{GZ}")
    for kind in ("msprof", "task_time")
]
_CLUSTER_DATABASES = {
    Role.CLUSTER_RANK_DB: "cluster_rank.db",
    Role.CLUSTER_STEPS_DB: "cluster_step_trace.db",
}
_EXPORTS = {
    role: re.compile(
        rf"{kind}(?P<ids>(_\d{{1,10}})*)(_slice_(?P<slice>\d+))?"
        rf"(_(?P<time>\d{{14,17}}))?\.csv{GZ}",
        re.IGNORECASE,
    )
    for role, kind in (
        (Role.TASK_TIME_CSV, "task_time"),
        (Role.OP_SUMMARY_CSV, "op_summary"),
        (Role.API_CSV, "api_statistic"),
        (Role.L2_CACHE_CSV, "l2_cache"),
    )
}


@dataclass(frozen=True)
class _Export:
    time: str
    slice: int | None
    path: Path


def is_msprof_folder(folder: Listing) -> bool:
    if folder.holds(_UNIFIED_DB) or OUTPUT_FOLDER in folder.folders:
        return True
    if folder.holds(_EXPORTS[Role.TASK_TIME_CSV]) or folder.holds(_EXPORTS[Role.OP_SUMMARY_CSV]):
        return True
    devices = [name for name in folder.folders if DEVICE_FOLDER.fullmatch(name)]
    if folder.path.name.startswith("PROF_") and (devices or "host" in folder.folders):
        return True
    return any(
        device.holds(_SIDE_FILES[Role.DEVICE_INFO])
        or {"sqlite", "summary", "timeline"} & set(device.folders)
        for device in map(folder.child, devices)
    )


def device_sources(folder: Listing, job_folder: Path) -> list[Source]:
    """Return one source per device of the folder."""
    problems: list[Problem] = []
    host = folder.child("host")
    shared = _databases(host.child("sqlite").path, _HOST_DATABASES)
    shared |= _databases(folder.path.parent / "sqlite", _CLUSTER_DATABASES)
    shared |= _exports(host.child("summary"), problems)
    shared |= _exports(folder, problems) | _exports(folder.child(OUTPUT_FOLDER), problems)
    if unified := [path for path, _ in folder.matches(_UNIFIED_DB)]:
        shared[Role.MSPROF_DB] = (max(unified),)
    shared |= {_HOST_ROLES[r]: paths for r, paths in _side_files(host).items() if r in _HOST_ROLES}
    if logs := [path for path, _ in host.matches(_HOST_CLOCK_LOG)]:
        shared[Role.HOST_CLOCK_LOG] = (logs[0],)

    numbers = [int(found[1]) for found in map(DEVICE_FOLDER.fullmatch, folder.folders) if found]
    numbers = sorted(numbers or _devices_within(shared))
    if len(numbers) == 1:  # this analysis does not say which device an op ran on
        shared |= _databases(folder.path / "analyze", {Role.ANALYZER_DB: ANALYZER_DB})
    sources = []
    for number in numbers:
        device = folder.child(f"device_{number}")
        own_problems = list(problems)
        files = _exports(device.child("summary"), own_problems) | shared | _side_files(device)
        files |= _databases(device.child("sqlite").path, _DEVICE_DATABASES)
        if Role.HCCL_DB in files:
            files |= _databases(host.child("sqlite").path, {Role.GE_HASH_DB: "ge_hash.db"})
        if files.keys().isdisjoint((Role.MSPROF_DB, Role.ASCEND_TASK_DB, Role.OP_SUMMARY_DB)):
            files |= _timeline(folder.child(OUTPUT_FOLDER), folder, device.child("timeline"))
        sources.append(
            ascend_source(
                device.path, job_folder, files, device_id=number, problems=tuple(own_problems)
            )
        )
    return sources


def _timeline(*folders: Listing) -> Files:
    """Find the newest export of the timeline. Other slices and iterations are named as unread."""
    for pattern in _TIMELINES:
        for folder in folders:
            if paths := [path for path, _ in folder.matches(pattern)]:
                return {
                    Role.TRACE: (max(paths, key=lambda p: (unzipped_name(p.name), -len(p.name))),)
                }
    return {}


def _side_files(folder: Listing) -> dict[Role, tuple[Path, ...]]:
    """Find the info files, preferring one without a `.complete` twin, then the device's own."""
    own_suffix = f".{folder.path.name.removeprefix('device_')}"

    def merit(path: Path) -> tuple[bool, bool]:
        return f"{path.name}.complete" not in folder.files, path.suffix == own_suffix

    return {
        role: (max(paths, key=merit),)
        for role, pattern in _SIDE_FILES.items()
        if (paths := [path for path, _ in folder.matches(pattern)])
    }


def _databases(folder: Path, names: dict[Role, str]) -> Files:
    """Find the named databases, except the empty ones that msprof leaves when it has no data."""
    paths = {role: folder / name for role, name in names.items()}
    return {role: (path,) for role, path in paths.items() if path.is_file() and path.stat().st_size}


def _exports(folder: Listing, problems: list[Problem]) -> Files:
    files: Files = {}
    for role, pattern in _EXPORTS.items():
        by_ids: dict[tuple[int, ...], list[_Export]] = defaultdict(list)
        for path, name in folder.matches(pattern):
            ids = tuple(int(number) for number in name["ids"].split("_")[1:])
            number = int(name["slice"]) if name["slice"] else None
            by_ids[ids].append(_Export(name["time"] or "", number, path))
        # Fewer ids in the name mean a wider export, which repeats the per-iteration ones.
        widest = min(map(len, by_ids), default=0)
        paths = [
            path
            for ids in sorted(by_ids)
            if len(ids) == widest
            for path in _newest_export(by_ids[ids], problems)
        ]
        if paths:
            files[role] = tuple(paths)
    return files


def _newest_export(exports: list[_Export], problems: list[Problem]) -> list[Path]:
    """Return the newest export: one whole file, or slice 0 and the slices that are no older."""
    exports = sorted(exports, key=lambda e: (e.time, e.slice is None, e.path.suffix != ".gz"))
    first = next((export for export in reversed(exports) if not export.slice), None)
    if first and first.slice is None:
        return [first.path]
    slices = {
        export.slice: export.path
        for export in exports
        if export.slice is not None and (first is None or export.time >= first.time)
    }
    if missing := sorted(set(range(min(max(slices), 10_000))) - slices.keys()):
        last = slices[max(slices)]
        message = f"{last.name}: slices {missing} of this export are missing, and so are their rows"
        problems.append(Problem(str(last), "warning", message))
    return [slices[number] for number in sorted(slices)]


def _devices_within(files: Files) -> list[int]:
    """List the devices by the files' content, for a folder whose device folders were deleted."""
    try:
        if Role.MSPROF_DB in files:
            from rankhouse.sources.ascend.unified.devices import list_devices as in_database

            return in_database(files[Role.MSPROF_DB][0]) or [0]
        from rankhouse.sources.ascend.text.devices import list_devices as in_csv

        return in_csv(files.get(Role.TASK_TIME_CSV) or files.get(Role.OP_SUMMARY_CSV, ())) or [0]
    except SourceError:
        return [0]  # reading that capture meets the same error, and reports it
