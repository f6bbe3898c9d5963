"""Take a capture's facts from the small JSON files beside its data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rankhouse.sources.ascend.metadata import take_metadata
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.jsonfile import load_json
from rankhouse.sources.io.values import as_flag, as_number, as_text, member

_CHIPS = {
    "0": "Ascend310",
    "1": "Ascend910A",
    "4": "Ascend310P",
    "5": "Ascend910B",
    "7": "Ascend310B",
    "15": "Ascend950",
}
_PLATFORMS = {*_CHIPS, "2", "3", "8", "9", "11", "16"}


def read_info_files(files: OpenFiles) -> None:
    readers = {
        Role.PROFILER_INFO: _from_profiler_info,
        Role.METADATA: take_metadata,
        Role.DEVICE_INFO: _from_device_info,
        Role.SAMPLE: _from_sample,
        Role.START_INFO: _from_start_info,
        Role.HOST_START_INFO: _from_host_start_info,
        Role.END_INFO: _from_end_info,
    }
    for role, reader in readers.items():
        if path := files.source.file(role):
            content = load_json(path, limits.SIDE_FILE_BYTES)
            if not isinstance(content, dict):
                raise SourceError(path, "expected a JSON object")
            reader(files, content, path)


def _from_profiler_info(files: OpenFiles, info: Mapping[str, Any], path: Path) -> None:
    common = member(info, "config", "common_config") or member(info, "profiler_parameters")
    options = member(info, "config", "experimental_config") or common
    files.offer_rank(as_number(info.get("rank_id")), path)
    for key, framework in (("torch_npu_version", "pytorch"), ("ms_version", "mindspore")):
        if version := as_text(info.get(key)):
            files.facts.offer(framework=framework, framework_version=version)
    flags = ("with_stack", "with_modules", "record_shapes", "profile_memory")
    files.facts.offer(
        cann_version=as_text(info.get("cann_version")),
        level=_level(options.get("_profiler_level") or options.get("profiler_level")),
        counter_group=_counter_group(options.get("_aic_metrics") or options.get("aic_metrics")),
        session_end_ns=as_number(member(info, "end_info").get("collectionTimeEnd")),
        **{name: as_flag(common.get(name)) for name in flags},
    )


def _from_device_info(files: OpenFiles, info: Mapping[str, Any], path: Path) -> None:
    platform = as_text(info.get("platform_version"))
    if platform and platform not in _PLATFORMS:
        files.notes.doubt(path, f"platform {platform} is unknown; numeric task types are Other")
    devices = info.get("DeviceInfo")
    first = devices[0] if isinstance(devices, list) and devices else None
    device = first if isinstance(first, dict) else {}
    files.offer_rank(as_number(info.get("rank_id")), path)
    files.facts.offer(
        device_id=as_number(info.get("devices")),
        host=as_text(info.get("hostname")),
        platform=platform,
        chip=_CHIPS.get(platform or ""),
        cube_cores=as_number(device.get("ai_core_num")) or None,
        vector_cores=as_number(device.get("aiv_num")) or None,
        mhz=as_number(device.get("aic_frequency")) or None,
    )


def _from_sample(files: OpenFiles, sample: Mapping[str, Any], path: Path) -> None:
    files.facts.offer(
        level=_level(sample.get("profLevel") or sample.get("prof_level")),
        counter_group=as_text(sample.get("ai_core_metrics")),
    )


def _from_start_info(files: OpenFiles, start: Mapping[str, Any], path: Path) -> None:
    if not (clocks := _clocks(start)):
        raise SourceError(path, "expected numbers in collectionTimeBegin and clockMonotonicRaw")
    files.facts.offer(session_start_ns=clocks[0])
    files.monotonic_offset_ns = clocks[0] - clocks[1]


def _from_host_start_info(files: OpenFiles, start: Mapping[str, Any], path: Path) -> None:
    if files.monotonic_offset_ns is None:
        _from_start_info(files, start, path)
    if clocks := _clocks(start):
        files.host_offset_ns = clocks[0] - clocks[1]


def _clocks(start: Mapping[str, Any]) -> tuple[int, int] | None:
    """Return the epoch time and the monotonic time at which profiling began, in ns."""
    begin_us = as_number(start.get("collectionTimeBegin"))
    monotonic_ns = as_number(start.get("clockMonotonicRaw"))
    if begin_us is None or monotonic_ns is None or begin_us >= 2**62 // 1000:
        return None
    return begin_us * 1000, monotonic_ns


def _from_end_info(files: OpenFiles, end: Mapping[str, Any], path: Path) -> None:
    end_us = as_number(end.get("collectionTimeEnd"))
    files.facts.offer(session_end_ns=as_number(end_us * 1000) if end_us else None)


def _level(value: object) -> int | None:
    """Read a profiler level such as `Level1`, `level1` or `l1`."""
    level = re.search(r"l([0-3])$", str(value).lower())
    return int(level[1]) if level else None


def _counter_group(value: object) -> str | None:
    """PyTorch writes ACL_AICORE_PIPE_UTILIZATION for msprof's PipeUtilization."""
    name = as_text(value)
    if name and name.startswith("ACL_AICORE_"):
        name = name.removeprefix("ACL_AICORE_").title().replace("_", "")
    return None if name in ("None", "AiCoreNone") else name
