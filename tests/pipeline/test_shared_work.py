"""How the work is cut up, shared and spread over threads changes no row."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from support import SMALL, InProcess, at_hour, edit, load, profiler_db, rows, snapshot
from support.faulty_disk import FaultyDisk, write_tree

from rankhouse.flows.executors.protocol import WorkError
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import run_ingest
from rankhouse.flows.pipeline.phases import Together
from rankhouse.sources.ascend.unified import strings
from rankhouse.synthetic import write_cluster
from rankhouse.transforms.capture import kernel_details
from rankhouse.transforms.details import stash
from rankhouse.transforms.engine.definitions import built_in_rules
from rankhouse.warehouse.verification import verify


class Recording(InProcess):
    def __init__(self, slots=1, threads=1):
        super().__init__(slots)
        self.most_threads, self.work = threads, []

    def call(self, work):
        self.work.append(work)
        return super().call(work)

    @property
    def group_sizes(self):
        return [len(each.items) for each in self.work if isinstance(each, Together)]


def ingest(profiles, warehouse, executor, **options):
    run_ingest(IngestOptions(profiles, warehouse, **options), executor)
    return executor


def test_jobs_that_share_a_pass_get_the_tables_that_each_gets_alone(shared, tmp_path):
    profiles = tmp_path / "profiles"
    for job in ("pytorch/db-level1", "gpu/rocm-toy"):
        shutil.copytree(shared / "data" / job, profiles / job.partition("/")[2])
    # The runs of these two alternate in time, and the last of one is a regression.
    for hour in range(12):
        slow = {0: 1.5} if hour == 11 else {}
        write_cluster(profiles / f"it's {hour % 2}", replace(at_hour(hour), slow_compute=slow))
    write_cluster(profiles / "broken", at_hour(0))
    profiler_db(next((profiles / "broken").iterdir())).write_bytes(b"no database")

    assert ingest(profiles, tmp_path / "together", Recording()).group_sizes == [5, 5]
    for job in profiles.iterdir():
        load(job, tmp_path / "alone")
    assert snapshot(tmp_path / "together") == snapshot(tmp_path / "alone")
    regressions = "SELECT job, run, began_run FROM gates WHERE verdict = 'regression'"
    assert rows(tmp_path / "together", regressions) == [("it's 1", 6, 6)]


@pytest.fixture
def two_jobs(tmp_path):
    for name in "ab":
        write_cluster(tmp_path / "profiles" / name, replace(SMALL, ranks=1, seed=ord(name)))
    return tmp_path / "profiles"


def test_a_job_that_breaks_a_shared_pass_fails_alone(two_jobs, warehouse):
    def fail_for_b(work):
        if work.label == "summarise b":
            raise WorkError("a bug")

    result = load(two_jobs, warehouse, before_work=fail_for_b)
    assert [each.job for each in result.failed] == ["b"]
    (retried,) = result.retried
    assert retried == "summarise a, with 1 more job was tried again, one job at a time: a bug"
    assert rows(warehouse, "SELECT job, run FROM runs") == [("a", 1)]


def test_the_files_of_a_shared_pass_survive_a_power_cut_after_the_publish(
    two_jobs, warehouse, monkeypatch
):
    warehouse.mkdir()
    with monkeypatch.context() as patch, closing(FaultyDisk(warehouse, patch)) as disk:
        assert ingest(two_jobs, warehouse, Recording()).group_sizes == [2, 2]
        left = disk.after_power_cut()
    before = snapshot(warehouse)
    shutil.rmtree(warehouse)
    write_tree(warehouse, left)
    assert verify(warehouse).damage == {}
    assert snapshot(warehouse) == before


def test_a_rule_that_fails_on_one_job_is_reported_for_that_job_alone(
    two_jobs, warehouse, monkeypatch
):
    fails_on_b = "SELECT capture, error('no') AS evidence FROM _captures WHERE job = 'b'"
    monkeypatch.setitem(built_in_rules(), "dynamic_shape", fails_on_b)
    load(two_jobs, warehouse)
    assert rows(warehouse, "SELECT job, path FROM problems") == [("b", "dynamic_shape.sql")]


def test_a_users_rule_sees_the_runs_of_one_job_with_their_true_numbers(two_jobs, tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/own.sql").write_text(
        "-- scope: run\nSELECT run, format('{} of {}', run, count(*) OVER ()) AS evidence FROM runs"
    )
    load(two_jobs, tmp_path / "wh", rules=tmp_path / "rules")
    found = rows(
        tmp_path / "wh", "SELECT job, evidence FROM findings WHERE rule = 'own' ORDER BY 1"
    )
    assert found == [("a", "1 of 1"), ("b", "1 of 1")]


@pytest.fixture(scope="module")
def qwen3(shared, tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("qwen3")
    load(shared / "data/pytorch/qwen3", warehouse)
    return snapshot(warehouse)


def test_threads_change_no_row(shared, qwen3, warehouse):
    executor = ingest(shared / "data/pytorch/qwen3", warehouse, Recording(slots=8, threads=4))
    assert min(each.threads for each in executor.work) > 1
    assert snapshot(warehouse) == qwen3


def test_small_batches_of_rows_change_none(shared, qwen3, warehouse, monkeypatch):
    monkeypatch.setattr(kernel_details, "_BATCH_ROWS", 333)
    monkeypatch.setattr(stash, "_BATCH_ROWS", 50)
    load(shared / "data/pytorch/qwen3", warehouse)
    assert snapshot(warehouse) == qwen3
    by_windows = """
        SELECT count(*), count_if((kernel_id, wait_ns, idle_ns) = expected) FROM (
            SELECT *, (
                row_number() OVER own,
                greatest(0, start_ns - lag(end_ns) OVER own),
                greatest(0, start_ns - max(end_ns) OVER own)
            ) AS expected
            FROM kernel_details
            WINDOW own AS (
                PARTITION BY capture ORDER BY start_ns, kernel_id
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            )
        )
    """
    ((kernels, as_expected),) = rows(warehouse, by_windows)
    assert kernels == as_expected > 1000


@pytest.mark.parametrize("has_index", [True, False])
def test_a_string_table_that_is_not_held_in_memory_gives_the_same_names(
    job, tmp_path, monkeypatch, has_index
):
    unindexed = "CREATE TABLE s AS SELECT * FROM STRING_IDS; DROP TABLE STRING_IDS; "
    for capture in () if has_index else job.iterdir():
        edit(profiler_db(capture), unindexed + "ALTER TABLE s RENAME TO STRING_IDS")
    load(job, tmp_path / "held")
    monkeypatch.setattr(strings, "_MOST_HELD_BYTES", 0)
    assert load(job, tmp_path / "asked").ok
    assert snapshot(tmp_path / "asked") == snapshot(tmp_path / "held")
