"""Files of the warehouse that are cut, missing, flipped or restored from an older backup."""

import random
import shutil
from pathlib import Path

import pytest
from support import (
    at_hour,
    cli,
    cut_short,
    files_in,
    flip_bit,
    load,
    outcomes,
    rows,
    snapshot,
    stored_file,
)

from rankhouse.flows.executors.protocol import WorkError
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline import maintenance
from rankhouse.schemas.errors import RankhouseError
from rankhouse.synthetic import write_cluster
from rankhouse.warehouse.verification import verify

pytestmark = pytest.mark.usefixtures("upkeep_in_process")
KERNELS = "SELECT job, count(DISTINCT run) FROM kernel_details GROUP BY ALL ORDER BY ALL"
ERRORS = "SELECT job, rank FROM problems WHERE severity = 'error' ORDER BY ALL"


@pytest.fixture(scope="module")
def _saved(tmp_path_factory):
    """Job `a` has two runs, each in a batch of its own, and job `b` has one."""
    root = tmp_path_factory.mktemp("damage") / "live"
    write_cluster(root / "profiles/a", at_hour(0, ranks=2))
    write_cluster(root / "profiles/b", at_hour(1, ranks=2))
    load(root / "profiles", root / "warehouse")
    shutil.copy(root / "warehouse/warehouse.json", root / "older.json")
    write_cluster(root / "profiles/a", at_hour(2, ranks=2))
    load(root / "profiles", root / "warehouse", peak_tflops=400)
    (root / "empty").mkdir()
    return root, shutil.copytree(root, root.with_name("saved")), snapshot(root / "warehouse")


@pytest.fixture
def site(_saved):
    root, saved, _ = _saved
    shutil.rmtree(root)
    return shutil.copytree(saved, root)


@pytest.fixture
def warehouse(site):
    return site / "warehouse"


@pytest.fixture
def whole(_saved):
    return _saved[2]


def tick(site, **options):
    """Ingest as a schedule does when there are no sources."""
    result = load(site / "empty", site / "warehouse", settle=0, **options)
    maintenance.collect_garbage(site / "warehouse", 0)
    return result


@pytest.mark.parametrize("table", ["kernel_details", "captures"])
def test_a_cut_derived_file_is_made_again_without_the_sources(site, warehouse, whole, table):
    cut_short(stored_file(warehouse, "a", f"{table}.parquet"))
    result = tick(site)
    assert result.ok and f"{table}.parquet in the warehouse has" in result.problems[0].message
    assert snapshot(warehouse) == whole


@pytest.mark.parametrize("pattern", ["_kernels.parquet", "manifest-*"])
def test_a_lost_base_file_or_manifest_is_loaded_again(site, warehouse, whole, pattern):
    stored_file(warehouse, "a", pattern).unlink()
    result = load(site / "profiles", warehouse)
    assert result.ok and {each.job for each in result.loaded} == {"a"}
    maintenance.collect_garbage(warehouse, 0)
    assert snapshot(warehouse) == whole
    assert not verify(warehouse).damage


def test_a_batch_without_sources_is_set_aside_until_its_file_is_restored(site, warehouse, whole):
    shutil.rmtree(site / "profiles")
    path = stored_file(warehouse, "a", "_step_marks.parquet")
    content, beside = path.read_bytes(), set(path.parent.iterdir())
    cut_short(path)
    write_cluster(site / "profiles/a", at_hour(3, ranks=2))
    assert not load(site / "profiles", warehouse).ok
    assert tick(site).ok  # it alerts once
    assert rows(warehouse, ERRORS) == [("a", 0), ("a", 1)]
    assert rows(warehouse, "SELECT run, ranks_loaded FROM runs WHERE job = 'a' ORDER BY 1") == [
        (1, 2),
        (2, 0),
        (3, 2),
    ]
    assert rows(warehouse, "SELECT count(*) FROM steps") == [(6,)]
    assert set(path.parent.iterdir()) == beside
    assert cli("verify", "--repair", "-w", warehouse).returncode == 3

    path.write_bytes(content)
    assert cli("verify", "--repair", "-w", warehouse).returncode == 0
    assert (rows(warehouse, ERRORS), rows(warehouse, KERNELS)) == ([], [("a", 3), ("b", 1)])


def test_a_cut_manifest_sets_one_job_aside_and_stops_no_command(site, warehouse, whole):
    maintenance.collect_garbage(warehouse, 0)
    path = stored_file(warehouse, "a", "manifest-*")
    content = path.read_bytes()
    cut_short(path)
    before = files_in(path.parent)
    assert not tick(site).ok
    assert maintenance.rebuild(IngestOptions((), warehouse)).ok
    assert (rows(warehouse, ERRORS), rows(warehouse, KERNELS)) == ([("a", None)], [("b", 1)])
    assert "set aside, since its manifest is cut" in cli("status", "a", "-w", warehouse).stderr
    assert files_in(path.parent) == before

    path.write_bytes(content)
    assert tick(site).ok and snapshot(warehouse) == whole

    cut_short(stored_file(warehouse, "a", "manifest-*"))
    assert maintenance.drop(warehouse, "a")[0] == 4
    assert tick(site).ok and rows(warehouse, "FROM problems") == []
    assert not path.parent.exists()


