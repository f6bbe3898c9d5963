"""Decide what to load: find the captures, and compare them with the warehouse."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from rankhouse.flows.naming import JobNames
from rankhouse.flows.request import Request
from rankhouse.flows.result import CaptureResult
from rankhouse.flows.steps import Pending
from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.sources.archives import SUFFIXES, find_in_archive, is_archive
from rankhouse.sources.capture import Capture, Role, Stamp, printable, stamp, stamp_files
from rankhouse.sources.discovery import LOOKED_FOR, Found, find_captures
from rankhouse.sources.errors import SourceError
from rankhouse.warehouse.manifest import DATA_FOLDER, CaptureRecord
from rankhouse.warehouse.writer import SCRATCH_FOLDER, Writer


def search_folders(request: Request) -> dict[Path, Found | None]:
    """Search each path before the warehouse is touched. An archive waits for its scratch."""
    found: dict[Path, Found | None] = {}
    own_folders = [request.warehouse / name for name in (DATA_FOLDER, SCRATCH_FOLDER)]
    for path in sorted({path.expanduser().absolute() for path in request.paths}):
        if not path.exists():
            raise _nothing_in(path, "does not exist")
        if is_archive(path):
            found[path.resolve()] = None
        elif (within := find_captures(path, skip=own_folders)).captures or request.is_scheduled:
            found[path.resolve()] = within
        else:
            raise _nothing_in(path, "holds no capture", within.problems)
    return found


def _nothing_in(path: Path, fault: str, problems: list[Problem] | None = None) -> RankhouseError:
    met = "".join(f" {problem.message}." for problem in (problems or [])[:3])
    return RankhouseError(
        f"{printable(str(path))} {fault}.{met} Looked, at any depth, for {LOOKED_FOR}. "
        f"An archive ({', '.join(SUFFIXES)}) is read when it is named itself"
    )


@dataclass
class Plan:
    request: Request
    writer: Writer
    pending: list[Pending] = field(default_factory=list)
    left_alone: list[CaptureResult] = field(default_factory=list)  # unchanged or waiting
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)  # by ingested path

    def __post_init__(self) -> None:
        self.names = JobNames(self.request, self.writer.jobs)
        self._known: dict[str, tuple[str, CaptureRecord]] = {}
        self._by_archive = defaultdict(list)
        self._by_place: dict[tuple[str, int | None], str] = {}
        for job in self.writer.jobs.values():
            for record in job.captures.values():
                self._known[record.id] = (job.name, record)
                self._by_archive[record.archive].append((job.name, record))
                if Role.PROFILER_DB.name in record.roles:
                    self._by_place[record.facts["path"], record.facts["rank"]] = record.id
        self._seen: set[str] = set()

    def add(self, path: Path, found: Found | None) -> None:
        if not (found := found or self._open_archive(path)):
            return
        problems = list(found.problems)
        for capture in map(self._under_known_id, found.captures):
            if capture.id not in self._seen:
                self._seen.add(capture.id)
                problems += self._add_capture(capture, found.root)
        self.problems[printable(str(path))] = tuple(problems)

    def _under_known_id(self, capture: Capture) -> Capture:
        """A database keeps its id when another rank's is copied into its folder, or taken out."""
        if capture.id in self._known or not capture.has(Role.PROFILER_DB):
            return capture
        return replace(capture, known_id=self._by_place.get((capture.path, capture.rank)))

    def _open_archive(self, path: Path) -> Found | None:
        """Unpack an archive, unless all that it holds is loaded as it is now."""
        request, shown = self.request, printable(str(path))
        archive_stamp, known = stamp_files([path]), self._by_archive[shown]
        may_rename = request.job_depth is not None and not request.is_scheduled
        if (
            known
            and not may_rename
            and all(
                request.job in (None, job)
                and record.captures_in_archive == len(known)
                and not self._needs_reading(record, archive_stamp)
                for job, record in known
            )
        ):
            self.left_alone += [_unchanged(job, record) for job, record in known]
            return None
        if self._is_unsettled(archive_stamp.changed_at):
            self.left_alone.append(CaptureResult(printable(path.name), None, shown, "waiting"))
            return None
        try:
            found = find_in_archive(path, Path(tempfile.mkdtemp(dir=self.writer.scratch())))
        except SourceError as error:
            if len(request.paths) == 1:
                raise
            return Found(path, problems=[Problem(shown, "error", printable(str(error)))])
        if not found.captures:
            raise _nothing_in(path, "holds no capture", found.problems)
        return found

    def _add_capture(self, capture: Capture, root: Path) -> Iterator[Problem]:
        old_job, record = self._known.get(capture.id, (None, None))
        keeps_job = old_job is not None and not self.request.names_jobs
        job = old_job if old_job and keeps_job else self.names.job_of(capture, root)
        own_stamp = stamp(capture)
        # A capture whose files have gone bad cannot move to another job until they are mended.
        stays = record and (job == old_job or record.reload_problems)
        if record and old_job and stays and not self._needs_reading(record, own_stamp):
            self.left_alone.append(_unchanged(old_job, record))
        elif self.request.is_scheduled and self._is_unsettled(_last_change(capture, own_stamp)):
            self.left_alone.append(CaptureResult(job, capture.rank, capture.path, "waiting"))
            message = f"{Path(capture.path).name}: is still being written, and waits to settle"
            yield Problem(capture.path, "warning", message)
        else:
            hints = (record.hints if record else {}) | self.request.hints
            parent = self.names.parent_of(capture)
            self.pending.append(Pending(capture, job, parent, own_stamp, hints, record))

    def _needs_reading(self, record: CaptureRecord, now: Stamp) -> bool:
        if record.retry == "always" or (record.retry and not self.request.is_scheduled):
            return True
        if not self.request.hints.items() <= record.hints.items():
            return True
        if record.errors:  # deleting the bad file may be the cure
            return now.fingerprint != record.fingerprint
        return not set(now.fingerprint) <= set(record.fingerprint)  # a deletion is no change

    def _is_unsettled(self, changed_at: float) -> bool:
        # A time far in the future comes from a wrong clock, and would never settle.
        return abs(time.time() - changed_at) < (self.request.settle_seconds or 0)


def _last_change(capture: Capture, files: Stamp) -> float:
    """Until the profiler has parsed its raw data, only the folder shows that it is at work."""
    if capture.unpacked or not capture.folder.exists():
        return files.changed_at
    return max(files.changed_at, capture.folder.stat().st_mtime)


def _unchanged(job: str, record: CaptureRecord) -> CaptureResult:
    return CaptureResult(
        job, record.facts["rank"], record.facts["path"], "unchanged", record.errors
    )
