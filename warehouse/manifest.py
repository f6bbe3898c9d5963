"""What a warehouse holds, as it is written down in JSON. Paths are relative to its folder."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from rankhouse.schemas.errors import Problem
from rankhouse.transforms.sql_text import TableFile

DATA_FOLDER = "data"
_LONGEST_FOLDER_NAME = 140  # what the strictest filesystems allow
Retry = Literal["always", "on_request"]


@dataclass(frozen=True)
class CaptureRecord:
    id: str
    parent: str  # the real folder that it was found in
    fingerprint: tuple[str, ...]  # of the last attempt, whether or not that succeeded
    hints: dict[str, str]
    facts: dict[str, Any]
    problems: tuple[Problem, ...]
    roles: list[str]  # the kinds of file that it was loaded from
    has_kernels: bool = False
    reload_problems: tuple[Problem, ...] = ()  # why its rows are those of an earlier load
    retry: Retry | None = None  # set when it failed for a reason outside its files
    archive: str | None = None
    captures_in_archive: int = 0

    @property
    def has_rows(self) -> bool:
        return bool(self.facts["status"] != "failed")

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(p for p in self.problems + self.reload_problems if p.severity == "error")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "CaptureRecord":
        for key in ("problems", "reload_problems"):
            stored[key] = problems_from_json(stored[key])
        stored["fingerprint"] = tuple(stored["fingerprint"])
        return cls(**stored)


@dataclass(frozen=True)
class Part:
    """One Parquet file per table that has rows, for some captures or for a job's summaries."""

    files: dict[str, str]
    recipes: dict[str, str]  # the fingerprint that each derived table was made with
    captures: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()  # still in the files, but loaded again elsewhere

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Part":
        captures, superseded = tuple(stored["captures"]), tuple(stored["superseded"])
        return cls(stored["files"], stored["recipes"], captures, superseded)

    def without(self, captures: set[str]) -> "Part":
        gone = tuple(capture for capture in self.captures if capture in captures)
        kept = tuple(capture for capture in self.captures if capture not in captures)
        return Part(self.files, self.recipes, kept, self.superseded + gone)


@dataclass(frozen=True)
class Job:
    name: str
    folder: str | None  # the real folder that gave it its name; None if the user named it
    captures: dict[str, CaptureRecord] = field(default_factory=dict)
    parts: tuple[Part, ...] = ()
    summary: Part | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Job":
        return cls(
            stored["name"],
            stored["folder"],
            {key: CaptureRecord.from_json(each) for key, each in stored["captures"].items()},
            tuple(map(Part.from_json, stored["parts"])),
            Part.from_json(stored["summary"]),
        )

    def including(self, records: dict[str, CaptureRecord], part: Part | None = None) -> "Job":
        parts = (*self.parts, part) if part else self.parts
        return Job(self.name, self.folder, self.captures | records, parts)

    def without(self, captures: set[str]) -> "Job":
        records = {key: record for key, record in self.captures.items() if key not in captures}
        parts = (part.without(captures) for part in self.parts)
        return Job(self.name, self.folder, records, tuple(part for part in parts if part.captures))

    def in_rank_order(self) -> "Job":
        """Parts are finished in any order, but the catalog should list the ranks in theirs."""

        def first_rank(part: Part) -> tuple[int, str]:
            facts = self.captures[part.captures[0]].facts
            return facts["rank"], facts["path"]

        return replace(self, parts=tuple(sorted(self.parts, key=first_rank)))

    def all_parts(self) -> tuple[Part, ...]:
        return (*self.parts, self.summary) if self.summary else self.parts

    def files(self) -> Iterator[str]:
        for part in self.all_parts():
            yield from part.files.values()


def problems_from_json(stored: Iterable[dict[str, Any]]) -> tuple[Problem, ...]:
    return tuple(Problem(**problem) for problem in stored)


def table_files(root: Path, parts: Iterable[Part]) -> dict[str, list[TableFile]]:
    by_table = defaultdict(list)
    for part in parts:
        for table, path in part.files.items():
            by_table[table].append(TableFile(root / path, part.superseded))
    return by_table


def new_path(job: str, prefix: str) -> str:
    """Give a path that was never used.

    The hash keeps jobs apart where file names ignore case. The `job=` folder lets DuckDB skip
    other jobs' files, and is left plain for a name that it would misread or that is too long.
    """
    digest = hashlib.sha256(job.encode()).hexdigest()[:8]
    folder = f"job={quote(job, safe='')}"
    if len(folder) > _LONGEST_FOLDER_NAME or job.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
        folder = "job"
    return f"{DATA_FOLDER}/{digest}/{folder}/{prefix}-{uuid.uuid4().hex[:12]}"