def test_the_files_of_a_cut_manifest_stay_until_every_capture_is_back(site, warehouse, whole):
    maintenance.collect_garbage(warehouse, 0)  # or an older manifest would stand in
    first = stored_file(warehouse, "a", "_kernels.parquet")
    cut_short(stored_file(warehouse, "a", "manifest-*"))
    captures = sorted((site / "profiles/a").iterdir())
    load(captures[1:], warehouse)
    tick(site)
    assert rows(warehouse, ERRORS) == [("a", None)] and first.exists()
    assert outcomes(maintenance.repair(warehouse, ["a"])) == ["loaded"]
    tick(site)
    assert snapshot(warehouse) == whole and not first.exists()


def test_a_job_whose_damage_cannot_be_mended_breaks_no_query(site, warehouse, whole):
    def fail(work):
        raise WorkError("out of memory")

    cut_short(stored_file(warehouse, "a", "kernel_details.parquet"))
    assert not load(site / "empty", warehouse, settle=0, before_work=fail).ok
    assert rows(warehouse, KERNELS) == [("b", 1)]
    assert tick(site).ok and snapshot(warehouse) == whole


def test_a_broken_footer_stops_no_other_job_and_a_query_says_what_to_do(site, warehouse):
    for path in warehouse.glob("data/*/job=a/*/*.parquet"):
        flip_bit(path, -1)
    write_cluster(site / "profiles/c", at_hour(5, ranks=2))
    assert load(site / "profiles", warehouse).ok
    for command in (["status", "a"], ["sql", "FROM kernel_details"]):
        done = cli(*command, "-w", warehouse)
        assert done.returncode == 1 and "rankhouse verify --repair" in done.stderr


@pytest.mark.parametrize("collected", [False, True])
@pytest.mark.parametrize("state", ["older", "cut", "flipped", "deleted"])
def test_the_state_is_recovered_from_the_manifests(site, warehouse, whole, state, collected):
    if collected:
        maintenance.collect_garbage(warehouse, 0)
    path = warehouse / "warehouse.json"
    {
        "older": lambda: shutil.copy(site / "older.json", path),
        "cut": lambda: cut_short(path),
        "flipped": lambda: flip_bit(path, 8 * path.read_bytes().index(b"0.7") + 16),
        "deleted": path.unlink,
    }[state]()
    assert snapshot(warehouse) == whole
    assert list(verify(warehouse).damage) == [path]
    result = tick(site)
    assert result.changed_jobs == () and result.problems[0].path == str(path)
    assert snapshot(warehouse) == whole
    assert not verify(warehouse).damage and len(list(warehouse.rglob("manifest-*"))) == 2


def test_a_dropped_job_or_run_does_not_return_with_the_state(site, warehouse):
    maintenance.drop(warehouse, "b")
    maintenance.drop(warehouse, "a@1")
    (warehouse / "warehouse.json").unlink()
    tick(site)
    assert rows(warehouse, "SELECT job, run FROM runs") == [("a", 2)]
    assert rows(warehouse, "FROM problems") == []


def test_files_that_no_manifest_explains_are_kept_and_named(site, warehouse):
    maintenance.collect_garbage(warehouse, 0)
    manifest = stored_file(warehouse, "b", "manifest-*")
    cut_short(manifest)
    (warehouse / "warehouse.json").unlink()
    (warehouse / "scratch").mkdir()  # as after a crash
    before = files_in(manifest.parent)
    tick(site)
    assert files_in(manifest.parent) == before
    assert rows(warehouse, "SELECT path FROM problems") == [(str(manifest.parent),)]
    shutil.rmtree(manifest.parent)
    tick(site)
    assert rows(warehouse, "FROM problems") == []


def test_verify_finds_every_flipped_bit_and_changes_nothing(warehouse):
    maintenance.collect_garbage(warehouse, 0)
    files = sorted(p for p in warehouse.rglob("*") if p.is_file() and p.name != "lock")
    chance = random.Random(0)
    for path in [*chance.sample(files, 60), *warehouse.glob("*.*"), *warehouse.rglob("manifest*")]:
        path.chmod(0o644)
        bit = chance.randrange(8 * path.stat().st_size)
        flip_bit(path, bit)
        assert list(verify(warehouse).damage) == [path]
        flip_bit(path, bit)
    before = files_in(warehouse)
    done = cli("verify", "-w", warehouse)
    assert (done.returncode, done.stdout.endswith("no damage\n")) == (0, True)
    assert files_in(warehouse) == before


