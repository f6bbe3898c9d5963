"""Merged batches and packs hold the same rows in fewer files."""

import shutil
import subprocess

import pytest
from support import (
    at_hour,
    cut_short,
    edit,
    flip_bit,
    load,
    oldest_duckdb,
    profiler_db,
    ranks_of,
    rows,
    snapshot,
    stored_file,
)

from rankhouse.flows.executors.protocol import WorkError
from rankhouse.flows.pipeline import compacting, maintenance
from rankhouse.synthetic import write_cluster
from rankhouse.warehouse import packs
from rankhouse.warehouse.state import read_state
from rankhouse.warehouse.verification import verify

pytestmark = pytest.mark.usefixtures("upkeep_in_process")
IN_ORDER = "SELECT run, rank, kernel_id, start_ns FROM kernel_details WHERE job = 'a'"


def files(warehouse, pattern="*"):
    return [path for path in (warehouse / "data").rglob(pattern) if path.is_file()]


@pytest.fixture(scope="module")
def _saved(tmp_path_factory):
    """Three jobs, not yet packed. Job `a` has two runs of two ranks."""
    root = tmp_path_factory.mktemp("packs") / "live"
    for hour, job in enumerate("aabc"):
        write_cluster(root / "profiles" / job, at_hour(hour, ranks=1 + (job == "a")))
    load(root / "profiles", root / "warehouse")
    expected = snapshot(root / "warehouse"), rows(root / "warehouse", IN_ORDER)
    return root, shutil.copytree(root, root.with_name("saved")), expected


@pytest.fixture
def warehouse(_saved, monkeypatch):
    """The three jobs in one pack."""
    root, saved, _ = _saved
    shutil.rmtree(root)
    shutil.copytree(saved, root)
    monkeypatch.setattr(packs, "LEAST_JOBS", 3)
    maintenance.collect_garbage(root / "warehouse", 0)
    return root / "warehouse"


@pytest.fixture
def whole(_saved):
    return _saved[2][0]


def test_a_packed_job_has_two_files_and_the_same_rows_in_the_same_order(warehouse, _saved):
    assert len([path for path in files(warehouse) if "packs" not in path.parts]) == 3 * 2
    assert (snapshot(warehouse), rows(warehouse, IN_ORDER)) == _saved[2]
    assert not verify(warehouse).damage


def test_a_large_table_stays_with_its_job(_saved, warehouse, monkeypatch):
    shutil.rmtree(warehouse)
    shutil.copytree(_saved[1] / "warehouse", warehouse)
    size = stored_file(warehouse, "a", "kernel_details.parquet").stat().st_size
    monkeypatch.setattr(packs, "_SMALL_TABLE_BYTES", size - 1)
    maintenance.collect_garbage(warehouse, 0)
    assert stored_file(warehouse, "a", "kernel_details.parquet").stat().st_size == size
    assert (snapshot(warehouse), rows(warehouse, IN_ORDER)) == _saved[2]


def test_packed_jobs_can_change_be_dropped_and_be_packed_again(warehouse, tmp_path):
    profiles = warehouse.with_name("profiles")
    edit(profiler_db(ranks_of(profiles / "a")[0]), "UPDATE STEP_TIME SET endNs = endNs + 1000")
    shutil.rmtree(profiles / "b")
    assert load(profiles, warehouse).changed_jobs == ("a",)
    maintenance.drop(warehouse, "b")
    assert [pack.hidden for pack in read_state(warehouse).packs] == [["a", "b"]]
    load(profiles, tmp_path / "fresh")
    assert snapshot(warehouse) == snapshot(tmp_path / "fresh")
    count = "print(db.sql('SELECT count(DISTINCT (job, run)) FROM kernel_details').fetchone())"
    assert subprocess.check_output(**oldest_duckdb(warehouse, count)) == b"(3,)\n"

    before_packing = rows(warehouse, IN_ORDER)
    maintenance.collect_garbage(warehouse, 0)
    assert [(list(p.jobs), p.hidden) for p in read_state(warehouse).packs] == [(["a", "c"], [])]
    assert snapshot(warehouse) == snapshot(tmp_path / "fresh")
    assert rows(warehouse, IN_ORDER) == before_packing


