"""`warehouse.json`: the root of a warehouse. Replacing it is what commits a change."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.manifest import Job

# A change of layout or of a base table needs a new number, and a migration from the old one.
FORMAT_VERSION = 1
STATE_FILE = "warehouse.json"
CATALOG_FILE = "catalog.duckdb"
T = TypeVar("T")


@dataclass(frozen=True)
class State:
    root: str  # where the warehouse was when its catalog, which has absolute paths, was built
    manifests: dict[str, str] = field(default_factory=dict)  # by job
    retired: dict[str, float] = field(default_factory=dict)  # superseded files, and since when
    settings: Settings = field(default_factory=Settings)
    # Problems that belong to no capture, by the ingested path or the job that they arose from.
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    catalog: str | None = None  # identifies the catalog file that shows this state
    format_version: int = FORMAT_VERSION

    def was_moved(self, root: Path) -> bool:
        return not (os.path.exists(self.root) and os.path.samefile(self.root, root))


def warehouse_folder(given: str | os.PathLike[str] | None) -> Path:
    folder = given or os.environ.get("RANKHOUSE_WAREHOUSE") or "rankhouse-data"
    return Path(folder).expanduser().resolve()


def read_state(root: Path) -> State | None:
    path = root / STATE_FILE
    return _read(path, lambda stored: _state_from_json(stored, root)) if path.exists() else None


def require_state(root: Path) -> State:
    if state := read_state(root):
        return state
    raise RankhouseError(
        f"there is no warehouse at {root}. Create one with `rankhouse ingest PATH` or "
        "`rankhouse demo`, or name another with -w"
    )


def read_jobs(root: Path, state: State) -> dict[str, Job]:
    return {name: _read(root / path, Job.from_json) for name, path in state.manifests.items()}


def write_json(path: Path, record: State | Job) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(record, default=_as_json))
        file.flush()
        os.fsync(file.fileno())


def sync(path: Path) -> None:
    """Make a file, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _as_json(record: Any) -> Any:
    return record.to_json() if hasattr(record, "to_json") else vars(record)


def _read(path: Path, parse: Callable[[Any], T]) -> T:
    try:
        return parse(json.loads(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RankhouseError(
            f"cannot read {path} ({error!r}). Nothing was changed. Restore the file from a "
            "backup, or ingest into a new warehouse"
        ) from error


def _state_from_json(stored: dict[str, Any], root: Path) -> State:
    if stored["format_version"] > FORMAT_VERSION:
        raise RankhouseError(
            f"the warehouse at {root} has format version {stored['format_version']}, which is "
            f"newer than the {FORMAT_VERSION} that this rankhouse knows. It is left untouched: "
            "upgrade rankhouse"
        )
    stored["problems"] = {
        key: tuple(Problem(**each) for each in own) for key, own in stored["problems"].items()
    }
    stored["settings"] = Settings(**stored["settings"])
    return State(**stored)
