"""Who and what a capture is: rank, device, host, chip, level, versions and parallel layout."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from rankhouse.schemas import recorded
from rankhouse.sources import limits
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.capture import Capture, Role, printable
from rankhouse.sources.errors import Notes, SourceError
from rankhouse.sources.names import group_hash
from rankhouse.sources.outcome import rank_facts
from rankhouse.sources.sqlite.file import SqliteFile, devices_of
from rankhouse.sources.text.jsonfile import load_json

_CHIPS = {
    "0": "Ascend310",
    "1": "Ascend910A",
    "4": "Ascend310P",
    "5": "Ascend910B",
    "7": "Ascend310B",
    "15": "Ascend950",
}
_PLATFORMS = {*_CHIPS, "2", "3", "8", "9", "11", "16"}
_PARALLEL_SIZES = {
    "world_size": "world_size",
    "tensor_parallel_size": "tensor_model_parallel_size",
    "pipeline_parallel_size": "pipeline_model_parallel_size",
    "data_parallel_size": "data_parallel_size",
    "context_parallel_size": "context_parallel_size",
    "expert_parallel_size": "expert_model_parallel_size",
}
_METADATA_KEYS = ("ENV_VARIABLES", "distributed_args", "parallel_group_info")


@dataclass
class Identity:
    """Facts about a capture, by column of `_captures`. The first file to state one wins."""

    capture: Capture
    notes: Notes
    facts: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        capture = self.capture
        self.offer(rank=capture.rank, device_id=capture.device_id, framework=capture.framework)

    def offer(self, **facts: Any) -> None:
        for name, value in facts.items():
            if value is not None:
                self.facts.setdefault(name, value)

    def offer_rank(self, rank: int | None, path: Path) -> None:
        self.offer(rank=rank)
        if rank is not None and rank != self.facts["rank"]:
            self.notes.doubt(
                path, f"says rank {rank}, but the capture is rank {self.facts['rank']}"
            )

    def read_side_files(self) -> None:
        readers = {
            Role.PROFILER_INFO: self._from_profiler_info,
            Role.METADATA: self._from_metadata,
            Role.DEVICE_INFO: self._from_device_info,
            Role.SAMPLE: self._from_sample,
            Role.START_INFO: self._from_start_info,
            Role.HOST_START_INFO: self._from_start_info,
            Role.END_INFO: self._from_end_info,
        }
        for role, reader in readers.items():
            if path := self.capture.file(role):
                content = load_json(path, limits.SIDE_FILE_BYTES)
                if not isinstance(content, dict):
                    raise SourceError(path, "expected a JSON object")
                reader(content, path)

    def _from_profiler_info(self, info: Mapping[str, Any], path: Path) -> None:
        common = _within(info, "config", "common_config") or _within(info, "profiler_parameters")
        options = _within(info, "config", "experimental_config") or common
        self.offer_rank(_number(info.get("rank_id")), path)
        for key, framework in (("torch_npu_version", "pytorch"), ("ms_version", "mindspore")):
            if version := _text(info.get(key)):
                self.offer(framework=framework, framework_version=version)
        flags = ("with_stack", "with_modules", "record_shapes", "profile_memory")
        self.offer(
            cann_version=_text(info.get("cann_version")),
            level=_level(options.get("_profiler_level") or options.get("profiler_level")),
            counter_group=_counter_group(options.get("_aic_metrics") or options.get("aic_metrics")),
            session_end_ns=_number(_within(info, "end_info").get("collectionTimeEnd")),
            **{name: _flag(common.get(name)) for name in flags},
        )

    def _from_metadata(self, metadata: Mapping[str, Any], path: Path) -> None:
        for key in _METADATA_KEYS:
            if isinstance(metadata.get(key), dict):
                self.metadata.setdefault(key, metadata[key])
            elif key in metadata:
                self.notes.doubt(path, f"{key} is ignored: expected a JSON object")
        layout = _within(metadata, "distributed_args")
        self.offer(
            rank=_number(layout.get("rank")),
            sequence_parallel=_flag(layout.get("sequence_parallel")),
            **{fact: _number(layout.get(key)) or None for fact, key in _PARALLEL_SIZES.items()},
        )

    def _from_device_info(self, info: Mapping[str, Any], path: Path) -> None:
        platform = _text(info.get("platform_version"))
        if platform and platform not in _PLATFORMS:
            self.notes.doubt(path, f"platform {platform} is unknown; numeric task types are Other")
        devices = info.get("DeviceInfo")
        first = devices[0] if isinstance(devices, list) and devices else None
        device = first if isinstance(first, dict) else {}
        self.offer_rank(_number(info.get("rank_id")), path)
        self.offer(
            device_id=_number(info.get("devices")),
            host=_text(info.get("hostname")),
            platform=platform,
            chip=_CHIPS.get(platform or ""),
            cube_cores=_number(device.get("ai_core_num")) or None,
            vector_cores=_number(device.get("aiv_num")) or None,
            mhz=_number(device.get("aic_frequency")) or None,
        )

    def _from_sample(self, sample: Mapping[str, Any], path: Path) -> None:
        self.offer(
            level=_level(sample.get("profLevel") or sample.get("prof_level")),
            counter_group=_text(sample.get("ai_core_metrics")),
        )

    def _from_start_info(self, start: Mapping[str, Any], path: Path) -> None:
        if "monotonic_offset_ns" in self.facts:
            return
        begin_us = _number(start.get("collectionTimeBegin"))
        monotonic_ns = _number(start.get("clockMonotonicRaw"))
        if begin_us is None or monotonic_ns is None or begin_us >= 2**62 // 1000:
            raise SourceError(path, "expected numbers in collectionTimeBegin and clockMonotonicRaw")
        self.offer(
            session_start_ns=begin_us * 1000, monotonic_offset_ns=begin_us * 1000 - monotonic_ns
        )

    def _from_end_info(self, end: Mapping[str, Any], path: Path) -> None:
        end_us = _number(end.get("collectionTimeEnd"))
        self.offer(session_end_ns=_number(end_us * 1000) if end_us else None)

    def read_database(self, db: SqliteFile) -> None:
        """Take what a unified database says."""
        devices = devices_of(db)
        pairs = [
            tuple(map(_number, row)) for row in db.select("RANK_DEVICE_MAP", "rankId", "deviceId")
        ]
        own = [
            (rank, device)
            for rank, device in pairs
            if (len(pairs) == 1 and (len(devices) < 2 or self.capture.device_id is None))
            or device == self.facts.get("device_id", -1)
            or ("device_id" not in self.facts and rank == self.facts.get("rank", -1))
        ]
        for rank, device in own[:1]:
            self.offer_rank(rank, db.path)
            self.offer(device_id=device)
        self.offer(device_id=devices[0] if devices else None)
        if len(devices) > 1 and self.capture.device_id is None:
            self.notes.doubt(db.path, f"holds devices {devices}; their work is counted as one")

        for (name,) in db.select("NPU_INFO", "name", tail="LIMIT 1"):
            self.offer(chip=_text(name))
        for uid, name in db.select("HOST_INFO", "hostUid", "hostName", tail="LIMIT 1"):
            # msprof writes 0 when it could not work one out, and then every host would share it.
            unknown = str(uid) == "0" and not self.capture.has(Role.PROFILER_DB)
            self.offer(host=_text(name), host_id=None if unknown else _text(uid))
        for start, end in db.select("SESSION_TIME_INFO", "startTimeNs", "endTimeNs"):
            self.offer(session_start_ns=_number(start), session_end_ns=_number(end))
        self.offer(framework="pytorch" if db.has("PYTORCH_API") else None)

        metadata = {}
        for name, value in db.select("META_DATA", "name", "value"):
            if name in _METADATA_KEYS:
                try:
                    metadata[name] = json.loads(str(value))
                except (ValueError, RecursionError) as error:
                    self.notes.doubt(db.path, f"{name} in META_DATA is ignored: {error}")
        self._from_metadata(metadata, db.path)

    def read_cluster_import(self, db: SqliteFile) -> None:
        own_name = "/".join(self.capture.folder.parts[-2:])
        for rank, name in db.select("ClusterRank", "rank_id", "dir_name"):
            if str(name).replace("\\", "/").endswith(own_name):
                self.offer_rank(_number(rank), db.path)
                self.offer(cluster_import=self.capture.shown(str(db.path.parent.parent)))

    def take_hints(self, hints: Mapping[str, str]) -> None:
        """Fill in what the files do not say. Where they do, they win."""
        for name, value in hints.items():
            self.offer(**{name: value})
            if self.facts[name].lower() != value.lower():
                self.notes.doubt(
                    self.capture.folder,
                    f"--{name.replace('_', '-')} {value} contradicts the capture, "
                    f"which says {self.facts[name]}; the capture's value is kept",
                )

    def settle_rank(self) -> int:
        self.facts |= rank_facts(self.facts)
        return int(self.facts["rank"])

    def metadata_batches(self) -> Batches:
        if variables := self.metadata.get("ENV_VARIABLES"):
            yield Batch(
                recorded.ENVIRONMENT,
                {
                    "name": pa.array(map(_text, variables), pa.string()),
                    "value": pa.array(map(_text, variables.values()), pa.string()),
                },
            )
        groups = self.metadata.get("parallel_group_info", {})
        if rows := [_group_row(name, _within(groups, name)) for name in groups]:
            yield Batch(
                recorded.PARALLEL_GROUPS,
                {name: pa.array([row[name] for row in rows]) for name in rows[0]},
            )


def _group_row(name: str, group: Mapping[str, Any]) -> dict[str, Any]:
    ranks = group.get("global_ranks")
    return {
        "group_name": _text(name),
        "group_hash": group_hash(name),
        "role": _text(group.get("group_name")),
        "position": _number(group.get("group_rank")),
        "global_ranks": list(map(_number, ranks)) if isinstance(ranks, list) else None,
    }


def _within(content: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        inner = content.get(key)
        content = inner if isinstance(inner, dict) else {}
    return content


def _number(value: object) -> int | None:
    """Numbers come as integers or as text. -1 and "" mean none."""
    digits = re.fullmatch(r"\s*([0-9]{1,19})(\.\d*)?\s*", str(value))
    return int(digits[1]) if digits and int(digits[1]) < 2**62 else None


def _text(value: object) -> str | None:
    if value is None or isinstance(value, dict | list) or value in ("", "N/A"):
        return None
    return printable(str(value).encode(errors="replace").decode())


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _level(value: object) -> int | None:
    """`Level1`, `level1` or `l1`."""
    level = re.search(r"l([0-3])$", str(value).lower())
    return int(level[1]) if level else None


def _counter_group(value: object) -> str | None:
    """PyTorch writes ACL_AICORE_PIPE_UTILIZATION for msprof's PipeUtilization."""
    name = _text(value)
    if name and name.startswith("ACL_AICORE_"):
        name = name.removeprefix("ACL_AICORE_").title().replace("_", "")
    return None if name in ("None", "AiCoreNone") else name
