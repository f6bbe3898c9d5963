"""Decide what to load: find the captures, compare them with the warehouse, and batch the rest."""

import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.flows.naming import JobNames
from rankhouse.flows.request import Request, Resources
from rankhouse.flows.result import CaptureResult
from rankhouse.flows.steps import Pending
from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.sources.archives import SUFFIXES, find_in_archive, is_archive
from rankhouse.sources.capture import Capture, Stamp, printable, stamp, stamp_files
from rankhouse.sources.discovery import LOOKED_FOR, Found, find_captures
from rankhouse.sources.errors import SourceError
from rankhouse.warehouse.manifest import CaptureRecord
from rankhouse.warehouse.writer import Writer

# A batch shares one SQL pass and one file per table, and waits in memory until it is written.
_BATCH_BYTES = 100 * 10**6
_BATCH_CAPTURES = 400
_WORTH_A_WORKER_BYTES = 4 * 10**6


def search_folders(request: Request) -> dict[Path, Found | None]:
    """Search each path before the warehouse is touched. An archive waits for its scratch."""
    found: dict[Path, Found | None] = {}
    for path in sorted({path.expanduser().absolute() for path in request.paths}):
        if not path.exists():
            raise _nothing_in(path, "does not exist")
        if is_archive(path):
            found[path.resolve()] = None
        elif (within := find_captures(path)).captures or request.is_scheduled:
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
    settled: list[CaptureResult] = field(default_factory=list)  # unchanged or waiting
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)  # by ingested path

    def __post_init__(self) -> None:
        self.names = JobNames(self.request, self.writer.jobs)
        self._known = {
            record.id: (job.name, record)
            for job in self.writer.jobs.values()
            for record in job.captures.values()
        }
        self._seen: set[str] = set()

    def add(self, path: Path, found: Found | None) -> None:
        if not (found := found or self._open_archive(path)):
            return
        problems = list(found.problems)
        for capture in found.captures:
            if capture.id not in self._seen:
                self._seen.add(capture.id)
                problems += self._add_capture(capture, found.root)
        self.problems[printable(str(path))] = tuple(problems)

    def _open_archive(self, path: Path) -> Found | None:
        """Unpack an archive, unless it is as it was when it was last read."""
        archive_stamp = stamp_files([path])
        known = [each for each in self._known.values() if each[1].archive == printable(str(path))]
        renames = self.request.job_depth is not None or any(
            self.request.job not in (None, job) for job, _ in known
        )
        if known and not renames and all(self._is_current(r, archive_stamp) for _, r in known):
            self.settled += [_unchanged(job, record) for job, record in known]
            return None
        if self._is_unsettled(archive_stamp.changed_at):
            self.settled.append(CaptureResult(path.name, None, printable(str(path)), "waiting"))
            return None
        try:
            found = find_in_archive(path, Path(tempfile.mkdtemp(dir=self.writer.scratch())))
        except SourceError as error:
            if len(self.request.paths) == 1:
                raise
            return Found(path, problems=[Problem(printable(str(path)), "error", str(error))])
        if not found.captures:
            raise _nothing_in(path, "holds no capture", found.problems)
        return found

    def _add_capture(self, capture: Capture, root: Path) -> Iterator[Problem]:
        old_job, record = self._known.get(capture.id, (None, None))
        keeps_job = old_job is not None and not self.request.names_jobs
        job = old_job if old_job and keeps_job else self.names.job_of(capture, root)
        own_stamp = stamp(capture)
        if record and job == old_job and self._is_current(record, own_stamp):
            self.settled.append(_unchanged(job, record))
        elif self.request.is_scheduled and self._is_unsettled(_last_change(capture, own_stamp)):
            self.settled.append(CaptureResult(job, capture.rank, capture.path, "waiting"))
            message = f"{Path(capture.path).name}: is still being written, and waits to settle"
            yield Problem(capture.path, "warning", message)
        else:
            hints = (record.hints if record else {}) | self.request.hints
            parent = self.names.parent_of(capture)
            self.pending.append(Pending(capture, job, parent, own_stamp, hints, record, old_job))

    def _is_current(self, record: CaptureRecord, now: Stamp) -> bool:
        if record.retry == "always" or (record.retry and not self.request.is_scheduled):
            return False
        if not self.request.hints.items() <= record.hints.items():
            return False
        if record.errors:  # deleting the bad file may be the cure
            return now.fingerprint == record.fingerprint
        return set(now.fingerprint) <= set(record.fingerprint)  # deleting sources deletes nothing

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


def batches(pending: list[Pending], resources: Resources) -> list[tuple[Pending, ...]]:
    """Group each job's small captures into even batches, largest batch first."""
    limit = min(_BATCH_BYTES, resources.memory_bytes // 10)
    small: dict[str, list[Pending]] = defaultdict(list)
    groups: list[tuple[Pending, ...]] = []
    for each in sorted(pending, key=lambda each: (each.capture.rank or 0, each.capture.path)):
        if each.stamp.size > limit // 3:
            groups.append((each,))
        else:
            small[each.job].append(each)
    for captures in small.values():
        size = sum(each.stamp.size for each in captures)
        count = math.ceil(max(size / limit, len(captures) / _BATCH_CAPTURES))
        workers = resources.worker_count
        if len(small) < workers:  # so that no worker sits idle in the last round
            even = math.ceil(count / workers) * workers
            count = max(count, min(even, size // _WORTH_A_WORKER_BYTES))
        groups += _cut(captures, count, size)
    return sorted(groups, key=lambda group: -sum(each.stamp.size for each in group))


def _cut(captures: list[Pending], count: int, size: int) -> list[tuple[Pending, ...]]:
    """Cut into `count` runs of about equal bytes. Each capture weighs a little even if empty."""
    groups: dict[int, list[Pending]] = defaultdict(list)
    total, so_far = size + len(captures), 0
    for each in captures:
        groups[so_far * count // total].append(each)
        so_far += each.stamp.size + 1
    return [tuple(group) for group in groups.values()]
