"""`warehouse.json`: the index of a warehouse. Replacing it is what commits a change."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.files import DamageError, StoredFile
from rankhouse.warehouse.index import Entry, entry_of
from rankhouse.warehouse.layout import STATE_FILE, has_manifests
from rankhouse.warehouse.manifest import read_manifest
from rankhouse.warehouse.records import read_record


@dataclass(frozen=True)
class Pack:
    """A copy of the small tables of many jobs, for queries: one file per table, sorted by job."""

    files: dict[str, StoredFile]
    version: str  # of the declarations that it was written with
    jobs: dict[str, int]  # with the bytes that each takes, roughly
    hidden: list[str] = field(default_factory=list)  # jobs that have since changed or gone

    def without(self, jobs: Collection[str]) -> "Pack":
        if not (gone := [name for name in self.jobs if name in jobs]):
            return self
        kept = {name: size for name, size in self.jobs.items() if name not in jobs}
        return replace(self, jobs=kept, hidden=self.hidden + gone)


@dataclass(frozen=True)
class State:
    root: str  # where the warehouse was when its catalog, which has absolute paths, was built
    jobs: dict[str, Entry] = field(default_factory=dict)
    packs: list[Pack] = field(default_factory=list)
    retired: dict[str, float] = field(default_factory=dict)  # superseded files, and since when
    settings: Settings = field(default_factory=Settings)
    # Problems that belong to no capture, by the ingested path or the job that they arose from.
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    last_runs: dict[str, int] = field(default_factory=dict)  # of jobs whose runs were all dropped
    catalog: str | None = None  # identifies the catalog that shows this state; "" if none does

    def live_files(self) -> set[str]:
        return {path for entry in self.jobs.values() for path in entry.all_files} | {
            file.path for pack in self.packs for file in pack.files.values()
        }

    def jobs_without_pack(self) -> list[str]:
        """Return the bundled jobs whose pack was lost. Queries need them unbundled again."""
        packed = {name for pack in self.packs for name in pack.jobs}
        bundled = (
            n for n, entry in self.jobs.items() if entry.is_bundled and not entry.is_set_aside
        )
        return [name for name in bundled if name not in packed]


def is_same_folder(stored: str, root: Path) -> bool:
    return os.path.exists(stored) and os.path.samefile(stored, root)


def exists(root: Path) -> bool:
    """Whether a warehouse is there, even if it has lost its `warehouse.json`."""
    return (root / STATE_FILE).exists() or has_manifests(root)


def require_warehouse(root: Path) -> None:
    if not exists(root):
        raise RankhouseError(
            f"there is no warehouse at {root}. Create one with `rankhouse ingest PATH` or "
            "`rankhouse demo`, or name another with -w"
        )


def read_state(root: Path) -> State | None:
    """Return None if there is no warehouse. Raise DamageError if its state is lost or damaged."""

    def parse(stored: dict[str, Any], version: int) -> State:
        if version == 1:
            manifests = stored.pop("manifests").items()
            stored["jobs"] = {name: _index_format_1(root, name, path) for name, path in manifests}
            stored["packs"] = []
        else:
            stored["jobs"] = {name: Entry.from_json(each) for name, each in stored["jobs"].items()}
        for pack in stored["packs"]:
            pack["files"] = {table: StoredFile(*file) for table, file in pack["files"].items()}
        stored["packs"] = [Pack(**pack) for pack in stored["packs"]]
        stored["problems"] = {
            key: tuple(Problem(**each) for each in own) for key, own in stored["problems"].items()
        }
        stored["settings"] = Settings(**stored["settings"])
        return State(**stored)

    return read_record(root / STATE_FILE, parse) if exists(root) else None


def set_aside_problem(job: str, error: DamageError) -> Problem:
    return Problem(
        str(error.path),
        "error",
        f"job {job} is set aside, since its manifest {error.cause}. Its files are kept. Restore "
        "the manifest from a backup, ingest the job's sources again, or drop the job",
    )


def _index_format_1(root: Path, name: str, manifest: str) -> Entry:
    try:
        return entry_of(read_manifest(root, manifest), manifest, None)
    except DamageError as error:
        return Entry(manifest, {manifest: None}).set_aside(set_aside_problem(name, error))
