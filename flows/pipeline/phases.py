"""Hand a phase's work items to the executor, and report its progress."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.flows.executors.protocol import Executor, R, Work, run_all
from rankhouse.flows.result import Progress
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.writer import Writer


@dataclass(frozen=True)
class Phases:
    writer: Writer
    settings: Settings
    memory_bytes: int
    executor: Executor
    progress: Progress
    retried: list[str] = field(default_factory=list)

    def context(self) -> tuple[Path, Path, Settings, int]:
        """Return the first fields of every work item."""
        return self.writer.root, self.writer.scratch(), self.settings, self.memory_bytes

    def run(self, phase: str, items: Sequence[Work[R]]) -> Iterator[tuple[int, R | Exception]]:
        if items:
            self.progress(phase, 0, len(items))
        for done, ended in enumerate(run_all(self.executor, items, self.retried), start=1):
            self.progress(phase, done, len(items))
            yield ended
