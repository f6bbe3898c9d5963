"""Read every stored file and compare it with its checksum. This writes and locks nothing."""

from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.schemas.errors import Problem, unknown
from rankhouse.transforms.engine.definitions import built_in_version
from rankhouse.warehouse.files import DamageError
from rankhouse.warehouse.garbage import data_files
from rankhouse.warehouse.index import Entry
from rankhouse.warehouse.layout import (
    CATALOG_FILE,
    SCRATCH_FOLDER,
    STATE_FILE,
    attempt_of_manifest,
    is_written_by,
)
from rankhouse.warehouse.manifest import FileSet, read_listed_manifest
from rankhouse.warehouse.mending import check_files, is_base
from rankhouse.warehouse.state import State, read_state, require_warehouse
from rankhouse.warehouse.survey import adopt, unlisted_among, unlisted_warnings
from rankhouse.warehouse.writer import catalog_identity

_FROM_SOURCES, _FROM_WAREHOUSE = "needs the sources", "can be made again"


@dataclass(frozen=True)
class Damage:
    job: str | None  # None for a file that all jobs share
    cause: str
    remedy: str


@dataclass
class Verification:
    files: int = 0
    size: int = 0
    without_checksum: int = 0  # files of format 1, which could only be decoded
    damage: dict[Path, Damage] = field(default_factory=dict)
    unlisted: list[Problem] = field(default_factory=list)


def verify(root: Path, job: str | None = None) -> Verification:
    """Check the whole warehouse, or one job and the shared files that its queries read."""
    require_warehouse(root)
    check = _Check(root)
    state = check.state()
    if job is not None and job not in state.jobs:
        raise unknown(f"job {job!r}", state.jobs)
    for name in state.jobs if job is None else [job]:
        check.job(name, state.jobs[name])
    for pack in state.packs:
        if job is None or job in pack.jobs:
            check.files(None, FileSet(pack.files))
    return check.result


class _Check:
    def __init__(self, root: Path) -> None:
        self.result = Verification()
        self._root = root

    def state(self) -> State:
        """Check the state and the catalog, and return the state as the next writer would see it."""
        root, scratch = self._root, self._root / SCRATCH_FOLDER
        # In this order, a writer that is at work meanwhile adds no file that looks unlisted.
        on_disk = list(data_files(root))
        for attempt in (path.name for path in scratch.glob("*/")):
            on_disk = [path for path in on_disk if not is_written_by(attempt, path)]
        is_publishing = (scratch / CATALOG_FILE).exists()
        catalog = catalog_identity(root)
        try:
            stored = read_state(root) or State(str(root))
        except DamageError as error:
            self._note(None, error, _FROM_WAREHOUSE)
            stored = State(str(root))
        unlisted = {path for path in unlisted_among(on_disk, stored) if (root / path).exists()}
        state, adopted = adopt(root, stored, unlisted)
        unlisted = unlisted_among(unlisted, state)
        self.result.unlisted += unlisted_warnings(root, unlisted)
        if adopted and not self.result.damage:
            stale = DamageError(root / STATE_FILE, "is older than the manifests")
            self._note(None, stale, _FROM_WAREHOUSE)
        elif (stored.catalog or "").endswith(built_in_version()) and catalog != stored.catalog:
            is_publishing |= (scratch / CATALOG_FILE).exists() or catalog != catalog_identity(root)
            if not is_publishing:
                cause = f"is not the one that {STATE_FILE} records" if catalog else "is missing"
                self._note(None, DamageError(root / CATALOG_FILE, cause), _FROM_WAREHOUSE)
        for path in sorted(path for path in unlisted if attempt_of_manifest(path) is not None):
            try:
                read_listed_manifest(root, path)
            except DamageError as error:
                self._note(None, error, "restore it, or delete it")
        return state

    def job(self, name: str, entry: Entry) -> None:
        try:
            job = read_listed_manifest(self._root, entry.manifest)
        except DamageError as error:
            self._note(name, error, _FROM_SOURCES)
            return
        known = len(self.result.damage)
        for file_set in (*job.batches, job.summary):
            self.files(name, file_set)
        is_aside = entry.is_set_aside or len(job.whole_batches) < len(job.batches)
        if job.remains or (is_aside and len(self.result.damage) == known):
            cause = (
                "lacks captures that were lost"
                if job.remains
                else "still sets aside files that are whole again"
            )
            remedy = _FROM_SOURCES if job.remains else _FROM_WAREHOUSE
            self._note(name, DamageError(self._root / entry.manifest, cause), remedy)

    def files(self, job: str | None, file_set: FileSet) -> None:
        whole, faults = check_files(self._root, file_set)
        self.result.files += len(file_set.files)
        self.result.size += sum(file.size or 0 for file in whole.values())
        self.result.without_checksum += sum(f.checksum is None for f in file_set.files.values())
        for table, error in faults.items():
            self._note(job, error, _FROM_SOURCES if job and is_base(table) else _FROM_WAREHOUSE)

    def _note(self, job: str | None, error: DamageError, remedy: str) -> None:
        # A bundle holds many tables. It is named once, with the remedy of the worst.
        if error.path not in self.result.damage or remedy == _FROM_SOURCES:
            self.result.damage[error.path] = Damage(job, error.cause, remedy)
