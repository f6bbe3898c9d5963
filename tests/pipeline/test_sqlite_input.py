"""Databases as they really arrive: from other releases, edited, half-copied or in use."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from support import SMALL, edit, load, profiler_db, query, rows

from rankhouse.sources.ascend.unified import pmu
from rankhouse.sources.io import limits
from rankhouse.synthetic import write_cluster

FIRST = "(SELECT min(globalTaskId) FROM COMPUTE_TASK_INFO)"
REPLAY = f"""
    INSERT INTO TASK SELECT startNs + 1000, endNs + 1000, deviceId, connectionId, globalTaskId,
        globalPid, taskType, contextId, streamId, taskId, modelId
    FROM TASK WHERE globalTaskId = {FIRST};
"""
SAME_AS_CLEAN = {
    "block_num": """
        ALTER TABLE COMPUTE_TASK_INFO RENAME blockDim TO blockNum;
        ALTER TABLE COMPUTE_TASK_INFO RENAME mixBlockDim TO mixBlockNum;
        ALTER TABLE COMPUTE_TASK_INFO ADD blockDim INTEGER DEFAULT 999""",
    "insight": """
        ALTER TABLE TASK ADD depth INTEGER; UPDATE TASK SET depth = 0;
        ALTER TABLE COMPUTE_TASK_INFO ADD waitNs INTEGER;
        ALTER TABLE COMPUTE_TASK_INFO ADD blockNum INTEGER;
        CREATE TABLE OVERLAP_ANALYSIS (id, startNs, endNs, type)""",
    "no_enums": "DROP TABLE ENUM_API_TYPE; DROP TABLE ENUM_HCCL_LINK_TYPE",
    "no_memory": "DROP TABLE MEMORY_RECORD; DROP TABLE OP_MEMORY; DROP TABLE HOST_INFO",
    "shuffled_counters": """
        CREATE TABLE p AS SELECT * FROM TASK_PMU_INFO ORDER BY (globalTaskId * 7 + name * 13) % 11;
        DROP TABLE TASK_PMU_INFO; ALTER TABLE p RENAME TO TASK_PMU_INFO""",
    "numbers_as_text": """
        CREATE TABLE t AS SELECT CAST(startNs AS TEXT) AS startNs, endNs, deviceId, connectionId,
            globalTaskId, taskType, contextId, streamId, taskId, modelId FROM TASK;
        DROP TABLE TASK; ALTER TABLE t RENAME TO TASK""",
}
EDITED = {
    "text_in_number": f"UPDATE TASK SET streamId = 'two' WHERE globalTaskId = {FIRST}",
    "dangling_name": f"UPDATE COMPUTE_TASK_INFO SET name = 987654 WHERE globalTaskId = {FIRST}",
    "end_before_start": f"UPDATE TASK SET endNs = startNs - 1 WHERE globalTaskId = {FIRST}",
    "no_end": f"UPDATE TASK SET endNs = 9e18 WHERE globalTaskId = {FIRST}",
    "missing_column": "ALTER TABLE CANN_API DROP COLUMN startNs",
    "host_only": "DROP TABLE TASK; DROP TABLE COMPUTE_TASK_INFO; DELETE FROM COMMUNICATION_OP",
    "no_steps": "DROP TABLE STEP_TIME",
    "no_strings": "DROP TABLE STRING_IDS",
    "no_op_tasks": """
        DELETE FROM TASK WHERE connectionId IN (SELECT connectionId FROM COMMUNICATION_OP)""",
    "replay": f"""{REPLAY}
        INSERT INTO TASK_PMU_INFO SELECT globalTaskId, name, value + 7 FROM TASK_PMU_INFO
        WHERE globalTaskId = {FIRST}""",
    "replay_short_of_counters": REPLAY,
    "replay_in_next_step": f"""
        INSERT INTO TASK (startNs, endNs, connectionId, globalTaskId, taskType, streamId, taskId)
        SELECT (SELECT max(startNs) + 9 FROM STEP_TIME), (SELECT max(startNs) + 99 FROM STEP_TIME),
            connectionId, globalTaskId, taskType, streamId, taskId
        FROM TASK WHERE globalTaskId = {FIRST}""",
    "no_ops": "DROP TABLE COMMUNICATION_OP",
    "half_the_tasks": "DELETE FROM TASK WHERE globalTaskId % 2; DROP TABLE TASK_PMU_INFO",
    "event": f"""
        INSERT INTO STRING_IDS VALUES (700001, 'EVENT_WAIT');
        UPDATE COMPUTE_TASK_INFO SET taskType = 700001 WHERE globalTaskId = {FIRST}""",
    "many_counters": f"""
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <= {limits.DISTINCT_COUNTERS})
        INSERT INTO TASK_PMU_INFO SELECT {FIRST}, 5000000 + i, 1 FROM n""",
    "extras": f"""
        INSERT INTO STRING_IDS VALUES (700001, 'l2_read_time'), (700002, 'epoch 3'),
            (700003, 'allreduceAicpuKernel'), (700004, 'AI_CPU');
        INSERT INTO TASK_PMU_INFO VALUES ({FIRST}, 700001, 2.5);
        CREATE TABLE GC_RECORD (startNs, endNs, globalTid);
        INSERT INTO GC_RECORD VALUES (10, 30, (5 << 32) + 6);
        CREATE TABLE IF NOT EXISTS MSTX_EVENTS (startNs, endNs, message, globalTid, connectionId);
        INSERT INTO MSTX_EVENTS (startNs, endNs, message) VALUES (10, 10, 700002);
        CREATE TABLE COMMUNICATION_SCHEDULE_TASK_INFO (name, globalTaskId, taskType, opType);
        INSERT INTO COMMUNICATION_SCHEDULE_TASK_INFO VALUES (700003, 999999, 700004, 700003);
        INSERT INTO TASK (startNs, endNs, globalTaskId, taskType, streamId, taskId)
        SELECT min(startNs), max(endNs), 999999, 700004, 77, 1 FROM TASK
        WHERE globalTaskId IN (SELECT globalTaskId FROM COMPUTE_TASK_INFO)""",
}
DAMAGED = {
    "empty": (lambda content: b"", "is empty"),
    "truncated": (lambda content: content[: len(content) // 2], "truncated"),
    "not_sqlite": (lambda content: b"version https://git-lfs" * 9, "not a SQLite database"),
    "zeroed": (lambda content: content[:4096].ljust(len(content), b"\0"), "corrupt"),
}


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """Variants of one capture, loaded as one job to keep the ingest short."""
    root = tmp_path_factory.mktemp("variants")
    (clean,) = write_cluster(root / "made", replace(SMALL, unprofiled=(1, 2)))

    def copy(name):
        return profiler_db(shutil.copytree(clean, root / "jobs" / name / "rank_ascend_pt"))

    copy("clean")
    for name, script in (SAME_AS_CLEAN | EDITED).items():
        edit(copy(name), script)
    for name, (damage, _) in DAMAGED.items():
        path = copy(name)
        path.write_bytes(damage(path.read_bytes()))
    copy("bad_analysis").with_name("analysis.db").write_text("not a database" * 20)
    with ExitStack() as writers:
        locked, logged = (
            writers.enter_context(closing(sqlite3.connect(copy(name), isolation_level=None)))
            for name in ("locked", "wal")
        )
        locked.executescript("PRAGMA cache_size = 1; BEGIN EXCLUSIVE; DELETE FROM TASK_PMU_INFO")
        logged.executescript("PRAGMA journal_mode = WAL; UPDATE STEP_TIME SET id = id + 100")
        load(root / "jobs", root / "warehouse", job="all")
    return Variants(root / "warehouse")


class Variants:
    def __init__(self, warehouse):
        self.warehouse = warehouse
        found = query(warehouse, "SELECT * FROM captures")
        self.captures = {row["path"].split("/")[-2]: row for row in found}

    def table(self, name, table, columns="* EXCLUDE (capture, run)", rest="ORDER BY ALL"):
        sql = f"SELECT {columns} FROM (FROM {table} WHERE capture = ?) {rest}"
        return rows(self.warehouse, sql, self.captures[name]["capture"])

    def problems(self, name):
        found = self.table(name, "problems", "message")
        return " ".join(message for (message,) in found if "claims rank" not in message)

    def status(self, name):
        return self.captures[name]["status"]


@pytest.mark.parametrize("name", [*SAME_AS_CLEAN, "locked"])
def test_drift_and_viewer_edits_change_nothing(variants, name):
    assert (variants.status(name), variants.problems(name)) == ("loaded", "")
    for table in ("kernel_details", "api_statistics", "communication_pieces"):
        assert variants.table(name, table) == variants.table("clean", table) != []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, cause) for name, (_, cause) in DAMAGED.items()),
        ("no_strings", "no STRING_IDS"),
        ("many_counters", f"the limit is {limits.DISTINCT_COUNTERS}"),
    ],
)
def test_an_unusable_database_fails_its_capture_with_the_cause(variants, name, cause):
    assert variants.status(name) == "failed"
    assert variants.problems(name).startswith("ascend_pytorch_profiler_0.db: ")
    assert cause in variants.problems(name)
    assert variants.table(name, "step_breakdown") == variants.table(name, "host_calls") == []


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("text_in_number", "stream_id", "TASK.streamId has text in 1 of its rows"),
        ("dangling_name", "name", "string ids that STRING_IDS lacks"),
        ("end_before_start", "duration_ns", "end before they start"),
        ("no_end", "duration_ns", "last over a week"),
    ],
)
def test_a_bad_value_is_null_and_reported(variants, name, column, message):
    assert variants.status(name) == "partial"
    assert message in variants.problems(name)
    counts = f"count(*), count({column})"
    ((kernels, filled),) = variants.table("clean", "kernel_details", counts)
    assert variants.table(name, "kernel_details", counts) == [(kernels, filled - 1)]


@pytest.mark.parametrize(
    ("name", "message", "kept"),
    [
        ("missing_column", "CANN_API is skipped: no such column: startNs", "kernel_details"),
        ("host_only", "has host data but no device data", "api_statistics"),
        ("no_ops", "lacks 100.0% of its communication time", "op_statistics"),
        ("half_the_tasks", "that no task belongs to", "api_statistics"),
        ("bad_analysis", "analysis.db: not a SQLite database", "step_breakdown"),
    ],
)
def test_what_is_missing_is_named_and_the_rest_loads(variants, name, message, kept):
    assert variants.status(name) == "partial"
    assert message in variants.problems(name)
    assert len(variants.table(name, kept)) == len(variants.table("clean", kept))


def test_rows_that_are_still_in_the_wal_file_are_read(variants):
    assert variants.table("wal", "steps", "step") == [(110,), (111,)]


def test_without_step_marks_the_same_kernels_make_the_steps(variants):
    marked = variants.table("clean", "step_breakdown", "computing_ns", "ORDER BY step")
    assert variants.table("no_steps", "step_breakdown", "computing_ns", "ORDER BY step") == marked
    assert variants.table("no_steps", "steps", "source") == [("inferred",)] * 2


def test_a_collective_without_tasks_is_kept(variants):
    ops = ("kernel_details", "name, start_ns", "WHERE task_type = 'COMMUNICATION' ORDER BY 1")
    assert variants.table("no_op_tasks", *ops) == variants.table("clean", *ops) != []


def test_a_replayed_kernel_gets_its_own_counters_or_none(variants):
    runs = (
        "kernel_details",
        "aiv_total_cycles",
        "QUALIFY count(task_key) OVER (PARTITION BY task_key) > 1 ORDER BY start_ns",
    )
    (first,), (second,) = variants.table("replay", *runs)
    assert second == first + 7
    assert variants.table("replay_short_of_counters", *runs) == [(None,), (None,)]
    assert "leaves out 1 row of counters" in variants.problems("replay_short_of_counters")


def test_a_replay_of_one_launch_goes_to_the_step_in_which_it_ran(variants):
    repeated = "QUALIFY count(task_key) OVER (PARTITION BY task_key) > 1 ORDER BY start_ns"
    assert variants.table("replay_in_next_step", "kernel_details", "step", repeated) == [
        (10,),
        (11,),
    ]


def test_an_event_is_no_kernel_even_if_it_is_described_as_one(variants):
    kernels = [len(variants.table(name, "kernel_details")) for name in ("event", "clean")]
    assert kernels[0] == kernels[1] - 1


def test_tables_that_no_sample_has_are_read(variants):
    assert variants.table("extras", "garbage_collections", "start_ns, end_ns, thread_id") == [
        (10, 30, 6)
    ]
    assert variants.table("extras", "markers", "message") == [("epoch 3",)]
    others = variants.table("extras", "kernel_details", "max(other_counters['l2_read_time_ns'])")
    assert others == [(2.5,)]
    schedule = variants.table("extras", "kernel_details", "name", "WHERE kind = 'schedule'")
    assert schedule == [("allreduceAicpuKernel",)]
    assert variants.table("extras", "step_breakdown") == variants.table("clean", "step_breakdown")


def test_counters_regrouped_on_disk_are_the_same(job, tmp_path, monkeypatch):
    load(job, tmp_path / "at once")
    monkeypatch.setattr(pmu, "ROWS_AT_ONCE", 500)
    monkeypatch.setattr(pmu, "KEYS_PER_BLOCK", 16)
    load(job, tmp_path / "in parts")
    sql = "FROM kernel_details ORDER BY rank, kernel_id"
    assert rows(tmp_path / "in parts", sql) == rows(tmp_path / "at once", sql)
