"""Choose among the overlapping databases in the `sqlite/` folders of an msprof device."""

from pathlib import Path

from rankhouse.sources.ascend.msprof import counters, tables
from rankhouse.sources.ascend.msprof.counters import EXPORTED_TASKS, ExportedIterations
from rankhouse.sources.ascend.msprof.ids import METRICS, CounterIds
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.batches import Batches
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.sqlite.scan import Database

TASK_DATABASES = (Role.ASCEND_TASK_DB, Role.OP_SUMMARY_DB)
_ALL_TASKS = "AscendTask"


def has_counters(files: OpenFiles) -> bool:
    return files.has_rows(Role.OP_SUMMARY_DB, METRICS)


def has_the_best_tasks(files: OpenFiles) -> bool:
    """Whether `sqlite/` has tasks, and the unified database says no more about them."""
    if not (_has_all_tasks(files) or _has_exported_tasks(files)):
        return False
    return not files.unified_has("TASK") or not (
        (files.unified_has("COMPUTE_TASK_INFO") and not _descriptions(files))
        or (files.unified_has("TASK_PMU_INFO") and not has_counters(files))
    )


def is_complete(files: OpenFiles) -> bool:
    """Whether `sqlite/` has all that the op_summary CSV was made from."""
    if files.unified_has("TASK"):
        return True  # otherwise the tasks would have come from that database
    return files.source.has(Role.OP_SUMMARY_DB) and _descriptions(files) is not None


def has_communication(files: OpenFiles) -> bool:
    """Whether `sqlite/` describes pieces of communication ops among its tasks."""
    found = files.origins["tasks"] == TASK_DATABASES and _descriptions(files)
    return tables.communicates(*found) if found else False


def read_tasks(files: OpenFiles) -> Batches:
    exported = None
    if _has_all_tasks(files):
        db, table = files.database(Role.ASCEND_TASK_DB), _ALL_TASKS
        if _has_exported_tasks(files):
            exported = ExportedIterations.of(files.database(Role.OP_SUMMARY_DB))
    else:
        db, table = files.database(Role.OP_SUMMARY_DB), EXPORTED_TASKS
    _use_monotonic_clock(files, db.path)
    yield from tables.read_tasks(db, table, exported)
    if files.source.has(Role.MEMORY_COPY_DB):
        yield from read_memory_copies(files)
    if files.source.has(Role.RUNTIME_DB):
        yield from tables.read_launches(files.database(Role.RUNTIME_DB), files.facts.device_id)


def read_memory_copies(files: OpenFiles) -> Batches:
    db = files.database(Role.MEMORY_COPY_DB)
    _use_monotonic_clock(files, db.path)
    return tables.read_memory_copies(db)


def read_kernels(files: OpenFiles) -> Batches:
    ids = CounterIds()
    if has_counters(files):
        db = files.database(Role.OP_SUMMARY_DB)
        covers_all_tasks = not (_has_all_tasks(files) and _has_exported_tasks(files)) or (
            db.row_count(EXPORTED_TASKS)
            == files.database(Role.ASCEND_TASK_DB).row_count(_ALL_TASKS)
        )
        ids = yield from counters.read_counters(
            db, files.monotonic_offset_ns, covers_all_tasks=covers_all_tasks
        )
    if found := _descriptions(files):
        yield from tables.read_kernels(*found, files.facts.device_id, ids, only_as_labels=False)


def read_labels(files: OpenFiles) -> Batches:
    if found := _descriptions(files):
        device = files.facts.device_id
        yield from tables.read_kernels(*found, device, CounterIds(), only_as_labels=True)


def read_iterations(files: OpenFiles) -> Batches:
    if files.facts.cluster_import and files.monotonic_offset_ns is not None:
        db = files.database(Role.CLUSTER_STEPS_DB)
        yield from tables.read_iterations(db, files.facts.settle_rank(), files.monotonic_offset_ns)


def _has_all_tasks(files: OpenFiles) -> bool:
    return files.has_rows(Role.ASCEND_TASK_DB, _ALL_TASKS)


def _has_exported_tasks(files: OpenFiles) -> bool:
    return files.has_rows(Role.OP_SUMMARY_DB, EXPORTED_TASKS)


def _descriptions(files: OpenFiles) -> tuple[Database, str] | None:
    """Find the table that describes the kernels, preferring the one that fits the tasks read.

    The host's table covers all tasks. An export's covers only its own, which may be fewer.
    """
    choices = [(Role.OP_SUMMARY_DB, "ge_summary"), (Role.GE_INFO_DB, "TaskInfo")]
    for role, table in reversed(choices) if _has_all_tasks(files) else choices:
        if files.source.has(role) and tables.describes(
            db := files.database(role), table, files.facts.device_id
        ):
            return db, table
    return None


def _use_monotonic_clock(files: OpenFiles, path: Path) -> None:
    if files.monotonic_offset_ns is None:
        raise SourceError(path, "its times cannot be placed: there is no usable start_info file")
    files.facts.offer(
        clock_offset_ns=files.monotonic_offset_ns, listed_from_ns=files.facts.session_start_ns
    )
