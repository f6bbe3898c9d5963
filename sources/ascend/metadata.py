"""The profiler's metadata: environment variables, parallel sizes and communication groups."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rankhouse.schemas import recorded
from rankhouse.sources.ascend.names import group_hash
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.batches import Batches, batches_of_records
from rankhouse.sources.io.values import as_flag, as_number, as_text, member

_PARALLEL_SIZES = {
    "world_size": "world_size",
    "tensor_parallel_size": "tensor_model_parallel_size",
    "pipeline_parallel_size": "pipeline_model_parallel_size",
    "data_parallel_size": "data_parallel_size",
    "context_parallel_size": "context_parallel_size",
    "expert_parallel_size": "expert_model_parallel_size",
}
_METADATA_KEYS = ("ENV_VARIABLES", "distributed_args", "parallel_group_info")


def take_metadata(files: OpenFiles, metadata: Mapping[str, Any], path: Path) -> None:
    for key in _METADATA_KEYS:
        if isinstance(metadata.get(key), dict):
            files.metadata.setdefault(key, metadata[key])
        elif key in metadata:
            files.notes.doubt(path, f"{key} is ignored: expected a JSON object")
    layout = member(metadata, "distributed_args")
    files.facts.offer(
        rank=as_number(layout.get("rank")),
        sequence_parallel=as_flag(layout.get("sequence_parallel")),
        **{fact: as_number(layout.get(key)) or None for fact, key in _PARALLEL_SIZES.items()},
    )


def take_database_metadata(files: OpenFiles) -> None:
    db = files.unified
    metadata = {}
    for name, value in db.select("META_DATA", "name", "value"):
        if name in _METADATA_KEYS:
            try:
                metadata[name] = json.loads(str(value))
            except (ValueError, RecursionError) as error:
                files.notes.doubt(db.path, f"{name} in META_DATA is ignored: {error}")
    take_metadata(files, metadata, db.path)


def read_metadata(files: OpenFiles) -> Batches:
    variables = files.metadata.get("ENV_VARIABLES", {})
    rows = [{"name": as_text(name), "value": as_text(variables[name])} for name in variables]
    yield from batches_of_records(recorded.ENVIRONMENT, rows)
    groups = files.metadata.get("parallel_group_info", {})
    rows = [_group_row(name, member(groups, name)) for name in groups]
    yield from batches_of_records(recorded.PARALLEL_GROUPS, rows)


def _group_row(name: str, group: Mapping[str, Any]) -> dict[str, Any]:
    ranks = group.get("global_ranks")
    return {
        "group_name": as_text(name),
        "group_hash": group_hash(name),
        "role": as_text(group.get("group_name")),
        "position": as_number(group.get("group_rank")),
        "global_ranks": list(map(as_number, ranks)) if isinstance(ranks, list) else None,
    }
