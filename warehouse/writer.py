"""Change a warehouse: take its lock, write new files beside the old, and publish in one step."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rankhouse.schemas.errors import DISK_FULL, Problem, RankhouseError
from rankhouse.transforms.engine.definitions import built_in_version
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.garbage import Freed, sweep
from rankhouse.warehouse.lock import LOCK_FILE, writer_lock
from rankhouse.warehouse.manifest import Job, new_path
from rankhouse.warehouse.state import (
    CATALOG_FILE,
    STATE_FILE,
    State,
    read_jobs,
    read_state,
    require_state,
    sync,
    write_json,
)

# It exists only while a writer works. If a writer finds it at its start, the last one crashed.
SCRATCH_FOLDER = "scratch"
LOCK_WAIT_SECONDS = 5.0


@contextmanager
def open_writer(
    root: Path, purpose: str, *, create: bool = False, wait_seconds: float = LOCK_WAIT_SECONDS
) -> Iterator["Writer"]:
    if not (read_state(root) if create else require_state(root)):
        _check_is_unused(root)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with writer_lock(root, purpose, wait_seconds):
            writer = Writer(root)
            try:
                yield writer
            finally:
                writer.clean_up()
    except OSError as error:
        if error.errno in DISK_FULL:
            cause = f"its disk or quota is full ({os.strerror(error.errno)}). Free some space"
        else:
            cause = f"{error}. Put that right"
        raise RankhouseError(
            f"cannot write the warehouse at {root}: {cause} and run the command again. "
            "What was published before is intact"
        ) from error


class Writer:
    """The published state, and the ways to change it. `open_writer` makes one under the lock."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._scratch = root / SCRATCH_FOLDER
        self._draft: Future[Path] | None = None
        self.state = read_state(root) or State(str(root))
        self.jobs = read_jobs(root, self.state)
        self.clean_up()

    def scratch(self) -> Path:
        """Create and return the folder for temporary files. Call this before writing any file."""
        if not self._scratch.exists():
            self._scratch.mkdir()
            if not (self.root / STATE_FILE).exists():
                self._commit(self.state, {})  # from now on, what is in `data` is ours
        return self._scratch

    def draft_catalog(self) -> Future[Path]:
        """Start writing the next catalog in the background, while the workers finish."""
        if not self._draft:
            thread = ThreadPoolExecutor(1)
            self._draft = thread.submit(_drafted, self.scratch() / CATALOG_FILE)
            thread.shutdown(wait=False)
        return self._draft

    def catalog_is_current(self) -> bool:
        catalog = self.root / CATALOG_FILE
        in_place = catalog.exists() and not self.state.was_moved(self.root)
        return in_place and _identity(catalog) == self.state.catalog

    def publish(
        self,
        jobs: Mapping[str, Job],
        settings: Settings,
        problems: Mapping[str, tuple[Problem, ...]],
    ) -> None:
        """Make `jobs` the whole content of the warehouse.

        Replacing the state file commits the change. Replacing the catalog then shows it to readers.
        After a crash between the two, readers still see the whole earlier state, because its files
        are not deleted yet. The next writer finds the catalog stale, and builds it again.
        """
        from rankhouse.warehouse.catalog import fill_catalog  # DuckDB is slow to import

        catalog = self.draft_catalog().result()
        self._draft = None
        manifests = {name: self._manifest_of(job) for name, job in sorted(jobs.items())}
        now = time.time()
        may_be_in_use = not self.catalog_is_current()
        retired = {
            path: now if may_be_in_use else then for path, then in self.state.retired.items()
        }
        superseded = self._live_files() - _files(jobs, manifests)
        retired |= dict.fromkeys(sorted(superseded), now)
        state = State(str(self.root), manifests, retired, settings, dict(problems))
        fill_catalog(catalog, self.root, state, jobs)
        self._commit(replace(state, catalog=_identity(catalog)), jobs)
        # A shell that opened the old catalog for writing leaves a log, which would break the new.
        (self.root / f"{CATALOG_FILE}.wal").unlink(missing_ok=True)
        os.replace(catalog, self.root / CATALOG_FILE)
        sync(self.root)

    def collect_garbage(self, grace_seconds: float) -> Freed:
        """Delete the files that were superseded at least that long ago."""
        due = time.time() - grace_seconds
        retired = {path: since for path, since in self.state.retired.items() if since > due}
        if retired == self.state.retired or not self.catalog_is_current():
            return Freed()
        # Delete first: on a full disk, that makes the room to write the state.
        freed = sweep(self.root, self._live_files() | retired.keys())
        self._commit(replace(self.state, retired=retired), self.jobs)
        return freed

    def clean_up(self) -> None:
        """Remove whatever was written but never published."""
        if self._draft:
            wait([self._draft])
        if self._scratch.exists():
            # An interrupt may have come after the commit, but before self.state was updated.
            if (stored := read_state(self.root)) and stored != self.state:
                self.state, self.jobs = stored, read_jobs(self.root, stored)
            sweep(self.root, self._live_files() | self.state.retired.keys())
            shutil.rmtree(self._scratch)

    def _manifest_of(self, job: Job) -> str:
        if job is self.jobs.get(job.name):
            return self.state.manifests[job.name]
        path = f"{new_path(job.name, 'manifest')}.json"
        write_json(self.root / path, job)
        for folder in list((self.root / path).parents)[:3]:
            sync(folder)
        return path

    def _commit(self, state: State, jobs: Mapping[str, Job]) -> None:
        pending = self.scratch() / STATE_FILE
        write_json(pending, state)
        os.replace(pending, self.root / STATE_FILE)
        self.state, self.jobs = state, dict(jobs)
        sync(self.root)

    def _live_files(self) -> set[str]:
        return _files(self.jobs, self.state.manifests)


def _drafted(path: Path) -> Path:
    from rankhouse.warehouse.catalog import draft_catalog

    draft_catalog(path)
    return path


def _files(jobs: Mapping[str, Job], manifests: Mapping[str, str]) -> set[str]:
    file_sets = (each for job in jobs.values() for each in job.file_sets)
    return {*manifests.values(), *(path for each in file_sets for path in each.files.values())}


def _identity(catalog: Path) -> str:
    status = catalog.stat()
    return f"{status.st_size} {status.st_mtime_ns} {built_in_version()}"


def _check_is_unused(root: Path) -> None:
    """Refuse a folder that holds someone else's files, which our clean-up would delete."""
    if root.exists() and not root.is_dir():
        raise RankhouseError(f"{root} is a file; a warehouse needs a folder. Name another with -w")
    names = set(os.listdir(root)) if root.exists() else set()
    leftovers = {SCRATCH_FOLDER} if LOCK_FILE in names else set()
    if in_the_way := (names & {"data", SCRATCH_FOLDER, CATALOG_FILE}) - leftovers:
        if (root / STATE_FILE).exists():
            return  # another writer has just created it
        raise RankhouseError(
            f"{root} has {min(in_the_way)} but no {STATE_FILE}, so it is no warehouse, or a "
            "damaged one. It is left untouched; name an empty or new folder with -w"
        )
