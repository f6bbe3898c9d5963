"""Which file gives which fact. Each fact is read once, from the richest form that has it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas import raw, recorded
from rankhouse.schemas.model import Table
from rankhouse.sources.ascend.completeness import check_completeness
from rankhouse.sources.ascend.framework import analysis_db, communication_json, memory_csv
from rankhouse.sources.ascend.framework.operator_csv import read_operator_details
from rankhouse.sources.ascend.metadata import read_metadata
from rankhouse.sources.ascend.minddata import queues
from rankhouse.sources.ascend.msprof import communication, host_calls
from rankhouse.sources.ascend.msprof import sqlite_folder as sqlite
from rankhouse.sources.ascend.msprof.task_time_csv import read_task_time
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import DEVICE_FORMS, Role, is_one_of_several
from rankhouse.sources.ascend.steps import read_steps_in_csv, without_false_step
from rankhouse.sources.ascend.text import statistics
from rankhouse.sources.ascend.text.kernels import read_kernels
from rankhouse.sources.ascend.text.l2_cache import read_l2_cache
from rankhouse.sources.ascend.unified import device_work
from rankhouse.sources.ascend.unified.host_work import read_host_work
from rankhouse.sources.ascend.unified.samples import read_graph_memory, read_samples
from rankhouse.sources.batches import Batch, Batches
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.sqlite.scan import Database

Roles = tuple[Role, ...]
Condition = Callable[[OpenFiles], bool]

PROFILER_DB, MSPROF_DB, TRACE = (Role.PROFILER_DB,), (Role.MSPROF_DB,), (Role.TRACE,)
KERNEL_CSV, OP_SUMMARY_CSV = (Role.KERNEL_CSV,), (Role.OP_SUMMARY_CSV,)
TASK_TIME_CSV, MEMORY_COPY_DB = (Role.TASK_TIME_CSV,), (Role.MEMORY_COPY_DB,)
HCCL_DB = (Role.HCCL_DB,)
SQLITE = sqlite.TASK_DATABASES  # msprof's `sqlite/` folders


class Form(NamedTuple):
    roles: Roles  # the capture must have a file of one of these
    read: Callable[[OpenFiles], Iterable[Batch]] | None  # None: another fact's reader yields it
    when: Condition = lambda _: True


def came_from(fact: str, *forms: Roles) -> Condition:
    """The condition that an earlier fact was read from one of these forms. () is from none."""
    return lambda files: files.origins[fact] in forms


def in_file(role: Role, read: Callable[[Path, Notes], Batches]) -> Form:
    return Form((role,), lambda files: read(files.source.files[role][0], files.notes))


def has_no(*tables: Table) -> Condition:
    """The condition that no earlier fact has given rows of these tables."""
    return lambda files: not any(files.reading.row_counts[table] for table in tables)


def in_shared_file(role: Role, read: Callable[..., Batches]) -> Form:
    """The form of a file that may have the rows of other devices too."""
    return Form(
        (role,), lambda f: read(f.source.files[role][0], f.notes, device=f.source.device_id)
    )


def summary(form: Form) -> Form:
    """The form of one of the vendor's summaries by step."""
    read = form.read
    return form._replace(read=read and (lambda files: without_false_step(files, read(files))))


def communication_analysis(
    table: str, in_db: Callable[[Database], Batches], json_form: Form
) -> list[Form]:
    """The forms of a part of the vendor's analysis. The last lacks the steps."""

    def in_database(role: Role) -> Form:
        return Form((role,), lambda f: in_db(f.database(role)), lambda f: f.has_rows(role, table))

    forms = [in_database(Role.ANALYSIS_DB), summary(json_form), in_database(Role.ANALYZER_DB)]
    roles = tuple(form.roles[0] for form in forms)
    return [Form(roles, _leave_out_analysis, lambda f: is_one_of_several(f.source)), *forms]


def _leave_out_analysis(files: OpenFiles) -> Iterable[Batch]:
    files.notes.doubt(
        files.source.folder,
        "holds several devices. The vendor's analysis of communication (analysis.db, "
        "communication*.json) does not tell them apart, and is not read",
    )
    return ()


def with_host_work(table: str) -> Form:
    """The form of a fact that a database's table gave when the host's work was read from it."""
    from_database = came_from("host work", PROFILER_DB, MSPROF_DB)
    return Form(PROFILER_DB + MSPROF_DB, None, lambda f: from_database(f) and f.unified_has(table))


def _trace_knows_more(files: OpenFiles) -> bool:
    """Whether the database is only msprof's, as MindSpore's is, while a trace has the framework."""
    own_tables = ("STEP_TIME", "PYTORCH_API", "MINDSPORE_API")
    return files.source.has(*TRACE) and not any(map(files.unified_has, own_tables))


def _unified_host_work(files: OpenFiles) -> Batches:
    yield from read_host_work(files.unified)
    yield from read_samples(files.unified)


def _unified_tasks(files: OpenFiles) -> Batches:
    files.facts.offer(listed_from_ns=files.facts.session_start_ns)
    return device_work.read_tasks(files.unified)


