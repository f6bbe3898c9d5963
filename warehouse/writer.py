"""Change a warehouse: take its lock, write new files beside the old, and publish in one step."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rankhouse.schemas.errors import DISK_FULL, Problem, RankhouseError
from rankhouse.transforms.engine.definitions import built_in_version
from rankhouse.warehouse.files import DamageError, StoredFile, measure, sync, sync_folders
from rankhouse.warehouse.garbage import Freed, data_files, delete, delete_attempt
from rankhouse.warehouse.index import Entry, entry_of
from rankhouse.warehouse.layout import (
    CATALOG_FILE,
    DATA_FOLDER,
    SCRATCH_FOLDER,
    STATE_FILE,
    attempt_of_manifest,
    new_path,
)
from rankhouse.warehouse.lock import LOCK_FILE, writer_lock
from rankhouse.warehouse.manifest import Job
from rankhouse.warehouse.records import is_in_this_format, write_record
from rankhouse.warehouse.state import State, exists, is_same_folder, read_state, require_warehouse
from rankhouse.warehouse.survey import adopt, unlisted_among

LOCK_WAIT_SECONDS = 5.0


@contextmanager
def open_writer(
    root: Path, purpose: str, *, create: bool = False, wait_seconds: float = LOCK_WAIT_SECONDS
) -> Iterator["Writer"]:
    if not create:
        require_warehouse(root)
    check_is_ours(root)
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
    """The published state, and the ways to change it. `open_writer` makes one under the lock.

    The work towards one publish is an attempt. Its files carry its name, and while a folder of
    that name is in `scratch`, no reader has seen them. Only such files are deleted unasked.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notices: list[Problem] = []  # what had to be recovered
        self._scratch = root / SCRATCH_FOLDER
        self._attempt: Path | None = None
        self._draft: Future[Path] | None = None
        self._committing: State | None = None
        try:
            self.state = read_state(root) or State(str(root))
        except DamageError as error:
            self.state = State(str(root), catalog="")
            self._notice(f"{error.cause}, so it is written again from the manifests")
        self.clean_up()
        on_disk = list(data_files(root))
        self.state, adopted = adopt(root, self.state, unlisted_among(on_disk, self.state))
        self.unlisted = unlisted_among(on_disk, self.state)
        if adopted and not self.notices:
            names = ", ".join(adopted[:5]) + (" and others" if adopted[5:] else "")
            self._notice(f"is older than the manifests of {names}, so it is brought up to date")
        if not is_in_this_format(root / STATE_FILE):  # reading an old format finds its damage
            self.notices += filter(None, (entry.problem for entry in self.state.jobs.values()))

    def scratch(self) -> Path:
        """Begin an attempt if none is under way, and return its folder for temporary files.

        Call this before writing any file.
        """
        if not self._attempt:
            # Attempts are named by the time, but stay in order if the clock is put back.
            manifests = [*(each.manifest for each in self.state.jobs.values()), *self.state.retired]
            last = max((attempt_of_manifest(path) or "0" for path in manifests), default="0")
            self._attempt = self._scratch / f"{max(time.time_ns(), int(last, 16) + 1):016x}"
            self._attempt.mkdir(parents=True)
            sync_folders(self.root, SCRATCH_FOLDER)
            if not (self.root / STATE_FILE).exists():
                self._commit(self.state)  # from now on, what is in `data` is ours
                sync(self.root.parent)
        return self._attempt

    def draft_catalog(self) -> Future[Path]:
        """Start writing the next catalog in the background, while the workers finish."""
        if not self._draft:
            thread = ThreadPoolExecutor(1)
            self._draft = thread.submit(_drafted, self.scratch().with_name(CATALOG_FILE))
            thread.shutdown(wait=False)
        return self._draft

    def catalog_is_current(self) -> bool:
        in_place = is_same_folder(self.state.root, self.root)
        return in_place and catalog_identity(self.root) == self.state.catalog

    def publish(self, state: State, jobs: Mapping[str, Job]) -> None:
        """Publish the state, with new manifests for these jobs. One without captures is dropped.

        Replacing the state file commits the change. Replacing the catalog then shows it to readers.
        After a crash between the two, readers still see the whole earlier state, because its files
        are not deleted yet. The next writer finds the catalog stale, and builds it again.
        """
        from rankhouse.warehouse.catalog import fill_catalog  # DuckDB is slow to import

        catalog = self.draft_catalog().result()
        self._draft = None
        written = {name: self._write_manifest(job, state) for name, job in jobs.items()}
        entries = {
            name: entry
            for name, entry in sorted((state.jobs | written).items())
            if entry.captures or entry.is_set_aside
        }
        state = replace(state, root=str(self.root), jobs=entries)
        now = time.time()
        may_be_in_use = not self.catalog_is_current()
        live = state.live_files()
        retired = {
            path: now if may_be_in_use else then
            for path, then in self.state.retired.items()
            if path not in live
        }
        superseded = self.state.live_files() | {entry.manifest for entry in written.values()}
        retired |= dict.fromkeys(sorted(superseded - live), now)
        fill_catalog(catalog, self.root, state)
        sync(catalog)
        self._commit(replace(state, retired=retired, catalog=catalog_identity(self._scratch)))
        self._end_attempts()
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
        freed = delete(self.root, self.state.retired.keys() - retired.keys())
        self._scratch.mkdir(exist_ok=True)
        self._commit(replace(self.state, retired=retired))
        return freed

    def clean_up(self) -> None:
        """Remove whatever was written but never published."""
        if self._draft:
            wait([self._draft])
        if self._committing and not (self._scratch / STATE_FILE).exists():
            self.state = self._committing  # an interrupt came just after the rename
        if self._scratch.exists():
            self._end_attempts()
            shutil.rmtree(self._scratch)

    def _end_attempts(self) -> None:
        """Delete the files of unfinished attempts that the state does not list."""
        folders = [path for path in self._scratch.iterdir() if path.is_dir()]
        for folder in folders:
            keep = self.state.live_files() | self.state.retired.keys()
            delete_attempt(self.root, folder.name, keep)
            shutil.rmtree(folder)
        if folders:
            sync(self._scratch)
        self._attempt = None

    def _write_manifest(self, job: Job, state: State) -> Entry:
        path = f"{new_path(job.name, 'manifest', self.scratch().name)}.json"
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        size = write_record(self.root / path, vars(replace(job, settings=state.settings)))
        sync_folders(self.root, os.path.dirname(path))
        return entry_of(job, path, size)

    def _commit(self, state: State) -> None:
        pending = self._scratch / STATE_FILE
        write_record(pending, vars(state))
        self._committing = state
        os.replace(pending, self.root / STATE_FILE)
        self.state, self._committing = state, None
        sync(self.root)

    def _notice(self, message: str) -> None:
        path = self.root / STATE_FILE
        self.notices.append(Problem(str(path), "warning", f"{path.name} {message}"))