def test_repair_mends_flipped_bits_of_every_kind_of_file(warehouse, whole):
    damaged = [
        stored_file(warehouse, "a", "kernel_details.parquet"),
        stored_file(warehouse, "a", "_tasks.parquet"),
        stored_file(warehouse, "b", "manifest-*"),
        warehouse / "catalog.duckdb",
    ]
    for path in damaged:
        path.chmod(0o644)
        flip_bit(path, 4 * path.stat().st_size)
    found = cli("verify", "-w", warehouse)
    assert found.returncode == 3 and all(path.name in found.stdout for path in damaged)
    assert "manifest" not in cli("verify", "a", "-w", warehouse).stdout
    assert cli("verify", "--repair", "-w", warehouse).returncode == 0
    assert snapshot(warehouse) == whole


def test_rebuild_computes_nothing_from_a_flipped_base_file(warehouse):
    flip_bit(stored_file(warehouse, "b", "_tasks.parquet"), 800)
    assert not maintenance.rebuild(IngestOptions((), warehouse)).ok
    assert rows(warehouse, ERRORS) == [("b", 0), ("b", 1)]


def test_a_job_folder_from_an_older_backup_is_used_and_not_deleted(site, warehouse, whole):
    shutil.rmtree(site / "profiles")
    folder = stored_file(warehouse, "b", "manifest-*").parent
    shutil.copytree(folder, site / "backup")
    maintenance.rebuild(IngestOptions((), warehouse))
    maintenance.collect_garbage(warehouse, 0)
    shutil.rmtree(folder)
    shutil.copytree(site / "backup", folder)
    assert "is taken from an older manifest" in tick(site).problems[0].message
    assert snapshot(warehouse) == whole
    assert not verify(warehouse).damage


def cut_the_only_manifest(warehouse):
    maintenance.collect_garbage(warehouse, 0)
    path = stored_file(warehouse, "a", "manifest-*")
    content = path.read_bytes()
    cut_short(path)
    return path, content


def test_a_manifest_restored_after_part_of_its_job_was_reloaded_gives_the_rest(
    site, warehouse, whole
):
    for (path,) in rows(warehouse, "SELECT path FROM captures WHERE job = 'a' AND run = 1"):
        shutil.rmtree(path)
    manifest, content = cut_the_only_manifest(warehouse)
    load(site / "profiles", warehouse)
    with pytest.raises(RankhouseError, match="still keeps the files of captures that it lost"):
        maintenance.drop(warehouse, "a@2")
    manifest.write_bytes(content)
    tick(site)
    assert snapshot(warehouse) == whole


def test_sources_with_fewer_files_do_not_free_the_rows_of_a_damaged_manifest(
    site, warehouse, whole
):
    manifest, content = cut_the_only_manifest(warehouse)
    for path in (site / "profiles/a").rglob("analysis.db"):
        path.unlink()
    maintenance.repair(warehouse, ["a"])
    maintenance.collect_garbage(warehouse, 0)
    assert rows(warehouse, ERRORS) == [("a", None)]
    manifest.write_bytes(content)
    tick(site)
    assert snapshot(warehouse) == whole


def test_moved_sources_mend_the_job_whose_manifest_is_damaged(site, warehouse):
    cut_the_only_manifest(warehouse)
    moved = shutil.copytree(site / "profiles", site / "moved")
    for path in filter(Path.is_file, list((site / "profiles").rglob("*"))):
        path.unlink()  # as rsync --remove-source-files does
    assert load(moved, warehouse).ok
    assert (rows(warehouse, KERNELS), rows(warehouse, ERRORS)) == ([("a", 2), ("b", 1)], [])


def test_an_older_state_does_not_bring_back_a_job_under_its_old_name(site, warehouse):
    older = (warehouse / "warehouse.json").read_bytes()
    load(site / "profiles/b", warehouse, job="c")
    maintenance.collect_garbage(warehouse, 0)
    (warehouse / "warehouse.json").write_bytes(older)
    load(site / "profiles", warehouse)
    assert rows(warehouse, KERNELS) == [("a", 2), ("c", 1)]


def test_a_flipped_version_in_one_manifest_is_damage_to_that_job_alone(site, warehouse, whole):
    path = stored_file(warehouse, "a", "manifest-*")
    path.write_bytes(path.read_bytes().replace(b"2", b"3", 1))
    assert list(verify(warehouse).damage) == [path]
    maintenance.repair(warehouse, ["a"])
    assert snapshot(warehouse) == whole


def test_verify_fails_while_a_manifest_that_no_state_lists_is_damaged(site, warehouse):
    path, _ = cut_the_only_manifest(warehouse)
    cut_short(warehouse / "warehouse.json")
    tick(site)
    assert list(verify(warehouse).damage) == [path]


@pytest.mark.parametrize(("job", "run", "runs"), [("a", 2, [1, 3]), ("b", 1, [2])])
def test_the_number_of_a_dropped_run_is_not_given_again(site, warehouse, job, run, runs):
    maintenance.drop(warehouse, f"{job}@{run}")
    load(site / "profiles", warehouse)
    numbers = f"SELECT list(run ORDER BY run) FROM runs WHERE job = '{job}'"
    assert rows(warehouse, numbers) == [(runs,)]