def _task_time_csv(files: OpenFiles) -> Batches:
    paths = files.source.files[Role.TASK_TIME_CSV]
    return read_task_time(paths, files.notes, device=files.source.device_id)


def _l2_cache_csv(files: OpenFiles) -> Batches:
    paths = files.source.files[Role.L2_CACHE_CSV]
    return read_l2_cache(paths, files.notes, device=files.source.device_id)


def _memory_csv(files: OpenFiles) -> Batches:
    return memory_csv.read_memory_record(
        files.source.files[Role.MEMORY_CSV][0],
        files.notes,
        device=files.source.device_id,
        is_mindspore=files.facts.framework == "mindspore",
    )


def _api_csv(files: OpenFiles) -> Batches:
    paths = files.source.files[Role.API_CSV]
    return statistics.read_api_statistic(paths, files.notes, device=files.source.device_id)


def _kernel_csv(files: OpenFiles) -> Batches:
    """Read kernels and communication ops, and link them to the trace if there is one."""
    tasks, source = files.origins["tasks"], files.source
    return read_kernels(
        source.files[files.origins["kernels"][0]],
        files.notes,
        device=source.device_id,
        as_tasks=tasks in (KERNEL_CSV, OP_SUMMARY_CSV),
        links=files.trace.links(label_tasks=tasks == TRACE) if source.has(*TRACE) else None,
    )


def _ops_in_op_summary_csv(files: OpenFiles) -> Iterable[Batch]:
    paths, device = files.source.files[Role.OP_SUMMARY_CSV], files.source.device_id
    batches = read_kernels(paths, files.notes, device=device, as_tasks=False)
    return (batch for batch in batches if batch.table is raw.COMMUNICATION_OPS)


def _unified_pieces(files: OpenFiles) -> Batches:
    tasks_are_elsewhere = files.origins["tasks"] == SQLITE
    return device_work.read_communication_pieces(files.unified, with_times=tasks_are_elsewhere)


_has_no_steps = has_no(recorded.STEPS)
_tasks_in_sqlite = came_from("tasks", SQLITE)
_kernels_in_csv = came_from("kernels", KERNEL_CSV, OP_SUMMARY_CSV)

