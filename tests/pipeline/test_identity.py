"""A capture stays itself when its folder moves, and a run keeps its number."""

import os
import shutil

import pytest
from support import at_hour, cli, edit, load, outcomes, profiler_db, ranks_of, rows

import rankhouse
from rankhouse.flows.pipeline import maintenance
from rankhouse.lookup import find_run
from rankhouse.synthetic import write_cluster

pytestmark = pytest.mark.usefixtures("upkeep_in_process")
CAPTURES = "SELECT job, run, rank, capture FROM captures ORDER BY ALL"


def parents(warehouse):
    return {os.path.dirname(path) for (path,) in rows(warehouse, "SELECT path FROM captures")}


@pytest.mark.parametrize("options", [{}, {"job_depth": 1}])
def test_a_renamed_folder_keeps_its_job_and_is_not_read_again(job, warehouse, options):
    load(job.parent, warehouse, **options)
    before = rows(warehouse, CAPTURES)
    renamed = job.rename(job.with_name("renamed"))
    write_cluster(renamed, at_hour(-1))
    result = load(job.parent, warehouse, **options)
    assert sorted(outcomes(result)) == ["loaded"] + ["unchanged"] * 3
    assert f"are now in {renamed}" in result.problems[0].message
    *moved, added = rows(warehouse, CAPTURES)
    assert (moved, added[:2], parents(warehouse)) == (before, ("job", 2), {str(renamed)})
    assert load(job.parent, warehouse, **options).changed_jobs == ()


def test_a_copy_is_new_while_its_original_remains_and_the_same_once_that_is_gone(job, warehouse):
    load(job, warehouse)
    load(shutil.copytree(job, job.with_name("copy")), warehouse)
    before = rows(warehouse, CAPTURES)
    assert [row[0] for row in before] == ["copy"] * 3 + ["job"] * 3

    elsewhere = shutil.copytree(job, job.parent / "disk/job", copy_function=shutil.copy)
    shutil.rmtree(job)
    load(elsewhere, warehouse)
    assert rows(warehouse, CAPTURES) == before
    assert parents(warehouse) == {str(job.with_name("copy")), str(elsewhere)}


def test_what_comes_to_the_old_path_after_a_move_is_a_new_capture(job, warehouse):
    load(job, warehouse)
    first = ranks_of(job)[0]
    moved = first.rename(job / "worker_1_ascend_pt")
    assert outcomes(load(job, warehouse)) == ["unchanged"] * 3
    shutil.copytree(moved, first)
    assert outcomes(load(job, warehouse)).count("loaded") == 1
    assert rows(warehouse, "SELECT run, ranks_loaded FROM runs ORDER BY 1") == [(1, 3), (2, 1)]
    assert rows(warehouse, "SELECT path FROM captures WHERE run = 2") == [(str(first),)]
    assert load(job, warehouse).changed_jobs == ()


def test_another_job_with_the_same_names_and_times_never_replaces_a_deleted_one(job, warehouse):
    load(job, warehouse)
    other = shutil.copytree(job, job.with_name("other"))
    for capture in ranks_of(other):
        times = profiler_db(capture).stat()
        edit(profiler_db(capture), "UPDATE TASK SET endNs = endNs + 1")
        os.utime(profiler_db(capture), ns=(times.st_atime_ns, times.st_mtime_ns))
    shutil.rmtree(job)
    assert outcomes(load(other, warehouse)) == ["loaded"] * 3
    assert len(rows(warehouse, CAPTURES)) == 6


def test_a_folder_that_is_archived_and_a_link_left_behind_are_moves(job, warehouse, tmp_path):
    load(job, warehouse)
    before = rows(warehouse, CAPTURES)
    job.symlink_to(job.rename(tmp_path / "big disk"))
    load(job.parent, warehouse)
    assert rows(warehouse, CAPTURES) == before
    archive = shutil.make_archive(tmp_path / "old", "zip", job)
    shutil.rmtree(job.resolve())
    load(archive, warehouse)
    assert rows(warehouse, CAPTURES) == before
    assert outcomes(load(archive, warehouse)) == ["unchanged"] * 3


def test_real_msprof_devices_move_and_their_copies_do_not(shared, warehouse, tmp_path):
    first = shutil.copytree(shared / "data/msprof/910b-matmul", tmp_path / "first")
    for device in list(first.rglob("device_*")):  # then only the unified database names it
        shutil.rmtree(device)
    count = len(load(first, warehouse).loaded)
    load(shutil.copytree(first, tmp_path / "copy"), warehouse)
    load(first.rename(tmp_path / "moved"), warehouse)
    assert count and len(rows(warehouse, CAPTURES)) == 2 * count


def test_runs_keep_their_numbers_and_the_latest_goes_by_time(tmp_path, warehouse):
    job = tmp_path / "nightly"
    for hour in (5, 9, 1):
        write_cluster(job, at_hour(hour))
        load(job, warehouse)
    in_time = "SELECT run, step_change IS NULL FROM runs ORDER BY start_ns"
    assert rows(warehouse, in_time) == [(3, True), (1, False), (2, False)]
    with rankhouse.connect(warehouse) as db:
        assert find_run(db, "nightly") == ("nightly", 2)

    steps = "SELECT run FROM steps ORDER BY start_ns"
    assert cli("drop", "nightly@3", "-w", warehouse).stdout == "dropped nightly@3: 1 capture\n"
    assert "Those that exist: 1, 2" in cli("drop", "nightly@3", "-w", warehouse).stderr
    maintenance.drop(warehouse, "nightly@1")
    assert rows(warehouse, steps) == [(2,)]
    load(write_cluster(job, at_hour(7)), warehouse)
    assert rows(warehouse, steps) == [(4,), (2,)]
    load(job, warehouse)  # a dropped run that comes back is a new run
    assert rows(warehouse, steps) == [(5,), (6,), (4,), (2,)]


@pytest.mark.parametrize("name", ["what?", "back\\slash", os.fsdecode(b"caf\xe9")])
def test_a_warehouse_path_that_duckdb_would_misread_is_refused_at_once(job, tmp_path, name):
    with pytest.raises(rankhouse.RankhouseError, match="a warehouse cannot be at"):
        load(job, tmp_path / name / "warehouse")
    assert not (tmp_path / name).exists()


def test_a_warning_about_a_folder_goes_with_the_folder(job, warehouse, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/nowhere").symlink_to("missing")
    load([job, tmp_path / "links"], warehouse, settle=0)
    maintenance.collect_garbage(warehouse, 0)
    assert rows(warehouse, "SELECT path FROM problems") == [(str(tmp_path / "links/nowhere"),)]
    shutil.rmtree(tmp_path / "links")
    maintenance.collect_garbage(warehouse, 0)
    assert rows(warehouse, "FROM problems") == []
