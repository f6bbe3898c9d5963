"""A job's entry in `warehouse.json`: enough to plan and publish without reading its manifest."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from rankhouse.schemas.errors import Problem
from rankhouse.warehouse.manifest import VERSION, Job, LostCapture, Remains

_MARKS_PER_CAPTURE = 2  # those of its largest files


class IndexedCapture(NamedTuple):
    id: str
    run: int | None
    has_rows: bool
    place: str  # its folder, or its archive
    marks: list[str]  # to recognise it after a move
    role_count: int


@dataclass(frozen=True)
class Entry:
    manifest: str
    files: dict[str, int | None] = field(default_factory=dict)  # in use, with sizes if known
    hidden: dict[str, list[str]] = field(default_factory=dict)  # superseded captures, by file
    kept: list[str] = field(default_factory=list)  # files that are set aside
    is_bundled: bool = False  # queries then read its small tables from a pack
    version: str | None = None  # of the definitions, if all its tables were made with the same
    too_little_memory: int | None = None
    captures: list[IndexedCapture] = field(default_factory=list)
    last_run: int = 0
    folder: str | None = None
    parents: list[str] = field(default_factory=list)  # the folders that its captures lie in
    ranks: list[int] = field(default_factory=list)  # those that a capture states
    ended_ns: int = 0
    problem: Problem | None = None  # one that its own tables cannot tell
    is_set_aside: bool = False  # queries then see nothing of it but that problem

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Entry":
        stored["captures"] = [IndexedCapture(*each) for each in stored["captures"]]
        stored["problem"] = stored["problem"] and Problem(**stored["problem"])
        return cls(**stored)

    @property
    def all_files(self) -> list[str]:
        return [*self.files, *self.kept]

    def set_aside(self, problem: Problem) -> "Entry":
        return replace(self, problem=problem, is_set_aside=True)

    def salvaged(self, name: str) -> Job:
        """Return the job to load its captures into, when its manifest cannot be read."""
        lost = {
            each.id: LostCapture(each.place, each.marks, each.role_count)
            for each in self.captures
            if each.has_rows
        }
        return Job(
            name,
            self.folder,
            runs={each.id: each.run for each in self.captures if each.run},
            last_run=self.last_run,
            remains=Remains(self.all_files, lost),
        )


def entry_of(job: Job, manifest: str, manifest_size: int | None) -> Entry:
    files, hidden = {manifest: manifest_size}, {}
    for file_set in job.file_sets:
        for file in file_set.files.values():
            if file.is_bundled:
                end = (file.offset or 0) + (file.size or 0)
                files[file.path] = max(files.get(file.path) or 0, end)
            else:
                files[file.path] = file.size
            if file_set.superseded:
                hidden[file.path] = list(file_set.superseded)
    kept = {file.path for batch in job.batches if batch.damage for file in batch.files.values()}
    versions = {file_set.fingerprints.get(VERSION) for file_set in job.file_sets}
    captures = job.captures.values()
    return Entry(
        manifest,
        files,
        hidden,
        sorted(kept.union(job.remains.files if job.remains else ())),
        is_bundled=job.is_bundled,
        version=versions.pop() if len(versions) == 1 else None,
        too_little_memory=min(
            filter(None, (each.too_little_memory for each in job.file_sets)), default=None
        ),
        captures=[
            IndexedCapture(
                each.id,
                job.runs.get(each.id),
                each.has_rows,
                each.archive or each.facts.path,
                list(each.marks[:_MARKS_PER_CAPTURE]),
                len(each.roles),
            )
            for each in captures
        ],
        last_run=job.last_run,
        folder=job.folder,
        parents=sorted({each.parent for each in captures}),
        ranks=_stated_ranks(job),
        ended_ns=max((each.facts.session_end_ns or 0 for each in captures), default=0),
        problem=_problem_of(job, job.remains, manifest) if job.remains else None,
    )


def _stated_ranks(job: Job) -> list[int]:
    facts = (capture.facts for capture in job.captures.values())
    return sorted({each.rank or 0 for each in facts if each.rank_source == "rank_id"})


def _problem_of(job: Job, remains: Remains, manifest: str) -> Problem:
    missing = len(remains.missing_from(job.captures))
    return Problem(
        str(Path(manifest).parent),
        "error",
        f"job {job.name} lacks all or part of {missing} of the captures that it had before its "
        "manifest was damaged. Their files are kept until you restore that manifest, ingest all "
        "their sources again or drop the job",
    )