@pytest.mark.parametrize("loss", ["cut", "flipped", "state"])
def test_a_pack_is_made_again_from_the_bundles(warehouse, whole, loss):
    (path,) = files(warehouse, "steps.parquet")
    if loss == "state":
        (warehouse / "warehouse.json").unlink()
    else:
        cut_short(path) if loss == "cut" else flip_bit(path, 999)
    assert verify(warehouse).damage
    assert maintenance.repair(warehouse, []).ok
    maintenance.collect_garbage(warehouse, 0)
    assert snapshot(warehouse) == whole
    assert len(files(warehouse, "steps.parquet")) == 1 and not verify(warehouse).damage


def test_a_flipped_pack_is_never_copied_into_a_new_one(warehouse):
    before = rows(warehouse, IN_ORDER)
    (path,) = files(warehouse, "kernel_details.parquet")
    flip_bit(path, 999)
    maintenance.drop(warehouse, "b")
    assert (
        "a pack is made again" in maintenance.collect_garbage(warehouse, 0)[2].problems[0].message
    )
    assert rows(warehouse, IN_ORDER) == before and not verify(warehouse).damage


def test_a_cut_bundle_harms_only_its_job(warehouse, whole):
    bundle = stored_file(warehouse, "b", "*.bundle")
    bundle.write_bytes(bundle.read_bytes()[:1000])
    assert not maintenance.collect_garbage(warehouse, 0)[2].ok
    assert rows(warehouse, "SELECT DISTINCT job FROM steps ORDER BY 1") == [("a",), ("c",)]
    assert bundle.exists()
    assert load(warehouse.with_name("profiles"), warehouse).ok
    assert snapshot(warehouse) == whole


def test_packed_jobs_outlive_an_upgrade_even_if_one_cannot_be_refreshed(
    warehouse, whole, edit_definition, monkeypatch
):
    def fail_for_b(work):
        if getattr(work, "job", None) == "b":
            raise WorkError("out of memory")

    edit_definition("runs", "SELECT", "select")
    assert snapshot(warehouse) == whole
    result = load(warehouse.with_name("profiles"), warehouse, before_work=fail_for_b)
    assert result.changed_jobs == ("a", "c")
    maintenance.collect_garbage(warehouse, 0)
    assert snapshot(warehouse) | {"problems": whole["problems"]} == whole


def test_a_failed_packing_loses_nothing_and_is_named(warehouse, whole):
    def fail_to_pack(work):
        if isinstance(work, compacting.WritePack):
            raise WorkError("out of memory")

    result = load(
        warehouse.with_name("profiles"),
        warehouse,
        queue_warning_share=0.6,
        before_work=fail_to_pack,
    )
    assert result.ok and "could not pack" in result.problems[0].message
    assert snapshot(warehouse) == whole


def test_a_reload_and_many_small_runs_leave_one_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(compacting, "_MANY_SMALL_BATCHES", 3)
    job, warehouse = tmp_path / "job", tmp_path / "warehouse"
    first, _ = write_cluster(job, at_hour(0, ranks=2))
    load(job, warehouse)
    edit(profiler_db(first), "UPDATE STEP_TIME SET endNs = endNs + 1000")
    for hour, batches in ((None, 1), (1, 2), (2, 1)):
        if hour:
            write_cluster(job, at_hour(hour))
        load(job, warehouse)
        maintenance.collect_garbage(warehouse, 0)
        assert len(files(warehouse, "kernel_details.parquet")) == batches
    load(job, tmp_path / "fresh")
    assert snapshot(warehouse) == snapshot(tmp_path / "fresh")
