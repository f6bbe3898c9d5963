"""Hand a phase's work items to the executor, and report its progress."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from rankhouse.flows.executors.protocol import Executor, R, Work, run_all
from rankhouse.flows.result import Progress
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.writer import Writer

_MEMORY_BYTES_A_THREAD = 500 * 10**6


@dataclass(frozen=True)
class WorkItem:
    root: Path
    scratch: Path  # named after the writer's attempt
    settings: Settings
    memory_bytes: int


class Shareable(Work[Any], Protocol):
    """A work item that can share its pass of SQL with those of other jobs."""

    @property
    def job(self) -> str: ...

    def with_threads(self, threads: int) -> Self: ...

    @classmethod
    def perform_together(cls, items: Sequence[Self]) -> list[Any]:
        """Leave the files unsynced if there are several items. Most are soon packed and deleted."""


S = TypeVar("S", bound=Shareable)


@dataclass(frozen=True)
class Together:
    items: Sequence[Shareable]

    @property
    def label(self) -> str:
        others = len(self.items) - 1
        return f"{self.items[0].label}, with {others:,} more {'job' if others == 1 else 'jobs'}"

    @property
    def scratch(self) -> Path:
        return self.items[0].scratch

    def perform(self) -> list[Any]:
        return self.items[0].perform_together(self.items)


@dataclass(frozen=True)
class Phases:
    writer: Writer
    settings: Settings
    memory_bytes: int
    executor: Executor
    progress: Progress
    retried: list[str] = field(default_factory=list)
    unsynced_jobs: set[str] = field(default_factory=set)  # whose new files may not be durable yet

    def context(self) -> tuple[Path, Path, Settings, int]:
        """Return the first fields of every work item."""
        return self.writer.root, self.writer.scratch(), self.settings, self.memory_bytes

    def threads_for_each(self, items: int) -> int:
        """Share out the cores that so few work items would leave idle."""
        free = min(self.executor.most_threads, self.executor.slots // max(1, items))
        fitting = self.memory_bytes // _MEMORY_BYTES_A_THREAD - 1  # one share is the libraries'
        return max(1, min(free, fitting))

    def run(self, phase: str, items: Sequence[Work[R]]) -> Iterator[tuple[int, R | Exception]]:
        if items:
            self.progress(phase, 0, len(items))
        for done, ended in enumerate(run_all(self.executor, items, self.retried), start=1):
            self.progress(phase, done, len(items))
            yield ended

    def run_in_groups(self, groups: Sequence[Sequence[S]]) -> Iterator[tuple[S, Any]]:
        """Yield each item with its result or its error. A group's items are done together.

        If that fails, they are done one by one, so that no job fails because of another.
        """
        threads = self.threads_for_each(len(groups))
        groups = [[item.with_threads(threads) for item in group] for group in groups]
        work: list[Work[Any]] = [Together(group) if group[1:] else group[0] for group in groups]
        one_by_one: list[list[S]] = []
        for position, result in run_all(self.executor, work, self.retried):
            if len(group := groups[position]) == 1:
                yield group[0], result
            elif isinstance(result, Exception):
                label = work[position].label
                self.retried.append(f"{label} was tried again, one job at a time: {result}")
                one_by_one += [[item] for item in group]
            else:
                self.unsynced_jobs.update(item.job for item in group)
                yield from zip(group, result, strict=True)
        if one_by_one:
            yield from self.run_in_groups(one_by_one)
