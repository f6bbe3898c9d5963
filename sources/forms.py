"""Read one capture: for each kind of fact, from the richest form that it has, and only once.

Text readers are imported where they are used, since polars takes most of a second to load and
a database capture never needs it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from rankhouse.schemas import staging
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.capture import Role
from rankhouse.sources.errors import SourceError
from rankhouse.sources.identity import Identity
from rankhouse.sources.open_files import OpenFiles
from rankhouse.sources.sqlite import analysis, device_work
from rankhouse.sources.sqlite.host_work import read_host_work
from rankhouse.sources.sqlite.samples import read_samples
from rankhouse.sources.sqlite.unified import UnifiedDatabase
from rankhouse.sources.sqlite_folder import SqliteFolder

if TYPE_CHECKING:
    from rankhouse.sources.text.trace import Trace

# The forms that hold a capture's device work, richest first, with their names in `captures`.
FORMATS = {
    Role.PROFILER_DB: "db",
    Role.KERNEL_CSV: "text",
    Role.ASCEND_TASK_DB: "msprof_sqlite",
    Role.OP_SUMMARY_DB: "msprof_sqlite",
    Role.MSPROF_DB: "msprof_db",
    Role.OP_SUMMARY_CSV: "msprof_csv",
    Role.TASK_TIME_CSV: "msprof_csv",
    Role.TRACE: "text",
    Role.MEMORY_COPY_DB: "msprof_sqlite",
}
_LESSER_FORMATS = {
    Role.ANALYSIS_DB: "text",
    Role.STEP_CSV: "text",
    Role.QUEUE: "minddata",
    Role.GET_NEXT: "minddata",
}
_UNIFIED_TABLES = ("TASK", "CANN_API", "PYTORCH_API", "COMMUNICATION_OP", "STRING_IDS")


class Reader:
    def __init__(self, files: OpenFiles, memory_bytes: int) -> None:
        self.files = files
        self.capture = files.capture
        self.notes = files.notes
        self.identity = Identity(files.capture, files.notes)
        self._memory_bytes = memory_bytes
        self._sqlite = SqliteFolder(files, self.identity)

    def identify(self, hints: Mapping[str, str]) -> int:
        """Gather the capture's facts, and give its rank."""
        capture, identity = self.capture, self.identity
        formats = FORMATS | _LESSER_FORMATS
        identity.offer(format=next((formats[role] for role in formats if capture.has(role)), None))
        identity.read_side_files()
        if db := self.files.unified():
            if not any(map(db.has, _UNIFIED_TABLES)):
                raise SourceError(db.path, f"has none of the tables {', '.join(_UNIFIED_TABLES)}")
            identity.read_database(db)
        if cluster := self.files.database(Role.CLUSTER_RANK_DB):
            identity.read_cluster_import(cluster)
        if "device_id" not in identity.facts:
            identity.offer(device_id=self._device_in_output())
        identity.take_hints(hints)
        return identity.settle_rank()

    def read(self) -> Batches:
        """Yield the small files first: an error in any of them restarts the capture."""
        yield from self.identity.metadata_batches()
        yield from self._vendor_summaries()
        yield from self._data_pipeline()
        if self.capture.has(Role.PROFILER_DB) and (db := self.files.unified()):
            yield from self._unified_tasks(db, only_as_labels=False)
            yield from device_work.read_communication_ops(db)
            yield from device_work.read_communication_pieces(db)
            yield from read_host_work(db)
            yield from read_samples(db)
        else:
            yield from self._other_forms()
        yield from self._missing_from_database()

    def _device_in_output(self) -> int | None:
        if db := self.files.database(Role.ANALYSIS_DB):
            for (device,) in db.select("StepTraceTime", "deviceId", tail="LIMIT 1"):
                if isinstance(device, int) and device >= 0:
                    return device
        for role in (Role.STEP_CSV, Role.KERNEL_CSV, Role.MEMORY_CSV, Role.MODULE_MEMORY_CSV):
            if path := self.capture.file(role):
                from rankhouse.sources.text.kernels import peek_device

                if (device := peek_device(path)) is not None:
                    return int(device)
        return None

    def _vendor_summaries(self) -> Batches:
        if found := self.files.table((Role.ANALYSIS_DB, "StepTraceTime")):
            yield from analysis.read_step_trace(found[0])
        elif path := self.capture.file(Role.STEP_CSV):
            from rankhouse.sources.text.statistics import read_step_trace

            yield from read_step_trace(path, self.notes)

        if found := self.files.table((Role.ANALYSIS_DB, "CommAnalyzerTime")):
            yield from analysis.read_communication(found[0])
        elif path := self.capture.file(Role.COMMUNICATION_JSON):
            from rankhouse.sources.text.communication import read_communication

            yield from read_communication(path, self.notes)

        if found := self.files.table((Role.ANALYSIS_DB, "CommAnalyzerMatrix")):
            yield from analysis.read_communication_matrix(found[0])
        elif path := self.capture.file(Role.MATRIX_JSON):
            from rankhouse.sources.text.communication import read_communication_matrix

            yield from read_communication_matrix(path, self.notes)

    def _data_pipeline(self) -> Batches:
        if self.capture.has(Role.QUEUE, Role.GET_NEXT):
            from rankhouse.sources.text.minddata import read_get_next, read_queue

            for role, read in ((Role.QUEUE, read_queue), (Role.GET_NEXT, read_get_next)):
                if path := self.capture.file(role):
                    yield from read(path, self.notes)

    def _missing_from_database(self) -> Batches:
        """Read the CSVs whose tables the unified database, if there is one, does not fill."""

        def csv_for(role: Role, table: str) -> tuple[Path, ...]:
            covered = (unified := self.files.unified()) and unified.has_rows(table)
            return () if covered else self.capture.files.get(role, ())

        if paths := csv_for(Role.API_CSV, "CANN_API"):
            from rankhouse.sources.text.statistics import read_api_statistic

            yield from read_api_statistic(paths, self.notes, device=self.capture.device_id)
        for role, table, reader in (
            (Role.MEMORY_CSV, "MEMORY_RECORD", "read_memory_record"),
            (Role.OPERATOR_MEMORY_CSV, "OP_MEMORY", "read_operator_memory"),
            (Role.MODULE_MEMORY_CSV, "NPU_MODULE_MEM", "read_module_memory"),
        ):
            for path in csv_for(role, table):
                from rankhouse.sources.text import memory

                yield from getattr(memory, reader)(path, self.notes)

    def _other_forms(self) -> Batches:
        """Without a framework's database, each kind of fact may come from another file."""
        unified, trace = self.files.unified(), self._open_trace()
        if trace:
            yield from trace.host()
        elif unified:
            yield from read_host_work(unified)
            yield from read_samples(unified)

        source = self._task_source()
        kernel_csv = self.capture.files.get(Role.KERNEL_CSV, ())
        is_described = (unified and unified.has_rows("TASK")) or (
            source is Role.ASCEND_TASK_DB and self._sqlite.suffices()
        )
        if not (kernel_csv or is_described):
            kernel_csv = self.capture.files.get(Role.OP_SUMMARY_CSV, ())
        if source:
            tasks = self._tasks(source, trace, only_as_labels=bool(kernel_csv))
            yield from _numbered_apart(tasks) if kernel_csv else tasks
        elif kernel_csv:
            self._settle_format(Role.OP_SUMMARY_CSV)
        else:
            yield from self._sqlite.without_tasks()
        yield from self._kernels_and_communication(kernel_csv, source, trace)
        yield from self._sqlite.iterations()

    def _task_source(self) -> Role | None:
        """ASCEND_TASK_DB stands for all of the `sqlite/` folder."""
        if self._sqlite.task_table():
            return Role.ASCEND_TASK_DB
        if (unified := self.files.unified()) and unified.has_rows("TASK"):
            return Role.MSPROF_DB
        return next(filter(self.capture.has, (Role.TASK_TIME_CSV, Role.TRACE)), None)

    def _tasks(self, source: Role, trace: "Trace | None", *, only_as_labels: bool) -> Batches:
        if source is Role.ASCEND_TASK_DB and (table := self._sqlite.task_table()):
            yield from self._sqlite.tasks(*table, only_as_labels=only_as_labels)
        elif source is Role.MSPROF_DB and (unified := self.files.unified()):
            self._settle_format(source)
            yield from self._unified_tasks(unified, only_as_labels=only_as_labels)
        elif source is Role.TASK_TIME_CSV:
            from rankhouse.sources.text.tasks import read_task_time

            self._settle_format(source)
            paths = self.capture.files[source]
            yield from read_task_time(paths, self.notes, device=self.capture.device_id)
        elif trace:
            yield from trace.tasks()

    def _kernels_and_communication(
        self, kernel_csv: tuple[Path, ...], task_source: Role | None, trace: "Trace | None"
    ) -> Batches:
        """Without a CSV, the kernels came with the tasks of a database, or are the trace's."""
        from_sqlite = task_source is Role.ASCEND_TASK_DB
        if kernel_csv:
            from rankhouse.sources.text.kernels import read_kernels

            yield from read_kernels(
                kernel_csv,
                self.notes,
                device=self.capture.device_id,
                as_tasks=task_source is None,
                links=trace.links(label_tasks=task_source is Role.TRACE) if trace else None,
            )
            yield from trace.pieces() if trace else ()
        elif unified := self.files.unified():
            yield from device_work.read_communication_ops(unified)
            yield from device_work.read_communication_pieces(unified, with_times=from_sqlite)
        elif from_sqlite:
            yield from self._sqlite.communication_ops()
        elif trace:
            yield from trace.kernels()
            yield from trace.pieces()

    def _settle_format(self, role: Role) -> None:
        """A richer form of msprof's was there, but turned out to hold less."""
        if str(self.identity.facts.get("format")).startswith("msprof"):
            self.identity.facts["format"] = FORMATS[role]

    def _open_trace(self) -> "Trace | None":
        if not (path := self.capture.file(Role.TRACE)):
            return None
        from rankhouse.sources.text.trace import open_trace

        opened = open_trace(
            path, self.notes, scratch=self.files.scratch, memory_bytes=self._memory_bytes
        )
        return self.files.enter_context(opened)

    def _unified_tasks(self, db: UnifiedDatabase, *, only_as_labels: bool) -> Batches:
        self.identity.offer(listed_from_ns=self.identity.facts.get("session_start_ns"))
        yield from device_work.read_tasks(db)
        yield from device_work.read_kernels(db, only_as_labels=only_as_labels)


def _numbered_apart(batches: Batches) -> Batches:
    """A CSV numbers its kernels from 0, so the descriptions beside it must keep below that."""
    first = -(2**62)
    for table, columns in batches:
        if table is staging.KERNELS:
            count = len(columns["kind"])
            columns = {**columns, "seq": pa.arange(first, first + count)}
            first += count
        yield Batch(table, columns)
