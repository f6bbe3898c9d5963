"""Read one capture: for each kind of fact, from the richest form that it has, and only once.

Text readers are imported where they are used, since polars takes most of a second to load and
a database capture never needs it.
"""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from rankhouse.schemas import staging
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.capture import Capture, Role
from rankhouse.sources.errors import Notes, SourceError
from rankhouse.sources.identity import Identity
from rankhouse.sources.sqlite import analysis, device_work, msprof, msprof_counters
from rankhouse.sources.sqlite.host_work import read_host_work
from rankhouse.sources.sqlite.msprof_counters import RUNS, ExportedIterations
from rankhouse.sources.sqlite.msprof_ids import METRICS, CounterIds
from rankhouse.sources.sqlite.samples import read_samples
from rankhouse.sources.sqlite.scan import Database
from rankhouse.sources.sqlite.unified import UnifiedDatabase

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
_LESSER_FORMATS = {Role.ANALYSIS_DB: "text", Role.STEP_CSV: "text", Role.QUEUE: "minddata"}
_LESSER_FORMATS[Role.GET_NEXT] = "minddata"
_UNIFIED_TABLES = ("TASK", "CANN_API", "PYTORCH_API", "COMMUNICATION_OP", "STRING_IDS")


@dataclass
class Reader:
    capture: Capture
    notes: Notes
    scratch: Path
    memory_bytes: int
    files: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.identity = Identity(self.capture, self.notes)
        self._databases: dict[Role, Database] = {}
        self._unified: UnifiedDatabase | None = None

    def identify(self, hints: Mapping[str, str]) -> int:
        """Gather the capture's facts, and give its rank."""
        capture, identity = self.capture, self.identity
        formats = FORMATS | _LESSER_FORMATS
        identity.offer(format=next((formats[role] for role in formats if capture.has(role)), None))
        identity.read_side_files()
        if path := capture.file(Role.PROFILER_DB) or capture.file(Role.MSPROF_DB):
            db = UnifiedDatabase(path, self.notes, self.scratch, capture.device_id)
            self._unified = self.files.enter_context(closing(db))
            if not any(map(db.has, _UNIFIED_TABLES)):
                raise SourceError(path, f"has none of the tables {', '.join(_UNIFIED_TABLES)}")
            identity.read_database(db)
        if cluster := self._open(Role.CLUSTER_RANK_DB):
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
        if self._unified and self.capture.has(Role.PROFILER_DB):
            yield from self._unified_tasks(self._unified, only_as_labels=False)
            yield from device_work.read_communication_ops(self._unified)
            yield from device_work.read_communication_pieces(self._unified)
            yield from read_host_work(self._unified)
            yield from read_samples(self._unified)
        else:
            yield from self._other_forms()
        yield from self._missing_from_database()

    def _open(self, role: Role) -> Database | None:
        if role not in self._databases and (path := self.capture.file(role)):
            db = Database(path, self.notes, self.scratch)
            self._databases[role] = self.files.enter_context(closing(db))
        return self._databases.get(role)

    def _table(self, *choices: tuple[Role, str]) -> tuple[Database, str] | None:
        """Find the first of these tables that has rows."""
        for role, table in choices:
            if (db := self._open(role)) and db.has_rows(table):
                return db, table
        return None

    def _device_in_output(self) -> int | None:
        if db := self._open(Role.ANALYSIS_DB):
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
        if found := self._table((Role.ANALYSIS_DB, "StepTraceTime")):
            yield from analysis.read_step_trace(found[0])
        elif path := self.capture.file(Role.STEP_CSV):
            from rankhouse.sources.text.statistics import read_step_trace

            yield from read_step_trace(path, self.notes)

        if found := self._table((Role.ANALYSIS_DB, "CommAnalyzerTime")):
            yield from analysis.read_communication(found[0])
        elif path := self.capture.file(Role.COMMUNICATION_JSON):
            from rankhouse.sources.text.communication import read_communication

            yield from read_communication(path, self.notes)

        if found := self._table((Role.ANALYSIS_DB, "CommAnalyzerMatrix")):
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
            covered = self._unified and self._unified.has_rows(table)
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
        capture, unified, device = self.capture, self._unified, self.capture.device_id
        trace = self._open_trace()
        if trace:
            yield from trace.host()
        elif unified:
            yield from read_host_work(unified)
            yield from read_samples(unified)

        tasks = self._sqlite_task_table()
        has_unified_tasks = bool(unified and unified.has_rows("TASK"))
        kernel_csv = capture.files.get(Role.KERNEL_CSV, ())
        if not (kernel_csv or has_unified_tasks or (tasks and self._sqlite_suffices())):
            kernel_csv = capture.files.get(Role.OP_SUMMARY_CSV, ())
        has_tasks, tasks_from_trace = True, False
        if tasks:
            batches = self._sqlite_tasks(*tasks, only_as_labels=bool(kernel_csv))
            yield from _numbered_apart(batches) if kernel_csv else batches
        elif unified and has_unified_tasks:
            self._settle_format(Role.MSPROF_DB)
            batches = self._unified_tasks(unified, only_as_labels=bool(kernel_csv))
            yield from _numbered_apart(batches) if kernel_csv else batches
        elif paths := capture.files.get(Role.TASK_TIME_CSV):
            from rankhouse.sources.text.tasks import read_task_time

            self._settle_format(Role.TASK_TIME_CSV)
            yield from read_task_time(paths, self.notes, device=device)
        elif trace:
            tasks_from_trace = True
            yield from trace.tasks()
        elif kernel_csv:
            self._settle_format(Role.OP_SUMMARY_CSV)
            has_tasks = False
        else:
            yield from self._memory_copies()
            if self._table((Role.OP_SUMMARY_DB, METRICS)):  # they give fops even without times
                yield from self._sqlite_kernels(None, only_as_labels=False)

        if kernel_csv:
            from rankhouse.sources.text.kernels import read_kernels

            links = trace.links(label_tasks=tasks_from_trace) if trace else None
            yield from read_kernels(
                kernel_csv, self.notes, device=device, as_tasks=not has_tasks, links=links
            )
        elif unified:
            yield from device_work.read_communication_ops(unified)
            yield from device_work.read_communication_pieces(unified, with_times=bool(tasks))
        elif tasks:
            yield from self._exported_communication_ops()
        elif trace:
            yield from trace.kernels()
        if trace and (kernel_csv or not (unified or tasks)):
            yield from trace.pieces()
        yield from self._iterations()

    def _settle_format(self, role: Role) -> None:
        """A richer form of msprof's was there, but turned out to hold less."""
        if str(self.identity.facts.get("format")).startswith("msprof"):
            self.identity.facts["format"] = FORMATS[role]

    def _open_trace(self) -> "Trace | None":
        if not (path := self.capture.file(Role.TRACE)):
            return None
        from rankhouse.sources.text.trace import open_trace

        opened = open_trace(path, self.notes, scratch=self.scratch, memory_bytes=self.memory_bytes)
        return self.files.enter_context(opened)

    def _unified_tasks(self, db: UnifiedDatabase, *, only_as_labels: bool) -> Batches:
        self.identity.offer(listed_from_ns=self.identity.facts.get("session_start_ns"))
        yield from device_work.read_tasks(db)
        yield from device_work.read_kernels(db, only_as_labels=only_as_labels)

    def _use_monotonic_clock(self, path: Path) -> None:
        facts = self.identity.facts
        if "monotonic_offset_ns" not in facts:
            raise SourceError(
                path, "its times cannot be placed: there is no usable start_info file"
            )
        self.identity.offer(
            clock_offset_ns=facts["monotonic_offset_ns"], listed_from_ns=facts["session_start_ns"]
        )

    def _sqlite_task_table(self) -> tuple[Database, str] | None:
        """Find the tasks in `sqlite/`, unless the unified database says more about them."""
        tasks = self._table((Role.ASCEND_TASK_DB, "AscendTask"), (Role.OP_SUMMARY_DB, RUNS))
        unified = self._unified
        if tasks and unified and unified.has_rows("TASK"):
            if unified.has_rows("COMPUTE_TASK_INFO") and not self._descriptions(tasks[1]):
                return None
            if unified.has_rows("TASK_PMU_INFO") and not self._table((Role.OP_SUMMARY_DB, METRICS)):
                return None
        return tasks

    def _sqlite_suffices(self) -> bool:
        """Whether `sqlite/` has all that the op_summary CSV was made from."""
        return self.capture.has(Role.OP_SUMMARY_DB) and bool(self._descriptions(None))

    def _descriptions(self, task_table: str | None) -> tuple[Database, str] | None:
        """The host describes the whole run; an export, which may be narrower, its own tasks."""
        choices = [(Role.OP_SUMMARY_DB, "ge_summary"), (Role.GE_INFO_DB, "TaskInfo")]
        device = self.identity.facts.get("device_id")
        for role, table in reversed(choices) if task_table == "AscendTask" else choices:
            if (db := self._open(role)) and msprof.describes(db, table, device):
                return db, table
        return None

    def _sqlite_tasks(self, db: Database, table: str, *, only_as_labels: bool) -> Batches:
        self._use_monotonic_clock(db.path)
        export = self._table((Role.OP_SUMMARY_DB, RUNS)) if table != RUNS else None
        yield from msprof.read_tasks(db, table, export and ExportedIterations.of(export[0]))
        yield from self._memory_copies()
        if runtime := self._open(Role.RUNTIME_DB):
            yield from msprof.read_launches(runtime, self.identity.facts.get("device_id"))
        yield from self._sqlite_kernels(
            table,
            only_as_labels=only_as_labels,
            covers_all_runs=not export or _row_count(*export) == _row_count(db, table),
        )

    def _sqlite_kernels(
        self, task_table: str | None, *, only_as_labels: bool, covers_all_runs: bool = True
    ) -> Batches:
        facts, ids = self.identity.facts, CounterIds()
        if not only_as_labels and (found := self._table((Role.OP_SUMMARY_DB, METRICS))):
            ids = CounterIds.of(found[0])
            yield from msprof_counters.read_counters(
                found[0], ids, facts.get("monotonic_offset_ns"), covers_all_runs=covers_all_runs
            )
        if found := self._descriptions(task_table):
            yield from msprof.read_kernels(
                *found, facts.get("device_id"), ids, only_as_labels=only_as_labels
            )

    def _exported_communication_ops(self) -> Batches:
        """The tables read from `sqlite/` have the pieces of a communication op, but not the op."""
        paths = self.capture.files.get(Role.OP_SUMMARY_CSV)
        if paths and (found := self._descriptions("AscendTask")) and msprof.communicates(*found):
            from rankhouse.sources.text.kernels import read_kernels

            batches = read_kernels(paths, self.notes, device=self.capture.device_id, as_tasks=False)
            yield from (batch for batch in batches if batch.table is staging.COMMUNICATION_OPS)

    def _memory_copies(self) -> Batches:
        if db := self._open(Role.MEMORY_COPY_DB):
            self._use_monotonic_clock(db.path)
            yield from msprof.read_memory_copies(db)

    def _iterations(self) -> Batches:
        facts = self.identity.facts
        placed = "cluster_import" in facts and "monotonic_offset_ns" in facts
        if placed and (db := self._open(Role.CLUSTER_STEPS_DB)):
            yield from msprof.read_iterations(db, facts["rank"], facts["monotonic_offset_ns"])


def _numbered_apart(batches: Batches) -> Batches:
    """A CSV numbers its kernels from 0, so the descriptions beside it must keep below that."""
    first = -(2**62)
    for table, columns in batches:
        if table is staging.KERNELS:
            count = len(columns["kind"])
            columns = {**columns, "seq": pa.arange(first, first + count)}
            first += count
        yield Batch(table, columns)


def _row_count(db: Database, table: str) -> int:
    return int(db.rows(f"SELECT count(*) FROM {table}")[0][0])
