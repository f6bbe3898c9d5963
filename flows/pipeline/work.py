"""The work items of an ingest, and what a worker does for each.

DuckDB and Arrow are imported inside the methods, so that only the workers load them.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rankhouse.flows.pipeline.reloads import keep_last_good
from rankhouse.flows.wording import name_ranks
from rankhouse.schemas import TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, PUBLISHED_RUNS, READ_PROBLEMS
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Stage
from rankhouse.schemas.staging import BORROWED_STEPS
from rankhouse.sources.capture import Capture
from rankhouse.sources.identity import marks_of
from rankhouse.sources.source import Source
from rankhouse.transforms.engine.definitions import version_with
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.files import StoredFile, seal, sync
from rankhouse.warehouse.layout import new_path
from rankhouse.warehouse.manifest import VERSION, FileSet, table_files

if TYPE_CHECKING:
    from rankhouse.transforms.engine.session import Session

_FEW_ROWS = 1_000_000  # up to which releasing memory early costs little time


@dataclass(frozen=True)
class WorkItem:
    root: Path
    scratch: Path  # named after the writer's attempt
    settings: Settings
    memory_bytes: int


@dataclass(frozen=True)
class _Work(WorkItem):
    job: str
    captures: Sequence[Capture]

    def _label(self, verb: str) -> str:
        for noun, fact in (("rank", "rank"), ("device", "device_id")):
            numbers = [getattr(capture.facts, fact) for capture in self.captures]
            if None not in numbers:
                return f"{verb} {self.job}: {name_ranks(numbers, noun)}"
        return f"{verb} {self.job}: {len(self.captures)} of its captures"

    def _session(
        self,
        scratch: str,
        file_sets: Iterable[FileSet],
        captures: Sequence[Capture],
        threads: int = 1,
    ) -> closing["Session"]:
        from rankhouse.transforms.engine.session import Session

        files = table_files(self.root, file_sets)
        # The other half of the memory goes to the libraries, and to what DuckDB does not count.
        session = Session(
            self.job, files, self.settings, Path(scratch), self.memory_bytes // 2, threads
        )
        owners = [{"job": self.job, "rank": c.facts.rank, "capture": c.id} for c in captures]
        facts = [c.facts.as_dict() | owner for c, owner in zip(captures, owners, strict=True)]
        session.provide(CAPTURE_FACTS, facts)
        problems = [
            owner | vars(problem)
            for capture, owner in zip(captures, owners, strict=True)
            for problem in capture.problems + capture.reload_problems
        ]
        if problems:
            session.provide(READ_PROBLEMS, problems)
        borrowed = [o | s for c, o in zip(captures, owners, strict=True) for s in c.borrowed_steps]
        if borrowed:
            session.provide(BORROWED_STEPS, borrowed)
        return closing(session)

    def _update(self, session: "Session", files: FileSet, stage: Stage, folder: Path) -> FileSet:
        """Compute those of the stage's tables whose fingerprint has changed, into `folder`."""
        from rankhouse.transforms.engine.runner import derive

        wanted = Graph(self.settings).fingerprints(stage)
        stale = {name for name in wanted if files.fingerprints.get(name) != wanted[name]}
        kept = {name: file for name, file in files.files.items() if name in TABLES.keys() - stale}
        if stale:
            folder.mkdir(parents=True, exist_ok=True)
            kept |= self._sealed(derive(session, stale, folder) | self._renamed(kept, folder))
            sync(folder)
        if session.lacked_memory:
            files = replace(files, too_little_memory=self.memory_bytes)
        return replace(
            files, files=kept, fingerprints=wanted | {VERSION: version_with(self.settings)}
        )

    def _renamed(self, files: Mapping[str, StoredFile], folder: Path) -> dict[str, Path]:
        """Copy each file that has its table's earlier name: the catalog goes by file names."""
        return {
            name: Path(shutil.copyfile(self.root / file.path, folder / f"{name}.parquet"))
            for name, file in files.items()
            if Path(file.path).stem != name
        }

    def _new_folder(self, prefix: str) -> Path:
        return self.root / new_path(self.job, prefix, self.scratch.name)

    def _sealed(self, files: Mapping[str, Path]) -> dict[str, StoredFile]:
        return {name: seal(self.root, path) for name, path in files.items()}


class Loaded(NamedTuple):
    captures: Sequence[Capture]
    files: FileSet | None = None  # holds the captures that gave rows
    changed_while_read: frozenset[str] = frozenset()
    losses: Mapping[str, Sequence[Problem]] = {}  # by capture: what only the SQL found missing


