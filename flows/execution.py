"""Hand steps to a runner, and tell the caller how far they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from rankhouse.flows.request import Resources
from rankhouse.flows.steps import Runner, RunnerError, Step, Workplace
from rankhouse.schemas.errors import DISK_FULL
from rankhouse.transforms.settings import Settings
from rankhouse.warehouse.writer import Writer

# Called with what is being done, how many of it are done, and how many there are.
Progress: TypeAlias = Callable[[str, int, int], None]
S = TypeVar("S", bound=Step)


def no_progress(phase: str, done: int, total: int) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True)
class Execution:
    writer: Writer
    settings: Settings
    resources: Resources
    runner: Runner
    progress: Progress = no_progress

    def workplace(self) -> Workplace:
        root, scratch = self.writer.root, self.writer.scratch()
        return Workplace(root, scratch, self.settings, self.resources.memory_bytes)

    def run(self, steps: Sequence[S]) -> Iterator[tuple[S, Any]]:
        """Yield each step with its result or its error. A full disk or lost runner ends all."""
        outcomes: Iterable[tuple[Any, Any]] = self.runner(steps) if steps else ()
        for step, result in outcomes:
            is_disk_full = isinstance(result, OSError) and result.errno in DISK_FULL
            if is_disk_full or isinstance(result, RunnerError):
                raise result
            yield step, result

    def run_phase(self, phase: str, steps: Sequence[S]) -> Iterator[tuple[S, Any]]:
        if steps:
            self.progress(phase, 0, len(steps))
        for done, outcome in enumerate(self.run(steps), start=1):
            self.progress(phase, done, len(steps))
            yield outcome