# For each kind of fact, the first form counts whose file is there and whose condition holds.
# Small files come first, since an error in any file makes the capture start again.
FORMS: dict[str, list[Form]] = {
    "the vendor's step times": [
        Form(
            (Role.ANALYSIS_DB,),
            lambda f: analysis_db.read_step_trace(f.database(Role.ANALYSIS_DB), f.source.device_id),
            lambda f: f.has_rows(Role.ANALYSIS_DB, "StepTraceTime"),
        ),
        summary(in_shared_file(Role.STEP_CSV, statistics.read_step_trace)),
    ],
    "the vendor's op times": communication_analysis(
        "CommAnalyzerTime",
        analysis_db.read_communication,
        in_file(Role.COMMUNICATION_JSON, communication_json.read_communication),
    ),
    "the vendor's link matrix": communication_analysis(
        "CommAnalyzerMatrix",
        analysis_db.read_communication_matrix,
        in_file(Role.MATRIX_JSON, communication_json.read_communication_matrix),
    ),
    "cache use": [Form((Role.L2_CACHE_CSV,), _l2_cache_csv)],
    "input queue": [in_file(Role.QUEUE, queues.read_queue)],
    "input fetches": [in_file(Role.GET_NEXT, queues.read_get_next)],
    "host work": [
        Form(PROFILER_DB, _unified_host_work, lambda f: not _trace_knows_more(f)),
        Form(TRACE, lambda f: f.trace.host()),
        Form(MSPROF_DB, _unified_host_work),
    ],
    "host calls": [
        Form(
            (Role.API_EVENT_DB,),
            host_calls.read_host_calls,
            lambda f: (
                has_no(recorded.HOST_CALLS)(f) and f.has_rows(Role.API_EVENT_DB, host_calls.TABLE)
            ),
        )
    ],
    "tasks": [
        Form(PROFILER_DB, _unified_tasks),
        Form(SQLITE, sqlite.read_tasks, sqlite.has_the_best_tasks),
        Form(MSPROF_DB, _unified_tasks, lambda f: f.unified_has("TASK")),
        Form(TASK_TIME_CSV, _task_time_csv),
        Form(TRACE, lambda f: f.trace.rows(raw.TASKS)),
        Form(KERNEL_CSV, None),
        Form(OP_SUMMARY_CSV, None),
        Form(MEMORY_COPY_DB, sqlite.read_memory_copies),
    ],
    "kernels": [
        Form(PROFILER_DB, lambda f: device_work.read_kernels(f.unified)),
        Form(KERNEL_CSV, _kernel_csv),
        Form(SQLITE, sqlite.read_kernels, lambda f: _tasks_in_sqlite(f) and sqlite.is_complete(f)),
        Form(
            MSPROF_DB, lambda f: device_work.read_kernels(f.unified), came_from("tasks", MSPROF_DB)
        ),
        Form(OP_SUMMARY_CSV, _kernel_csv),
        Form(SQLITE, sqlite.read_kernels, _tasks_in_sqlite),
        Form(TRACE, lambda f: f.trace.rows(raw.KERNELS)),
        # Counters give fops even when nothing gives times.
        Form(
            SQLITE,
            sqlite.read_kernels,
            lambda f: came_from("tasks", (), MEMORY_COPY_DB)(f) and sqlite.has_counters(f),
        ),
    ],
    # A CSV's kernels have no key to the tasks, which then get their names from their own database.
    "task names": [
        Form(SQLITE, sqlite.read_labels, lambda f: _kernels_in_csv(f) and _tasks_in_sqlite(f)),
        Form(
            MSPROF_DB,
            lambda f: device_work.read_kernels(f.unified, only_as_labels=True),
            lambda f: _kernels_in_csv(f) and came_from("tasks", MSPROF_DB)(f),
        ),
    ],
    "communication ops": [
        Form(PROFILER_DB, lambda f: device_work.read_communication_ops(f.unified)),
        Form(KERNEL_CSV + OP_SUMMARY_CSV, None, _kernels_in_csv),
        Form(
            MSPROF_DB,
            lambda f: device_work.read_communication_ops(f.unified),
            lambda f: f.unified_has("COMMUNICATION_OP"),
        ),
        Form(HCCL_DB, communication.read_ops, communication.has_ops),
        Form(OP_SUMMARY_CSV, _ops_in_op_summary_csv, sqlite.has_communication),
        Form(TRACE, lambda f: f.trace.communication_ops(), came_from("kernels", TRACE)),
    ],
    "communication pieces": [
        Form(PROFILER_DB, _unified_pieces),
        Form(MSPROF_DB, _unified_pieces, came_from("communication ops", MSPROF_DB)),
        Form(HCCL_DB, communication.read_pieces, came_from("communication ops", HCCL_DB)),
        Form(
            TRACE,
            lambda f: f.trace.pieces(),
            came_from("kernels", KERNEL_CSV, OP_SUMMARY_CSV, TRACE),
        ),
    ],
    "iterations": [
        Form((Role.CLUSTER_STEPS_DB,), sqlite.read_iterations),
        Form(
            TRACE,
            lambda f: f.trace.rows(raw.ITERATIONS),
            lambda f: (
                _has_no_steps(f)
                and came_from("host work", TRACE)(f)
                and f.trace.has(raw.ITERATIONS)
            ),
        ),
        Form(
            KERNEL_CSV,
            read_steps_in_csv,
            lambda f: _has_no_steps(f) and came_from("kernels", PROFILER_DB)(f),
        ),
    ],
    "framework ops": [in_file(Role.OPERATOR_CSV, read_operator_details)],
    "graph memory": [Form(PROFILER_DB + MSPROF_DB, lambda f: read_graph_memory(f.unified))],
    "host call totals": [with_host_work("CANN_API"), Form((Role.API_CSV,), _api_csv)],
    "memory readings": [with_host_work("MEMORY_RECORD"), Form((Role.MEMORY_CSV,), _memory_csv)],
    "memory by op": [
        with_host_work("OP_MEMORY"),
        in_shared_file(Role.OPERATOR_MEMORY_CSV, memory_csv.read_operator_memory),
    ],
    "memory by module": [
        with_host_work("NPU_MODULE_MEM"),
        in_shared_file(Role.MODULE_MEMORY_CSV, memory_csv.read_module_memory),
    ],
}


def read_forms(files: OpenFiles) -> Batches:
    yield from read_metadata(files)
    for fact, forms in FORMS.items():
        form = next((f for f in forms if files.source.has(*f.roles) and f.when(files)), None)
        files.origins[fact] = form.roles if form else ()
        if form and form.read:
            yield from form.read(files)
    # A richer form of msprof's may have been there, but have held less.
    tasks = files.origins["tasks"]
    if tasks in (MSPROF_DB, TASK_TIME_CSV, OP_SUMMARY_CSV) and not files.source.has(*KERNEL_CSV):
        files.facts.format = DEVICE_FORMS[tasks[0]]
    _note_gaps(files)
    check_completeness(files.reading)


def _note_gaps(files: OpenFiles) -> None:
    """Note what one file shows that no file gives."""
    folder, counts = files.source.folder, files.reading.row_counts
    if not counts[raw.COMMUNICATION_OPS] and sqlite.has_communication(files):
        cause = "has no hccl_single_device.db, so its communication counts as free time"
        files.notes.loss(folder, cause)
    has_no_steps = has_no(recorded.STEPS, raw.ITERATIONS)(files)
    if has_no_steps and counts[raw.VENDOR_STEPS] > 1 and files.origins["kernels"] == PROFILER_DB:
        files.notes.loss(
            folder,
            f"its step trace has {counts[raw.VENDOR_STEPS]} steps, but its database marks none. "
            "They are found in trace_view.json or kernel_details.csv",
        )
