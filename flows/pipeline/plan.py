"""Decide what to load: find the captures, and compare them with the warehouse."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from rankhouse.flows.options import IngestOptions, UsageError
from rankhouse.flows.pipeline.draft import Draft
from rankhouse.flows.pipeline.job_names import JobNames
from rankhouse.flows.pipeline.recognition import KnownCaptures, relocated
from rankhouse.flows.result import CaptureResult
from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.sources.capture import Capture
from rankhouse.sources.discovery import Found, find_in_archive, find_in_folder
from rankhouse.sources.io.archives import SUFFIXES, is_archive
from rankhouse.sources.io.decoding import printable
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.registry import FORMATS
from rankhouse.sources.source import Source, Stamp, stamp_files
from rankhouse.warehouse.layout import DATA_FOLDER, SCRATCH_FOLDER
from rankhouse.warehouse.writer import Writer


def search_folders(options: IngestOptions) -> dict[Path, Found | None]:
    """Search each path before the warehouse is touched, so that a wrong path creates none.

    An archive gets None. It is searched later, since it is unpacked inside the warehouse.
    """
    if not options.roots:
        raise UsageError("name at least one folder or archive to ingest")
    found: dict[Path, Found | None] = {}
    own_folders = [options.root / name for name in (DATA_FOLDER, SCRATCH_FOLDER)]
    for path in sorted(set(options.roots)):
        if not path.exists():
            raise _nothing_in(path, "does not exist")
        within = None if is_archive(path) else find_in_folder(path, skip=own_folders)
        if within and not within.sources and options.mode.needs_captures:
            raise _nothing_in(path, "holds no capture", within.problems)
        found[path.resolve()] = within
    return found


def _nothing_in(path: Path, fault: str, problems: Sequence[Problem] = ()) -> RankhouseError:
    met = "".join(f" {problem.message}." for problem in problems[:3])
    looked_for = "; and for ".join(each.looks_for for each in FORMATS.values())
    return RankhouseError(
        f"{printable(str(path))} {fault}.{met} Looked, at any depth, for {looked_for}. "
        f"An archive ({', '.join(SUFFIXES)}) is read when it is named itself"
    )


class Plan:
    """The captures to load, and those to skip. Dictionaries are by capture id, unless noted.

    With `only`, the other captures that were found are passed over.
    """

    def __init__(
        self,
        options: IngestOptions,
        writer: Writer,
        draft: Draft,
        found: Mapping[Path, Found | None],
        only: Collection[str] | None = None,
    ) -> None:
        self.to_load: dict[str, list[Capture]] = defaultdict(list)  # by job
        self.sources: dict[str, Source] = {}
        self.sizes: dict[str, int] = {}
        self.stored: dict[str, Capture] = {}  # the records of those that were loaded before
        self.moved: list[Capture] = []
        self.skipped: list[CaptureResult] = []  # unchanged, or still being written
        self.problems: dict[str, tuple[Problem, ...]] = {}  # by ingested path
        self.names = JobNames(options, draft.entries)
        self._options, self._writer, self._stored_job = options, writer, draft.job_of
        self._known = KnownCaptures(draft)

        searched: dict[str, tuple[Source, Path, str]] = {}
        for path, within in found.items():
            if within := within or self._open_archive(path):
                origin = printable(str(path))
                self.problems[origin] = tuple(within.problems)
                for source in within.sources:
                    searched.setdefault(source.id, (source, within.root, origin))
        identities = self._known.identify([source for source, *_ in searched.values()])
        wanted = {
            each.id: (each, *where)
            for each, where in zip(identities, searched.values(), strict=True)
            if only is None or each.id in only
        }
        # Moves come first, so that a new capture beside moved ones joins their job.
        for identity, source, *_ in wanted.values():
            if identity.stored:
                self._note_stored(identity.stored, source, has_moved=identity.has_moved)
        for key, (_, source, root, origin) in wanted.items():
            self.problems[origin] += tuple(self._add(key, source, root))

    def _note_stored(self, capture: Capture, source: Source, *, has_moved: bool) -> None:
        if has_moved:
            parent = self.names.parent_of(source)
            self.names.follow(self._stored_job[capture.id], capture.parent, parent)
            capture = relocated(capture, source, parent)
            self.moved.append(capture)
        self.stored[capture.id] = capture

    def _add(self, key: str, source: Source, root: Path) -> Iterator[Problem]:
        options, stored, stamp = self._options, self.stored.get(key), source.stamp()
        keeps_job = key in self._stored_job and not options.names_jobs
        job = self._stored_job[key] if keeps_job else self.names.job_of(source, root)
        # A capture whose files have gone bad cannot move to another job until they are mended.
        stays = stored and (job == self._stored_job[key] or stored.reload_problems)
        if stored and stays and not self._needs_reading(stored, stamp):
            self._skip_unchanged(stored)
        elif until := self._unsettled_until(stamp, None if source.unpacked else source.folder):
            waiting = CaptureResult(job, source.rank, source.path, "waiting", settles_at=until)
            self.skipped.append(waiting)
            message = f"{Path(source.path).name}: is still being written, and waits to settle"
            yield Problem(source.path, "warning", message)
        else:
            unpacked = source.unpacked
            capture = Capture(
                key,
                source.facts(),
                parent=self.names.parent_of(source),
                fingerprint=stamp.fingerprint,
                roles=sorted(map(str, source.files)),
                hints=(stored.hints if stored else {}) | options.hints,
                archive=source.place if unpacked else None,
                captures_in_archive=unpacked.captures if unpacked else 0,
                found_as=None if key == source.id else source.id,
            )
            self.to_load[job].append(capture)
            self.sources[key], self.sizes[key] = source, stamp.size

    def _open_archive(self, path: Path) -> Found | None:
        """Unpack an archive, unless all its captures are loaded as they are now."""
        options, shown, stamp = self._options, printable(str(path)), stamp_files([path])
        stored = self._known.at(shown)
        may_rename = options.job_depth is not None and options.mode.rechecks_unchanged
        is_unchanged = all(
            options.job in (None, self._stored_job[capture.id])
            and capture.captures_in_archive == len(stored)
            and not self._needs_reading(capture, stamp)
            for capture in stored
        )
        if stored and is_unchanged and not may_rename:
            for capture in stored:
                self._skip_unchanged(capture)
            return None
        if until := self._unsettled_until(stamp):
            waiting = CaptureResult(printable(path.name), None, shown, "waiting", settles_at=until)
            self.skipped.append(waiting)
            return None
        try:
            found = find_in_archive(path, Path(tempfile.mkdtemp(dir=self._writer.scratch())))
        except SourceError as error:
            if len(options.roots) == 1:
                raise
            return Found(path, problems=[Problem(shown, "error", printable(str(error)))])
        if not found.sources:
            raise _nothing_in(path, "holds no capture", found.problems)
        return found

    def _skip_unchanged(self, capture: Capture) -> None:
        job, facts = self._stored_job[capture.id], capture.facts
        self.skipped.append(
            CaptureResult(job, facts.rank, facts.path, "unchanged", capture.errors, facts.status)
        )

    def _needs_reading(self, stored: Capture, now: Stamp) -> bool:
        if stored.retry == "always" or (stored.retry and self._options.mode.rechecks_unchanged):
            return True
        if not self._options.hints.items() <= stored.hints.items():
            return True
        if stored.errors:  # deleting the bad file may be the cure
            return self._options.mode.rereads_broken or now.fingerprint != stored.fingerprint
        return not set(now.fingerprint) <= set(stored.fingerprint)  # a deletion is no change

    def _unsettled_until(self, stamp: Stamp, folder: Path | None = None) -> float | None:
        # Until the profiler has parsed its raw data, only the folder's time shows that it works.
        folder_time = folder.stat().st_mtime if folder and folder.exists() else 0
        # A time far in the future comes from a wrong clock, and would never settle.
        changed_at, settle = max(stamp.changed_at, folder_time), self._options.mode.settle_seconds
        return changed_at + settle if abs(time.time() - changed_at) < settle else None
