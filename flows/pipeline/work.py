"""The work items of an ingest, and what a worker does for each.

DuckDB and Arrow are imported inside the methods, so that only the workers load them.
"""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from rankhouse.flows.pipeline.phases import WorkItem
from rankhouse.flows.pipeline.reloads import keep_last_good
from rankhouse.flows.wording import name_ranks
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Stage
from rankhouse.sources.capture import Capture
from rankhouse.sources.identity import marks_of
from rankhouse.sources.source import Source
from rankhouse.warehouse.files import seal
from rankhouse.warehouse.layout import new_path
from rankhouse.warehouse.manifest import FileSet


@dataclass(frozen=True)
class _Work(WorkItem):
    job: str
    captures: Sequence[Capture]
    threads: int = field(default=1, kw_only=True)

    def with_threads(self, threads: int) -> Self:
        return replace(self, threads=threads)

    def _label(self, verb: str) -> str:
        for noun, fact in (("rank", "rank"), ("device", "device_id")):
            numbers = [getattr(capture.facts, fact) for capture in self.captures]
            if None not in numbers:
                return f"{verb} {self.job}: {name_ranks(numbers, noun)}"
        return f"{verb} {self.job}: {len(self.captures)} of its captures"

    def _new_folder(self, prefix: str) -> Path:
        return self.root / new_path(self.job, prefix, self.scratch.name)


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
        return self.perform_together([self])[0]

    @classmethod
    def perform_together(cls, items: Sequence[Self]) -> list[Loaded]:
        from rankhouse.flows.pipeline.computing import Share, update

        read, shares = [], {}
        for item in items:
            folder = item._new_folder("batch")
            read.append(own := item._read(folder, durably=len(items) == 1))
            if own.files:
                accepted = [each for each in own.captures if each.id in own.files.captures]
                shares[item.job] = Share(accepted, own.files, folder)
        if not shares:
            return read
        questions = (
            "SELECT capture, message FROM _doubts WHERE is_loss",
            # Kernels that the files describe may turn out never to have run.
            "SELECT capture FROM _extents WHERE kernels = 0",
        )
        files, (doubts, idle) = update(items[0], Stage.CAPTURE, shares, items[0].threads, questions)
        losses = defaultdict(list)
        for row in doubts:
            losses[row["capture"]].append(row["message"])
        without_kernels = {row["capture"] for row in idle}
        return [
            item._checked(own._replace(files=files.get(item.job)), losses, without_kernels)
            for item, own in zip(items, read, strict=True)
        ]

    def _read(self, folder: Path, *, durably: bool) -> Loaded:
        from rankhouse.sources.reading import read_capture
        from rankhouse.warehouse.base_writer import BaseWriter

        folder.mkdir(parents=True)
        writer = BaseWriter(folder, self.job, alone=len(self.captures) == 1, threads=self.threads)
        captures, accepted, changed = [], [], set()
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            for planned in self.captures:
                source = self.sources[planned.id]
                unread = replace(
                    planned, fingerprint=source.stamp().fingerprint, marks=marks_of(source)
                )
                capture = read_capture(
                    unread,
                    source,
                    writer,
                    scratch=Path(scratch),
                    memory_bytes=self.memory_bytes // 2,
                )
                if source.stamp().fingerprint != unread.fingerprint:
                    changed.add(capture.id)
                    cause = "changed while it was read. Ingest again when it is complete"
                    capture = unread.failed(cause, retry="always")
                captures.append(capture := keep_last_good(capture, self.previous.get(capture.id)))
                if capture.has_rows and not capture.reload_problems:
                    writer.accept()
                    accepted.append(capture.id)
                else:
                    writer.discard()
        sealed = {
            name: seal(self.root, path, durably=durably) for name, path in writer.finish().items()
        }
        files = FileSet(sealed, captures=tuple(accepted)) if accepted else None
        return Loaded(captures, files, frozenset(changed))

    def _checked(
        self, loaded: Loaded, losses: Mapping[str, Sequence[str]], without_kernels: set[str]
    ) -> Loaded:
        """Add what only the computed tables show."""
        captures = [
            keep_last_good(replace(each, has_kernels=False), self.previous.get(each.id))
            if each.id in without_kernels
            else each
            for each in loaded.captures
        ]
        problems = {
            each.id: [
                Problem(each.facts.path, "warning", message, is_loss=True)
                for message in losses[each.id]
            ]
            for each in loaded.captures
            if each.id in losses
        }
        kept_as_before = {each.id for each in captures if each.reload_problems}
        files = loaded.files and loaded.files.without(kept_as_before)
        files = files if files and files.captures else None
        return Loaded(captures, files, loaded.changed_while_read, problems)


@dataclass(frozen=True)
class RefreshBatch(_Work):
    """Bring a batch's per-capture tables up to date, from its Parquet files alone."""

    batch: FileSet

    @property
    def label(self) -> str:
        return self._label("refresh")

    def perform(self) -> FileSet:
        from rankhouse.flows.pipeline.computing import Share, update

        share = Share(self.captures, self.batch, self._new_folder("batch"))
        return update(self, Stage.CAPTURE, {self.job: share}, self.threads).files[self.job]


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

    @property
    def label(self) -> str:
        return f"summarise {self.job}"

    def perform(self) -> Summarised:
        return self.perform_together([self])[0]

    @classmethod
    def perform_together(cls, items: Sequence[Self]) -> list[Summarised]:
        from rankhouse.flows.pipeline.computing import Share, update
        from rankhouse.transforms.engine.sharing import true_number

        shares = {
            each.job: Share(
                each.captures,
                each.summary,
                each._new_folder("summary"),
                each.batches,
                each.published_runs,
            )
            for each in items
        }
        questions = "SELECT job, capture, run FROM captures", "FROM _lent_steps"
        files, (members, steps) = update(items[0], Stage.JOB, shares, items[0].threads, questions)
        results = {job: Summarised(summary, {}, {}) for job, summary in files.items()}
        for member in members:
            results[member["job"]].runs[member["capture"]] = true_number(member["run"])
        for step in steps:
            job, _, capture = map(step.pop, ("job", "rank", "capture"))
            results[job].lent_steps.setdefault(capture, []).append(step)
        return [results[each.job] for each in items]