def catalog_identity(folder: Path) -> str | None:
    """Identify the folder's catalog by its content and by this release. None if it has none."""
    if not os.access(folder / CATALOG_FILE, os.R_OK):
        return None
    return f"{measure(folder, StoredFile(CATALOG_FILE)).checksum} {built_in_version()}"


def _drafted(path: Path) -> Path:
    from rankhouse.warehouse.catalog import draft_catalog

    draft_catalog(path)
    return path


def check_is_ours(root: Path) -> None:
    """Refuse a warehouse of a newer format, and a folder that holds someone else's files."""
    if root.exists() and not root.is_dir():
        raise RankhouseError(f"{root} is a file; a warehouse needs a folder. Name another with -w")
    names = set(os.listdir(root)) if root.exists() else set()
    if exists(root):
        if not is_in_this_format(root / STATE_FILE):
            with suppress(DamageError):  # the writer recovers from that, and says so
                read_state(root)
        return
    leftovers = {SCRATCH_FOLDER} if LOCK_FILE in names else set()
    if in_the_way := (names & {DATA_FOLDER, SCRATCH_FOLDER, CATALOG_FILE}) - leftovers:
        raise RankhouseError(
            f"{root} has {min(in_the_way)} but no {STATE_FILE}, so it is no warehouse, or a "
            "damaged one. It is left untouched; name an empty or new folder with -w"
        )
