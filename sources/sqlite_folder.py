"""Choose among the overlapping databases in the `sqlite/` folders of an msprof device."""

from pathlib import Path

from rankhouse.schemas import staging
from rankhouse.sources.batches import Batches
from rankhouse.sources.capture import Role
from rankhouse.sources.errors import SourceError
from rankhouse.sources.identity import Identity
from rankhouse.sources.open_files import OpenFiles
from rankhouse.sources.sqlite import msprof, msprof_counters
from rankhouse.sources.sqlite.msprof_counters import RUNS, ExportedIterations
from rankhouse.sources.sqlite.msprof_ids import METRICS, CounterIds
from rankhouse.sources.sqlite.scan import Database


class SqliteFolder:
    def __init__(self, files: OpenFiles, identity: Identity) -> None:
        self._files = files
        self._identity = identity

    def task_table(self) -> tuple[Database, str] | None:
        """Find the tasks in `sqlite/`, unless the unified database says more about them."""
        tasks = self._files.table((Role.ASCEND_TASK_DB, "AscendTask"), (Role.OP_SUMMARY_DB, RUNS))
        unified = self._files.unified()
        if tasks and unified and unified.has_rows("TASK"):
            if unified.has_rows("COMPUTE_TASK_INFO") and not self._descriptions(tasks[1]):
                return None
            if unified.has_rows("TASK_PMU_INFO") and not self._files.table(
                (Role.OP_SUMMARY_DB, METRICS)
            ):
                return None
        return tasks

    def suffices(self) -> bool:
        """Whether `sqlite/` has all that the op_summary CSV was made from."""
        return self._files.capture.has(Role.OP_SUMMARY_DB) and bool(self._descriptions(None))

    def tasks(self, db: Database, table: str, *, only_as_labels: bool) -> Batches:
        self._use_monotonic_clock(db.path)
        export = self._files.table((Role.OP_SUMMARY_DB, RUNS)) if table != RUNS else None
        yield from msprof.read_tasks(db, table, export and ExportedIterations.of(export[0]))
        yield from self._memory_copies()
        if runtime := self._files.database(Role.RUNTIME_DB):
            yield from msprof.read_launches(runtime, self._identity.facts.get("device_id"))
        yield from self._kernels(
            table,
            only_as_labels=only_as_labels,
            covers_all_runs=not export or _row_count(*export) == _row_count(db, table),
        )

    def _kernels(
        self, task_table: str | None, *, only_as_labels: bool, covers_all_runs: bool = True
    ) -> Batches:
        facts, ids = self._identity.facts, CounterIds()
        if not only_as_labels and (found := self._files.table((Role.OP_SUMMARY_DB, METRICS))):
            ids = CounterIds.of(found[0])
            yield from msprof_counters.read_counters(
                found[0], ids, facts.get("monotonic_offset_ns"), covers_all_runs=covers_all_runs
            )
        if found := self._descriptions(task_table):
            yield from msprof.read_kernels(
                *found, facts.get("device_id"), ids, only_as_labels=only_as_labels
            )

    def without_tasks(self) -> Batches:
        """Read what is left when no table has tasks: counters give fops even without times."""
        yield from self._memory_copies()
        if self._files.table((Role.OP_SUMMARY_DB, METRICS)):
            yield from self._kernels(None, only_as_labels=False)

    def communication_ops(self) -> Batches:
        """The tables read from `sqlite/` have the pieces of a communication op, but not the op."""
        paths = self._files.capture.files.get(Role.OP_SUMMARY_CSV)
        if paths and (found := self._descriptions("AscendTask")) and msprof.communicates(*found):
            from rankhouse.sources.text.kernels import read_kernels

            batches = read_kernels(
                paths, self._files.notes, device=self._files.capture.device_id, as_tasks=False
            )
            yield from (batch for batch in batches if batch.table is staging.COMMUNICATION_OPS)

    def _memory_copies(self) -> Batches:
        if db := self._files.database(Role.MEMORY_COPY_DB):
            self._use_monotonic_clock(db.path)
            yield from msprof.read_memory_copies(db)

    def iterations(self) -> Batches:
        facts = self._identity.facts
        placed = "cluster_import" in facts and "monotonic_offset_ns" in facts
        if placed and (db := self._files.database(Role.CLUSTER_STEPS_DB)):
            yield from msprof.read_iterations(db, facts["rank"], facts["monotonic_offset_ns"])

    def _descriptions(self, task_table: str | None) -> tuple[Database, str] | None:
        """The host describes the whole run; an export, which may be narrower, its own tasks."""
        choices = [(Role.OP_SUMMARY_DB, "ge_summary"), (Role.GE_INFO_DB, "TaskInfo")]
        device = self._identity.facts.get("device_id")
        for role, table in reversed(choices) if task_table == "AscendTask" else choices:
            if (db := self._files.database(role)) and msprof.describes(db, table, device):
                return db, table
        return None

    def _use_monotonic_clock(self, path: Path) -> None:
        facts = self._identity.facts
        if "monotonic_offset_ns" not in facts:
            raise SourceError(
                path, "its times cannot be placed: there is no usable start_info file"
            )
        self._identity.offer(
            clock_offset_ns=facts["monotonic_offset_ns"], listed_from_ns=facts["session_start_ns"]
        )


def _row_count(db: Database, table: str) -> int:
    return int(db.rows(f"SELECT count(*) FROM {table}")[0][0])