@dataclass(frozen=True)
class LoadBatch(_Work):
    """Read some captures of one job into base tables, and compute their per-capture tables."""

    sources: Mapping[str, Source]
    previous: Mapping[str, Capture] = field(default_factory=dict)  # of those loaded before

    @property
    def label(self) -> str:
        return self._label("load")

    def perform(self) -> Loaded:
        folder = self._new_folder("batch")
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            captures, files, changed, rows = self._read(folder, Path(scratch))
            losses = defaultdict(list)
            if files.captures:
                accepted = [captures[key] for key in files.captures]
                with self._session(scratch, [files], accepted) as session:
                    if rows < _FEW_ROWS:
                        session.release_memory_early()
                    files = self._update(session, files, Stage.CAPTURE, folder)
                    session.need(["_extents", "_doubts"])
                    for row in session.records("FROM _doubts WHERE is_loss"):
                        path = captures[row["capture"]].facts.path
                        losses[row["capture"]].append(
                            Problem(path, "warning", row["message"], is_loss=True)
                        )
                    # Kernels that the files describe may turn out never to have run.
                    for row in session.records("SELECT capture FROM _extents WHERE kernels = 0"):
                        empty = replace(captures[row["capture"]], has_kernels=False)
                        captures[empty.id] = keep_last_good(empty, self.previous.get(empty.id))
        files = files.without({key for key in captures if captures[key].reload_problems})
        return Loaded(list(captures.values()), files if files.captures else None, changed, losses)

    def _read(
        self, folder: Path, scratch: Path
    ) -> tuple[dict[str, Capture], FileSet, frozenset[str], int]:
        from rankhouse.sources.reading import read_capture
        from rankhouse.warehouse.base_writer import BaseWriter

        writer = BaseWriter(folder, self.job, alone=len(self.captures) == 1)
        captures, accepted, changed = {}, [], set()
        for planned in self.captures:
            source = self.sources[planned.id]
            unread = replace(
                planned, fingerprint=source.stamp().fingerprint, marks=marks_of(source)
            )
            capture = read_capture(
                unread, source, writer, scratch=scratch, memory_bytes=self.memory_bytes // 2
            )
            if source.stamp().fingerprint != unread.fingerprint:
                changed.add(capture.id)
                cause = "changed while it was read. Ingest again when it is complete"
                capture = unread.failed(cause, retry="always")
            captures[capture.id] = capture = keep_last_good(capture, self.previous.get(capture.id))
            if capture.has_rows and not capture.reload_problems:
                writer.accept()
                accepted.append(capture.id)
            else:
                writer.discard()
        files = FileSet(self._sealed(writer.finish()), captures=tuple(accepted))
        return captures, files, frozenset(changed), writer.rows_written


@dataclass(frozen=True)
class RefreshBatch(_Work):
    """Bring a batch's per-capture tables up to date, from its Parquet files alone."""

    batch: FileSet

    @property
    def label(self) -> str:
        return self._label("refresh")

    def perform(self) -> FileSet:
        with (
            tempfile.TemporaryDirectory(dir=self.scratch) as scratch,
            self._session(scratch, [self.batch], self.captures) as session,
        ):
            return self._update(session, self.batch, Stage.CAPTURE, self._new_folder("batch"))


class Summarised(NamedTuple):
    summary: FileSet
    runs: dict[str, int]  # by capture
    lent_steps: dict[str, list[dict[str, int | None]]]  # by capture


@dataclass(frozen=True)
class SummariseJob(_Work):
    """Bring the tables that span a job's ranks up to date."""

    batches: Sequence[FileSet]
    summary: FileSet
    published_runs: Sequence[Mapping[str, object]]  # the rows of _published_runs
    threads: int

    @property
    def label(self) -> str:
        return f"summarise {self.job}"

    def perform(self) -> Summarised:
        file_sets = [*self.batches, self.summary]
        with (
            tempfile.TemporaryDirectory(dir=self.scratch) as scratch,
            self._session(scratch, file_sets, self.captures, self.threads) as session,
        ):
            session.provide(PUBLISHED_RUNS, self.published_runs)
            summary = self._update(session, self.summary, Stage.JOB, self._new_folder("summary"))
            session.need(["captures", "_lent_steps"])
            runs = dict(session.execute("SELECT capture, run FROM captures").fetchall())
            lent_steps = defaultdict(list)
            for step in session.records("SELECT * EXCLUDE (job, rank) FROM _lent_steps"):
                lent_steps[step.pop("capture")].append(step)
            return Summarised(summary, runs, dict(lent_steps))
