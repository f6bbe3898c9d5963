"""How captures become jobs and runs."""

import shutil
from dataclasses import replace

import pytest
from support import SMALL, edit, load, outcomes, profiler_db, ranks_of, rows

from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.synthetic import write_cluster

SECOND = 10**9
JOBS = "SELECT job, count(*) FROM captures GROUP BY job ORDER BY job"
ODD_NAMES = ["a b", "训练 作业", 'it\'s "x"', "k=v", "50%2F", "[a]*?", "007", "NULL", "长" * 60]


def test_a_folder_is_never_loaded_twice_by_any_path(job, warehouse, tmp_path):
    load(job, warehouse)
    (tmp_path / "link").symlink_to(job)
    for path in (job.parent, tmp_path / "link", ranks_of(job)[0], job / "../job"):
        assert set(outcomes(load(path, warehouse))) == {"unchanged"}
    assert rows(warehouse, JOBS) == [("job", 3)]


def test_two_folders_of_one_name_stay_two_jobs(job, warehouse, tmp_path):
    load(job, warehouse)
    load(shutil.copytree(job, tmp_path / "later/job"), warehouse)
    assert rows(warehouse, JOBS) == [("job", 3), ("later/job", 3)]


def test_ranks_in_node_folders_get_a_hint_and_job_depth_joins_them(job, warehouse):
    for rank, capture in enumerate(ranks_of(job)):
        (job / f"node{rank // 2}").mkdir(exist_ok=True)
        capture.rename(job / f"node{rank // 2}" / capture.name)
    (hint,) = load(job.parent, warehouse).problems
    assert "--job-depth 1" in hint.message
    assert rows(warehouse, JOBS) == [("job/node0", 2), ("job/node1", 1)]

    load(job.parent, warehouse, job_depth=1)
    assert rows(warehouse, JOBS) == [("job", 3)]
    assert rows(warehouse, "SELECT DISTINCT job FROM kernel_details") == [("job",)]
    assert rows(warehouse, "FROM problems") == []
    assert set(outcomes(load(job.parent, warehouse))) == {"unchanged"}


def test_odd_names_stay_text(tmp_path):
    (capture,) = write_cluster(tmp_path / "made", replace(SMALL, ranks=1, steps=1))
    for name in ODD_NAMES:
        shutil.copytree(capture, tmp_path / "it's #1?" / name / f"{name}_ascend_pt")
    warehouse = tmp_path / "w [a]* 'x' 仓库"
    assert load(tmp_path / "it's #1?", warehouse).ok
    for name in ODD_NAMES:
        sql = "SELECT DISTINCT job, rank FROM kernel_details WHERE job = ?"
        assert rows(warehouse, sql, name) == [(name, 0)]


def test_a_warehouse_below_a_folder_like_a_hive_partition_keeps_its_columns(job, tmp_path):
    load(job, warehouse := tmp_path / "rank=9/job=x", job="given")
    assert rows(warehouse, "SELECT DISTINCT job, rank FROM steps ORDER BY rank") == [
        ("given", rank) for rank in range(3)
    ]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    pair = replace(SMALL, ranks=2, steps=1)

    def write(job, folder, later=0, **changes):
        cluster = replace(pair, start_ns=pair.start_ns + later, **changes)
        captures = write_cluster(root / "made" / job / folder, cluster)
        (root / "jobs" / job).mkdir(parents=True, exist_ok=True)
        return [each.rename(root / "jobs" / job / f"{folder}{each.name}") for each in captures]

    write("repeated", "a", later=3600 * SECOND)
    write("repeated", "b")
    write("apart", "a", unprofiled=(1,))
    write("apart", "b", later=30 * SECOND, unprofiled=(0,))
    write("other steps", "a", unprofiled=(1,))
    write("other steps", "b", first_step=50, unprofiled=(0,))
    write("skewed", "a", ranks_per_host=1, clock_skew_ns=400 * SECOND)
    write("twins", "a")
    write("twins", "b", unprofiled=(1,))
    write("frameworks", "a")
    write("frameworks", "b", framework="mindspore")
    for capture in write("no rank", "a", metadata=False):
        next(capture.glob("profiler_info*")).unlink()
        path = profiler_db(capture)
        edit(path, "UPDATE RANK_DEVICE_MAP SET rankId = -1, deviceId = deviceId + 4")
        path.rename(path.with_name("ascend_pytorch_profiler.db"))
    shutil.rmtree(write("raw", "a")[1] / "ASCEND_PROFILER_OUTPUT")
    load(root / "jobs", root / "warehouse", framework="pytorch", cann_version="1.2.3")
    return root / "warehouse"


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("repeated", [[0, 1], [0, 1]]),
        ("apart", [[0], [1]]),
        ("other steps", [[0], [1]]),
        ("skewed", [[0, 1]]),
        ("twins", [[0], [0, 1]]),
        ("frameworks", [[0, 1], [0, 1]]),
        ("no rank", [[4, 5]]),
        ("raw", [[0, 1]]),
    ],
)
def test_a_run_is_the_captures_taken_together(runs, job, expected):
    sql = "SELECT list_sort(list(rank)) FROM captures WHERE job = ? GROUP BY run ORDER BY 1"
    assert [ranks for (ranks,) in rows(runs, sql, job)] == expected


def test_runs_are_numbered_by_time(runs):
    (first,), (second,) = rows(
        runs, "SELECT start_ns FROM runs WHERE job = 'repeated' ORDER BY run"
    )
    assert second - first == 3600 * SECOND


def test_every_table_with_a_capture_has_its_run(runs):
    tables = [table.name for table in PUBLIC_TABLES if "capture" in table.column_names]
    pairs = " UNION ".join(f"SELECT capture, run FROM {table}" for table in tables)
    known = "SELECT capture, run FROM captures"
    assert rows(runs, f"({pairs}) EXCEPT {known}") == []
    assert rows(runs, "SELECT DISTINCT run FROM tasks WHERE job = 'repeated' ORDER BY 1") == [
        (1,),
        (2,),
    ]


def test_only_true_twins_are_doubted(runs):
    assert rows(runs, "SELECT job FROM problems WHERE message LIKE 'claims rank%'") == [("twins",)]


def test_a_rank_joined_across_a_gap_in_time_is_doubted(runs):
    assert rows(runs, "SELECT job FROM problems WHERE message LIKE '%skewed clock%'") == [
        ("skewed",)
    ]


def test_a_capture_without_a_rank_says_that_it_took_its_device_id(runs):
    sql = "SELECT DISTINCT rank_source, rank = device_id FROM captures WHERE job = 'no rank'"
    assert rows(runs, sql) == [("device_id", True)]


def test_a_raw_rank_counts_as_expected_and_gets_the_vendors_command(runs):
    assert rows(runs, "SELECT ranks_loaded, ranks_expected FROM runs WHERE job = 'raw'") == [(1, 2)]
    ((message,),) = rows(
        runs, "SELECT message FROM problems WHERE job = 'raw' AND severity = 'error'"
    )
    assert "torch_npu.profiler.profiler import analyse" in message


def test_flags_fill_in_what_is_missing_and_lose_to_the_data(runs):
    assert rows(runs, "SELECT DISTINCT job FROM captures WHERE cann_version = '1.2.3'") == [
        ("no rank",)
    ]
    assert rows(
        runs,
        "SELECT DISTINCT framework FROM problems JOIN captures USING (capture) "
        "WHERE message LIKE '%--framework pytorch contradicts%'",
    ) == [("mindspore",)]
