"""The files of one capture, each opened at most once, and what has been learned from them."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from rankhouse.sources.ascend.framework.trace import Trace, open_trace
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.ascend.text.kernels import kernel_times
from rankhouse.sources.ascend.unified.database import UnifiedDatabase
from rankhouse.sources.ascend.unified.device_work import outermost_kernels
from rankhouse.sources.format import Reading
from rankhouse.sources.io.sqlite.scan import Database

_SAMPLED_KERNELS = 100


class OpenFiles:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.source, self.facts, self.notes = reading.source, reading.facts, reading.notes
        self.metadata: dict[str, Any] = {}  # the profiler's variables and parallel groups
        self.monotonic_offset_ns: int | None = None  # turns msprof's clock into epoch time
        self.host_offset_ns: int | None = None  # the same, as the host's own folder gives it
        self.origins: dict[str, tuple[Role, ...]] = {}  # the form chosen for each kind of fact
        self._databases: dict[Role, Database] = {}

    @cached_property
    def unified(self) -> UnifiedDatabase:
        """The framework's database, or else msprof's."""
        path = self.source.file(Role.PROFILER_DB) or self.source.files[Role.MSPROF_DB][0]
        db = UnifiedDatabase(path, self.notes, self.reading.scratch, self.source.device_id)
        return self.reading.enter_context(closing(db))

    @cached_property
    def trace(self) -> Trace:
        path, reading = self.source.files[Role.TRACE][0], self.reading
        trace = open_trace(
            path,
            self.notes,
            scratch=reading.scratch,
            memory_bytes=reading.memory_bytes,
            device=self.source.device_id,
            kernels=self._kernel_samples(),
        )
        return reading.enter_context(trace)

    def _kernel_samples(self) -> Iterator[pa.Table]:
        """Yield the first kernels. Since a job repeats them, then yield them with the last."""
        files = self.source.files
        if paths := files.get(Role.KERNEL_CSV) or files.get(Role.OP_SUMMARY_CSV):
            frames = kernel_times(paths, self.source.device_id)
            for last in islice(frames, 1):
                first = last.head(_SAMPLED_KERNELS)
                yield first.to_arrow()
                for frame in frames:
                    last = last.tail(_SAMPLED_KERNELS).vstack(frame)
                yield first.vstack(last.tail(_SAMPLED_KERNELS)).unique().to_arrow()
        elif self.unified_has("COMPUTE_TASK_INFO") and self.unified_has("TASK"):
            yield outermost_kernels(self.unified, _SAMPLED_KERNELS)

    def unified_has(self, table: str) -> bool:
        return self.source.has(Role.PROFILER_DB, Role.MSPROF_DB) and self.unified.has_rows(table)

    def database(self, role: Role) -> Database:
        if role not in self._databases:
            db = Database(self.source.files[role][0], self.notes, self.reading.scratch)
            self._databases[role] = self.reading.enter_context(closing(db))
        return self._databases[role]

    def has_rows(self, role: Role, table: str) -> bool:
        return self.source.has(role) and self.database(role).has_rows(table)

    def offer_rank(self, rank: int | None, path: Path) -> None:
        self.facts.offer(rank=rank)
        if rank is not None and rank != self.facts.rank:
            self.notes.doubt(path, f"says rank {rank}, but the capture is rank {self.facts.rank}")
